"""A project that exists only while a collection is being searched."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from backscroll.client import ApiError, Client
from backscroll.errors import Problem
from service.access import admin
from service.settings import Settings
from service.storage import database


@contextmanager
def scratch_project(url: str, settings: Settings) -> Iterator[Client]:
    """A client of a new project on the API at `url`, whose database the settings name."""
    project = f"eval-{secrets.token_hex(6)}"
    key = asyncio.run(_create(settings, project))
    try:
        with Client(url, key, project) as client:
            _check_same_installation(client)
            yield client
    finally:
        asyncio.run(_drop(settings, project))


async def _create(settings: Settings, project: str) -> str:
    async with database.connect(settings) as db:
        return await admin.create_key(db, project, "eval", publisher=True)


async def _drop(settings: Settings, project: str) -> None:
    async with database.connect(settings) as db:
        await admin.drop_project(db, project)


def _check_same_installation(client: Client) -> None:
    try:
        client.identity()
    except ApiError as error:
        if error.status != 401:
            raise
        raise Problem(
            f"{client.url} serves another database. BACKSCROLL_URL and BACKSCROLL_DATABASE_URL must name one "
            "installation.",
            error.exit_code,
        ) from error
