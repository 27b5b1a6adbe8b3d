"""A project's marker: the document with which the index says how far it has come.

Postgres holds a watermark, but cannot know whether the index was emptied or restored since, or whether it was itself
restored. So the marker is written with each advance, and every search reads it in the same request as its matches.
"""

from typing import NamedTuple


class Marker(NamedTuple):
    watermark: int = 0
    horizon: int = 0
    """The head of the log when the marker was written: no document was built from a later state."""

    def vouches_for(self, watermark: int, horizon: int) -> bool:
        """Say whether the index agrees with a watermark read from Postgres before the marker, and a horizon after."""
        return watermark <= self.watermark and self.horizon <= horizon
