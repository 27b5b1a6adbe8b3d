from concurrent.futures import ThreadPoolExecutor

from tests.contract.support import at_once
from tests.harness import session


def test_racing_writers_never_let_a_reader_pass_an_uncommitted_sequence(ada, bob):
    def write(writer):
        # Writes of very different lengths would commit out of order, if they could.
        sent = (session(f"{writer}-{n}", "kelp", *["."] * (writer * 300), visibility="project") for n in range(15))
        return {one["chatSessionId"]: ada.try_publish(one).json()["sequence"] for one in sent}

    views = []
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(at_once, write, range(6))
        while not writing.done():
            views += [bob.list(limit=200), bob.list(limit=200, q="kelp")]
    sequences = {name: sequence for written in writing.result() for name, sequence in written.items()}
    assert sorted(sequences.values()) == list(range(1, 91))
    assert any(0 < view["snapshot"]["ceiling"] < 90 for view in views)
    for view in views:
        seen = sorted(sequences[item["chatSessionId"]] for item in view["items"])
        assert seen == list(range(1, view["snapshot"]["ceiling"] + 1))


def test_min_sequence_waits_until_a_write_is_searchable(ada, bob, search):
    for count in range(1, 4):
        sequence = ada.try_publish(session(str(count), "kelp", visibility="project")).json()["sequence"]
        page = bob.list(**search, minSequence=sequence)
        assert (page["total"], page["snapshot"]["ceiling"], page["snapshot"]["pending"]) == (count, sequence, False)
