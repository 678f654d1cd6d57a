"""The baseline that every model has to beat."""

import numpy as np

from gpmpc._jit.arrays import Array, NamedArrays
from gpmpc.logs.log import Log, Past
from gpmpc.models.base import Model


class Persistence(Model):
    """The outputs stay where they are."""

    affine, complexity, reads_coming_disturbances = True, 0, False

    def identify(self, log: Log) -> None:
        """There is nothing to learn."""

    def predict(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        return np.repeat(past.outputs[:, -1:], inputs.shape[1], axis=1)

    def export(self) -> NamedArrays:
        return {}

    def restore(self, arrays: NamedArrays) -> None:
        """There is nothing to restore."""
