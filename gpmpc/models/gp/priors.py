"""Prior means (Henry 2021, §2.14), fitted on every row, also where the GP keeps only some."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Mask
from gpmpc.models.ridge import Standard, fit_ridge

_RIDGE = 1e-8  # a row, on standardised inputs: it only settles what collinear inputs leave open


class Prior(NamedTuple):
    """`offset + linear · z + quadratic · z²`, with `z = x − centre`."""

    centre: Array
    linear: Array
    quadratic: Array
    offset: float

    def __call__(self, x: Array) -> Array:
        z = x - self.centre
        return self.offset + z @ self.linear + z**2 @ self.quadratic


def zero_prior(x: Array) -> Prior:
    return Prior(np.zeros(x.shape[1]), np.zeros(x.shape[1]), np.zeros(x.shape[1]), 0.0)


def state_prior(x: Array, column: int) -> Prior:
    """The value that this column has now."""
    return zero_prior(x)._replace(linear=np.eye(x.shape[1])[column])


def linear_prior(x: Array, y: Array, ridge: float = _RIDGE, column: int | None = None) -> Prior:
    """Least squares, shrunk by `ridge` towards the present value of `column`, or towards a constant."""
    standard, zeros = Standard.of(x), np.zeros(x.shape[1])
    base = zeros if column is None else state_prior(x, column).linear
    slopes = fit_ridge(standard.scores(x), y - y.mean() - (x - standard.mean) @ base, ridge)
    return Prior(standard.mean, base + slopes * standard.gain, zeros, float(y.mean()))


def quadratic_prior(x: Array, y: Array) -> Prior:
    """The convex quadratic without cross terms that is nearest in least squares."""
    from scipy.optimize import nnls

    standard = Standard.of(x)
    squares = standard.scores(x) ** 2
    # What is left of each square and of y beyond a plane decides the curvatures, which alone are bounded.
    left = np.column_stack([column - linear_prior(x, column)(x) for column in (*squares.T, y)])
    damping = np.sqrt(_RIDGE * len(x)) * np.eye(x.shape[1])
    bends = nnls(np.vstack([left[:, :-1], damping]), np.append(left[:, -1], np.zeros(x.shape[1])))[0]
    return linear_prior(x, y - squares @ bends)._replace(quadratic=bends * standard.gain**2)


def relevant_columns(x: Array, y: Array) -> Mask:
    """The columns whose line and square explain more of `y` than chance would (by BIC); the best one at least."""
    z = Standard.of(x).scores(x)

    def misfit(kept: Mask) -> float:
        terms = np.hstack([z[:, kept], z[:, kept] ** 2])
        return float(np.sum((y - linear_prior(terms, y)(terms)) ** 2))

    kept = np.ones(x.shape[1], bool)
    while kept.sum() > 1:
        without, column = min((misfit(kept & (np.arange(len(kept)) != i)), i) for i in np.flatnonzero(kept).tolist())
        if without > misfit(kept) * len(y) ** (2 / len(y)):
            break
        kept[column] = False
    return kept
