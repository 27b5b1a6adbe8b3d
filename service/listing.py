"""Lists or searches sessions: the one entry for REST and MCP."""

from service import access, progress
from service.errors import Invalid
from service.feed import feed_page
from service.filters import Filter, read_filters
from service.items import View
from service.keys import Caller
from service.search.head_start import HeadStart, start_capture
from service.search.pages import search_page
from service.search.request import Search, read_search
from service.stores import Stores
from service.structs.answers import SessionPage
from service.structs.requests import SessionQuery
from service.vocabulary import Vocabulary


async def list_sessions(
    stores: Stores, caller: Caller, query: SessionQuery, view: View, head_start: HeadStart | None = None
) -> SessionPage:
    filters, search = ([], head_start.search) if head_start else _read(caller, query, view.vocabulary)
    if query.min_sequence:
        reached = await progress.require(stores.db, caller.project, caller.progress, query.min_sequence)
        caller = caller._replace(progress=reached)
    if search is None:
        return await feed_page(stores, caller, query, filters, view)
    with stores.searches.take(caller.project):
        return await search_page(stores, caller, search, view, head_start)


def start_ahead(stores: Stores, known: Caller, query: SessionQuery, vocabulary: Vocabulary) -> HeadStart | None:
    """Send a search's first engine request, for a caller whose key has yet to be checked."""
    _, search = _read(known, query, vocabulary)
    if search is None or query.min_sequence:
        return None
    return start_capture(stores.engine, known.progress.generation, query, search)


def _read(caller: Caller, query: SessionQuery, vocabulary: Vocabulary) -> tuple[list[Filter], Search | None]:
    filters = read_filters(query, vocabulary)
    if query.q is None:
        for name in ("scope", "match", "exclude", "role", "sort"):
            if getattr(query, name) is not None:
                raise Invalid(name, "it applies only to a search. Give a query too, or leave it out")
        return filters, None
    if query.scope == "transcripts":
        access.require_own_key(caller)
    return filters, read_search(caller, query.q, query, filters)
