"""Ridge regression on standardised regressors, from Gram matrices."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array


class Standard(NamedTuple):
    """What takes columns to zero mean and unit variance. A column with no spread goes to zero."""

    mean: Array
    gain: Array

    @classmethod
    def of(cls, columns: Array) -> "Standard":
        mean, deviation = columns.mean(axis=0), columns.std(axis=0)
        return cls(mean, 1 / np.where(deviation > 1e-10 * np.abs(mean), deviation, np.inf))

    def design(self, columns: Array) -> Array:
        """A column of ones, then the standardised columns."""
        return np.column_stack([np.ones(len(columns)), (columns - self.mean) * self.gain])

    def in_units(self, weights: Array) -> Array:
        """Weights (…, 1 + columns) on the design, as weights on 1 and the columns themselves."""
        slopes = weights[..., 1:] * self.gain
        return np.concatenate([weights[..., :1] - slopes @ self.mean[:, None], slopes], axis=-1)


def solve_ridge(gram: Array, moment: Array, ridge: float) -> Array:
    """Weights (…, size) from a design's XᵀX (…, size, size) and Xᵀy (…, size).

    `ridge` counts per sample and spares the constant. At zero, collinear columns get the solution of least norm.
    """
    if ridge == 0:
        return (np.linalg.pinv(gram, 1e-12, hermitian=True) @ moment[..., None])[..., 0]
    return np.asarray(np.linalg.solve(penalised(gram, ridge), moment[..., None])[..., 0], np.float64)


def penalised(gram: Array, ridge: float) -> Array:
    return gram + ridge * gram[..., :1, :1] * np.diag(np.arange(gram.shape[-1]) > 0)
