"""Models that predict one horizon at a time."""

from abc import abstractmethod

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.logs.log import Past
from gpmpc.models.base import Model


class DirectModel(Model):
    """Reaches beyond its horizon by starting again from its own predictions."""

    @abstractmethod
    def predict_horizon(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        """As `predict`, for at most `purpose.horizon` steps."""

    def predict(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        self.check_batch(device, past, inputs, disturbances)
        horizon, blocks = self.purpose.horizon, []
        for first in range(0, inputs.shape[1], horizon):
            given = [np.ascontiguousarray(signal[:, first : first + horizon]) for signal in (inputs, disturbances)]
            blocks.append(self.predict_horizon(device, past, *given))
            if first + horizon < inputs.shape[1]:
                joined = (np.concatenate(pair, axis=1) for pair in zip(past[:3], [blocks[-1], *given], strict=True))
                outputs, applied, met = (np.ascontiguousarray(signal[:, -self.history :]) for signal in joined)
                past = Past(outputs, applied, met, past.time + horizon * self.signals.step_seconds)
        return np.concatenate(blocks, axis=1)
