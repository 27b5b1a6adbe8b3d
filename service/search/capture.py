"""Captures a match in one engine request: its complete set, its best places, and each long session's best part.

A script sees each matching document once and keeps all three, which costs less than top hits beside an aggregation.
"""

import base64
from array import array
from dataclasses import dataclass
from functools import cached_property
from string import Template

import msgspec
import numpy as np
from pyroaring import BitMap

from mappings import fields
from mappings.markers import Marker
from service.engine import Engine, Json
from service.search import queries
from service.search.closeness import RANKED_AGAIN
from service.search.queries import Asked, Combine, Split
from service.search.request import Search
from service.search.terms import Match

# The members, the best keys, the rank that a member must reach, the long sessions, and the numbers to keep to, if any.
_INIT = """
byte[] among = params.among == '' ? null : Base64.getDecoder().decode(params.among);
state.kept = new def[] {new BitSet(), new PriorityQueue(), new long[] {Long.MIN_VALUE}, new HashMap(), among}
"""
# A key is a rank above a negated number, so the greater key is the better place and the lower number wins a tie.
_SCORE_KEY = "((long) Float.floatToIntBits((float) score) << 32) - {}"
_TIME_KEY = "BigInteger.valueOf(at).shiftLeft(32).subtract(BigInteger.valueOf(number))"
_TIME = f"doc['{fields.LAST_ACTIVITY_AT}'].value"

# Of a long session it keeps the key of its best part, its terms' flags above a bit for any match, and its head's rank.
_MAP = Template(f"""
def[] kept = state.kept;
long slot = doc['{fields.SLOT}'].value;
int number = (int) (slot >> 32);
int part = (int) slot - 1;
if (number == 0) {{
    state.marker = [doc['{fields.SEQUENCE}'].value, doc['{fields.HORIZON}'].value];
    return;
}}
byte[] among = kept[4];
if (among != null && (number >> 3 >= among.length || (among[number >> 3] >> (number & 7) & 1) == 0)) return;
double score = _score;
if (part < 0 && score < {queries.IS_LONG_HEAD}) {{
    ((BitSet) kept[0]).set(number);
    PriorityQueue top = kept[1];
    long[] floor = kept[2];
    $place_short
    return;
}}
Map sessions = kept[3];
long[] session = sessions.get(number);
if (session == null) {{
    session = new long[3];
    sessions.put(number, session);
}}
if (part >= 0 || score > {queries.IS_LONG_HEAD}) session[1] |= (long) score / {queries.HOLDS_FIRST_TERM} << 1 | 1;
score -= (long) score / {queries.IS_LONG_HEAD} * {queries.IS_LONG_HEAD};
long key = {_SCORE_KEY.format("part")};
if (part < 0) session[2] = $head_rank;
else if (key > session[0] || session[0] == 0) session[0] = key;
""")
# A session that has just grown long may still have its short head as well. Painless bounds loops, but not `forEach`.
_COMBINE = Template("""
def[] kept = state.kept;
BitSet members = kept[0];
PriorityQueue top = kept[1];
Map sessions = kept[3];
int count = params.count;
long needed = (long) params.flags << 1 | 1;
sessions.forEach((name, value) -> {
    int number = name;
    long[] session = value;
    if (session[1] != needed || members.nextSetBit(number) == number) return null;
    members.set(number);
    $place_long
    return top.size() > count ? top.poll() : null;
});
Map placed = [:];
if (!sessions.isEmpty()) top.forEach(key -> {
    int number = -((Number) key).intValue();
    long[] session = sessions.get(number);
    return session == null ? null : placed.put(Integer.toString(number), -(int) session[0]);
});
boolean dense = members.cardinality() * 80L > members.length();
String packed = dense ? Base64.getEncoder().encodeToString(members.toByteArray()) : members.toString();
return [state.marker, packed, new ArrayList(top), placed];
""")
_BY_SCORE = {
    "head_rank": "Float.floatToIntBits((float) score)",
    "place_short": f"""
        long key = {_SCORE_KEY.format("number")};
        if (key > floor[0]) {{
            top.add(key);
            if (top.size() > (int) params.count) floor[0] = (long) top.poll();
        }}""",
    "place_long": f"""
        float score = Float.intBitsToFloat((int) session[2]);
        score += Float.intBitsToFloat((int) ((session[0] + 0xffffffffL) >> 32));
        top.add({_SCORE_KEY.format("number")});""",
}
_BY_RECENCY = {
    "head_rank": _TIME,
    "place_short": f"""
        long at = {_TIME};
        if (at >= floor[0]) {{
            top.add({_TIME_KEY});
            if (top.size() > (int) params.count) floor[0] = ((BigInteger) top.poll()).shiftRight(32).longValue();
        }}""",
    "place_long": f"long at = session[2]; top.add({_TIME_KEY});",
}
_SCRIPTS = {
    by_recency: {
        "init_script": " ".join(_INIT.split()),
        "map_script": " ".join(_MAP.substitute(pieces).split()),
        "combine_script": " ".join(_COMBINE.substitute(pieces).split()),
        "reduce_script": "states",
    }
    for by_recency, pieces in ((False, _BY_SCORE), (True, _BY_RECENCY))
}
_NUMBER_BITS = 2**32 - 1


@dataclass
class Capture:
    marker: Marker
    packed: str
    keys: list[int]
    """Of the best members, best first."""
    parts: dict[int, int]

    @cached_property
    def members(self) -> BitMap:
        """A large set takes a while to unpack, which is better spent once Postgres has been asked for the page."""
        return _unpack(self.packed)

    def order(self) -> list[int]:
        return [-key & _NUMBER_BITS for key in self.keys]

    def scores(self, count: int) -> list[float]:
        """Return the first members' scores, when they were ranked by score."""
        return array("f", array("I", [(key + _NUMBER_BITS) >> 32 for key in self.keys[:count]]).tobytes()).tolist()

    def settle_on(self, members: BitMap) -> None:
        self.members = members
        self.keys = [key for key in self.keys if -key & _NUMBER_BITS in members]

    def combine(self, how: Combine, other: "Capture") -> None:
        self.settle_on(how(self.members, other.members))
        self.marker = Marker(
            min(self.marker.watermark, other.marker.watermark), max(self.marker.horizon, other.marker.horizon)
        )


def first_window(search: Search) -> int:
    """Return how many places a first page orders: enough for the second page too."""
    return 2 * max(search.limit, RANKED_AGAIN)


async def capture(engine: Engine, index: str, search: Search, match: Match) -> Capture:
    """Capture the caller's sessions that match, and order the first window."""
    split = queries.split(match)
    found = await _order(engine, index, search, split, first_window(search))
    for combine, other in split.narrowing:
        found.combine(combine, await _ask(engine, index, search, other, 0))
    return found


async def rank(engine: Engine, index: str, search: Search, match: Match, among: BitMap, count: int) -> Capture:
    """Order the best `count` of these sessions. Those that match no longer come last."""
    found = await _order(engine, index, search, queries.split(match), count, _pack(among))
    found.keys += [-number for number in (among - found.members)[: count - len(found.keys)]]
    found.members = among
    return found


async def _order(engine: Engine, index: str, search: Search, split: Split, count: int, among: str = "") -> Capture:
    """Capture and order the sessions that have the terms which rank, or any that will do in their place."""
    found = await _ask(engine, index, search, Asked(split.ranking), count, among)
    for other in split.widening:
        more = await _ask(engine, index, search, other, count, among)
        keys = [key for key in more.keys if -key & _NUMBER_BITS not in found.members]
        if search.by_recency:
            found.keys = sorted(found.keys + keys, reverse=True)[:count]
        else:  # Scores from several requests cannot be compared, so these follow with none.
            found.keys = (found.keys + [-(-key & _NUMBER_BITS) for key in keys])[:count]
        found.parts = more.parts | found.parts
        found.combine(BitMap.union, more)
    return found


async def _ask(engine: Engine, index: str, search: Search, asked: Asked, count: int, among: str = "") -> Capture:
    params = {"count": count, "flags": queries.flags_needed(asked.match), "among": among}
    body: Json = {
        "size": 0,
        "track_total_hits": False,
        "query": queries.build(search, asked),
        "aggs": {"capture": {"scripted_metric": _SCRIPTS[search.by_recency] | {"params": params}}},
    }
    answer = await engine.search(index, body, search.project)
    ((marker, members, keys, parts),) = answer["aggregations"]["capture"]["value"]
    keys.sort(reverse=True)
    return Capture(Marker(*marker or ()), members, keys, {int(number): part for number, part in parts.items()})


def _pack(numbers: BitMap) -> str:
    bits = np.zeros(numbers.max() + 1, bool)
    bits[np.asarray(numbers.to_array())] = True
    return base64.b64encode(np.packbits(bits, bitorder="little").tobytes()).decode()


def _unpack(numbers: str) -> BitMap:
    """A sparse set comes as `{1, 5}`, and a dense one as its bits."""
    if numbers.startswith("{"):
        return BitMap(msgspec.json.decode(f"[{numbers[1:-1]}]"))
    bits = np.unpackbits(np.frombuffer(base64.b64decode(numbers), dtype=np.uint8), bitorder="little")
    return BitMap(array("I", bits.view(bool).nonzero()[0].astype(np.uint32).tobytes()), optimize=False)
