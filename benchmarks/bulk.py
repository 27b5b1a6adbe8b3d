"""Bulk indexing with nothing added: the yardstick of an import and of a reindex."""

import asyncio
from collections.abc import Iterator
from typing import Any

import aiohttp

IN_FLIGHT = 2


async def fill_index(index_url: str, definition: dict[str, Any], bodies: Iterator[bytes], **options: object) -> None:
    """Create an index anew, and return once all the documents of these bulk requests are searchable."""
    parameters = {"filter_path": "errors"} | {name: str(value) for name, value in options.items()}
    async with aiohttp.ClientSession(headers={"content-type": "application/json"}, raise_for_status=True) as http:

        async def send() -> None:
            for body in bodies:
                async with http.post(f"{index_url}/_bulk", data=body, params=parameters) as response:
                    if (await response.json())["errors"]:
                        raise RuntimeError(f"{index_url} refused a document.")

        await http.delete(f"{index_url}?ignore_unavailable=true")
        await http.put(index_url, json=definition)
        await asyncio.gather(*(send() for _ in range(IN_FLIGHT)))
        await http.post(f"{index_url}/_refresh")
