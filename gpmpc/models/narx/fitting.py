"""Fitting one device's NARX: products chosen on one-step errors, then weights refined on simulation errors."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.holdout import thin
from gpmpc.logs.log import Log
from gpmpc.models.base import Purpose
from gpmpc.models.narx.equations import NarxDynamics, weight_slopes
from gpmpc.models.narx.state import StateLayout
from gpmpc.models.ridge import fit_ridge
from gpmpc.problem.dynamics import simulate

FACTOR_MARGIN = 0.05  # share of its training range by which a factor may leave that range
MOST_FACTORS = 20  # signals whose products are considered
MOST_ROWS = 8000  # steps simulated in one pass, which bounds the time on long logs
WORK = 1e8  # multiplications in one pass, which bounds the time with many signals
MOST_PASSES = 20
SETTLING_ROWS = 3
RIDGE = 1e-4  # per row, on the one-step fit
PRIOR = 10.0  # precision of a weight, in units of the output's usual change in a step
PRODUCT_PRIOR = 300.0
LEAST_GAIN = 2e-3  # relative fall in the errors below which refinement stops


class Windows(NamedTuple):
    """Stretches of a log, each simulated from the measurements at its start."""

    states: Array
    inputs: Array
    disturbances: Array
    outputs: Array

    def errors(self, model: NarxDynamics) -> Array:
        return simulate(model, 0, self.states, self.inputs, self.disturbances, self.outputs.shape[2]) - self.outputs


def cut_windows(log: Log, layout: StateLayout, steps: int, rows: int) -> Windows:
    """Windows of `steps` from all over the log, about `rows` in all.

    They carry the disturbances that came, even for a model that will get no forecast. Otherwise the inputs would take
    the credit for the weather that they reacted to, and a controller would be misled.
    """
    origins, settled = log.origins(0, steps), log.origins(SETTLING_ROWS, steps)
    if len(settled) >= 0.8 * len(origins):  # a log of short episodes cannot spare their first rows
        origins = settled
    origins = thin(origins, max(rows // steps, 1))
    past, future = log.past(0, origins, layout.history), log.future(0, origins, steps)
    return Windows(layout.states(past), future.inputs, future.disturbances, future.outputs)


def short_and_long(log: Log, layout: StateLayout, purpose: Purpose, long_steps: int, rows: int) -> list[Windows]:
    """Windows of one horizon and, where the log's stretches allow, longer ones. None is longer than `long_steps`."""
    lengths = np.diff(log.segments)[:, 0]
    usual = max(int(np.median(np.repeat(lengths, lengths))), 2)
    windows = [cut_windows(log, layout, min(purpose.horizon, long_steps, usual - 1), rows)]
    if (long_steps := min(long_steps, usual // 2)) >= 2 * purpose.horizon:
        windows.append(cut_windows(log, layout, long_steps, min(rows, 4 * len(log))))
    return windows


def usual_change(log: Log) -> Array:
    """The standard deviation of each output's change in a step, or 1 for an output that never moves."""
    change = np.diff(log.outputs[0], axis=0)[log.origins(0, 1)].std(axis=0)
    return np.where(change > 1e-10 * np.abs(log.outputs[0]).max(axis=0), change, 1.0)


def mean_squares(errors: list[Array], scale: Array) -> Array:
    """By kind of window and output. The floor keeps an exact fit from outweighing everything in the logarithm."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.array([np.mean(error**2, axis=(0, 1)) for error in errors])
    return np.where(np.isnan(squares), np.inf, squares) + (1e-4 * scale) ** 2


def first_guess(log: Log, layout: StateLayout, products: int, output_range: Array, rows: int) -> NarxDynamics:
    """The ridge fit of one step, with the products that lower its error the most."""
    steps = cut_windows(log, layout, 1, rows)
    points = np.hstack([steps.states, steps.inputs[:, 0], steps.disturbances[:, 0]])
    n_outputs, size = steps.outputs.shape[2], points.shape[1]
    changes = steps.outputs[:, 0] - points[:, :n_outputs]
    newer = layout.references()
    values = points - np.where(newer >= 0, points[:, newer], 0.0)
    moves = np.ptp(values, axis=0) > 1e-10 * np.abs(points).max(axis=0)
    centre, reciprocal = values.mean(axis=0), moves / np.where(moves, values.std(axis=0), 1.0)
    z = (values - centre) * reciprocal
    margin = FACTOR_MARGIN * np.ptp(z, axis=0)
    standard = np.column_stack([centre, reciprocal, z.min(axis=0) - margin, z.max(axis=0) + margin])

    newest = np.r_[:n_outputs, steps.states.shape[1] : size, n_outputs : min(layout.lags.outputs, 2) * n_outputs]
    pairs = _best_pairs(z, changes, newest[:MOST_FACTORS], products)
    terms = np.column_stack([z, z[:, pairs[:, 0]] * z[:, pairs[:, 1]], np.ones(len(z))])
    weights = fit_ridge(terms, changes, RIDGE).T
    arrays = (np.ascontiguousarray(array[None]) for array in (standard, pairs, weights, output_range))
    return NarxDynamics(*layout.ageing(), newer, *arrays)


def growth(log: Log, layout: StateLayout) -> float:
    """The factor by which a disturbed output moves off in each step, by the linear fit of one step."""
    unclipped = np.tile([-np.inf, np.inf], (log.outputs.shape[2], 1))
    model = first_guess(log, layout, 0, unclipped, MOST_ROWS)
    links, gains = layout.ageing()
    newer = layout.references()
    slopes, outputs = model.weights[0, :, :-1] * model.standard[0, :, 1], len(unclipped)
    jacobian = np.eye(len(newer)) * (np.arange(len(newer)) < outputs)
    jacobian[:outputs] += slopes - slopes @ (newer[:, None] == np.arange(len(newer)))
    jacobian[links[:, 0], links[:, 1]] = gains
    return float(np.abs(np.linalg.eigvals(jacobian)).max())


def _best_pairs(z: Array, changes: Array, factors: Indices, count: int) -> Indices:
    """Forward selection: each product in turn is the one that explains most of what is still unexplained."""
    if not count:
        return np.empty((0, 2), np.int64)
    pairs = np.array(list(combinations_with_replacement(factors, 2)))
    linear = np.column_stack([z, np.ones(len(z))])
    left = np.hstack([z[:, pairs[:, 0]] * z[:, pairs[:, 1]], changes])
    left -= linear @ fit_ridge(linear, left, RIDGE)
    gram = left.T @ left
    chosen: list[int] = []
    for _ in range(min(count, len(pairs))):
        sizes = np.diag(gram) + RIDGE * len(z) * (np.arange(len(gram)) < len(pairs))
        shares = gram[: len(pairs), len(pairs) :] ** 2 / np.maximum(sizes[len(pairs) :], 1e-300)
        gains = shares.sum(axis=1) / sizes[: len(pairs)]
        gains[chosen] = -1.0
        chosen.append(best := int(gains.argmax()))
        gram = gram - np.outer(gram[best], gram[best]) / sizes[best]
    return pairs[chosen]


def refine(model: NarxDynamics, windows: list[Windows], scale: Array, rows: int, passes: int) -> NarxDynamics:
    """Levenberg–Marquardt on the sum of the logarithms of each output's squared error in each kind of window.

    Logarithms weigh outputs, and short against long windows, whatever their units and sizes. The priors fade with the
    `rows` of the log.
    """
    prior = np.full(model.weights.shape[2], PRIOR)
    prior[len(model.newer) : -1] = PRODUCT_PRIOR
    penalty = (prior / (rows * scale[:, None] ** 2)).ravel()

    def judge(weights: Array) -> _Trial:
        errors = [window.errors(model._replace(weights=weights)) for window in windows]
        squares = mean_squares(errors, scale)
        return _Trial(float(np.log(squares).sum() + penalty @ weights.ravel() ** 2), weights, errors, squares)

    # A one-step fit that runs away in simulation is a worse start than standing still.
    best, damping = min(judge(model.weights), judge(0 * model.weights), key=lambda trial: trial.loss), 1e-4
    for _ in range(passes):
        hessian, gradient = np.diag(penalty), penalty * best.weights.ravel()
        for window, error, square in zip(windows, best.errors, best.squares, strict=True):
            weight = 1 / np.sqrt(square * error[..., 0].size)
            slopes = weight_slopes(model._replace(weights=best.weights), *window[:3])
            slopes *= weight[:, None]
            slopes = slopes.reshape(error.size, -1)
            hessian += slopes.T @ slopes
            gradient += slopes.T @ (error * weight).ravel()
        for _ in range(8):
            move = np.linalg.solve(hessian + damping * np.diag(np.diag(hessian)), gradient)
            trial = judge(best.weights - move.reshape(best.weights.shape))
            # A move that overshoots to an equally poor fit would pass for convergence.
            if best.loss - trial.loss > move @ (2 * gradient - hessian @ move) / 4:
                break
            damping *= 10
        else:
            break
        gain, best, damping = best.loss - trial.loss, trial, damping / 10
        if gain < LEAST_GAIN * len(scale):
            break
    return model._replace(weights=best.weights)


class _Trial(NamedTuple):
    loss: float
    weights: Array
    errors: list[Array]
    squares: Array


def fit_device(
    log: Log, layout: StateLayout, products: int, output_range: Array, purpose: Purpose, long_steps: int, effort: float
) -> NarxDynamics:
    """The model of a log with one device. An `effort` below 1 simulates fewer windows, fewer times."""
    model = first_guess(log, layout, products, output_range, int(2 * effort * MOST_ROWS))
    _, n_outputs, width = model.weights.shape
    rows = max(int(effort * min(WORK / (n_outputs * model.weights.size**2), MOST_ROWS)), 10 * width)
    windows = short_and_long(log, layout, purpose, long_steps, rows)
    return refine(model, windows, usual_change(log), len(log), round(effort * MOST_PASSES))
