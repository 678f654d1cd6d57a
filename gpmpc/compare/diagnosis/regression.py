"""Least squares on lagged signals, whatever their units."""

from collections.abc import Iterable

import numpy as np

from gpmpc._jit.arrays import Array, Indices

ROWS_PER_WEIGHT = 12


def lagged(signals: Array, rows: Indices, lags: Iterable[int]) -> Array:
    """`signals` (rows, ·) so many rows before each of `rows`, side by side."""
    return np.hstack([signals[rows - lag] for lag in lags])


def affordable_lags(rows: int, signals: int, least: int, most: int) -> int:
    return int(np.clip(rows // (ROWS_PER_WEIGHT * signals), least, most))


def regress(regressors: Array, target: Array) -> tuple[Array, Array]:
    """The weights and the residuals of `target` on `regressors` (rows, ·) and a constant."""
    centred, target = regressors - regressors.mean(axis=0), target - target.mean(axis=0)
    norms = np.where(np.ptp(regressors, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    centred /= norms
    weights = np.linalg.solve(centred.T @ centred + 1e-10 * np.eye(centred.shape[1]), centred.T @ target)
    return (weights.T / norms).T, target - centred @ weights


def unexplained(regressors: Array, target: Array) -> float:
    """The mean squared residual, corrected for the number of regressors."""
    return float(np.sum(regress(regressors, target)[1] ** 2) / max(len(target) - regressors.shape[1] - 1, 1))
