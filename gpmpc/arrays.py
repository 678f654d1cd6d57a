"""Array types. Compiled code takes writable C-contiguous arrays only: any other layout would compile again."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
NamedArrays = dict[str, NDArray[Any]]


def dense(values: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    """A copy of `values` that compiled code accepts, broadcast to `shape` if one is given."""
    spread = values if shape is None else np.broadcast_to(values, shape)
    return np.array(spread, dtype=np.float64, order="C")
