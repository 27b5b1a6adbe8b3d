"""Captures a match in one engine request: its complete set, its best places, and each long session's best part.

A script sees each matching document once and keeps all three, which costs less than top hits beside an aggregation.
"""

import base64
from array import array
from string import Template

import msgspec
import numpy as np
from pyroaring import BitMap

from mappings import fields
from mappings.markers import Marker
from service.engine import Engine, Json
from service.search import queries
from service.search.request import Search
from service.search.terms import Match

# The members, the best keys, and the rank that a member must reach. Of long sessions: the heads that the caller may
# see, what those heads add to the rank, and the best parts.
_INIT = """
state.kept = new def[] {new BitSet(), new PriorityQueue(), new long[] {Long.MIN_VALUE}, new BitSet(), [:], [:]}
"""
# A key is a rank above a negated number, so the greater key is the better place and the lower number wins a tie.
_SCORE_KEY = "((long) Float.floatToIntBits((float) score) << 32) - {}"
_TIME_KEY = "BigInteger.valueOf(at).shiftLeft(32).subtract(BigInteger.valueOf(number))"
_TIME = f"doc['{fields.LAST_ACTIVITY_AT}'].value"

_MAP = Template(f"""
def[] kept = state.kept;
long slot = doc['{fields.SLOT}'].value;
int number = (int) (slot >> 32);
int part = (int) slot - 1;
double score = _score;
if (part >= 0) {{
    long key = {_SCORE_KEY.format("part")};
    Map parts = kept[5];
    def best = parts.get(number);
    if (best == null || (long) best < key) parts.put(number, key);
}} else if (number == 0) {{
    state.marker = [doc['{fields.SEQUENCE}'].value, doc['{fields.HORIZON}'].value];
}} else if (score >= {queries.LONG_SESSION}) {{
    ((BitSet) kept[3]).set(number);
    score -= {queries.LONG_SESSION};
    if (score > 0) ((Map) kept[5]).putIfAbsent(number, 0L);
    Map ranks = kept[4];
    $note_head
}} else {{
    ((BitSet) kept[0]).set(number);
    PriorityQueue top = kept[1];
    long[] floor = kept[2];
    $place_short
}}
""")
# A long session matches if a part or its title did. Painless bounds loops, but not `forEach`.
_COMBINE = Template("""
def[] kept = state.kept;
BitSet members = kept[0], heads = kept[3];
PriorityQueue top = kept[1];
Map ranks = kept[4], parts = kept[5];
int count = params.count;
parts.forEach((session, best) -> {
    int number = session;
    if (heads.nextSetBit(number) != number) return null;
    members.set(number);
    $place_long
    return top.size() > count ? top.poll() : null;
});
Map placed = [:];
if (!parts.isEmpty()) top.forEach(key -> {
    int number = -((Number) key).intValue();
    def best = parts.get(number);
    return best == null ? null : placed.put(Integer.toString(number), -((Number) best).intValue());
});
boolean dense = members.cardinality() * 200L > members.length();
String packed = dense ? Base64.getEncoder().encodeToString(members.toByteArray()) : members.toString();
return [state.marker, packed, new ArrayList(top), placed];
""")
_BY_SCORE = {
    "note_head": "if (score > 0) ranks.put(number, score);",
    "place_short": f"""
        long key = {_SCORE_KEY.format("number")};
        if (key > floor[0]) {{
            top.add(key);
            if (top.size() > (int) params.count) floor[0] = (long) top.poll();
        }}""",
    "place_long": f"""
        double score = ranks.getOrDefault(number, 0.0);
        score += Float.intBitsToFloat((int) (((long) best + 0xffffffffL) >> 32));
        top.add({_SCORE_KEY.format("number")});""",
}
_BY_RECENCY = {
    "note_head": f"ranks.put(number, {_TIME});",
    "place_short": f"""
        long at = {_TIME};
        if (at >= floor[0]) {{
            top.add({_TIME_KEY});
            if (top.size() > (int) params.count) floor[0] = ((BigInteger) top.poll()).shiftRight(32).longValue();
        }}""",
    "place_long": f"long at = ranks.get(number); top.add({_TIME_KEY});",
}
_SCRIPTS = {
    by_recency: {
        "init_script": _INIT,
        "map_script": " ".join(_MAP.substitute(pieces).split()),
        "combine_script": " ".join(_COMBINE.substitute(pieces).split()),
        "reduce_script": "states",
    }
    for by_recency, pieces in ((False, _BY_SCORE), (True, _BY_RECENCY))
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
    return BitMap(array("I", bits.view(bool).nonzero()[0].astype(np.uint32).tobytes()), optimize=False)
