"""The options that choose sessions. A filter's option follows from its declaration in `service.wire.queries`."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

from pydantic import ValidationError
from typer import Argument, Option

from backscroll.cli import choosing
from backscroll.cli.arguments import refusal, text_of
from backscroll.client import ApiError, Client
from backscroll.errors import ExitCode, Problem
from service.wire import common, limits
from service.wire.queries import FILTERS, Filter, Selection, SessionQuery
from service.wire.times import moment_to_millis, now_millis

Command = Callable[..., None]

_YEAR = re.compile("20[1-9][0-9]")
_METAVARS = {"from": "TIME", "before": "TIME", "pairs": "KEY=VALUE"}

Words = Annotated[
    list[str] | None,
    Argument(metavar="[WORDS]...", help="Words, a question or filters such as tag:x; - reads standard input."),
]
Scope = Annotated[
    common.Scope | None, Option(help="Search titles and opening messages, every message, or all (the default).")
]
Match = Annotated[
    Literal["auto", "all", "any", "meaning"] | None,
    Option(help="Which words must occur. auto: all of a few keywords, any of a question. meaning: none need to."),
]


def _repeatable(metavar: str, help: str, *names: str) -> object:
    return Annotated[list[str] | None, Option(*names, metavar=metavar, help=help)]


def _names(name: str, declared: Filter) -> list[str]:
    """The short name first: `--model` and `--model-id`, or `--after` and `--started-after`."""
    short = declared.prefix or re.sub("_(id|type)$", "", name)
    return ["--" + each.replace("_", "-") for each in dict.fromkeys((short, name))]


def _filter_option(name: str, declared: Filter) -> object:
    summary = (Selection.model_fields[name].description or "").partition(". In a URL")[0]
    return _repeatable(_METAVARS.get(declared.test, "VALUE"), summary + ".", *_names(name, declared))


_FOR_WORDS = {
    "scope": Scope,
    "match": Match,
    "similar_to": Annotated[str | None, Option(metavar="ID", help="In place of words: sessions like this one.")],
    "exclude": _repeatable("WORDS", "Leave out sessions with any of these words."),
    "within": Annotated[Literal["session", "message"] | None, Option(help="Where all the words must stand.")],
    "role": _repeatable("ROLE", "Search only this role's messages: user, assistant, tool or system."),
}
_FOR_SESSIONS = {
    "tool": _repeatable("NAME", "Only this tool's calls and results, or the sessions that have some."),
    "is_error": Annotated[
        bool | None, Option("--is-error", help="Only failed tool results, or the sessions that have one.")
    ],
    "status": _repeatable("STATUS", "active, archived or all."),
    **{name: _filter_option(name, declared) for name, declared in FILTERS.items()},
}


def options(*, words: bool = True) -> Callable[[Command], Command]:
    """Give a command the options that choose sessions. Its keyword parameter `query` receives them as one query.

    Without `words`, leave out those that only say how to search.
    """
    added = (_FOR_WORDS if words else {}) | _FOR_SESSIONS

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            query = _query({name: given.pop(name) for name in added})
            try:
                command(query=_with_similar(query), **given)
            except ApiError as error:
                raise _in_terms_of_options(error) from None

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "query"]
        kind = inspect.Parameter.KEYWORD_ONLY
        every = own + [inspect.Parameter(name, kind, default=None, annotation=type) for name, type in added.items()]
        run.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in every}
        return run

    return decorate


def text_from(words: list[str] | None) -> str | None:
    return text_of(words, limits.QUERY_BYTES) if words else None


def with_words(query: SessionQuery, text: str | None) -> SessionQuery:
    """Search for a text, if there is one, in titles and messages unless the query names a scope."""
    if text is None:
        return query
    if not text.strip():
        raise Problem("The query is empty.", ExitCode.BAD_INPUT)
    if len(text.encode(errors="replace")) > limits.QUERY_BYTES:
        raise Problem(
            f"The query is over {limits.QUERY_BYTES // 1024} KB. Keep its most telling lines, such as an error's last.",
            ExitCode.BAD_INPUT,
        )
    return query.replace(q=text, scope=query.scope or "all")


def with_status(query: SessionQuery, default: str) -> SessionQuery:
    """Use this status unless `--status` names one."""
    return query if "status" in query.model_fields_set else query.replace(status=default)


def _with_similar(query: SessionQuery) -> SessionQuery:
    """`--similar-to` takes a chatSessionId too, as every command does."""
    if query.similar_to is None:
        return query
    with Client.from_environment() as client:
        return query.replace(similar_to=choosing.describe(client, query.similar_to).id)


def _query(options: dict[str, Any]) -> SessionQuery:
    """Repeated options add up. The server judges whether the options fit together."""
    given = {name: value for name, value in options.items() if value not in (None, False, [], ())}
    for name in given.keys() & FILTERS.keys():
        if FILTERS[name].test in ("from", "before"):
            given[name] = _widest_moment(name, given[name])
        elif FILTERS[name].test == "pairs":
            given[name] = _pairs(name, given[name])
    if "exclude" in given:
        given["exclude"] = " ".join(given["exclude"])
    try:
        if "status" in given:
            first, *others = {Selection.model_validate({"status": each}).status for each in given["status"]}
            given["status"] = "all" if others else first
        return SessionQuery(**given)
    except ValidationError as error:
        raise refusal(_option_for(str(error.errors()[0]["loc"][0])) or "The options", error) from None


def _widest_moment(name: str, texts: list[str]) -> int | str:
    moments = [f"{text}-01-01" if _YEAR.fullmatch(text) else text for text in texts]
    widest = min if FILTERS[name].test == "from" else max
    try:
        return widest(moment_to_millis(moment, now_millis()) for moment in moments)
    except ValueError as error:
        raise Problem(f"{_option_for(name)}: {error}.", ExitCode.BAD_INPUT) from None


def _pairs(name: str, texts: list[str]) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise Problem(f"{_option_for(name)}: expected KEY=VALUE, such as customer=acme.", ExitCode.BAD_INPUT)
        pairs.setdefault(key, []).append(value)
    return pairs


def _option_for(parameter: str) -> str | None:
    name = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), parameter)
    if name in FILTERS:
        return _names(name, FILTERS[name])[0]
    return "--" + name.replace("_", "-") if name.isidentifier() else None


def _in_terms_of_options(error: ApiError) -> ApiError:
    """The server names a parameter, where the user typed an option or words."""
    field, _, problem = error.message.partition(": ")
    if field == error.details.get("field") and (name := "In the query" if field == "q" else _option_for(field)):
        error.message = f"{name}{',' if field == 'q' else ':'} {problem}"
    return error
