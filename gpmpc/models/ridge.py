"""Ridge regression, and the standardised regressors that it is given."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Mask

ROWS_PER_WEIGHT = 12


class Standard(NamedTuple):
    """What takes columns to zero mean and unit variance. One that varies only by rounding goes to zero."""

    mean: Array
    std: Array
    gain: Array  # 1 / std, or zero

    @classmethod
    def of(cls, columns: Array) -> "Standard":
        mean, std = columns.mean(axis=0), columns.std(axis=0)
        varies = std > 1e-10 * np.abs(mean)
        return cls(mean, std * varies, 1 / np.where(varies, std, np.inf))

    def scores(self, columns: Array) -> Array:
        return (columns - self.mean) * self.gain

    def design(self, columns: Array) -> Array:
        """A column of ones, then the standardised columns."""
        return np.column_stack([np.ones(len(columns)), self.scores(columns)])

    def in_units(self, weights: Array) -> Array:
        """Weights (…, 1 + columns) on the design, as weights on 1 and the columns themselves."""
        slopes = weights[..., 1:] * self.gain
        return np.concatenate([weights[..., :1] - slopes @ self.mean[:, None], slopes], axis=-1)


def solve_ridge(gram: Array, moment: Array, penalty: float | Array, leading: Mask | None = None) -> Array:
    """(XᵀX + diag(penalty))⁻¹ XᵀY, from `gram` (…, size, size) and `moment` (…, size) or (…, size, targets).

    Without any penalty, collinear columns get the solution of least norm. With `leading` (size, targets), each target
    is fitted on only so many first columns, and one Cholesky factor serves them all.
    """
    if moment.ndim < gram.ndim:
        return solve_ridge(gram, moment[..., None], penalty)[..., 0]
    if leading is not None:
        from scipy.linalg import cholesky, solve_triangular

        factor = cholesky(penalised(gram, penalty), lower=True, overwrite_a=True, check_finite=False)
        half = solve_triangular(factor, moment, lower=True, check_finite=False) * leading
        return solve_triangular(factor, half, lower=True, trans="T", check_finite=False)
    if not np.any(penalty):
        return np.linalg.pinv(gram, 1e-12, hermitian=True) @ moment
    return np.asarray(np.linalg.solve(penalised(gram, penalty), moment), np.float64)


def fit_ridge(design: Array, targets: Array, ridge: float | Array) -> Array:
    """`solve_ridge` on the samples (rows, ·) themselves, with a penalty of `ridge` for each."""
    return solve_ridge(design.T @ design, design.T @ targets, ridge * len(design))


def on_slopes(ridge: float | Array, size: int) -> Array:
    """A penalty for each column of a `Standard.design`, which spares the constant."""
    return np.where(np.arange(size) > 0, ridge, 0.0)


def penalised(gram: Array, penalty: float | Array) -> Array:
    result = gram.copy()
    np.einsum("...ii->...i", result)[...] += penalty
    return result


def solve_signed(gram: Array, moment: Array, signs: Array) -> Array:
    """Least squares in which no weight opposes its sign. A free weight is the difference of two positive ones."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-12 * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    directions = np.hstack([np.eye(len(signs))[:, signs >= 0], -np.eye(len(signs))[:, signs <= 0]])
    return directions @ nnls((vectors * roots).T @ directions, moment @ vectors / roots, maxiter=100 * len(signs))[0]


def affordable_lags(rows: int, signals: int, least: int, most: int) -> int:
    return int(np.clip(rows // (ROWS_PER_WEIGHT * signals), least, most))
