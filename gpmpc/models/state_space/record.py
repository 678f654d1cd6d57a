"""One device's log, as the family is fitted on it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from gpmpc._jit.arrays import Array, Indices, dense
from gpmpc.logs.holdout import thin
from gpmpc.logs.log import Log
from gpmpc.models.ridge import Standard
from gpmpc.models.state_space.curves import delivered, straight
from gpmpc.models.state_space.equations import exogenous_rows

LONGEST_PIECE = 2500  # rows, which bounds the memory of a fit
SHORTEST_PIECE = 3
MOST_ROWS = 20_000
READINGS_PER_START = 5


@dataclass(frozen=True)
class Timing:
    delays: tuple[int, ...]
    """Steps for which each input is held back."""
    harmonics: int = 0
    """Of the time of day."""

    def exogenous(self, log: Log, device: int, rows: slice) -> Array:
        """v in its own units, for `rows` without a gap."""
        given = log.inputs[device, rows], log.disturbances[device, rows], log.time[rows]
        return exogenous_rows(np.array(self.delays, np.int64), self.harmonics, *map(dense, given))


@dataclass(frozen=True)
class Record:
    """Signals with zero mean and unit variance, by row."""

    outputs: Array
    exogenous: Array
    """The delayed inputs, the disturbances and the harmonics."""
    output_scale: Standard
    exogenous_scale: Standard
    pieces: Indices
    """First row and one past the last of each stretch that is fitted, from an initial state of its own."""
    timing: Timing
    curves: Array
    """Those that the inputs in `exogenous` have been taken through."""

    @classmethod
    def of(cls, log: Log, device: int, timing: Timing, skipped: int | None = None) -> Self:
        """The first rows after each gap are `skipped`: by default, those whose delayed inputs are unknown."""
        exogenous = np.concatenate([timing.exogenous(log, device, slice(*segment)) for segment in log.segments])
        skipped = max(timing.delays, default=0) if skipped is None else skipped
        outputs, pieces = log.outputs[device], _cut(log.segments + np.array([skipped, 0]), LONGEST_PIECE)
        output_scale, exogenous_scale = Standard.of(outputs), Standard.of(exogenous)
        scores = dense(output_scale.scores(outputs)), dense(exogenous_scale.scores(exogenous))
        return cls(*scores, output_scale, exogenous_scale, pieces, timing, straight(len(timing.delays))).thinned(
            MOST_ROWS
        )

    @property
    def inputs(self) -> Array:
        """In their own units."""
        scale = self.exogenous_scale
        return dense((self.exogenous * scale.std + scale.mean)[:, : len(self.curves)])

    def through(self, curves: Array) -> Self:
        """From one with straight curves. The scale stays."""
        change, exogenous = delivered(curves, inputs := self.inputs) - inputs, self.exogenous.copy()
        exogenous[:, : len(curves)] += change * self.exogenous_scale.gain[: len(curves)]
        return replace(self, exogenous=exogenous, curves=curves)

    def thinned(self, most: int) -> Self:
        """With about `most` rows in its pieces, if it has more."""
        if (rows := len(self.rows())) <= most:
            return self
        pieces = _cut(self.pieces, min(most // 3, LONGEST_PIECE))
        return replace(self, pieces=pieces[thin(np.arange(len(pieces)), -(-len(pieces) * most // rows))])

    @property
    def largest_order(self) -> int:
        """With more, the initial states of short pieces would fit what the model cannot, through modes that explode."""
        n_outputs = self.outputs.shape[1]
        return max(len(self.rows()) * n_outputs // (READINGS_PER_START * len(self.pieces)), n_outputs, 2)

    @property
    def resolution(self) -> Array:
        """The usual step between an output's values, which is large only for a coarse sensor."""
        steps = (np.diff(np.unique(column)) for column in self.outputs.T)
        return np.array([np.median(each) if len(each) else 0.0 for each in steps])

    def rows(self, before: int = 0, after: int = 0) -> Indices:
        """Those of the pieces, with so many others `before` and `after` them in their own."""
        return np.concatenate([np.arange(0), *(np.arange(first + before, end - after) for first, end in self.pieces)])


def _cut(stretches: Indices, longest: int) -> Indices:
    """Each in even pieces of at most that length. Those too short to fit on are dropped."""
    pieces: list[tuple[int, int]] = []
    for first, end in stretches[np.diff(stretches)[:, 0] >= SHORTEST_PIECE]:
        pieces += pairwise(np.linspace(first, end, 2 + (end - first - 1) // longest).astype(np.int64))
    return np.array(pieces, np.int64).reshape(-1, 2)
