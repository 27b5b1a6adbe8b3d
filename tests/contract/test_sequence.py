from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import psycopg

from tests.contract.support import at_once, project_number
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


def publish_behind_a_lock(member, sessions):
    """Publish each in a request of its own, while the project's lock is held for long enough that they queue."""
    with psycopg.connect(member.project.installation.database_url) as holder:
        holder.execute("SELECT FROM projects WHERE id = %s FOR UPDATE", [member.project.id])
        Timer(1, holder.commit).start()
        return at_once(member.try_publish, sessions)


def test_publications_that_share_a_transaction_keep_their_own_sequences_and_faults(ada):
    ada.publish(session("taken", "kelp"))
    faulty = {400: session("empty"), 409: session("taken", "another message")}
    sent = [*(session(str(number), "kelp", f"word{number}") for number in range(12)), *faulty.values()]

    answers = publish_behind_a_lock(ada, sent[::-1])[::-1]
    assert [answer.status_code for answer in answers] == [200] * 12 + [*faulty]
    assert sorted(answer.json()["sequence"] for answer in answers[:12]) == list(range(2, 14))

    answers = publish_behind_a_lock(ada, [session(str(number), "more") | {"from": 3} for number in range(12)])
    assert sorted(answer.json()["sequence"] for answer in answers) == list(range(14, 26))
    stored = ada.project.installation.sql(
        "SELECT chat_session_id, m.sequence, m.xmin::text FROM messages m JOIN sessions USING (project, number) "
        "WHERE project = $1 AND position = 3",
        project_number(ada.project),
    )
    assert {row[:2] for row in stored} == {(str(n), one.json()["sequence"]) for n, one in enumerate(answers)}
    assert len({transaction for *_, transaction in stored}) < 12
    assert ada.search("more")["total"] == 12
