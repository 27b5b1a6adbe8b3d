"""Says whether sessions match with the messages that they had at a ceiling, and the titles that they have now.

A later page must know this of a session that was since shared, restored or retitled. The index cannot tell, since it
has moved on, so the retained text is searched here.
"""

import asyncio
from collections import defaultdict
from itertools import islice

from pyroaring import BitMap

from mappings import fields
from service.database import Arguments, Database
from service.filters import as_sql
from service.log.blocks import Excerpt, excerpt_of
from service.search.occurrences import Scan
from service.search.request import Search
from service.search.terms import Match, Term

PARTS_PER_QUERY = 200

_PARTS = f"""
SELECT text, roles, position FROM unnest($2::int[], $3::int[], $4::int[]) WITH ORDINALITY wanted (number, part, last),
LATERAL ({excerpt_of("$1", "wanted.number", "wanted.part", "sequence <= $5 AND position <= wanted.last")}) excerpt
ORDER BY ordinality
"""


async def rematch(db: Database, search: Search, match: Match, ceiling: int, numbers: BitMap) -> BitMap:
    add = Arguments()
    last = "opening_position" if search.scope == "titles" else "message_count"
    sessions = await db.fetch(
        f"""
        SELECT number, title, opening_position, last_part, {last} AS last FROM unnest({add(list(numbers))}::int[]) n,
        LATERAL (SELECT * FROM sessions WHERE project = {add(search.project)} AND number = n LIMIT 1) s
        WHERE {as_sql(search.filters, add)}
        """,
        *add,
    )
    terms = {*match.required, *match.optional, *match.excluded}
    held: dict[int, set[Term]] = defaultdict(set)
    if fields.TITLE in search.sources:
        for session in sessions:
            held[session["number"]] = _held(terms, (session["title"] or "").encode())
    wanted = ((session, part) for session in sessions for part in range(session["last_part"] + 1))
    while batch := list(islice(wanted, PARTS_PER_QUERY)):
        columns = zip(*((session["number"], part, session["last"]) for session, part in batch), strict=True)
        for (session, _), row in zip(batch, await db.fetch(_PARTS, search.project, *columns, ceiling), strict=True):
            excerpt, found = Excerpt(*row), held[session["number"]]
            of_titles = search.scope == "titles"
            text = excerpt.content_at(session["opening_position"]) if of_titles else excerpt.of_roles(search.sources)
            found |= _held(terms - found, text)
            await asyncio.sleep(0)  # Other requests go on.
    return BitMap(number for number, found in held.items() if match.is_met_by(found))


def _held(terms: set[Term], text: bytes) -> set[Term]:
    if not (terms and text.strip(b"\0")):
        return set()
    scans = [Scan([text])]
    if b"\\" in text:
        scans.append(Scan([text.replace(b"\n", b"\0")], escapes=False))
    return {term for term in terms if any(len(scan.find(term).starts) for scan in scans)}
