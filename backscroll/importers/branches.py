"""Conversations as trees, in which each edit or retry starts a branch and one branch is visible."""

from collections.abc import Callable, Mapping
from itertools import pairwise


def visible_branch(
    parents: Mapping[str, str | None], current: str | None, time_of: Callable[[str], int | None]
) -> list[str]:
    """The ids from the root to `current` or, if the tree has no such node, to the newest leaf."""
    if current not in parents:
        inner = set(parents.values())
        leaves = [id for id in parents if id not in inner]
        current = max(reversed(leaves), key=lambda id: time_of(id) or 0, default=None)
    branch: dict[str, None] = {}
    # The parents may form a loop.
    while current is not None and current in parents and current not in branch:
        branch[current] = None
        current = parents[current]
    return list(reversed(branch))


def linked(pairs: list[tuple[str, str | None]]) -> dict[str, str | None]:
    """The parents in a list of ids and parents. A message whose parent is absent follows the one listed before it.

    The first message's parent is a placeholder, and others that name it are further roots.
    """
    parents = dict(pairs)
    for (before, _), (id, parent) in pairwise(pairs):
        if parent is None or (parent not in parents and parent != pairs[0][1]):
            parents[id] = before
    return parents
