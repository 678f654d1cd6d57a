"""Bilinear ARX whose input gains bend between regimes of the disturbances."""

import numpy as np

from gpmpc.arrays import Array
from gpmpc.models.arx.bilinear import BilinearArx


class RegimeArx(BilinearArx):
    """Bilinear ARX whose input gains are piecewise linear in each disturbance."""

    def conditions(self, values: Array, levels: Array) -> Array:
        first = len(self.signals.outputs)
        knots = levels[1:-1, first:]
        hinges = np.maximum(np.minimum(values[:, None, first:], levels[-1, first:]) - knots, 0)
        return np.concatenate([super().conditions(values, levels), hinges.reshape(len(values), -1)], axis=1)
