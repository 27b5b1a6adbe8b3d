"""Serves the page and its files. They hold no data, so they need no key."""

import base64
import hashlib
import re
from pathlib import Path

from fastapi import APIRouter
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from service.api.dependencies import Keyed
from service.meaning.status import read_share
from service.web import rendering

_STATIC = Path(__file__).with_name("static")
_PAGE = _STATIC / "index.html"


def _import_map_hash() -> str:
    """An import map cannot be a file of its own, so the policy names the page's by its hash."""
    (import_map,) = re.findall(r'<script type="importmap">(.*?)</script>', _PAGE.read_text("utf-8"), re.DOTALL)
    return base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()


_POLICY = (
    "default-src 'none'",
    f"script-src 'self' 'sha256-{_import_map_hash()}'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # No script may turn a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # Otherwise a browser looks up the host of each link in a transcript.
    "X-DNS-Prefetch-Control": "off",
    # File names carry no version, so an upgrade must not leave old modules beside new ones.
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


router = APIRouter(include_in_schema=False)
router.include_router(rendering.router)
router.mount("/static", _Files(directory=_STATIC))


@router.get("/web/meaning")
async def embedded_share(call: Keyed) -> dict[str, int]:
    return (await read_share(call.stores, call.caller))._asdict()


@router.get("/")
@router.get("/sessions/{id}")
async def page() -> Response:
    return FileResponse(_PAGE, headers=_HEADERS)
