"""The rows of a log that models fit on, and the held-out blocks on which they choose their settings."""

import numpy as np

from gpmpc._jit.arrays import Indices
from gpmpc.logs.log import WEEK, Log
from gpmpc.settings import random_stream

FOLDS = 4


def thin(rows: Indices, most: int) -> Indices:
    """At most `most` of `rows`: one from each even block, at random, as every n-th could lock onto the hour or day."""
    if len(rows) <= most:
        return rows
    edges = len(rows) * np.arange(most + 1) // most
    return rows[random_stream(0, "thinning").integers(edges[:-1], edges[1:])]


def hold_out(log: Log, origins: Indices, after: int) -> tuple[Indices, Indices]:
    """The origins to fit on and those to score on, which are every fourth week, or shorter blocks in a short log.

    An origin to fit on is dropped if the `after` rows that it predicts reach into a held-out block.
    """
    block = max(1, min(round(WEEK / log.signals.step_seconds), len(origins) // (2 * FOLDS)))
    held = np.arange(len(origins)) // block % FOLDS == FOLDS - 1
    known, scored = origins[~held], origins[held]
    clear = np.searchsorted(scored, known) == np.searchsorted(scored, known + after)
    return known[clear], scored
