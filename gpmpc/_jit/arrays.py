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


def limits(known: Array | None, shape: tuple[int, ...]) -> Array:
    """Lower and upper limits (2, *shape) for compiled code: the `known` ones, or else infinite ones."""
    return dense(np.reshape([-np.inf, np.inf], (2, 1, 1)) if known is None else known, (2, *shape))
