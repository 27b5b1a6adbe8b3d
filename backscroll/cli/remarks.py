"""Tells the user, on standard error, how a query was read."""

from backscroll.cli.terminal import tell
from backscroll.client import Client, exact
from service.wire.answers import SessionPage
from service.wire.requests import SessionQuery

NOT_SEARCHABLE_YET = "The latest changes are not searchable yet."


def explain(page: SessionPage) -> None:
    """Say whatever makes a first page other than simply the sessions that hold all the words."""
    for hint in page.hints or ():
        tell(hint)
    if page.match_mode and page.snapshot.pending:
        tell(NOT_SEARCHABLE_YET)
    if page.match_mode == "meaning" and page.meaning and page.meaning.pending:
        tell("Some sessions are not searchable by meaning yet. `backscroll status` shows how many.")
    if not page.items:
        return
    if page.corrections:
        used = ", ".join(f"{each.used} for {each.typed}" for each in page.corrections)
        tell(f"Allowing for typos: {used}.")
    elif page.match_mode == "fuzzy":
        tell("Nothing matches as typed, so these allow for typos.")
    if page.match_mode == "any":
        tell(f"These match any of the words. {_holding_all(page)}--match all requires every one.")
    elif page.match_mode == "meaning":
        tell("These are the nearest in meaning, whatever their words.")


def explain_exact(client: Client, query: SessionQuery) -> None:
    """The same, for a command that takes a search's whole set and shows no page of it."""
    if query.q is not None or query.similar_to is not None:
        explain(client.sessions(exact(query).replace(limit=1)))


def _holding_all(page: SessionPage) -> str:
    if page.total_with_all is None:
        return ""
    return f"Sessions with all of them: {page.total_with_all:,} of {page.total:,}. "
