"""What handlers ask of a request: the stores, the caller and the caller's view."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Header, Request
from fastapi.security import HTTPBearer

from service.access import keys, rules
from service.access.keys import Caller
from service.errors import Unauthorized
from service.sessions import vocabulary
from service.sessions.items import View
from service.storage.stores import Stores


class Call(NamedTuple):
    """What a handler that needs a key is given."""

    stores: Stores
    caller: Caller
    view: View


class _Bearer(HTTPBearer):
    async def __call__(self, request: Request) -> str:  # type: ignore[override]
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise Unauthorized("Send a key, as `Authorization: Bearer KEY`. `backscroll admin key` creates one.")
        return secret.strip()


bearer_key = _Bearer(scheme_name="key")


def stores_of(request: Request) -> Stores:
    stores: Stores = request.state.stores
    return stores


async def authenticate(request: Request) -> Call:
    """Check the key and the project in the path, once for each request."""
    if "call" not in request.scope:
        stores = stores_of(request)
        caller = await keys.authenticate(stores, await bearer_key(request))
        rules.require_project(caller, request.path_params.get("projectId", caller.project_id))
        base_url = stores.settings.public_url or str(request.base_url)
        view = View(base_url.rstrip("/"), vocabulary.choose(request.headers.get(vocabulary.HEADER)))
        request.scope["call"] = Call(stores, caller, view)
    call: Call = request.scope["call"]
    return call


Key = Annotated[str, Depends(bearer_key)]
_Spelling = Annotated[
    str | None, Header(alias=vocabulary.HEADER, description="1 or 2: the spelling of `sourceType` and `parentRef`")
]


async def _call(request: Request, _key: Key, _spelling: _Spelling = None) -> Call:
    """The further arguments put the two headers in the OpenAPI document."""
    return await authenticate(request)


Keyed = Annotated[Call, Depends(_call)]
