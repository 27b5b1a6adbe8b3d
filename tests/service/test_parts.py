"""Messages are grouped into parts that cover them, however they arrive."""

import random
from itertools import groupby, pairwise
from types import SimpleNamespace

import pytest

from service.storage import parts
from service.storage.parts import OVERLAP, PART_SIZE


def message(content, name=None):
    return SimpleNamespace(name=name, content=content)


def words(size):
    return ("alpha beta gamma " * (size // 17 + 1))[:size]


def keyed(rows):
    return {(row.position, row.piece): row._replace(sequence=0) for row in rows}


@pytest.mark.parametrize("count", [0, 1, 30])
def test_a_short_session_has_exactly_one_part(count):
    (part,) = parts.create(1, 2, 3, [message("hello")] * count)
    assert (part.position, part.piece, part.last_position, part.start) == (1, 0, count, None)


@pytest.mark.parametrize("seed", range(30))
def test_parts_cover_each_message_once_and_do_not_depend_on_how_messages_arrive(seed):
    dice = random.Random(seed)
    sizes = dice.choices([0, 50, 3_000, PART_SIZE - 2, PART_SIZE, PART_SIZE + 1, 50_000], k=12)
    messages = [message(words(size), dice.choice([None, "grep"])) for size in sizes]
    rows = keyed(parts.create(1, 1, 1, []))
    for start, end in pairwise([0, *sorted(dice.sample(range(13), 4)), 12]):
        rows |= keyed(parts.append(rows[max(rows)], 2, messages[start:end]))

    assert rows == keyed(parts.create(1, 1, 1, messages))
    runs = [range(row.position, row.last_position + 1) for row in rows.values() if row.piece == 0]
    assert [position for run in runs for position in run] == list(range(1, 13))
    assert all(row.size <= PART_SIZE for row in rows.values() if row.last_position > row.position)
    cut = {position for position, _ in groupby(row.position for row in rows.values() if row.start is not None)}
    assert cut == {position for position, size in enumerate(sizes, 1) if size > PART_SIZE}


@pytest.mark.parametrize("content", [words(100_000), "x" * 100_000, "漢字。" * 30_000], ids=["words", "run", "han"])
def test_pieces_overlap_and_reach_the_end(content):
    pieces = parts.create(1, 1, 1, [message(content)])
    assert (pieces[0].start, pieces[-1].start + pieces[-1].length) == (0, len(content))
    assert all(piece.length <= PART_SIZE for piece in pieces)
    assert all(one.start + one.length - following.start >= OVERLAP for one, following in pairwise(pieces))


def test_pieces_are_cut_between_words():
    content = words(17 * 6_000)
    for piece in parts.create(1, 1, 1, [message(content)]):
        assert set(content[piece.start : piece.start + piece.length].split()) == {"alpha", "beta", "gamma"}


def test_a_rewritten_message_keeps_the_keys_of_its_parts():
    before = words(50_000)
    pieces = parts.create(1, 1, 1, [message(before)])
    shrunk = parts.recut(pieces, before, "[redacted]", 2)
    assert [(row.piece, row.length, row.sequence) for row in shrunk] == [(0, 10, 2), (1, 0, 2), (2, 0, 2), (3, 0, 2)]
    assert keyed(parts.recut(shrunk, "[redacted]", before * 2, 3)) == keyed(
        parts.create(1, 1, 1, [message(before * 2)])
    )

    (run,) = parts.create(1, 1, 1, [message("one"), message("a secret")])
    assert parts.recut([run], "a secret", "a [redacted]", 2) == [run._replace(size=run.size + 4, sequence=2)]
