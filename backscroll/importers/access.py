"""Decides whose an imported session is and who may read it."""

from backscroll.importers.model import Broken
from backscroll.importers.options import Options
from backscroll.importers.report import Report
from service.wire.answers import Identity
from service.wire.requests import NewSession

_KEPT_PRIVATE = "The files share {sessions}, which came in private: --visibility file keeps a file's own sharing."
_SHARED_BY_TYPE = "The whole project can read {sessions} whose sourceType is not direct."


def settle(head: NewSession, options: Options, identity: Identity | None, report: Report) -> None:
    """Set the owner and access to ask for. Without an `identity`, as in a dry run, owners are not checked."""
    head.owner = options.owner or head.owner
    publisher = identity is not None and identity.publisher
    if identity is not None:
        if head.owner == identity.member:
            head.owner = None
        elif head.owner is not None and not publisher:
            raise Broken(
                f"the session is {head.owner!r}'s, and this key may write only as {identity.member!r}. "
                f"Use a publisher key, or pass --owner {identity.member} to make it yours"
            )

    if head.source_type not in (None, "direct"):
        if (options.visibility if options.visibility in ("private", "project") else head.visibility) == "private":
            raise Broken(f"a session of sourceType {head.source_type} is the whole project's, and cannot be private")
        head.visibility = None
        if options.visibility is None:
            report.notices[_SHARED_BY_TYPE] += 1
    elif options.visibility == "private" or options.visibility == "project":
        head.visibility, head.readers = options.visibility, None
    elif options.visibility is None and not publisher and (head.visibility == "project" or head.readers):
        # A publisher is the source and decides who reads. A member's file may come from anywhere, so it does not.
        # Asking for nothing gives private, and unlike asking for private it lets a session shared since then grow.
        head.visibility, head.readers = None, None
        report.notices[_KEPT_PRIVATE] += 1
    if head.visibility == "private" and head.readers is None:
        head.readers = []  # The server compares a session's readers only with a list that is sent.
