"""The endpoint that lays out messages for the page, within limits on its input and on its work.

Some lexers take quadratic time over unusual code, and while a regular expression runs it holds the interpreter's
lock. So the work is done in a child process, which is killed at the deadline.
"""

from typing import Annotated

import anyio
import anyio.to_process
from fastapi import APIRouter, Response
from pydantic import Field

from service.api.routing import Route
from service.web.layout import layouts_as_json
from service.wire.common import Input

TEXT_LENGTH = 32_000
TEXTS_PER_REQUEST = 16
# JSON spells a character in at most twelve bytes.
_REQUEST_BYTES = 12 * TEXT_LENGTH * TEXTS_PER_REQUEST + 1024
_LAYOUT_SECONDS = 2
_ANSWER_SECONDS = 6

# One child for each API worker, however many people are reading.
_turn = anyio.Lock()


class _Text(Input):
    text: Annotated[str, Field(max_length=TEXT_LENGTH)]
    prose: bool


class _Texts(Input):
    texts: Annotated[list[_Text], Field(max_length=TEXTS_PER_REQUEST)]


class _Route(Route):
    body_bytes = _REQUEST_BYTES


router = APIRouter(route_class=_Route)


@router.post("/web/layouts")
async def lay_out_texts(body: _Texts) -> Response:
    """Answer a layout for each text, or none at all if that takes too long. The page then shows plain text."""
    texts = [(one.text, one.prose) for one in body.texts]
    layouts = b"[]"
    with anyio.move_on_after(_ANSWER_SECONDS):
        async with _turn:
            # Starts the child if need be, so that its start does not count against the deadline.
            await anyio.to_process.run_sync(layouts_as_json, texts[:0])
            with anyio.move_on_after(_LAYOUT_SECONDS):
                layouts = await anyio.to_process.run_sync(layouts_as_json, texts, cancellable=True)
    return Response(layouts, media_type="application/json")
