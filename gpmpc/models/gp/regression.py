"""Plain GP regression, on the code that the models use."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gpmpc._jit.arrays import Array, dense
from gpmpc.errors import InputError
from gpmpc.models.gp.kernel import correlations
from gpmpc.models.gp.likelihood import Search
from gpmpc.models.gp.priors import zero_prior
from gpmpc.models.gp.stack import Stack


class GaussianProcess:
    """A GP with zero prior mean and a squared-exponential kernel, with a length scale for each input."""

    stack: Stack
    lengthscales: Array
    signal_variance: float
    noise_variance: float

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Fit on all rows of `x` (rows, inputs) and `y` (rows,), by marginal likelihood. The time is cubic in rows."""
        x, y = _rows(x), dense(y)
        if y.shape != x.shape[:1] or not len(y):
            raise InputError(f"Expected a target for each of the {len(x)} rows of x, but y has shape {y.shape}.")
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            raise InputError("x and y must hold finite numbers.")
        self.stack = Stack(1, x.shape[1], len(x))
        self.stack.fit(0, x, y, zero_prior(x), len(x), Search())
        precision, noise_ratio, self.signal_variance = self.stack.hyperparameters(0)
        self.lengthscales = np.divide(1, np.sqrt(precision), out=np.full(len(precision), np.inf), where=precision > 0)
        self.noise_variance = noise_ratio * self.signal_variance
        return self

    def predict(self, x: ArrayLike, noise: bool = True) -> tuple[Array, Array]:
        """The mean and standard deviation of a new measurement at each row, or, without `noise`, of the function."""
        from scipy.linalg import solve_triangular

        x, points = _rows(x), self.stack.posterior.points[0]
        if x.shape[1] != len(points):
            raise InputError(f"Expected x to have {len(points)} columns, but it has {x.shape[1]}.")
        cross = correlations(points, self.stack.posterior.precision[0], x)
        explained = (solve_triangular(self.stack.factor(0), cross.T, lower=True, check_finite=False) ** 2).sum(axis=0)
        variance = self.signal_variance * np.maximum(1 - explained, 0) + noise * self.noise_variance
        return self.stack.mean(0, x), np.sqrt(variance)

    @property
    def log_likelihood(self) -> float:
        """The log marginal likelihood of the training data."""
        diagonal = self.stack.factor(0).diagonal()
        return float(-len(diagonal) / 2 * np.log(2 * np.pi * np.e * self.signal_variance) - np.log(diagonal).sum())


def _rows(x: ArrayLike) -> Array:
    x = dense(x)
    if x.ndim not in (1, 2):
        raise InputError(f"Expected x to have shape (rows, inputs), but got {x.shape}.")
    return x if x.ndim == 2 else dense(x[:, None])
