"""`backscroll admin retention` and `admin erase`: erasing sessions without their owners' keys."""

from typing import TYPE_CHECKING, Annotated

import typer

from backscroll.cli.asking import Yes, confirm
from backscroll.cli.servers import with_stores
from backscroll.cli.terminal import examples, tell
from backscroll.errors import ExitCode, Problem
from backscroll.wording import counted

if TYPE_CHECKING:
    from service.storage.stores import Stores

MOST_DAYS = 36_500

Project = Annotated[str, typer.Option(help="The project's id.")]

app = typer.Typer()


@app.command(
    epilog=examples("backscroll admin retention --project acme 90", "backscroll admin retention --project acme off")
)
def retention(
    project: Project, days: Annotated[str, typer.Argument(metavar="DAYS|off", show_default=False)], yes: Yes = False
) -> None:
    """Erase each session so many days after its last activity, or keep them for ever (the default)."""
    from service.access import admin
    from service.sessions.retention import count_expired

    if days.lower() == "off":
        with_stores(lambda stores: admin.set_retention(stores.db, project, None))
        print("Sessions are kept for ever.")
        return
    if not (days.isascii() and days.isdecimal() and len(days) < 9 and 0 < (kept := int(days)) <= MOST_DAYS):
        raise Problem(f"Give a number of days from 1 to {MOST_DAYS:,}, or off.", ExitCode.BAD_INPUT)

    async def count(stores: "Stores") -> int:
        return await count_expired(stores.db, await admin.find_project(stores.db, project), kept)

    tell(f"This erases {counted(with_stores(count), 'session')} now, and others as they reach that age.")
    if not yes:
        confirm(f"Keep the sessions of {project} for only {counted(kept, 'day')} after their last activity?")
    with_stores(lambda stores: admin.set_retention(stores.db, project, kept))
    print(f"Sessions are kept for {counted(kept, 'day')}. The indexer erases older ones.")


@app.command(
    epilog=examples(
        "backscroll admin erase --project acme --owner ada", "backscroll admin erase --project acme --meta user=u-1042"
    )
)
def erase(
    project: Project,
    owner: Annotated[str | None, typer.Option(metavar="MEMBER", help="Every session of this owner.")] = None,
    meta: Annotated[str | None, typer.Option(metavar="KEY=VALUE", help="Every session with exactly this pair.")] = None,
    yes: Yes = False,
) -> None:
    """Erase one person's sessions, whatever their status and whoever may read them. It shows only counts."""
    from service.access.admin import find_project
    from service.otel.ingest import release_all
    from service.sessions.retention import erase_all, find_person

    key, equals, value = (meta or "").partition("=")
    if (owner is None) == (meta is None) or (meta is not None and not (key and equals)):
        raise Problem("Give either --owner MEMBER or --meta KEY=VALUE.", ExitCode.BAD_INPUT)

    async def run(stores: "Stores", *, erasing: bool) -> int:
        number = await find_project(stores.db, project)
        await release_all(stores)  # Their calls may still be waiting to become a session.
        found = await find_person(stores.db, number, owner, {key: value})
        return await erase_all(stores.db, number, found) if erasing else len(found)

    if not yes and (found := with_stores(lambda stores: run(stores, erasing=False))):
        confirm(f"Permanently erase {counted(found, 'session')}?")
    print(f"Erased {counted(with_stores(lambda stores: run(stores, erasing=True)), 'session')}.")
    tell("`backscroll scrub` also removes their bytes from the disks.")
