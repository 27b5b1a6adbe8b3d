import asyncio
from itertools import count

from service.search import budget
from tests.harness import run_async


def test_a_project_that_has_computed_too_long_lets_another_go_first(monkeypatch):
    async def compute(project, order):
        async with budget.computing(project):
            order.append(project)

    async def race(seconds_of_first):
        await compute("second", [])
        with monkeypatch.context() as patched:
            patched.setattr(budget.time, "thread_time", count(0, seconds_of_first).__next__)
            await compute("first", [])
        order = []
        await asyncio.gather(compute("first", order), compute("second", order))
        return order

    assert run_async(race(budget.ORDINARY_SECONDS / 2)) == ["first", "second"]
    assert run_async(race(budget.ORDINARY_SECONDS * 5)) == ["second", "first"]
