"""Arrays of strings, put together without a Python object for each."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute

# Arrow's own allocator keeps what it has freed, which would come on top of what NumPy takes next.
pyarrow.set_memory_pool(pyarrow.system_memory_pool())

Numbers = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Offsets = NDArray[np.signedinteger[Any]]


def strings(texts: Iterable[str]) -> pyarrow.Array:
    return pyarrow.array(list(texts), pyarrow.string())


def cut(text: Bytes, offsets: Offsets) -> pyarrow.Array:
    """Return the stretches of UTF-8 from each offset to the next. Nothing is copied."""
    buffers = map(pyarrow.py_buffer, (offsets.astype(np.int32), text))
    return pyarrow.StringArray.from_buffers(len(offsets) - 1, *buffers)


def uncut(column: pyarrow.Array) -> tuple[Bytes, Offsets]:
    """Return what `cut` takes."""
    _, offsets, text = column.buffers()
    return np.frombuffer(text, np.uint8), np.frombuffer(offsets, np.int32)[column.offset :][: len(column) + 1]


def joined(pieces: pyarrow.Array, firsts: Numbers, between: str = "") -> pyarrow.Array:
    """Join the pieces from each of `firsts` to the next."""
    if between:
        return compute.binary_join(pyarrow.ListArray.from_arrays(firsts.astype(np.int32), pieces), between)
    text, offsets = uncut(pieces)
    return cut(text, offsets[firsts])


def as_json(filled: Mapping[str, list[pyarrow.Array]]) -> Iterator[memoryview]:
    """Yield each row's fields that have text, with a comma before each. They must hold nothing that JSON escapes."""
    in_turn = []
    for name, stretches in filled.items():
        has_text = sum(np.diff(uncut(column)[1]) for column in stretches) > 0
        in_turn += [compute.if_else(has_text, f',"{name}":"', ""), *stretches, compute.if_else(has_text, '"', "")]
    text, offsets = uncut(compute.binary_join_element_wise(*in_turn, ""))
    return (text.data[start:end] for start, end in pairwise(offsets.tolist()))
