"""The person who runs `up`: their project, their operator key and their way into the web page."""

from dataclasses import replace

from backscroll import credentials
from backscroll.client import ApiError, Client
from backscroll.credentials import Credentials
from backscroll.errors import Problem
from backscroll.stack.addresses import announced_urls
from backscroll.stack.commands import run_command
from backscroll.stack.servers import Servers
from service.wire.answers import Identity

PROJECT = "local"
MEMBER = "me"


def save_credentials(servers: Servers, url: str) -> Credentials:
    """Point `credentials.json` at `url`. If it is missing or damaged, write one with a new key."""
    try:
        saved = credentials.saved()
    except Problem:
        saved = None
    current = replace(saved, url=url) if saved else _new_credentials(servers, url)
    credentials.save(current)
    return current


def working_credentials(servers: Servers, saved: Credentials) -> tuple[Credentials, Identity]:
    """Replace a saved key that the API refuses, as it does once the database is another one."""
    try:
        return saved, _identity(saved)
    except ApiError as error:
        if error.status != 401:
            raise
    # The key may still be good for the database that it came from.
    credentials.path().replace(credentials.path().with_suffix(".old.json"))
    renewed = save_credentials(servers, saved.url)
    return renewed, _identity(renewed)


def renew_if_refused() -> None:
    """If `up` is running, see that the saved key works with what its database holds now."""
    if (urls := announced_urls(credentials.data_folder())) and (saved := credentials.saved()):
        working_credentials(Servers(**urls, postgres=None, opensearch=None), saved)


def sign_in_link(servers: Servers, url: str, identity: Identity) -> str:
    return run_command(
        servers,
        "admin",
        "sign-in",
        "--project",
        identity.project_id,
        "--member",
        identity.member,
        "--operator",
        "--url",
        url,
    )


def _new_credentials(servers: Servers, url: str) -> Credentials:
    key = run_command(servers, "admin", "key", "--project", PROJECT, "--member", MEMBER, "--operator")
    return Credentials(url, key, PROJECT)


def _identity(owner: Credentials) -> Identity:
    with Client(owner.url, owner.key) as client:
        return client.identity()
