"""Finds, among a set of sessions, those whose best passage is nearest to a vector.

The set is what the caller may read and the filters allow, so nothing here knows of access. A small set is scanned
exactly. A large one is searched through the HNSW index, which goes on until enough passages are in the set.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pgvector.sqlalchemy import HALFVEC
from pyroaring import BitMap
from sqlalchemy import (
    ARRAY,
    REAL,
    BigInteger,
    Double,
    Integer,
    LargeBinary,
    Text,
    any_,
    bindparam,
    case,
    cast,
    func,
    literal_column,
    null,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from service.meaning.model import Vectors
from service.meaning.passages import TITLE, Passage
from service.storage.database import Database
from service.storage.vectors import passages

MOST_SCANNED_SESSIONS = 4_000
MOST_SCANNED_PASSAGES = 30_000
MOST_AVERAGED = 200
"""Of a session's passages, when it is compared as a whole."""

_p = passages.c
_PROJECT, _COUNT = bindparam("project", type_=Integer), bindparam("count", type_=Integer)
_NUMBERS = bindparam("numbers", type_=ARRAY(Integer))
_IS_SEARCHED = (_p.role == any_(bindparam("roles", type_=ARRAY(Text)))) & (
    _p.sequence <= bindparam("ceiling", type_=BigInteger)
)
_VECTOR = cast(bindparam("vector", type_=HALFVEC()), HALFVEC())
_DISTANCE = _p.embedding.max_inner_product(_VECTOR)
_COSINE = (-_DISTANCE).label("cosine")  # No index is in this order, so the planner cannot choose HNSW for it.


def _best_of_each(found: Any) -> Any:
    best = func.max(found.c.cosine).label("cosine")
    scanned = func.sum(func.count()).over().label("scanned")
    second = func.array_agg(aggregate_order_by(found.c.cosine, found.c.cosine.desc()), type_=ARRAY(Double))[2]
    return (
        select(found.c.number, best, second, scanned)
        .group_by(found.c.number)
        .order_by(best.desc(), found.c.number)
        .limit(_COUNT)
    )


_MOST = bindparam("most", type_=Integer)
_EXACT = _best_of_each(
    select(_p.number, _COSINE)
    .where(_p.project == _PROJECT, _p.number == any_(_NUMBERS), _IS_SEARCHED)
    .limit(_MOST)
    .subquery()
)
_BITS = bindparam("bits", type_=LargeBinary)
_IS_IN_SET = case((_p.number < func.bit_length(_BITS), func.get_bit(_BITS, _p.number) == 1), else_=False)
_INDEXED = _best_of_each(
    select(_p.number, _COSINE)
    .where((_p.project == _PROJECT).is_(True), _IS_IN_SET, _IS_SEARCHED)  # So that the primary key is of no use.
    .order_by(_DISTANCE)
    .limit(_MOST)
    .subquery()
)

_wanted = func.unnest(_NUMBERS).table_valued("number").render_derived("wanted")
_best = (
    select(*_p["role", "sequence", "positions", "pieces"])
    .where(_p.project == _PROJECT, _p.number == _wanted.c.number, _IS_SEARCHED, _p.role != TITLE)
    .order_by(_COSINE.desc(), _p.ordinal)
    .limit(literal_column("1"))
    .lateral()
)
_BEST_PASSAGES = select(_wanted.c.number, _best).select_from(_wanted.join(_best, true()))
_opening = (
    select(_p.embedding)
    .where(_p.project == _PROJECT, _p.number == _wanted.c.number, _IS_SEARCHED)
    .order_by(_p.ordinal)
    .limit(MOST_AVERAGED)
    .lateral()
)
_MEAN = func.l2_normalize(func.avg(_opening.c.embedding), type_=HALFVEC())
_OF_EACH = select(_wanted.c.number).select_from(_wanted.join(_opening, true())).group_by(_wanted.c.number)
_MEANS = _OF_EACH.add_columns(cast(_MEAN, ARRAY(REAL)))
_MEAN_COSINES = _OF_EACH.add_columns(-_MEAN.max_inner_product(_VECTOR), null())


class Near(NamedTuple):
    number: int
    similarity: float
    """Of its best passage: 0 for unrelated text, and 1 for the same."""
    breadth: float
    """The mean of its two best passages, which one lucky passage of a long session does not lift so far."""


class Space(NamedTuple):
    """The passages that a search may look at."""

    db: Database
    project: int
    roles: Sequence[str]
    ceiling: int
    baseline: float
    """The cosine of unrelated texts: 0 in some models, and 0.7 in others."""

    async def nearest(self, vector: Vectors, among: BitMap, count: int, passage_count: int) -> list[Near]:
        """Return up to `count` sessions, the nearest first. The index gives those of `passage_count` passages."""
        given = self._parameters() | {"vector": vector, "count": count}
        if len(among) <= MOST_SCANNED_SESSIONS:
            rows = await self.db.fetch(_EXACT, given | {"numbers": list(among), "most": MOST_SCANNED_PASSAGES})
            if not rows or rows[0].scanned < MOST_SCANNED_PASSAGES:
                return self._near(rows)
        rows = await self.db.fetch(_INDEXED, given | {"bits": _bits(among), "most": passage_count})
        if not rows or rows[0].scanned < passage_count:  # The index gave up, among others' nearer passages.
            rows = await self.db.fetch(_EXACT, given | {"numbers": list(among), "most": None})
        return self._near(rows)

    async def best_passages(self, vector: Vectors, numbers: Sequence[int]) -> dict[int, Passage]:
        rows = await self.db.fetch(_BEST_PASSAGES, self._parameters() | {"vector": vector, "numbers": list(numbers)})
        return {number: Passage(*passage) for number, *passage in rows}

    async def mean_of(self, number: int) -> Vectors | None:
        """Return the mean of a session's passages, if it has any."""
        row = await self.db.fetch_one(_MEANS, self._parameters() | {"numbers": [number]})
        return np.array(row[1], np.float32) if row else None

    async def by_mean(self, vector: Vectors, numbers: Sequence[int]) -> list[Near]:
        """Order sessions by the mean of their passages, the nearest first."""
        rows = await self.db.fetch(_MEAN_COSINES, self._parameters() | {"vector": vector, "numbers": list(numbers)})
        return self._near(sorted(rows, key=lambda row: (-row[1], row[0])))

    def _parameters(self) -> dict[str, Any]:
        return {"project": self.project, "roles": list(self.roles), "ceiling": self.ceiling}

    def _near(self, rows: Sequence[Any]) -> list[Near]:
        def scaled(cosine: float) -> float:
            return (cosine - self.baseline) / (1 - self.baseline)

        return [Near(number, scaled(best), scaled((best + (second or best)) / 2)) for number, best, second, *_ in rows]


def _bits(numbers: BitMap) -> bytes:
    is_member = np.zeros(numbers.max() + 1, bool)
    is_member[np.frombuffer(numbers.to_array(), np.uint32)] = True
    return np.packbits(is_member, bitorder="little").tobytes()
