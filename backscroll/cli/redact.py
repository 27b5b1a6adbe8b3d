"""The command `redact`."""

import json
import sys
from collections.abc import Collection, Mapping
from getpass import getpass
from typing import Annotated

import typer
from typer import Option

from backscroll.cli import choosing, selection
from backscroll.cli.arguments import text_of
from backscroll.cli.asking import Yes, confirm
from backscroll.cli.choosing import Names, Words
from backscroll.cli.progress import progress
from backscroll.cli.scanning import scan
from backscroll.cli.terminal import examples, one_line, tell
from backscroll.client import Client
from backscroll.errors import ExitCode, Problem
from backscroll.wording import counted
from service.wire import limits
from service.wire.requests import SessionQuery

app = typer.Typer()


@app.command(
    epilog=examples(
        "backscroll redact ID",
        "backscroll redact < leaked-key.txt",
        "backscroll redact ID --position 12",
        "backscroll redact --secrets --after 2w",
    )
)
@selection.options()
def redact(
    names: Names = None,
    words: Words = None,
    position: Annotated[
        int | None, Option("--position", "-p", min=1, metavar="N", help="Redact this whole message of one session.")
    ] = None,
    secrets: Annotated[
        bool, Option("--secrets", help="List the keys, tokens and card numbers that a scanner finds, and redact those.")
    ] = False,
    yes: Yes = False,
    *,
    query: SessionQuery,
) -> None:
    """Replace a text with [redacted], for good.

    The text comes from standard input, so that it stays out of the shell's history. With no ids and no filters, it
    goes from all your sessions that hold it, archived ones too.
    """
    query = selection.with_words(query, words)
    if position and (secrets or len(names or ()) != 1 or query.model_fields_set):
        raise Problem("--position takes one session's id, and no --secrets, --query or filter.", ExitCode.BAD_INPUT)
    text = None if position or secrets else _read_text(names)
    with Client.from_environment() as client:
        if names and position:
            choosing.by_either_id(client, names[0], lambda id: client.redact(id, position=position))
            print(f"Redacted message {position}.")
            return
        chosen = choosing.choose(client, names, query if names else selection.with_status(query, "all"), own_only=True)
        if text is None:
            doomed = _list_secrets(client, chosen)
        else:
            doomed = {id: [text] for id in (chosen.ids if chosen.by_name else _holding(client, chosen.ids, text))}
        if doomed and not yes and (text is None or not chosen.is_one_by_name):
            if text is not None:
                choosing.show_sample(client, list(doomed))
            confirm(f"Redact {'it' if text else 'these'} in {counted(len(doomed), 'session')}? It cannot be undone.")
        replaced = _replace(client, doomed)
    if replaced:
        print(f"Redacted {counted(sum(replaced), 'occurrence')} in {counted(len(replaced), 'session')}.")
    elif text is None:
        tell(f"Found no secrets in {counted(len(chosen.ids), 'session')}.")
    else:
        raise Problem(f"The text is not in {counted(len(chosen.ids), 'session')}. Case and spacing must be the same.")


def _read_text(names: list[str] | None) -> str:
    if names == ["-"]:
        raise Problem("Standard input holds the text, so give the ids as arguments.", ExitCode.BAD_INPUT)
    text = getpass("Text to redact (hidden): ") if sys.stdin.isatty() else text_of(["-"], limits.REDACTION_LENGTH)
    if not text.strip() or len(text) > limits.REDACTION_LENGTH:
        raise Problem(
            f"Give the text to redact on standard input: 1 to {limits.REDACTION_LENGTH:,} characters, not all blank.",
            ExitCode.BAD_INPUT,
        )
    return text


def _holding(client: Client, ids: list[str], text: str) -> list[str]:
    """The server redacts a text as JSON spells it too, as in a tool's arguments."""
    spellings = {text, json.dumps(text, ensure_ascii=False)[1:-1]}
    return list(scan(client, ids, lambda whole: (each for each in spellings if each in whole)))


def _list_secrets(client: Client, chosen: choosing.Chosen) -> dict[str, list[str]]:
    from backscroll.secret_scan import find_secrets

    if chosen.is_one_by_name:
        choosing.describe(client, chosen.ids[0])  # A mistyped id must not pass for a clean session.
    found = scan(client, chosen.ids, find_secrets)
    for id, secrets in found.items():
        for kind, masked in sorted((secret.kind, secret.masked) for secret in secrets):
            print(id, kind, one_line(masked), sep="\t")
    return {id: [secret.text for secret in secrets] for id, secrets in found.items()}


def _replace(client: Client, doomed: Mapping[str, Collection[str]]) -> list[int]:
    """Return the number of replacements in each session that had any."""
    counts: list[int] = []
    with progress(lambda: ("Redacting", len(counts), len(doomed))):
        for id, texts in doomed.items():
            # The longest first, or redacting a part of one would leave the rest of it.
            counts.append(sum(client.redact(id, text=text).replaced for text in sorted(texts, key=len, reverse=True)))
    return [count for count in counts if count]
