"""Runs a command's work against the stores themselves."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from backscroll.errors import ExitCode, Problem

if TYPE_CHECKING:
    from service.stores import Stores

Result = TypeVar("Result")

_EXIT_CODES = {400: ExitCode.BAD_INPUT, 404: ExitCode.NOT_FOUND, 409: ExitCode.CONFLICT, 503: ExitCode.UNAVAILABLE}


def with_stores(work: Callable[["Stores"], Awaitable[Result]]) -> Result:
    import uvloop

    from backscroll.stack.addresses import server_settings
    from service.errors import ServiceError
    from service.stores import open_stores

    async def run() -> Result:
        async with open_stores(server_settings()) as stores:
            return await work(stores)

    try:
        return uvloop.run(run())
    except ServiceError as error:
        raise Problem(str(error), _EXIT_CODES.get(error.status, ExitCode.FAILED)) from None
