import pytest

from indexer.merge import Merger, segments_to_leave
from tests.harness import session
from tests.indexer.support import drift, engine, with_stores

MB = 1024 * 1024


@pytest.mark.parametrize(
    ("megabytes", "left"),
    [([], 0), ([900], 1), ([900, 1, 1, 2], 2), ([900, 200, 1], 3), ([900, 200, 60], 1), ([4000, 4000, 900, 800], 3)],
)
def test_a_large_segment_is_not_rewritten_for_the_sake_of_small_ones(megabytes, left):
    assert segments_to_leave([size * MB for size in megabytes]) == left


def test_segments_are_merged_once_writing_has_paused_and_no_traversal_notices(installation, ada):
    def segments():
        return len(engine(installation, "GET", f"/_cat/segments/{installation.generation}?format=json"))

    def write(name):
        ada.publish(session(name, "kelp"))
        ada.catch_up()

    async def look_in_turn(stores):
        merger = Merger(stores)
        for name in "abc":
            write(name)
            while segments() < 2:
                write(f"{name}{ada.head}")
            await merger.merge_if_quiet()
        first, busy = ada.list(q="kelp", limit=1), segments()
        await merger.merge_if_quiet()
        return first, busy

    first, busy = with_stores(installation, look_in_turn)
    assert (busy > 1, segments(), drift(installation)) == (True, 1, [])
    assert len(set(ada.walk(first, q="kelp"))) == first["total"]
