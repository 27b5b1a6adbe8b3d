"""Lists or searches sessions: the one entry for REST and MCP."""

from service.access.keys import Caller
from service.search import budget
from service.search.pages import Cursor, Pages
from service.search.reader import Reader, read_index
from service.search.request import Search, read_search
from service.sessions import paging
from service.sessions.feed import feed_page
from service.sessions.items import View
from service.storage import progress
from service.storage.engine import IndexMissing
from service.storage.stores import Stores
from service.wire.answers import SessionPage
from service.wire.queries import Selection, SessionQuery
from service.wire.times import now_millis


async def list_sessions(stores: Stores, caller: Caller, query: SessionQuery, view: View) -> SessionPage:
    now = now_millis()
    async with budget.computing(caller.project):
        search = read_search(caller, query, view.vocabulary, now)
    search = await after_min_sequence(stores, search, query)
    purpose = _purpose(search, query)
    if search.parsed is None:
        return await feed_page(stores.db, search.caller, search.statuses, search.filters, query, purpose, view)

    def pages(reader: Reader) -> Pages:
        return Pages(reader, view, query, purpose)

    if query.cursor is None:
        return await read_index(stores, search, lambda reader: pages(reader).first(now))
    cursor = paging.read_cursor(caller, purpose, query.cursor, Cursor)
    search, reached = search._replace(now=cursor.started_at), search.caller.progress
    if reached.generation is None:
        raise paging.restart("generation_changed")
    try:
        async with budget.one_search(stores.settings, caller.project):
            return await pages(Reader(stores, search, reached)).later(cursor)
    except IndexMissing:
        if (await progress.read_progress(stores, caller.project)).generation != reached.generation:
            raise paging.restart("generation_changed") from None
        raise


async def after_min_sequence(stores: Stores, search: Search, query: Selection) -> Search:
    if not query.min_sequence:
        return search
    caller = search.caller
    reached = await progress.require(stores, caller.project, caller.progress, query.min_sequence)
    return search._replace(caller=caller._replace(progress=reached))


def _purpose(search: Search, query: SessionQuery) -> object:
    """Return all that a cursor may be used with. Another `limit` or vocabulary does no harm."""
    conditions = [(one.filter.column, one.filter.test, *one[1:]) for one in search._replace(now=0).conditions]
    listed = search.caller.member, search.statuses, repr(conditions)
    if search.parsed is None:
        return "feed", listed
    how = search.match, search.scope, search.messages, search.within_message, query.sort or "relevance", query.meaning
    return "search", listed, query.q, query.exclude or "", query.similar_to, how, search.caller.impersonated_by is None
