"""Least squares on lagged signals, whatever their units."""

from collections.abc import Iterable

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.models.ridge import Standard, fit_ridge


def lagged(signals: Array, rows: Indices, lags: Iterable[int]) -> Array:
    """`signals` (rows, ·) so many rows before each of `rows`, side by side."""
    return np.hstack([signals[rows - lag] for lag in lags])


def regress(regressors: Array, target: Array) -> tuple[Array, Array]:
    """The weights and the residuals of `target` on `regressors` (rows, ·) and a constant."""
    standard, target = Standard.of(regressors), target - target.mean(axis=0)
    weights = fit_ridge(scores := standard.scores(regressors), target, 1e-10)
    return (weights.T * standard.gain).T, target - scores @ weights


def unexplained(regressors: Array, target: Array) -> float:
    """The mean squared residual, corrected for the number of regressors."""
    return float(np.sum(regress(regressors, target)[1] ** 2) / max(len(target) - regressors.shape[1] - 1, 1))
