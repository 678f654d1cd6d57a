"""Keeping feedback out of the fits of the later steps (innovation estimation; Qin and Ljung 2003).

A controller answers the noise, so the later inputs of its log betray noise that no plan can know. A fit would credit
them with its effect. Here the first step's errors in between are regressors too, which a prediction takes as zero.
"""

from collections.abc import Callable

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.log import Future, Log
from gpmpc.models.arx.fitting import LAG_ORDERS, RIDGES, Choice
from gpmpc.models.arx.regressors import NOISE, Columns, Regressors
from gpmpc.models.ridge import Standard, affordable_lags, fit_ridge

CHANCE = 3.0  # standard errors

Fitted = tuple[Array, Array, list[Choice]]
"""What `fit_steps` gives."""


def fit_apart_from_noise(
    fit: Callable[[Array, Array, Columns], Fitted],
    matrix: Array,
    changes: Array,
    regressors: Regressors,
    log: Log,
    origins: Indices,
) -> Fitted:
    """`fit` is `fit_steps`, but for its first three arguments. The `regressors` and the `log` are one device's."""
    rows, horizon, outputs = changes.shape
    columns, first = regressors.columns(outputs, horizon), regressors.columns(outputs, 1)
    known, steps = matrix[:, : len(first.kind)], affordable_lags(rows, outputs, 0, min(horizon - 1, LAG_ORDERS[-1]))
    if not (steps and len(log.signals.inputs) and _shows_feedback(known, changes, log.future(0, origins, horizon))):
        return fit(matrix, changes, columns)
    weights = fit(known, changes[:, :1], first)[0][0]
    later, places = np.unique(origins[:, None] + np.arange(steps), return_inverse=True)
    errors = np.vstack([_errors(weights, regressors, log, part) for part in np.array_split(later, len(later) // rows)])
    noise = (errors - errors.mean(axis=0))[places].reshape(rows, -1)
    reader = 1 + np.arange(steps).repeat(outputs)
    at = np.searchsorted(columns.step, reader)
    added = Columns(0 * reader, np.full_like(reader, NOISE), 0 * reader, reader)
    wider = Columns(*np.insert(columns, at, added, axis=1))
    weights, squares, choices = fit(np.insert(matrix, at, noise, axis=1), changes, wider)
    of_noise = np.r_[False, wider.kind == NOISE]
    unforeseen = np.sum(weights[..., of_noise] @ (noise.T @ noise / rows) * weights[..., of_noise], axis=-1)
    return weights[..., ~of_noise], squares + unforeseen, choices


def _shows_feedback(known: Array, changes: Array, future: Future) -> bool:
    """Whether the input that moves most closely with an output's surprise moves so as to undo it.

    One that moves the other way already acts within its own row, and the later steps do well to read that.
    """
    design, n_inputs = Standard.of(known).design(known), future.inputs.shape[2]
    ahead = future.inputs[:, 1], changes[:, 0], changes[:, -1], future.inputs.mean(1), future.disturbances.mean(1)
    scores = Standard.of(joined := np.hstack(ahead)).scores(joined)
    left = scores - design @ fit_ridge(design, scores, RIDGES[0])
    answers, surprises, last, causes = np.split(left, np.cumsum([part.shape[1] for part in ahead[:3]]), axis=1)
    correlations = Standard.of(answers).scores(answers).T @ Standard.of(surprises).scores(surprises) / len(left)
    effects = fit_ridge(causes, last, RIDGES[0])[:n_inputs]
    pair = np.abs(correlations).argmax()
    freedom = max(len(design) - design.shape[1], 1)
    return bool(-np.sign(effects.flat[pair]) * correlations.flat[pair] > CHANCE / np.sqrt(freedom))


def _errors(weights: Array, regressors: Regressors, log: Log, rows: Indices) -> Array:
    past, future = log.past(0, rows, regressors.lag_order + 1), log.future(0, rows, 1)
    predicted = regressors.matrix(past, future.inputs, future.disturbances) @ weights[:, 1:].T + weights[:, 0]
    return np.asarray(future.outputs[:, 0] - past.outputs[:, -1] - predicted)
