"""The endpoint that renders Markdown for the page, within limits on its input and on its work.

Some lexers take quadratic time over unusual code, and while a regular expression runs it holds the interpreter's
lock. So rendering happens in a child process, which is killed at the deadline.
"""

from typing import Annotated

import anyio
import anyio.to_process
from fastapi import APIRouter
from pydantic import Field

from service.api.routing import Route
from service.web.markdown import render
from service.wire.common import Input

TEXT_LENGTH = 32_000
TEXTS_PER_REQUEST = 16
# JSON spells a character in at most twelve bytes.
_REQUEST_BYTES = 12 * TEXT_LENGTH * TEXTS_PER_REQUEST
_RENDER_SECONDS = 2
_ANSWER_SECONDS = 6

# One child for each API worker, however many people are reading.
_turn = anyio.Lock()


class _Texts(Input):
    texts: Annotated[list[Annotated[str, Field(max_length=TEXT_LENGTH)]], Field(max_length=TEXTS_PER_REQUEST)]


async def render_in_time(texts: list[str]) -> list[str | None]:
    """Render the texts, or give None for each if that takes too long. The page then shows them as they are."""
    with anyio.move_on_after(_ANSWER_SECONDS):
        async with _turn:
            # Starts the child if need be, so that its start does not count as rendering.
            await anyio.to_process.run_sync(render, list[str]())
            with anyio.move_on_after(_RENDER_SECONDS):
                return await anyio.to_process.run_sync(render, texts, cancellable=True)
    return [None] * len(texts)


class _Route(Route):
    body_bytes = _REQUEST_BYTES


router = APIRouter(route_class=_Route)


@router.post("/web/markdown")
async def markdown(body: _Texts) -> dict[str, list[str | None]]:
    return {"html": await render_in_time(body.texts)}
