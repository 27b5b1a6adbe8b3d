"""Runs a command's work against the stores themselves."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from backscroll.errors import Problem, exit_code_for
from service.memory import collect_seldom

if TYPE_CHECKING:
    from service.storage.stores import Stores

Result = TypeVar("Result")


def with_stores(work: Callable[["Stores"], Awaitable[Result]]) -> Result:
    import uvloop

    from backscroll.stack.addresses import server_settings
    from service.storage.stores import open_stores

    async def run() -> Result:
        async with open_stores(server_settings()) as stores:
            collect_seldom()
            return await work(stores)

    with explained():
        return uvloop.run(run())


@contextmanager
def explained() -> Iterator[None]:
    """Turn an error of the service into one plain line and an exit code."""
    from service.errors import ServiceError

    try:
        yield
    except ServiceError as error:
        raise Problem(str(error), exit_code_for(error.status)) from None
