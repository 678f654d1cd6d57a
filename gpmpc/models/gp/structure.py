"""What the training log says about a GP model's shape: its lags, and the inputs that it can be trusted with."""

import numpy as np

from gpmpc.arrays import Array, Indices, dense
from gpmpc.dynamics import simulate
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Log
from gpmpc.models.base import Purpose
from gpmpc.models.gp.equations import GaussianDynamics
from gpmpc.models.gp.kernel import Posterior, means_and_slopes
from gpmpc.models.gp.priors import inverse_of, linear_prior, spread_of
from gpmpc.models.gp.stack import Stack

DEPTHS = (1, 2, 3, 4, 6)
RIDGES = (1e-8, 1e-5, 1e-4, 1e-3, 1e-2)
_MOST_DIMENSIONS = 64
_MOST_ROWS = 20_000
# Lags slow every step and blur the state, so the first, and then each further one, must cut the error to this share.
_FIRST_GAIN, _GAIN = 0.9, 0.98
_FOLDS = 3
_LEAST_SLOPE = 0.1  # of the slope in the middle of the data


def lags_of(depth: int) -> Lags:
    """The state with which a GP sees the `depth` latest values of every signal."""
    return Lags(depth, depth - 1, depth - 1)


def samples(log: Log, device: int, lags: Lags, rows: Indices) -> tuple[Array, Array]:
    """The GP's points (state, inputs, disturbances) at these rows, and the outputs that followed."""
    state = lags.vectors(log.past(device, rows, max(lags)))
    return np.hstack([state, log.inputs[device, rows], log.disturbances[device, rows]]), log.outputs[device, rows + 1]


def choose_lags(log: Log, purpose: Purpose, depths: tuple[int, ...]) -> tuple[int, float]:
    """The depth and ridge with which the first device's linear prior best predicts held-out blocks over the horizon."""
    width = len(log.signals.outputs + log.signals.inputs + log.signals.disturbances)
    usable = len(log.origins(0, 1))
    depths = depths[:1] + tuple(
        depth
        for depth in depths[1:]
        if depth * width <= min(_MOST_DIMENSIONS, usable / 10) and len(log.origins(depth - 1, 1)) >= 0.85 * usable
    )
    origins = log.origins(depths[-1] - 1, purpose.horizon)
    origins = origins[:: len(origins) // _MOST_ROWS + 1]
    best = np.inf, depths[0], RIDGES[0]
    if len(origins) >= 10 * _FOLDS:
        for depth in depths:
            error, ridge = min(zip(_held_out_errors(log, purpose, lags_of(depth), origins), RIDGES, strict=True))
            if error < (_FIRST_GAIN if best[1] == 1 else _GAIN) * best[0]:
                best = error, depth, ridge
    return best[1:]


def _held_out_errors(log: Log, purpose: Purpose, lags: Lags, origins: Indices) -> Array:
    x, y = samples(log, 0, lags, origins)
    outputs, scale = y.shape[1], inverse_of(spread_of(y))
    stack, errors = Stack(outputs, x.shape[1], 1), np.zeros(len(RIDGES))
    model = GaussianDynamics(stack.posterior, lags.sources(log.signals), np.full(outputs, -1), 0.0)
    for block in np.array_split(np.arange(len(origins)), _FOLDS):
        rest, tested = (
            (np.delete(x, block, axis=0), np.delete(y, block, axis=0)),
            origins[block[:: len(block) // 300 + 1]],
        )
        past, future = log.past(0, tested, max(lags)), log.future(0, tested, purpose.horizon)
        given = lags.vectors(past), dense(future.inputs), dense(purpose.visible(past, future.disturbances))
        for index, ridge in enumerate(RIDGES):
            for i in range(outputs):
                stack.set_prior(i, linear_prior(rest[0], rest[1][:, i], ridge, i))
            errors[index] += np.mean(((simulate(model, 0, *given, outputs) - future.outputs) * scale) ** 2)
    return np.sqrt(np.nan_to_num(errors, nan=np.inf))


def trusted_inputs(posterior: Posterior, gps: list[int], x: Array, columns: range) -> Array:
    """The range (2, inputs) of the data, cut short where an input's learned effect fades or changes its sign.

    Beyond such a point a plan that wants less of the effect asks for more of the input, and never comes back.
    """
    probes, limits = x[:: len(x) // 12 + 1], np.empty((2, len(columns)))
    for index, column in enumerate(columns):
        least, most = x[:, column].min(), x[:, column].max()
        gap = (most - least) * min(4 / len(x), 0.05)  # so few samples fall this far short of the true limits
        grid = np.linspace(least - gap, most + gap, 25)
        queries = np.repeat(probes[None], len(grid), axis=0)
        queries[:, :, column] = grid[:, None]
        middle, sound = np.abs(grid - x[:, column].mean()).argmin(), np.zeros(len(grid), bool)
        for gp in gps:
            slopes = means_and_slopes(posterior, gp, queries.reshape(-1, x.shape[1]), column + 1)[1][:, column]
            slopes = slopes.reshape(len(grid), -1)
            holds = (slopes * np.sign(slopes[middle].mean())).min(axis=1) > _LEAST_SLOPE * abs(slopes[middle].mean())
            # An effect that has no one sign over the bulk of the data gives no reason to cut.
            bulk = np.abs(grid - grid[middle]) <= x[:, column].std()
            sound |= holds if holds[bulk].all() else True
        unsound = np.flatnonzero(~sound)
        limits[0, index] = grid[unsound[unsound < middle].max(initial=-1) + 1]
        limits[1, index] = grid[unsound[unsound > middle].min(initial=len(grid)) - 1]
    return limits
