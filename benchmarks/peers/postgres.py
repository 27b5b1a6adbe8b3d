"""Postgres full-text search: a stored vector for each message, GIN, `ts_rank` and `ts_headline`."""

import psycopg
from sqlalchemy import text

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
    WHERE vector @@ {{query}} AND audience @> ARRAY[CAST(:member AS text)]
    GROUP BY session ORDER BY best DESC LIMIT {PAGE}
) top JOIN messages USING (session) WHERE position = best[2]::int ORDER BY best DESC
"""
_ALL_WORDS = "plainto_tsquery('english', :q)"
_QUERIES = {
    "phrase": "phraseto_tsquery('english', :q)",
    "chinese": "phraseto_tsquery('english', spaced(:q))",
    "prefix": "to_tsquery('simple', :q || ':*')",
    "typo": "to_tsquery('simple', :q)",
    "question": "websearch_to_tsquery('english', replace(:q, ' ', ' or '))",
}
# The spelling correction that the manual of pg_trgm describes.
_NEAREST_WORDS = """
SELECT coalesce(string_agg(word, '|'), :q) FROM (
    SELECT word FROM words WHERE word % (ts_lexize('english_stem', :q))[1]
    ORDER BY word <-> (ts_lexize('english_stem', :q))[1] LIMIT 3
) nearest
"""


async def load(addresses: Addresses, corpus: Corpus) -> None:
    async with await psycopg.AsyncConnection.connect(addresses.database) as connection:
        await connection.execute(_INDEX)


async def search(clients: Clients, member: str, query: Query) -> list[Hit]:
    statement = text(_SEARCH.format(query=_QUERIES.get(query.kind, _ALL_WORDS)))
    async with clients.searching.connect() as connection:
        q = await connection.scalar(text(_NEAREST_WORDS), {"q": query.text}) if query.kind == "typo" else query.text
        return [Hit(*row) for row in await connection.execute(statement, {"q": q, "member": member})]
