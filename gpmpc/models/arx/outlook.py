"""Predicting each disturbance from its own past and the clock, for models that are given no forecast."""

import numpy as np

from gpmpc.arrays import Array, Indices
from gpmpc.logs.log import Past, Signals
from gpmpc.models.arx.regressors import DAY
from gpmpc.models.ridge import Standard, solve_ridge

PERIODS = 48  # the hours of a weekday, then those of a weekend's day
RIDGE = 1e-5
POOLING = 0.3  # a period's weights are drawn to those of all periods, as if by this many samples
CLEARNESS_FLOOR = 0.05  # of the last day's range, so that a ratio to a dark hour stays tame


class Outlook:
    """A regression for each disturbance, step ahead and period of the week in which that step falls.

    Its regressors are the last two measured values. With at most 24 steps a day, it also has what the last two days
    showed at those hours and at the target's, and their shape scaled to today's level, which is how sunshine behaves.
    """

    LEARNED = ("weights", "doubts", "limits")

    weights: Array  # (devices, steps, disturbances, periods, regressors)
    doubts: Array  # (devices, disturbances, periods, 2): the first step's absolute error, as a line in its prediction
    limits: Array  # (2, devices, 1, disturbances)

    def __init__(self, signals: Signals, horizon: int, delayed: bool, depth: int) -> None:
        self._signals, self._delayed, self._steps = signals, delayed, np.arange(horizon)
        day = DAY / signals.step_seconds
        self._day = int(day) if signals.calendar and day.is_integer() and horizon < day <= depth / 2 else 0

    def fit(self, samples: list[tuple[Past, Array]]) -> None:
        """Learn from each device's pasts, and the disturbances (rows, steps, ·) that followed them."""
        fitted = []
        for past, truth in samples:
            regressors, periods = self._regressors(past, truth), self._periods(past.time)
            weights = np.empty((*truth.shape[1:], PERIODS, 1 + regressors.shape[3]))
            for step, channel in np.ndindex(truth.shape[1:]):
                weights[step, channel] = _by_period(
                    regressors[:, step, channel], truth[:, step, channel], periods[:, step]
                )
            fitted.append(weights)
        self.weights = np.stack(fitted)
        self.limits = np.array(
            [[bound(truth, axis=(0, 1))[None] for _, truth in samples] for bound in (np.min, np.max)]
        )
        doubts = []
        for device, (past, truth) in enumerate(samples):
            expected, periods = self(np.full(len(truth), device), past, truth)[:, 0].T, self._periods(past.time)[:, 0]
            errors = np.abs(expected - truth[:, 0].T)
            doubts.append(
                [_by_period(level[:, None], error, periods) for level, error in zip(expected, errors, strict=True)]
            )
        self.doubts = np.array(doubts)

    def variance(self, time: Array, expected: Array) -> Array:
        """Of the error in each device's `expected` disturbances (devices, ·) for the step that begins."""
        line = self.doubts[np.arange(len(time)), :, self._periods(time)[:, 0]]
        return np.pi / 2 * np.maximum(line[..., 0] + line[..., 1] * expected, 0) ** 2

    def __call__(self, devices: Indices, past: Past, visible: Array) -> Array:
        """The expected disturbances (batch, horizon, ·). `devices` says whose each entry of the batch is."""
        regressors = self._regressors(past, visible)
        weights = self.weights[devices[:, None], self._steps, :, self._periods(past.time)]
        expected = weights[..., 0] + np.einsum("bscr,bscr->bsc", weights[..., 1:], regressors)
        # A prediction may leave the range of the training data only as far as the measurements have.
        latest, (least, most) = regressors[:, :1, :, 0], self.limits[:, devices]
        expected = np.minimum(np.maximum(expected, np.minimum(least, latest)), np.maximum(most, latest))
        if not self._delayed:
            expected[:, :1] = latest
        return expected

    def _periods(self, time: Array) -> Indices:
        hours = ((time[:, None] + self._steps * self._signals.step_seconds) // 3600).astype(np.int64)
        return (hours % 24 + 24 * ((hours // 24 + 3) % 7 >= 5)) * self._signals.calendar

    def _regressors(self, past: Past, disturbances: Array) -> Array:
        known = past.disturbances if self._delayed else np.concatenate([past.disturbances, disturbances[:, :1]], axis=1)
        table = np.empty((len(known), len(self._steps), known.shape[2], 5 if self._day else 2))
        table[..., 0], table[..., 1] = known[:, -1:], known[:, -min(2, known.shape[1]), None]
        if day := self._day:
            usual = (known[:, -2 * day : -day] + known[:, -day:]) / 2
            table[..., 2] = known[:, -1 - day, None]
            table[..., 3] = usual[:, (self._steps + self._delayed - 1) % day]
            low = known[:, -2 * day :].min(axis=1, keepdims=True)
            floor = CLEARNESS_FLOOR * (usual.max(axis=1, keepdims=True) - low) + 1e-300
            clearness = np.minimum((known[:, -1:] - low + floor) / (known[:, -1 - day, None] - low + floor), 3)
            table[..., 4] = low + clearness * (known[:, -1 - day :][:, self._steps + self._delayed] - low)
        return table


def _by_period(regressors: Array, target: Array, periods: Indices) -> Array:
    standard = Standard.of(regressors)
    design = standard.design(regressors)
    shared = solve_ridge(design.T @ design, design.T @ target, RIDGE)
    rows = np.column_stack([design, target - design @ shared])[np.argsort(periods, kind="stable")]
    blocks = np.split(rows, np.cumsum(np.bincount(periods, minlength=PERIODS))[:-1])
    sums = np.stack([block[:, :-1].T @ block for block in blocks])
    own = np.linalg.solve(sums[..., :-1] + POOLING * np.eye(design.shape[1]), sums[..., -1:])[..., 0]
    return standard.in_units(shared + own)
