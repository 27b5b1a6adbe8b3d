"""`backscroll admin`: projects, members and keys."""

from enum import StrEnum
from typing import Annotated

import typer

from backscroll.cli import env, erasing
from backscroll.cli.servers import with_stores
from backscroll.cli.terminal import examples, local_time, one_line, tell

app = typer.Typer(help="Manage projects, members, keys and retention.", no_args_is_help=True)
app.add_typer(env.app)
app.add_typer(erasing.app)

Project = Annotated[str, typer.Option(help="The project's id.")]
Member = Annotated[str, typer.Option(help="The member's name.")]
Operator = Annotated[bool, typer.Option("--operator", help="Allow the session tools: MCP and notes.")]


class Audience(StrEnum):
    OPERATORS = "operators"
    MEMBERS = "members"


@app.command(epilog=examples("backscroll admin key --project acme --member ada --operator"))
def key(
    project: Project,
    member: Member,
    publisher: Annotated[bool, typer.Option("--publisher", help="Publish sessions for any owner.")] = False,
    operator: Operator = False,
    impersonated_by: Annotated[
        str | None, typer.Option(help="Who will use it to see the member's feed and title search, and no more.")
    ] = None,
) -> None:
    """Print a new key, creating its project and member if need be."""
    from service.access.admin import create_key

    print(
        with_stores(
            lambda stores: create_key(
                stores.db, project, member, publisher=publisher, operator=operator, impersonated_by=impersonated_by
            )
        )
    )


@app.command("sign-in")
def sign_in(
    project: Project,
    member: Member,
    url: Annotated[str, typer.Option(help="The address at which the member reaches Backscroll.")],
    operator: Operator = False,
) -> None:
    """Print a link that signs one browser in, once, within an hour."""
    from service.access.admin import create_key

    ticket = with_stores(lambda stores: create_key(stores.db, project, member, operator=operator, ticket=True))
    print(f"{url.rstrip('/')}/#ticket={ticket}")


@app.command()
def keys(project: Annotated[str | None, typer.Option(help="Only this project's keys.")] = None) -> None:
    """List keys: id, project, member, time of creation and kind."""
    from service.access.admin import list_keys

    for row in with_stores(lambda stores: list_keys(stores.db, project)):
        kinds = ["publisher" if row.publisher else "member", *["operator"] * row.operator]
        kinds += [f"impersonated by {row.impersonated_by}"] * bool(row.impersonated_by)
        columns = (row.id, row.project_id, row.member, local_time(row.created_at), ", ".join(kinds))
        print(*map(one_line, columns), sep="\t")


@app.command()
def revoke(key: Annotated[str, typer.Argument(help="The key, or its id as `admin keys` lists it.")]) -> None:
    """Revoke a key. Its next request fails."""
    from service.access.admin import revoke_key

    with_stores(lambda stores: revoke_key(stores.db, key))
    tell("Revoked.")


@app.command("remove-member")
def remove_member(project: Project, member: Member) -> None:
    """Remove a member and revoke their keys. Their sessions stay as they are."""
    from service.access import admin

    with_stores(lambda stores: admin.remove_member(stores.db, project, member))
    tell("Removed.")


@app.command("session-tools", epilog=examples("backscroll admin session-tools --project acme members"))
def session_tools(project: Project, audience: Annotated[Audience, typer.Argument(help="Who may use them.")]) -> None:
    """Open MCP and notes to all members, or keep them to operators (the default)."""
    from service.access.admin import open_session_tools

    with_stores(lambda stores: open_session_tools(stores.db, project, to_all=audience is Audience.MEMBERS))
    tell(f"Session tools are open to {audience.value}.")
