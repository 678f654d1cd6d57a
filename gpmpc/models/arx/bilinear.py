"""ARX whose input gains depend on the outputs and the disturbances."""

import numpy as np

from gpmpc.arrays import Array
from gpmpc.models.arx.linear import Arx


class BilinearArx(Arx):
    """ARX with products of each input and each output or disturbance."""

    affine = False

    def conditions(self, values: Array, levels: Array) -> Array:
        """What the gains are linear in. Held to the training range, so that free runs do not explode."""
        return np.clip(values, levels[0], levels[-1]) - levels[len(levels) // 2]

    def products(self, device: int, outputs: Array, inputs: Array, disturbances: Array) -> list[Array]:
        conditions = self.conditions(np.concatenate([outputs, disturbances], axis=1), self.levels[device])
        return [((inputs - self.mean_inputs[device])[:, :, None] * conditions[:, None]).reshape(len(inputs), -1)]
