"""Readings that no sensor can have measured, such as its error codes. They are told by their shape, not by a list."""

import numpy as np

from gpmpc._jit.arrays import Array, Mask

MOST_CODES = 5
MOST_SHARE = 0.1
MOST_ZEROS = 0.02  # share; more often than that, something is switched off
FEW_LEVELS = 10


def implausible(values: Array, role: str) -> Mask:
    """Rows that leap to one of a few numbers, far from all others, and stay exactly there until they leap back.

    `values` are finite and in time order. `role` is `outputs`, `inputs` or `disturbances`.
    """
    levels, middle = np.unique(values), np.median(values)
    extremes = levels[np.argsort(-np.abs(levels - middle))[:MOST_CODES]]
    for number in range(len(extremes), 0, -1):
        codes = extremes[:number]
        wrong = np.isin(values, codes)
        if wrong.mean() > MOST_SHARE or (0 in codes and (role != "outputs" or np.mean(values == 0) > MOST_ZEROS)):
            continue
        rest = values[~wrong]
        # A real pulse fades, so the rows beside it still move.
        beside = np.convolve(wrong, [1, 1, 1], "same")[~wrong] > 0
        fading = np.abs(np.diff(rest))[beside[:-1] | beside[1:]].max(initial=0.0)
        reach = np.full(number, max(_reach(rest, role), 5 * fading))
        if rest.min() >= -0.02 * rest.max() and np.ptp(rest):  # however it may rise, it does not turn negative
            reach[codes < 0] = np.minimum(reach, rest.max())[codes < 0]
        gaps = np.abs(codes - codes.clip(rest.min(), rest.max()))
        if (gaps > reach).all() and not _moves(values, wrong, middle):
            return wrong
    return np.zeros(len(values), bool)


def _moves(values: Array, far: Mask, middle: float) -> bool:
    """Whether the far rows waver or travel, as a real signal does. One code may follow another, but codes recur."""
    before, after = values[:-1], values[1:]
    moved = far[:-1] & far[1:] & (before != after) & ((before > middle) == (after > middle))
    wavers = np.abs(after - before)[moved] < 0.1 * np.abs(after - middle)[moved]
    return bool(wavers.any() or any(np.sum(values == value) == 1 for value in np.unique(before[moved])))


def _reach(values: Array, role: str) -> float:
    """How far beyond the range of these values the signal could leap."""
    lowest, low, quartile, high = np.quantile(values, [0, 0.05, 0.25, 0.95])
    span = np.ptp(values)
    rests_at_zero = abs(lowest) <= 0.05 * span and quartile - lowest <= 0.05 * span
    few_levels = len(np.unique(values)) <= (2 if role == "outputs" else FEW_LEVELS)
    if role == "inputs" or rests_at_zero or few_levels:
        busy = high - low > 0.2 * span  # else, as with rain, nothing says how large a pulse may be
        return float(10 * np.abs(values).max()) if busy else np.inf
    changes = np.abs(np.diff(values))
    return float(max(0.5 * span, 3 * changes.max(), 10 * np.quantile(changes, 0.9)))
