"""The rows of a log that models fit on, and those that are held out to judge them."""

from collections.abc import Sequence

import numpy as np

from gpmpc._jit.arrays import Indices
from gpmpc.logs.log import WEEK, Log
from gpmpc.settings import random_stream

WEEKLY_FOLDS = 4
MOST_SETTLING_ROWS = 72  # the longest past that a built-in model reads by default
_KEPT_WINDOWS = 2 / 3  # share of a log's windows that settling must leave


def thin(rows: Indices, most: int) -> Indices:
    """At most `most` of `rows`: one from each even block, at random, as every n-th could lock onto the hour or day."""
    if len(rows) <= most:
        return rows
    edges = len(rows) * np.arange(most + 1) // most
    return rows[random_stream(0, "thinning").integers(edges[:-1], edges[1:])]


def hold_out(
    rows: Indices, cuts: Sequence[int] | Indices, fold: int = -1, folds: int | None = None, after: int = 0
) -> tuple[Indices, Indices]:
    """The rising `rows` to fit on, and those of `fold` to score on.

    A new block begins at each of the `cuts`. The blocks are dealt in turn to the `folds`, by default one to each.
    A row to fit on is dropped if one of the `after` steps that it predicts begins at a row that is held out.
    """
    folds = folds or len(cuts) + 1
    held = np.searchsorted(cuts, rows, side="right") % folds == fold % folds
    known, scored = rows[~held], rows[held]
    return known[np.searchsorted(scored, known) == np.searchsorted(scored, known + after)], scored


def hold_out_weeks(log: Log, origins: Indices, after: int) -> tuple[Indices, Indices]:
    """Every fourth week of the `origins`, or shorter blocks in a short log."""
    block = max(1, min(round(WEEK / log.signals.step_seconds), len(origins) // (2 * WEEKLY_FOLDS)))
    return hold_out(origins, origins[block::block], folds=WEEKLY_FOLDS, after=after)


def hold_out_rows(log: Log, cuts: Sequence[int] | Indices, fold: int = -1) -> tuple[Log, Log]:
    """The two parts as logs."""
    known, scored = hold_out(np.arange(len(log)), cuts, fold)
    return log.rows(known), log.rows(scored)


def settling_rows(log: Log, horizon: int, at_hand: int = 0) -> int:
    """Rows of the past that all models wait for: as many as any reads, or else as many as the log can spare.

    The first stretch already has `at_hand` rows before it.
    """
    windows = np.diff(log.segments)[:, 0] - horizon
    waits = np.arange(MOST_SETTLING_ROWS + 1)[:, None] - np.r_[at_hand, np.zeros(len(windows) - 1)]
    left = np.maximum(windows - np.maximum(waits, 0), 0).sum(axis=1)
    return int(np.flatnonzero(left >= _KEPT_WINDOWS * left[0])[-1]) if left[0] else 0
