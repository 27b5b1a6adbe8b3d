"""Captures a match in one engine request: its complete set, the matches withheld, and the best places.

A script sees each match once and keeps all three, which costs less than top hits beside an aggregation.
"""

import base64
from array import array
from typing import NamedTuple

import msgspec
import numpy as np
from pyroaring import BitMap

from mappings import fields
from mappings.markers import Marker
from service.engine import Engine, Json
from service.search import queries
from service.search.request import Search
from service.search.terms import Match

# The members, the withheld, the best keys, the key that a member must beat, and each long session's best part.
_INIT = """
state.kept = new def[] {new BitSet(), new BitSet(), new PriorityQueue(), new long[] {Long.MIN_VALUE}, new HashMap()}
"""

# A key is a rank above a negated number, so the greater key is the better place and the lower number wins a tie.
_MAP = f"""
def[] kept = state.kept;
long slot = doc['{fields.SLOT}'].value;
int number = (int) (slot >> 32);
int part = (int) slot - 1;
if (part >= 0) {{
    long key = ((long) Float.floatToIntBits((float) _score) << 32) - part;
    Map parts = kept[4];
    def best = parts.get(number);
    if (best == null || (long) best < key) parts.put(number, key);
}} else if (number == 0) {{
    state.marker = [doc['{fields.SEQUENCE}'].value, doc['{fields.HORIZON}'].value];
}} else if (_score < {queries.LISTED}) {{
    ((BitSet) kept[1]).set(number);
}} else {{
    ((BitSet) kept[0]).set(number);
    long[] floor = kept[3];
    PriorityQueue top = kept[2];
    %s
}}
"""
_BY_SCORE = """
long key = ((long) Float.floatToIntBits((float) _score) << 32) - number;
if (key > floor[0]) {
    top.add(key);
    if (top.size() > (int) params.count) floor[0] = (long) top.poll();
}
"""
_BY_RECENCY = f"""
long at = doc['{fields.LAST_ACTIVITY_AT}'].value;
if (at >= floor[0]) {{
    top.add(BigInteger.valueOf(at).shiftLeft(32).subtract(BigInteger.valueOf(number)));
    if (top.size() > (int) params.count) floor[0] = ((BigInteger) top.poll()).shiftRight(32).longValue();
}}
"""
_COMBINE = """
def pack(BitSet bits) {
    if (bits.cardinality() * 40L > bits.length()) return Base64.getEncoder().encodeToString(bits.toByteArray());
    return bits.toString();
}
def[] kept = state.kept;
Map parts = kept[4];
List keys = new ArrayList(kept[2]);
Map placed = new HashMap();
if (!parts.isEmpty()) {
    keys.forEach(key -> {
        int number = -((Number) key).intValue();
        def best = parts.get(number);
        if (best != null) placed.put(Integer.toString(number), -((Number) best).intValue());
        return null;
    });
}
return [state.marker, pack(kept[0]), pack(kept[1]), keys, placed];
"""
_SCRIPTS = {
    by_recency: {"init_script": _INIT, "map_script": _MAP % keep, "combine_script": _COMBINE, "reduce_script": "states"}
    for by_recency, keep in ((False, _BY_SCORE), (True, _BY_RECENCY))
}
_NUMBER_BITS = 2**32 - 1


class Place(NamedTuple):
    """A session, and the part of it that matches best."""

    number: int
    part: int


class Capture(msgspec.Struct):
    marker: Marker
    members: BitMap
    withheld: BitMap
    """The matches that access or status keeps from the caller."""
    keys: list[int]
    """Of the best members, best first."""
    parts: dict[int, int]

    def order(self) -> list[int]:
        return [-key & _NUMBER_BITS for key in self.keys]

    def scores(self, count: int) -> list[float]:
        """Return the first members' scores, when they were ranked by score."""
        bits = array("I", [(key + _NUMBER_BITS) >> 32 for key in self.keys[:count]])
        return [score - queries.LISTED for score in array("f", bits.tobytes())]

    def narrow(self, members: BitMap, matches: BitMap) -> None:
        self.members, self.withheld = members, matches - members
        self.keys = [key for key in self.keys if -key & _NUMBER_BITS in members]


async def capture(engine: Engine, index: str, search: Search, match: Match, ceiling: int, count: int) -> Capture:
    """Capture the sessions admitted by the ceiling that match, and order the best `count` of the caller's."""
    ranking, others = queries.split(match)
    found = await rank(engine, index, search, ranking, ceiling, count)
    if not others:
        return found
    matches, listed = found.members | found.withheld, found.members
    for operator, other in others:
        more = await rank(engine, index, search, other, ceiling, 0)
        combine = {"and": BitMap.intersection, "or": BitMap.union, "not": BitMap.difference}[operator]
        matches, listed = combine(matches, more.members | more.withheld), listed | more.members
        found.marker = Marker(
            min(found.marker.watermark, more.marker.watermark), max(found.marker.horizon, more.marker.horizon)
        )
    found.narrow(matches & listed, matches)
    return found


async def rank(engine: Engine, index: str, search: Search, match: Match, ceiling: int, count: int) -> Capture:
    """Capture a match that fits in one query."""
    body: Json = {
        "size": 0,
        "track_total_hits": False,
        "query": queries.build(search, match, ceiling),
        "aggs": {"capture": {"scripted_metric": _SCRIPTS[search.by_recency] | {"params": {"count": count}}}},
    }
    answer = await engine.search(index, body, search.project)
    (state,) = answer["aggregations"]["capture"]["value"]
    marker, members, withheld, keys, parts = state
    keys.sort(reverse=True)
    best_parts = {int(number): part for number, part in parts.items()}
    return Capture(Marker(*marker or ()), _unpack(members), _unpack(withheld), keys, best_parts)


def _unpack(numbers: str) -> BitMap:
    """A sparse set comes as `{1, 5}`, and a dense one as its bits."""
    if numbers.startswith("{"):
        return BitMap(msgspec.json.decode(f"[{numbers[1:-1]}]"))
    bits = np.unpackbits(np.frombuffer(base64.b64decode(numbers), dtype=np.uint8), bitorder="little")
    return BitMap(array("I", np.flatnonzero(bits.view(bool)).astype(np.uint32).tobytes()))
