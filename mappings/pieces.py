"""Collects the folded text of many documents, and sorts it by field."""

import numpy as np
import pyarrow

from mappings import columns
from mappings.columns import Numbers


class Pieces:
    """Folded text, with a boundary after each piece: a name, a content, or a word or a line in its other reading."""

    def __init__(self) -> None:
        self.size = 0
        self._texts: list[bytes] = []
        self._origins = [np.arange(0)]

    def add(self, text: str, origins: Numbers) -> None:
        """`origins` say, for each piece, from which of the batch's names and contents it was read."""
        self._texts.append(text.encode())
        self.size += len(self._texts[-1])
        self._origins.append(origins)

    def by_bag(self, bag_by_origin: Numbers, size: int) -> tuple[pyarrow.Array, Numbers]:
        """Return the pieces, each with a space after it, sorted by bag, and the place of each bag's first."""
        text = np.frombuffer(bytearray().join(self._texts), np.uint8)
        bags = bag_by_origin[np.concatenate(self._origins)]
        ends = (text == 0).nonzero()[0]
        text[ends] = ord(" ")
        offsets = np.concatenate([[0], ends + 1])
        filled = (np.diff(offsets) > 1).nonzero()[0]
        order = filled[bags[filled].astype(np.min_scalar_type(size)).argsort(kind="stable")]
        return columns.cut(text, offsets).take(order), bags[order].searchsorted(np.arange(size + 1))
