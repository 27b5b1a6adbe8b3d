import pytest

from tests.contract.support import at_once, failure, read_prefix, try_note
from tests.harness import session


@pytest.fixture
def room(ada):
    return ada.publish(session("room", "kelp", visibility="project"))[0]


def test_a_note_is_an_event_of_the_sequence_that_only_its_author_reads(ada, bob, room):
    owners_view, head = ada.read(room), ada.head
    answer = bob.note(room, "walrus")
    expected = {"kind": "note", "note": "walrus", "author": "bob", "delivery": None, "sequence": head + 1}
    assert expected.items() <= answer["note"].items()
    assert answer["reused"] is False
    assert bob.read(room)["events"][1:] == [answer["note"]]
    assert ada.read(room) == owners_view


def test_a_note_moves_no_count_activity_or_search_result(ada, room):
    before = ada.list()["items"], ada.search("kelp")["items"]
    ada.note(room, "walrus kelp")
    assert (ada.list()["items"], ada.search("kelp")["items"]) == before
    assert ada.search("walrus")["total"] == 0


def test_racing_retries_record_one_note(ada, room):
    answers = at_once(lambda _: ada.note(room, "once"), range(8))
    assert sorted(answer["reused"] for answer in answers) == [False] + [True] * 7
    assert all([answer["note"]] == ada.read(room)["events"][1:] for answer in answers)


def test_a_request_id_with_other_text_is_a_conflict_even_in_a_race(ada, room):
    won, *lost = sorted(at_once(lambda text: try_note(ada, room, text), "abcd"), key=lambda one: one.status_code)
    for response in lost:
        failure(response, 409, reason="request_id_reused")
    assert read_prefix(ada, room)[0][1:] == [won.json()["note"]]


def test_a_request_id_counts_per_session_and_author(ada, bob, room):
    (other,) = ada.publish(session("other", "kelp"))
    assert not any(answer["reused"] for answer in (ada.note(room, "a"), bob.note(room, "b"), ada.note(other, "c")))


def test_a_note_has_up_to_8000_characters(ada, room):
    request_id = "".join(chr(0x20000 + n * 79) for n in range(512))
    assert ada.note(room, "😀" * 8000, request_id)["note"]["note"] == "😀" * 8000
    for text in ("", " \n", "x" * 8001):
        failure(try_note(ada, room, text), 400, naming="note")
    failure(try_note(ada, room, request_id=""), 400, naming="clientRequestId")
