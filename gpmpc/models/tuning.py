"""Held-out blocks of a log, on which models choose their settings."""

import numpy as np

from gpmpc.arrays import Indices
from gpmpc.logs.log import Log

WEEK = 7 * 86400.0
FOLDS = 4


def hold_out(log: Log, origins: Indices, after: int) -> tuple[Indices, Indices]:
    """The origins to fit on and those to score on, which are every fourth week, or shorter blocks in a short log.

    An origin to fit on is dropped if the `after` rows that it predicts reach into a held-out block.
    """
    block = max(1, min(round(WEEK / log.signals.step_seconds), len(origins) // (2 * FOLDS)))
    held = np.arange(len(origins)) // block % FOLDS == FOLDS - 1
    known, scored = origins[~held], origins[held]
    clear = np.searchsorted(scored, known) == np.searchsorted(scored, known + after)
    return known[clear], scored
