"""Sets Python's cycle collector for processes that handle messages by the million."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Python's own 700 makes it walk a batch of messages many times while that is decoded."""


def collect_seldom() -> None:
    """Call it once the modules are loaded, so that no collection walks those."""
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
