"""Captures a match in one engine request: its complete set, its best places, and each long session's best part.

A script sees each matching document once and keeps all three, which costs less than top hits beside an aggregation.
"""

import base64
from array import array

import msgspec
import numpy as np
from pyroaring import BitMap

from mappings import fields
from mappings.markers import Marker
from service.engine import Engine, Json
from service.search import queries
from service.search.request import Search
from service.search.terms import Match

# The members; the best keys; the rank that a member must reach; and, of long sessions, the heads and the best parts.
_INIT = "state.kept = new def[] {new BitSet(), new PriorityQueue(), new long[] {Long.MIN_VALUE}, [:], [:]}"

# A key is a rank above a negated number, so the greater key is the better place and the lower number wins a tie.
_KEY = "((long) Float.floatToIntBits((float) {score}) << 32) - {number}"
_MAP = f"""
def[] kept = state.kept;
long slot = doc['{fields.SLOT}'].value;
int number = (int) (slot >> 32);
int part = (int) slot - 1;
double score = _score;
if (part >= 0) {{
    long key = {_KEY.format(score="score", number="part")};
    Map parts = kept[4];
    def best = parts.get(number);
    if (best == null || (long) best < key) parts.put(number, key);
}} else if (number == 0) {{
    state.marker = [doc['{fields.SEQUENCE}'].value, doc['{fields.HORIZON}'].value];
}} else {{
    ((BitSet) kept[0]).set(number);
    long[] floor = kept[2];
    PriorityQueue top = kept[1];
    %s
}}
"""
_BY_SCORE = f"""
long key = {_KEY.format(score="score", number="number")};
if (score >= {queries.LONG_SESSION}) {{
    ((Map) kept[3]).put(number, Math.max(0, score - {queries.LONG_SESSION + 1}));
}} else if (key > floor[0]) {{
    top.add(key);
    if (top.size() > (int) params.count) floor[0] = (long) top.poll();
}}
"""
_BY_RECENCY = f"""
long at = doc['{fields.LAST_ACTIVITY_AT}'].value;
if (at >= floor[0]) {{
    top.add(BigInteger.valueOf(at).shiftLeft(32).subtract(BigInteger.valueOf(number)));
    if (top.size() > (int) params.count) floor[0] = ((BigInteger) top.poll()).shiftRight(32).longValue();
}}
"""
# A long session scores what its head does and what its best part does. Painless bounds loops, but not `forEach`.
_COMBINE = f"""
def[] kept = state.kept;
BitSet members = kept[0];
PriorityQueue top = kept[1];
Map parts = kept[4];
int count = params.count;
((Map) kept[3]).forEach((number, score) -> {{
    long best = parts.getOrDefault(number, 0L);
    double total = (double) score + Float.intBitsToFloat((int) ((best + 0xffffffffL) >> 32));
    top.add({_KEY.format(score="total", number="(int) number")});
    return top.size() > count ? top.poll() : null;
}});
Map placed = [:];
if (!parts.isEmpty()) top.forEach(key -> {{
    int number = -((Number) key).intValue();
    def best = parts.get(number);
    return best == null ? null : placed.put(Integer.toString(number), -((Number) best).intValue());
}});
boolean dense = members.cardinality() * 40L > members.length();
String packed = dense ? Base64.getEncoder().encodeToString(members.toByteArray()) : members.toString();
return [state.marker, packed, new ArrayList(top), placed];
"""
_SCRIPTS = {
    by_recency: {"init_script": _INIT, "map_script": _MAP % keep, "combine_script": _COMBINE, "reduce_script": "states"}
    for by_recency, keep in ((False, _BY_SCORE), (True, _BY_RECENCY))
}
_NUMBER_BITS = 2**32 - 1


class Capture(msgspec.Struct):
    marker: Marker
    members: BitMap
    keys: list[int]
    """Of the best members, best first."""
    parts: dict[int, int]

    def order(self) -> list[int]:
        return [-key & _NUMBER_BITS for key in self.keys]

    def scores(self, count: int) -> list[float]:
        """Return the first members' scores, when they were ranked by score."""
        return array("f", array("I", [(key + _NUMBER_BITS) >> 32 for key in self.keys[:count]]).tobytes()).tolist()

    def settle_on(self, members: BitMap) -> None:
        self.members = members
        self.keys = [key for key in self.keys if -key & _NUMBER_BITS in members]


async def capture(engine: Engine, index: str, search: Search, match: Match, ceiling: int, count: int) -> Capture:
    """Capture the caller's sessions that were admitted by the ceiling and match, and order the best `count`."""
    ranking, others = queries.split(match)
    found = await rank(engine, index, search, ranking, ceiling, count)
    for combine, other in others:
        more = await rank(engine, index, search, other, ceiling, 0)
        found.settle_on(combine(found.members, more.members))
        found.marker = Marker(
            min(found.marker.watermark, more.marker.watermark), max(found.marker.horizon, more.marker.horizon)
        )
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
    ((marker, members, keys, parts),) = answer["aggregations"]["capture"]["value"]
    keys.sort(reverse=True)
    return Capture(Marker(*marker or ()), _unpack(members), keys, {int(number): part for number, part in parts.items()})


def _unpack(numbers: str) -> BitMap:
    """A sparse set comes as `{1, 5}`, and a dense one as its bits."""
    if numbers.startswith("{"):
        return BitMap(msgspec.json.decode(f"[{numbers[1:-1]}]"))
    bits = np.unpackbits(np.frombuffer(base64.b64decode(numbers), dtype=np.uint8), bitorder="little")
    return BitMap(array("I", np.flatnonzero(bits.view(bool)).astype(np.uint32).tobytes()))
