"""Predicting each disturbance from its own past and the clock, for models that are given no forecast."""

import math
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc._jit.compiled import compiled, kernel
from gpmpc.logs.log import Past, Signals
from gpmpc.models.arx.regressors import DAY
from gpmpc.models.base import Purpose
from gpmpc.models.ridge import Standard, solve_ridge

PERIODS = 48  # the hours of a weekday, then those of a weekend's day
RIDGE = 1e-5
POOLING = 0.3  # a period's weights are drawn to those of all periods, as if by this many samples
CLEARNESS_FLOOR = 0.05  # of the last day's range, so that a ratio to a dark hour stays tame
LEARNED = ("weights", "doubts", "limits")


class Outlook(NamedTuple):
    """A regression for each of some disturbances, step ahead and period of the week in which that step falls.

    Its regressors are the last two measured values. With at most 24 steps a day, it also has what the last two days
    showed at those hours and at the target's, and their shape scaled to today's level, which is how sunshine behaves.
    """

    channels: Indices  # the disturbances that it predicts; none for a model that does not guess
    day: int  # steps in a day, or zero if the last days are not used
    delayed: bool
    calendar: bool
    step_seconds: float
    weights: Array  # (devices, steps, channels, periods, 1 + regressors)
    doubts: Array  # (devices, channels, periods, 2): the first step's absolute error, as a line in its prediction
    limits: Array  # (2, devices, 1, channels)


def empty_outlook(signals: Signals, purpose: Purpose, devices: int, lag_order: int, channels: Indices) -> Outlook:
    steps, horizon, count = DAY / signals.step_seconds, purpose.horizon, len(channels)
    day = int(steps) if signals.calendar and steps.is_integer() and horizon < steps <= lag_order / 2 else 0
    shapes = (devices, horizon, count, PERIODS, 6 if day else 3), (devices, count, PERIODS, 2), (2, devices, 1, count)
    clock = bool(purpose.delayed), bool(signals.calendar), float(signals.step_seconds)
    return Outlook(channels, day, *clock, *map(np.zeros, shapes))


def fit_outlook(outlook: Outlook, device: int, past: Past, disturbances: Array) -> None:
    """Learn from one device's pasts, and the `disturbances` (rows, steps, ·) that followed them."""
    for c, channel in enumerate(outlook.channels):
        truth, (regressors, periods) = disturbances[..., channel], _table(outlook, channel, past, disturbances)
        for j in range(truth.shape[1]):
            outlook.weights[device, j, c] = _by_period(regressors[:, j, : _width(outlook)], truth[:, j], periods[:, j])
        outlook.limits[:, device, 0, c] = truth.min(), truth.max()
    if len(outlook.channels):
        expected = _first_steps(outlook, device, past, disturbances)
        for c, channel in enumerate(outlook.channels):
            errors = np.abs(expected[:, 0, channel] - disturbances[:, 0, channel])
            outlook.doubts[device, c] = _by_period(expected[:, :, channel], errors, periods[:, 0])


@kernel
def _width(outlook: Outlook) -> int:
    return outlook.weights.shape[4] - 1


@kernel
def _period(outlook: Outlook, time: float, step: int) -> int:
    hours = int((time + step * outlook.step_seconds) // 3600)
    return (hours % 24 + 24 * ((hours // 24 + 3) % 7 >= 5)) * outlook.calendar


@kernel
def _known(outlook: Outlook, before: Array, present: float, age: int) -> float:
    """The value `age` steps before the last measured one."""
    return before[-age - outlook.delayed] if age or outlook.delayed else present


@kernel
def _daily_range(outlook: Outlook, before: Array, present: float) -> tuple[float, float]:
    """The least value of the last two days, and the greatest of their mean."""
    low, high = math.inf, -math.inf
    for age in range(outlook.day):
        later, earlier = _known(outlook, before, present, age), _known(outlook, before, present, age + outlook.day)
        low, high = min(low, min(later, earlier)), max(high, (later + earlier) / 2)
    return low, high


@kernel
def _regressors(
    outlook: Outlook, before: Array, present: float, extremes: tuple[float, float], step: int
) -> tuple[float, float, float, float, float]:
    day, (low, high), ahead = outlook.day, extremes, step + outlook.delayed
    latest, previous = _known(outlook, before, present, 0), _known(outlook, before, present, 1)
    if not day:
        return latest, previous, 0.0, 0.0, 0.0
    yesterday, age = _known(outlook, before, present, day), -ahead % day
    usual = (_known(outlook, before, present, age) + _known(outlook, before, present, age + day)) / 2
    floor = CLEARNESS_FLOOR * (high - low) + 1e-300
    clearness = min((latest - low + floor) / (yesterday - low + floor), 3.0)
    return latest, previous, yesterday, usual, low + clearness * (_known(outlook, before, present, day - ahead) - low)


@compiled
def _table(outlook: Outlook, channel: int, past: Past, disturbances: Array) -> tuple[Array, Indices]:
    """One disturbance's regressors (rows, steps, ·) and periods (rows, steps)."""
    rows, steps, _ = disturbances.shape
    table, periods = np.empty((rows, steps, 5)), np.empty((rows, steps), np.int64)
    for b in range(rows):
        before, present = past.disturbances[b, :, channel], disturbances[b, 0, channel]
        extremes = _daily_range(outlook, before, present)
        for j in range(steps):
            periods[b, j] = _period(outlook, past.time[b], j)
            for k, value in enumerate(_regressors(outlook, before, present, extremes, j)):
                table[b, j, k] = value
    return table, periods


@compiled
def _first_steps(outlook: Outlook, device: int, past: Past, disturbances: Array) -> Array:
    expected = np.empty((len(disturbances), 1, disturbances.shape[2]))
    for b in range(len(expected)):
        expect(outlook, device, past, b, disturbances[b], expected[b])
    return expected


@kernel
def expect(outlook: Outlook, device: int, past: Past, entry: int, visible: Array, expected: Array) -> None:
    """Fill `expected` (steps, disturbances) for one `entry` of `past`: as `visible`, but for those that it predicts."""
    for j in range(len(expected)):
        for i in range(expected.shape[1]):
            expected[j, i] = visible[j, i]
    for c, channel in enumerate(outlook.channels):
        before, present = past.disturbances[entry, :, channel], visible[0, channel]
        extremes = _daily_range(outlook, before, present)
        for j in range(0 if outlook.delayed else 1, len(expected)):
            regressors = _regressors(outlook, before, present, extremes, j)
            weights = outlook.weights[device, j, c, _period(outlook, past.time[entry], j)]
            value = weights[0]
            for k in range(_width(outlook)):
                value += weights[1 + k] * regressors[k]
            # A prediction may leave the range of the training data only as far as the measurements have.
            least, most = outlook.limits[0, device, 0, c], outlook.limits[1, device, 0, c]
            expected[j, channel] = min(max(value, min(least, regressors[0])), max(most, regressors[0]))


@kernel
def first_variance(outlook: Outlook, device: int, c: int, time: float, expected: Array) -> float:
    """Of the error in the `expected` value of its disturbance `c`, for the step that begins."""
    line = outlook.doubts[device, c, _period(outlook, time, 0)]
    return np.pi / 2 * max(line[0] + line[1] * expected[outlook.channels[c]], 0.0) ** 2


def _by_period(regressors: Array, target: Array, periods: Indices) -> Array:
    standard = Standard.of(regressors)
    design = standard.design(regressors)
    shared = solve_ridge(design.T @ design, design.T @ target, RIDGE)
    rows = np.column_stack([design, target - design @ shared])[np.argsort(periods, kind="stable")]
    blocks = np.split(rows, np.cumsum(np.bincount(periods, minlength=PERIODS))[:-1])
    sums = np.stack([block[:, :-1].T @ block for block in blocks])
    own = np.linalg.solve(sums[..., :-1] + POOLING * np.eye(design.shape[1]), sums[..., -1:])[..., 0]
    return standard.in_units(shared + own)
