"""Choosing the lags and the penalties on held-out blocks, and the ridge fits of all steps at once."""

from itertools import product
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices, Mask
from gpmpc.logs.holdout import WEEKLY_FOLDS, hold_out
from gpmpc.models.arx.regressors import CLOCK, NOISE, PRODUCT, Columns
from gpmpc.models.ridge import Standard, penalised, solve_ridge, solve_signed

LAG_ORDERS = (1, 4, 12, 24, 48)
RIDGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
FEW_ROWS, FEW_COLUMNS = 1600, 300  # below both, every row is held out in turn
FOCUS = 0.01  # the share of the ridge that is left on the signal that matters most
PENALTY_FACTOR = (1.0, 30.0, 1e3)  # how many times more the products, or the clock, are penalised


class Choice(NamedTuple):
    lag_order: int
    ridge: float
    products: float = 1.0
    clock: float = 1.0
    focused: bool = False  # whether signals that matter little in a first fit are penalised more in a second


class Moments(NamedTuple):
    """Means of XᵀX, XᵀY and Y² over some samples."""

    gram: Array
    cross: Array
    squares: Array

    @classmethod
    def of(cls, design: Array, targets: Array) -> "Moments":
        return cls(design.T @ design / len(design), design.T @ targets / len(design), np.mean(targets**2, axis=0))

    def errors(self, weights: Array) -> Array:
        squared = self.squares + np.sum(weights * (self.gram @ weights - 2 * self.cross), axis=0)
        return np.maximum(squared, 1e-12 * self.squares + 1e-300)


def solve(
    moments: Moments, columns: Columns, moving: Mask, steps: Indices, choice: Choice, signs: Array | None = None
) -> Array:
    """Weights (1 + columns, targets). Each target reads only the leading columns that are known by its step.

    No weight opposes its entry of `signs`, which has their shape.
    """
    used = np.flatnonzero(np.r_[True, moving & (columns.lag <= choice.lag_order)])
    penalty_factor = np.select([columns.kind == PRODUCT, columns.kind == CLOCK], [choice.products, choice.clock], 1.0)
    noise = columns.kind == NOISE
    if choice.focused:
        first = solve(moments, columns, moving, steps, choice._replace(focused=False))[1:]
        energy = np.bincount(columns.signal, (first**2 / (moments.squares + 1e-300)).mean(axis=1) * ~noise) + 1e-300
        penalty_factor = penalty_factor * np.minimum(FOCUS * energy.max() / energy, 1e6)[columns.signal]
    penalty_factor[noise] = FOCUS**2  # what an input shares with the noise is the noise's
    penalty, leading = np.r_[0.0, choice.ridge * penalty_factor][used], np.r_[0, columns.step][used, None] <= steps
    weights = np.zeros_like(moments.cross)
    weights[used] = solve_ridge(moments.gram[np.ix_(used, used)], moments.cross[used], penalty, leading)
    if signs is not None:
        for target in np.flatnonzero((weights * signs < 0).any(axis=0)):
            read = used[leading[:, target]]
            gram = penalised(moments.gram[np.ix_(read, read)], penalty[leading[:, target]])
            weights[read, target] = solve_signed(gram, moments.cross[read, target], signs[read, target])
    return weights


def _others(rows: int, horizon: int) -> list[tuple[Indices, Indices]]:
    """The folds that `hold_out_weeks` leaves. One quarter of a short log is often ruled by a single event."""
    indices, block = np.arange(rows), max(rows // (2 * WEEKLY_FOLDS), 1)
    folds = (hold_out(indices, indices[block::block], fold, WEEKLY_FOLDS, horizon) for fold in range(WEEKLY_FOLDS - 1))
    return [(known, scored) for known, scored in folds if len(known) >= rows / 3 and len(scored)]


def fit_steps(
    matrix: Array,
    changes: Array,
    columns: Columns,
    parts: tuple[Indices, Indices],
    lag_orders: tuple[int, ...],
    ridges: tuple[float, ...],
    signs: Array,
) -> tuple[Array, Array, list[Choice]]:
    """Weights (steps, outputs, 1 + columns) for the outputs' `changes` (rows, steps, outputs), and held-out errors.

    Each output gets the choice that did best on the second of `parts` when fitted on the first, and in a short log
    on other folds too. These come last.
    The planned inputs' weights keep to `signs` (inputs, outputs).
    """
    (rows, horizon, outputs), standard = changes.shape, Standard.of(matrix)
    design, targets, moving = standard.design(matrix), changes.reshape(rows, -1), standard.gain > 0
    steps = np.repeat(np.arange(horizon), outputs)
    known, held_out = (Moments.of(design[part], targets[part]) for part in parts)
    share = len(parts[0]) / (len(parts[0]) + len(parts[1]))
    whole = Moments(*(share * a + (1 - share) * b for a, b in zip(known, held_out, strict=True)))
    folds = [(known, held_out)]
    if rows < FEW_ROWS and design.shape[1] < FEW_COLUMNS:
        folds += [
            (Moments.of(design[a], targets[a]), Moments.of(design[b], targets[b])) for a, b in _others(rows, horizon)
        ]
    errors: dict[Choice, Array] = {}
    source, column_signs = columns.signal - 2 * outputs, np.zeros((design.shape[1], outputs))
    planned = (columns.lag == 0) & (source >= 0) & (source < len(signs))
    column_signs[1:][planned] = signs[source[planned]]

    def best(candidates: list[Choice], output: int) -> Choice:
        for choice in candidates:
            if choice not in errors:
                each = [scored.errors(solve(fitted, columns, moving, steps, choice)) for fitted, scored in folds]
                errors[choice] = np.mean(each, axis=0).reshape(horizon, outputs)
        # The earliest candidate is the simplest, and rounding must not decide against it.
        scores = np.array([np.log(errors[choice][:, output]).mean() for choice in candidates])
        return candidates[int(np.argmax(scores <= scores.min() + 1e-3))]

    weights, squares = np.empty((horizon, outputs, design.shape[1])), np.empty((horizon, outputs))
    choices = []
    for output in range(outputs):
        choice = best([Choice(lag_orders[min(2, len(lag_orders) - 1)], ridge) for ridge in ridges[::-1]], output)
        for kind, name in ((PRODUCT, "products"), (CLOCK, "clock")):
            if (columns.kind[moving] == kind).any():
                choice = best([choice._replace(**{name: factor}) for factor in PENALTY_FACTOR[::-1]], output)  # type: ignore[arg-type]
        near = [ridge for ridge in ridges[::-1] if 0.09 < ridge / choice.ridge < 11]
        choice = best(
            [choice._replace(lag_order=lag_order, ridge=ridge) for lag_order, ridge in product(lag_orders, near)],
            output,
        )
        choice = best([choice, *(choice._replace(ridge=ridge, focused=True) for ridge in ridges[::-1])], output)
        own_signs = np.tile(column_signs * (np.arange(outputs) == output), horizon)
        fitted = solve(whole, columns, moving, steps, choice, own_signs)[:, output::outputs].T
        weights[:, output], squares[:, output] = standard.in_units(fitted), errors[choice][:, output]
        choices.append(choice)
    return weights, squares, choices
