"""Postgres full-text search: a stored vector for each message, GIN, `ts_rank` and `ts_headline`."""

import asyncpg

from benchmarks.corpus import Corpus
from benchmarks.peers.common import PAGE, Addresses, Clients, Hit
from benchmarks.queries import Query

# Postgres cannot split Chinese, so each character is made a word, and a query is a phrase of them.
# The vectors have a narrow table of their own, so that ranking reads no text.
_INDEX = r"""
SET maintenance_work_mem = '512MB';
CREATE EXTENSION IF NOT EXISTS pg_trgm;
DROP TABLE IF EXISTS vectors, words;
CREATE OR REPLACE FUNCTION spaced(content text) RETURNS text IMMUTABLE PARALLEL SAFE RETURN CASE
    WHEN octet_length(content) = length(content) THEN content
    ELSE regexp_replace(content, '[\u4e00-\u9fff]', ' \& ', 'g') END;
CREATE TABLE vectors AS SELECT session, position, audience, to_tsvector('english', spaced(content)) AS vector
    FROM messages JOIN sessions ON number = session;
CREATE INDEX ON vectors USING gin (vector);
CREATE INDEX ON vectors USING gin (audience);
CREATE TABLE words AS SELECT word FROM ts_stat('SELECT vector FROM vectors') WHERE word ~ '^[a-z]+$';
CREATE INDEX ON words USING gin (word gin_trgm_ops);
"""
_SEARCH = f"""
SELECT session, position, role, ts_headline('english', spaced(content), {{query}}, 'MaxFragments=1, MaxWords=35')
FROM (
    SELECT session, max(ARRAY[ts_rank(vector, {{query}}), position]) AS best FROM vectors
    WHERE vector @@ {{query}} AND audience @> ARRAY[$2] GROUP BY session ORDER BY best DESC LIMIT {PAGE}
) top JOIN messages USING (session) WHERE position = best[2]::int ORDER BY best DESC
"""
_ALL_WORDS = "plainto_tsquery('english', $1)"
_QUERIES = {
    "phrase": "phraseto_tsquery('english', $1)",
    "chinese": "phraseto_tsquery('english', spaced($1))",
    "prefix": "to_tsquery('simple', $1 || ':*')",
    "typo": "to_tsquery('simple', $1)",
    "question": "websearch_to_tsquery('english', replace($1, ' ', ' or '))",
}
# The spelling correction that the manual of pg_trgm describes.
_NEAREST_WORDS = """
SELECT coalesce(string_agg(word, '|'), $1) FROM (
    SELECT word FROM words WHERE word % (ts_lexize('english_stem', $1))[1]
    ORDER BY word <-> (ts_lexize('english_stem', $1))[1] LIMIT 3
) nearest
"""


async def load(addresses: Addresses, corpus: Corpus) -> None:
    connection = await asyncpg.connect(addresses.database)
    try:
        await connection.execute(_INDEX)
    finally:
        await connection.close()


async def search(clients: Clients, member: str, query: Query) -> list[Hit]:
    statement = _SEARCH.format(query=_QUERIES.get(query.kind, _ALL_WORDS))
    text = await clients.searching.fetchval(_NEAREST_WORDS, query.text) if query.kind == "typo" else query.text
    return [Hit(*row) for row in await clients.searching.fetch(statement, text, member)]
