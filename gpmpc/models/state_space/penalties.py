"""What a fit must keep to beside its errors: a filter that forgets, stability, and known signs."""

from dataclasses import dataclass

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.models.state_space.equations import Weights

STIFFNESS = 10.0


def linear_part(weights: Weights) -> tuple[Array, Array, Array]:
    """A, C and K. They are all that acts far from the data, where the hidden units saturate."""
    return weights.transition[:, : weights.order], weights.output[:, : weights.order], weights.gain


def radius(matrix: Array) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


@dataclass(frozen=True)
class Poles:
    """Holds the poles of the linear part within a circle, and those of its filter within a smaller one.

    A slow filter would let the fit pass the initial state's transient off as a trend.
    """

    filter_rate: float
    """The least share by which the filter's slowest mode decays in a step."""
    stable: bool

    def __call__(self, weights: Weights) -> tuple[Array, Array]:
        (a, c, k), order = linear_part(weights), weights.order
        kept, residuals, slopes = np.eye(order) - k @ c, [], []
        for filtered in (True, False)[: 1 + self.stable]:
            poles, right = np.linalg.eig(a @ kept if filtered else a)
            excess = (np.abs(poles) - 1) / self.filter_rate + filtered
            for i in np.flatnonzero((excess > 0) & (poles.imag >= 0)):
                along = np.outer(np.linalg.pinv(right)[i], right[:, i]) * np.conj(poles[i]) / np.abs(poles[i])
                along, slope = along.real / self.filter_rate, weights.filled(np.zeros(len(weights.flat())))
                by_a, by_c, by_k = linear_part(slope)
                by_a += along @ kept.T if filtered else along
                by_c -= filtered * k.T @ a.T @ along
                by_k -= filtered * a.T @ along @ c.T
                residuals.append(excess[i])
                slopes.append(slope.flat())
        size = sum(part.size for part in weights)
        return STIFFNESS * np.array(residuals), STIFFNESS * np.reshape(slopes, (-1, size))
