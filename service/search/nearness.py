"""Meaning in a search: the sessions nearest to a query or to a session, and their blend with the ranking by words."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pyroaring import BitMap

from mappings import fields
from service.errors import Unavailable
from service.meaning import language
from service.meaning.encoder import Starting, encoder_for
from service.meaning.model import Model, Vectors
from service.meaning.nearest import Near, Space
from service.meaning.passages import DIALOGUE, TITLE, Passage
from service.meaning.status import State
from service.search.capture import capture
from service.search.loading import require_readable
from service.search.plan import MatchPlan
from service.search.ranking import Place, in_order
from service.search.reader import Reader

MOST_SESSIONS = 200
LEAST_SIMILARITY = 0.25
"""Nonsense seldom comes so near to anything."""
BLENDED = 100
PASSAGES_PER_SESSION = 4
"""So many are asked of the index for each session that is wanted."""

FIRST_WORD_WEIGHT = 0.3
"""Of the best score by words, beside a similarity, until the text has shown how well the words are met."""
QUESTION_SECONDS, MEANING_SECONDS = 1, 8

_UNKNOWN_LANGUAGE = (
    "The embedding model knows only English. Search by words, or name a multilingual model in "
    "BACKSCROLL_EMBEDDING_MODEL."
)


class Nearness(NamedTuple):
    """What a search asks for, as a vector, and the passages to compare it with."""

    space: Space
    vector: Vectors
    like: int | None = None
    """The number of the session whose like is sought."""

    async def among(self, numbers: BitMap, count: int) -> list[Near]:
        numbers = numbers - BitMap([self.like] if self.like else [])
        near = await self.space.nearest(self.vector, numbers, count, count * PASSAGES_PER_SESSION) if numbers else []
        # Sessions are alike as wholes, and not for sharing one greeting.
        return await self.space.by_mean(self.vector, [one.number for one in near]) if self.like else near

    async def passages(self, places: Sequence[Place]) -> dict[int, Passage]:
        numbers = [place.number for place in places if place.by_meaning]
        return await self.space.best_passages(self.vector, numbers) if numbers else {}


async def nearness_of(reader: Reader, state: State, ceiling: int, *, wait: bool = True) -> Nearness:
    """Raises `Unavailable`, with the cause, where meaning cannot work."""
    search, stores = reader.search, reader.stores
    if state.model is None:
        raise Unavailable(state.problem) if state.problem else Starting()
    spoken = [role for role in DIALOGUE if role in search.messages.roles] or DIALOGUE
    roles = [*(spoken if search.reads_transcripts else ()), *[TITLE] * search.reads_titles]
    space = Space(stores.db, reader.project, roles, ceiling, state.baseline)
    if search.similar_to is not None:
        number = await require_readable(stores.db, search.caller, search.similar_to)
        if (mean := await space.mean_of(number)) is not None:
            return Nearness(space, mean, number)
        raise Unavailable(
            state.problem
            or "That session has no vectors: it awaits embedding, or has no prose in a language that the model knows."
        )
    assert search.parsed is not None
    text = search.parsed.text or " ".join(term.text for group in search.parsed.groups for term in group)
    if not language.is_known(stores.settings, text):
        raise Unavailable(_UNKNOWN_LANGUAGE)
    seconds = MEANING_SECONDS if wait else QUESTION_SECONDS

    def embed(model: Model) -> Vectors:
        return model.embed_query(text, seconds)

    return Nearness(space, await encoder_for(stores.settings).run(state, embed, seconds, wait=wait))


async def nearness_if_ready(reader: Reader, state: State, ceiling: int) -> Nearness | None:
    with suppress(Unavailable):
        return await nearness_of(reader, state, ceiling, wait=False)
    return None


def filters_alone(reader: Reader) -> MatchPlan:
    assert reader.search.parsed is not None
    return MatchPlan("meaning", excluded=tuple(dict.fromkeys(reader.search.parsed.excluded)))


async def nearest(reader: Reader, nearness: Nearness) -> list[Near]:
    """Return the set of `match=meaning`, the nearest first."""
    near = await nearness.among(await capture(reader, filters_alone(reader)), MOST_SESSIONS)
    return [one for one in near if one.similarity >= LEAST_SIMILARITY]


def as_places(near: Sequence[Near]) -> list[Place]:
    return [Place(one.number, fields.FIRST_PART, by_meaning=True) for one in near]


def blend(by_words: Sequence[Place], near: Sequence[Near]) -> list[Place]:
    """Return the sessions of both lists with both their scores, in an order that `Results` then refines."""
    ranks = {place.number: rank for rank, place in enumerate(by_words)}
    by_breadth = sorted(near, key=lambda one: -one.breadth)
    # A session that the engine did not list scores somewhere below the last one that it did.
    unlisted = min((place.relevance for place in by_words), default=0) / 2
    places = {place.number: place._replace(similarity=by_breadth[-1].breadth) for place in by_words}
    for rank, one in enumerate(by_breadth):
        place = places.get(one.number) or Place(one.number, fields.FIRST_PART, unlisted)
        is_by_meaning = not place.tier and rank < ranks.get(one.number, len(near))
        places[one.number] = place._replace(similarity=one.breadth, by_meaning=is_by_meaning)
    return in_order(list(places.values()), FIRST_WORD_WEIGHT)
