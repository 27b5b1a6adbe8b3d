"""The commands that change sessions: `tag`, `rename`, `share`, `archive` and `delete`."""

from collections import defaultdict
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from typer import Argument, Option

from backscroll.cli import choosing, selection
from backscroll.cli.arguments import refusal
from backscroll.cli.asking import Yes, confirm
from backscroll.cli.choosing import Chosen, Names, Words
from backscroll.cli.progress import progress
from backscroll.cli.terminal import examples, one_line, tell
from backscroll.client import Client
from backscroll.errors import ExitCode, Problem
from backscroll.wording import counted
from service.wire import limits
from service.wire.answers import Skipped
from service.wire.requests import BulkChange, Change, SessionQuery

DELETIONS_PER_REQUEST = 200
"""A request holds its project's lock, and deleting takes longer the more messages go."""

_EXIT_CODES = {"NOT_FOUND": ExitCode.NOT_FOUND, "FORBIDDEN": ExitCode.DENIED}

app = typer.Typer()


@app.command(
    epilog=examples(
        "backscroll tag ID triage",
        "backscroll tag -q 'tool:refund is:error' triage",
        "backscroll tag --tag triage --remove triage",
        "backscroll search timeout -n 20 | backscroll tag - timeouts",
    )
)
@selection.options()
def tag(
    arguments: Annotated[list[str], Argument(metavar="[ID]... TAG", help="Sessions, as for `archive`, and the tag.")],
    words: Words = None,
    remove: Annotated[bool, Option("--remove", help="Take the tag off.")] = False,
    yes: Yes = False,
    *,
    query: SessionQuery,
) -> None:
    """Give sessions a tag, which all their readers see."""
    *names, name = arguments
    change = _change("The tag", **{"remove_tags" if remove else "add_tags": [name]})
    with Client.from_environment() as client:
        chosen = choosing.choose(client, names, selection.with_words(query, words))
        _ask(client, chosen, yes, f"Take the tag {name} off" if remove else f"Give the tag {name} to")
        _apply(client, chosen, change, "Untagged" if remove else "Tagged")


@app.command(epilog=examples("backscroll rename ID 'The double charge'"))
@selection.options()
def rename(
    arguments: Annotated[list[str], Argument(metavar="[ID]... TITLE", help="Sessions, and the title in quotes.")],
    words: Words = None,
    yes: Yes = False,
    *,
    query: SessionQuery,
) -> None:
    """Give sessions a title."""
    *names, title = arguments
    change = _change("The title", title=title)
    with Client.from_environment() as client:
        chosen = choosing.choose(client, names, selection.with_words(query, words), own_only=True)
        _ask(client, chosen, yes, f'Give the title "{title}" to')
        _apply(client, chosen, change, "Renamed")


@app.command(
    epilog=examples(
        "backscroll share ID --with bob",
        "backscroll share -q repo:shop --project",
        "backscroll share ID --private --without bob",
    )
)
@selection.options()
def share(
    names: Names = None,
    words: Words = None,
    added: Annotated[list[str] | None, Option("--with", metavar="MEMBER", help="Let this member read them.")] = None,
    removed: Annotated[list[str] | None, Option("--without", metavar="MEMBER", help="Undo --with.")] = None,
    project: Annotated[
        bool | None, Option("--project/--private", help="Let the whole project read them, or only the named readers.")
    ] = None,
    yes: Yes = False,
    *,
    query: SessionQuery,
) -> None:
    """Change who may read sessions. It says first if they hold keys or card numbers."""
    if not (added or removed) and project is None:
        raise Problem("Say with whom: --with MEMBER, --without MEMBER, --project or --private.", ExitCode.BAD_INPUT)
    visibility = None if project is None else "project" if project else "private"
    change = _change("The readers", add_readers=added or None, remove_readers=removed or None, visibility=visibility)
    audience = ", ".join(["the whole project"] * bool(project) + (added or []))
    with Client.from_environment() as client:
        _require_members(client, added or [])
        chosen = choosing.choose(client, names, selection.with_words(query, words), own_only=True)
        has_secrets = bool(audience) and _warn_of_secrets(client, chosen.ids)
        _ask(client, chosen, yes, f"Let {audience} read" if audience else "Narrow who may read", always=has_secrets)
        _apply(client, chosen, change, "Shared" if audience else "Restricted")


@app.command(epilog=examples("backscroll archive --before 1y", "backscroll archive --restore ID"))
@selection.options()
def archive(
    names: Names = None,
    words: Words = None,
    restore: Annotated[bool, Option("--restore", help="Make archived sessions active again.")] = False,
    yes: Yes = False,
    *,
    query: SessionQuery,
) -> None:
    """Archive sessions, which leaves them out of searches that do not ask for them."""
    query = selection.with_words(query, words)
    if restore and query.model_fields_set:
        query = selection.with_status(query, "archived")
    with Client.from_environment() as client:
        chosen = choosing.choose(client, names, query, own_only=True)
        _ask(client, chosen, yes, "Restore" if restore else "Archive")
        _apply(
            client, chosen, Change(status="active" if restore else "archived"), "Restored" if restore else "Archived"
        )


@app.command(epilog=examples("backscroll delete ID", "backscroll delete --meta customer=acme --status all"))
@selection.options()
def delete(names: Names = None, words: Words = None, yes: Yes = False, *, query: SessionQuery) -> None:
    """Erase sessions, with their notes. It cannot be undone."""
    with Client.from_environment() as client:
        chosen = choosing.choose(client, names, selection.with_words(query, words), own_only=True)
        _ask(client, chosen, yes, "Permanently delete")
        _apply(client, chosen, Change(delete=True), "Deleted")


def _change(subject: str, **fields: Any) -> Change:
    try:
        return Change(**fields)
    except ValidationError as error:
        raise refusal(subject, error) from None


def _require_members(client: Client, names: list[str]) -> None:
    from difflib import get_close_matches

    members = client.members() if names else []
    for name in (name for name in names if name not in members):
        by_lower = {member.lower(): member for member in members}
        guess = "".join(f" Did you mean {by_lower[each]}?" for each in get_close_matches(name.lower(), by_lower, 1))
        raise Problem(
            f"{name} is no member of this project, so nothing was shared.{guess} `backscroll admin key` adds a member.",
            ExitCode.BAD_INPUT,
        )


def _warn_of_secrets(client: Client, ids: list[str]) -> bool:
    from backscroll.cli.scanning import scan
    from backscroll.secret_scan import find_secrets

    found = scan(client, ids, find_secrets)
    if found:
        secrets = sorted({f"{secret.kind} {secret.masked}" for each in found.values() for secret in each})
        shown = ", ".join(secrets[: choosing.SAMPLE]) + (", …" if len(secrets) > choosing.SAMPLE else "")
        tell(f"Found secrets in {counted(len(found), 'session')}: {shown}. `backscroll redact --secrets` removes them.")
    return bool(found)


def _ask(client: Client, chosen: Chosen, yes: bool, action: str, *, always: bool = False) -> None:
    if chosen.ids and not yes and (always or not chosen.is_one_by_name):
        choosing.show_sample(client, chosen.ids)
        confirm(f"{action} {counted(len(chosen.ids), 'session')}?")


def _apply(client: Client, chosen: Chosen, change: Change, outcome: str) -> None:
    ids, size = chosen.ids, DELETIONS_PER_REQUEST if change.delete else limits.SESSIONS_PER_REQUEST
    done = changed = 0
    skipped: list[Skipped] = []
    try:
        with progress(lambda: (outcome, done, len(ids))):
            while batch := ids[done : done + size]:
                answer = client.change(BulkChange(ids=batch, **dict(change)))
                done, changed = done + len(batch), changed + answer.changed
                skipped += answer.skipped
    except (Problem, KeyboardInterrupt):
        if done:
            tell(f"Stopped after {done:,} of {counted(len(ids), 'session')}. Run the command again to do the rest.")
        raise
    already = done - changed - len(skipped)
    if changed or not skipped:
        print(one_line(f"{outcome} {counted(changed, 'session')}.") + f" {already:,} needed no change." * bool(already))
    _report(skipped)


def _report(skipped: list[Skipped]) -> None:
    by_cause = defaultdict(list)
    for each in skipped:
        by_cause[each.message].append(each.id)
    for cause, ids in by_cause.items():
        tell(f"Skipped {ids[0]}{f' and {len(ids) - 1:,} more' if len(ids) > 1 else ''}: {cause}")
    if skipped:
        raise typer.Exit(_EXIT_CODES.get(skipped[0].code, ExitCode.BAD_INPUT))
