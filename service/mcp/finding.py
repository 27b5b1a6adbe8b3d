"""The tools that find and count sessions."""

from typing import Annotated, Any, Literal

from pydantic import Field

from service.mcp.results import Json, text_length
from service.mcp.tools import ROOM_FOR_CURSOR, Cursor, Kind, Tool, ToolCall
from service.search import counts, listing
from service.wire import limits
from service.wire.answers import Answer, Correction, Item, Meaning, SessionPage, Snapshot
from service.wire.common import Input, MatchMode, Name, Scope, Status
from service.wire.queries import CountQuery, PageSize, SessionQuery

BRIEF_LENGTH = 500
"""Of a page's text, for each item."""
_WIDTHS = (200, 160, 130, 100, 70, 40)
"""Of a preview. A title gets half as much."""


class _Selection(Input):
    query: Annotated[
        str | None,
        Field(
            description="One to three keywords (all must occur), or a whole question or pasted error. Also: "
            '"a phrase", prefix*, a OR b, without:word, within:message, role:user|assistant|tool|system, tool:NAME, '
            "is:error (failed tool results), tag:T, model:M, owner:O, origin:O, repo:R, branch:B, meta.KEY:V, "
            "after:2026-01-31, before:2w. Filters work alone too. Leave it out for all sessions."
        ),
    ] = None
    scope: Annotated[
        Scope | None,
        Field(description="Only with a query. all (default), transcripts, or titles: title and opening message."),
    ] = None
    match: Annotated[
        Literal["auto", "all", "any", "meaning"] | None,
        Field(description="all: every word as typed. any: some word. meaning: the nearest, whatever their words."),
    ] = None
    similar_to: Annotated[Name | None, Field(description="A session's `id`, in place of the query's words.")] = None
    lifecycle: Annotated[
        Literal[Status, "all"], Field(description="Archived sessions are searched only when asked for.")
    ] = "active"

    def selection(self) -> dict[str, Any]:
        scope = self.scope or (None if self.query is None else "all")
        chosen = {"q": self.query, "match": self.match, "similar_to": self.similar_to}
        return chosen | {"scope": scope, "status": self.lifecycle}


class SearchArguments(_Selection):
    kind: Kind
    detail: Annotated[
        Literal["brief", "full"], Field(description="full adds owner, model, tags, metadata, tokens and highlights.")
    ] = "brief"
    limit: Annotated[PageSize, Field(description="Sessions a page.")] = 10
    cursor: Cursor = None


class BriefPage(Answer):
    items: list[Json]
    snapshot: Snapshot
    next_cursor: str | None = None
    scope: Scope | None = None
    total: int | None = None
    match_mode: MatchMode | None = None
    total_with_all: int | None = None
    corrections: list[Correction] | None = None
    hints: list[str] | None = None
    meaning: Meaning | None = None


async def search(call: ToolCall, arguments: SearchArguments) -> Json:
    """Search retained chat and agent sessions, most relevant first, or list the latest when there is no query.

    To read at a hit, call `get` with its `id` and `match.position`. For how many or how often, use `count`.
    `matchMode` says how the query was read: `all` terms, `fuzzy` (see `corrections`), `any` term (`totalWithAll` hold
    them all) or `meaning`. `nextCursor` is absent on the last page. After a CONFLICT, search again without the cursor.
    """
    query = SessionQuery(**arguments.selection(), limit=arguments.limit, cursor=arguments.cursor)
    page: SessionPage | BriefPage = await listing.list_sessions(call.stores, call.caller, query, call.view)
    if arguments.detail == "brief":
        page = _brief_page(call, page)
    return call.results.page(
        page, len(page.items), lambda count: page.replace(items=page.items[:count], next_cursor=ROOM_FOR_CURSOR)
    )


def _brief_page(call: ToolCall, page: Any) -> BriefPage:
    fields = {name: getattr(page, name) for name in page.model_fields_set}
    fields["snapshot"] = Snapshot(ceiling=page.snapshot.ceiling, pending=page.snapshot.pending)
    for width in _WIDTHS:
        brief = BriefPage(**fields | {"items": [_brief(item, width) for item in page.items]})
        if (result := call.results.success(brief)) and text_length(result) < BRIEF_LENGTH * max(len(page.items), 10):
            break
    return brief


def _brief(item: Item, width: int) -> Json:
    title = item.title and _around(item.title, 0, width // 2)
    brief: Json = {"id": item.id, "title": title, "lastActivityAt": item.last_activity_at}
    brief["messageCount"] = item.message_count
    if item.match and item.match_preview is not None:
        first = item.match.highlights[0][0] if item.match.highlights else 0
        brief |= {"matchPreview": _around(item.match_preview, first, width), "match": {"position": item.match.position}}
    else:
        brief["firstMessagePreview"] = _around(item.first_message_preview, 0, width)
    return brief | {"link": {"url": item.link.url}}


def _around(text: str, offset: int, width: int) -> str:
    start = max(min(offset - width // 4, len(text) - width), 0)
    return "…" * (start > 0) + text[start : start + width].strip("…") + "…" * (start + width < len(text))


class CountArguments(_Selection):
    kind: Kind = "session"
    by: Annotated[Name, Field(description=CountQuery.model_fields["by"].description)] = "sourceType"
    time_zone: Annotated[Name, Field(description="For days, weeks and months, such as Europe/Paris.")] = "UTC"
    limit: Annotated[int, Field(ge=1, le=limits.COUNT_GROUPS, description="The most groups.")] = 20


async def count(call: ToolCall, arguments: CountArguments) -> Json:
    """Count sessions, in all and by group. Every word of the query must occur, unless `match` says otherwise.

    With no query it lists the models, tools, tags or metadata values that there are. `tool:NAME` counts the sessions
    that used a tool, and `tool:NAME is:error` those in which it failed. `is:error` by `tool` says which tools fail
    most. Where a source marks no failures, count `role:tool error` by `tool`. `remainder` sums up the groups left out.
    """
    query = CountQuery(**arguments.selection(), by=arguments.by, time_zone=arguments.time_zone, limit=arguments.limit)
    found = await counts.count_sessions(call.stores, call.caller, query, call.view)
    return call.results.page(found, len(found.groups), lambda count: found.replace(groups=found.groups[:count]))


TOOLS = {
    "search": Tool("Search sessions", search, SearchArguments),
    "count": Tool("Count sessions", count, CountArguments),
}
