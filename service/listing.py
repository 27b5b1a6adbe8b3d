"""Lists or searches sessions: the one entry for REST and MCP."""

from service import access, progress
from service.errors import Invalid
from service.feed import feed_page
from service.filters import read_filters
from service.items import View
from service.keys import Caller
from service.search.pages import search_page
from service.search.request import read_search
from service.stores import Stores
from service.wire.answers import SessionPage
from service.wire.requests import SessionQuery


async def list_sessions(stores: Stores, caller: Caller, query: SessionQuery, view: View) -> SessionPage:
    filters = read_filters(query, view.vocabulary)
    if query.q is None:
        for name in ("scope", "match", "exclude", "role", "sort"):
            if getattr(query, name) is not None:
                raise Invalid(name, "it applies only to a search. Give a query too, or leave it out")
    elif query.scope == "transcripts":
        access.require_own_key(caller)
    search = None if query.q is None else read_search(caller, query.q, query, filters)
    if query.min_sequence:
        reached = await progress.require(stores.db, caller.project, caller.progress, query.min_sequence)
        caller = caller._replace(progress=reached)
    if search is None:
        return await feed_page(stores, caller, query, filters, view)
    with stores.searches.take(caller.project):
        return await search_page(stores, caller, search, view)
