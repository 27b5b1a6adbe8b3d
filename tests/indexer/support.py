"""Looks into an installation's index, and runs the indexer's functions on it."""

from indexer import generations, verify
from indexer.bulk import Writer
from service.storage.stores import open_stores
from tests.harness import run_async

LONG = "sand " * 12_000
"""Text that fills several parts."""


def with_stores(installation, function, *arguments):
    async def run():
        async with open_stores(installation.settings) as stores:
            return await function(stores, *arguments)

    return run_async(run())


def with_writer(installation, function):
    return with_stores(installation, lambda stores: function(Writer(stores)))


async def serving(stores):
    return await generations.find(stores, serving=True)


def drift(installation):
    async def find(stores):
        return await verify.verify(stores, await serving(stores))

    return with_stores(installation, find)


def engine(installation, method, path, body=None):
    response = installation.engine.request(method, path, json=body)
    assert response.is_success, response.text
    return response.json()


def indexes(installation):
    return list(engine(installation, "GET", f"/{installation.name}-*/_alias"))


def documents_holding(installation, word):
    """Count the live documents, in every generation, that have a word in any field."""
    query = {"multi_match": {"query": word, "fields": ["*"], "lenient": True}}
    return engine(installation, "POST", f"/{installation.name}-*/_count", {"query": query})["count"]
