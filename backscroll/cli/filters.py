"""The options that choose sessions, for the commands that search, list or export them.

Name each parameter after its field of `SessionQuery`, and `query_of` makes the query from them.
"""

import re
import time
from typing import Annotated, Any, Literal

from pydantic import ValidationError
from typer import Context, Option

from backscroll.errors import ExitCode, Problem
from service.wire import common
from service.wire.requests import SessionQuery

_AGE = re.compile(r"([0-9]{1,5})([hdw])")
_YEAR = re.compile("20[1-9][0-9]")
_SECONDS = {"h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}

Source = Annotated[
    list[str] | None,
    Option("--source", "--source-type", metavar="TYPES", help="Comma-separated from direct, scenario, eval, swarm."),
]
Status = Annotated[common.Status | None, Option("--status", help="Sessions with this status; active unless told.")]
StartedAfter = Annotated[
    str | None,
    Option("--after", "--started-after", metavar="TIME", help="Started after an ISO 8601 time, or 12h, 3d or 2w ago."),
]
StartedBefore = Annotated[
    str | None, Option("--before", "--started-before", metavar="TIME", help="Started before such a time.")
]
Owner = Annotated[str | None, Option("--owner", metavar="MEMBER", help="Owned by this member.")]
ChatSessionId = Annotated[str | None, Option("--chat-session-id", metavar="ID", help="With this id in its source.")]
ModelId = Annotated[str | None, Option("--model", "--model-id", metavar="ID", help="Held with this model.")]
ParentId = Annotated[str | None, Option("--parent", "--parent-id", metavar="ID", help="Part of this scenario or run.")]

# These need words to search for.
Scope = Annotated[common.Scope | None, Option("--scope", help="Every message, or only titles and opening messages.")]
Match = Annotated[
    Literal["auto", "all", "any"] | None,
    Option("--match", help="Which words must occur. auto: all of a few keywords, any of a longer question."),
]
Exclude = Annotated[
    list[str] | None, Option("--exclude", metavar="WORDS", help="Leave out sessions with any of these words.")
]
Role = Annotated[
    list[str] | None, Option("--role", metavar="ROLES", help="Comma-separated from user, assistant, tool, system.")
]
Sort = Annotated[Literal["relevance", "recent"] | None, Option("--sort", help="The order; relevance unless told.")]


def query_of(context: Context, **others: Any) -> SessionQuery:
    """The query for those of a command's parameters that are named after its fields."""
    named = {name: value for name, value in context.params.items() if name in SessionQuery.model_fields}
    return session_query(**named | others)


def session_query(**options: Any) -> SessionQuery:
    """The query for the options that were given. The server judges whether they fit together."""
    given = {name: value for name, value in options.items() if value not in (None, [], ())}
    for name in given.keys() & {"source_type", "role"}:
        given[name] = [part.strip() for part in ",".join(given[name]).split(",")]
    for name in given.keys() & {"started_after", "started_before"}:
        given[name] = _moment(given[name])
    if "exclude" in given:
        given["exclude"] = " ".join(given["exclude"])
    try:
        return SessionQuery(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Problem(
            f"{fault['input']}: {fault['msg']}. See --help for the values allowed.", ExitCode.BAD_INPUT
        ) from error


def _moment(text: str) -> int | str:
    if age := _AGE.fullmatch(text):
        return max(0, round((time.time() - int(age[1]) * _SECONDS[age[2]]) * 1000))
    return f"{text}-01-01" if _YEAR.fullmatch(text) else text
