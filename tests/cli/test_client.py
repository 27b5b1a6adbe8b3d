import pytest

from backscroll.client import ApiError, PublicationRefused
from service.wire.requests import History, NewMessage, NewSession, ReadQuery, SessionPatch, SessionQuery
from tests.cli.shell import chat, retain


def test_pages_give_each_session_once_and_raise_when_the_set_changes(client):
    ids = retain(client, *(chat(f"c{number}", "walrus") for number in range(5)))
    query = SessionQuery(q="walrus", scope="transcripts", limit=2)
    assert sorted(item.id for page in client.pages(query) for item in page.items) == sorted(ids)
    assert [len(page.items) for page in client.pages(query, at_most=3)] == [2, 1]

    pages = client.pages(query)
    next(pages)
    client.patch(ids[0], SessionPatch(status="archived"))
    with pytest.raises(ApiError) as error:
        next(pages)
    assert (error.value.status, error.value.details["reason"]) == (409, "set_changed")


def test_events_are_the_prefix_committed_at_the_first_page(client):
    [id] = retain(client, chat("c", "1", "2", "3"))
    events = client.events(id, ReadQuery(limit=1))
    first = next(events)
    client.publish([chat("c", "4", start=4)])
    assert [event.content for event in (first, *events)] == ["1", "2", "3"]


def test_a_refusal_tells_the_refused_from_the_retained(client):
    with pytest.raises(PublicationRefused) as error:
        client.publish([chat("whole", "hello"), chat("late", "hello", start=5)])
    assert [(each.chat_session_id, each.reason) for each in error.value.refused] == [("late", "history_required")]
    assert [each.chat_session_id for each in error.value.published.sessions] == ["whole"]


def test_a_root_is_readable_from_its_history_until_its_deletion(client):
    id = client.register(NewSession(chat_session_id="old")).id
    client.import_history(id, History(total=1, messages=[NewMessage("user", "long ago")]))
    assert client.read(id).events[0].content == "long ago"
    client.delete(id)
    with pytest.raises(ApiError) as error:
        client.read(id)
    assert error.value.code == "NOT_FOUND"


def test_a_lone_surrogate_does_not_stop_a_publication(client):
    [id] = retain(client, chat("c", "cut \ud83d"))
    assert client.read(id).events[0].content == "cut \ufffd"
