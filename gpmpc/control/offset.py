"""Offset correction: an estimate of the model's lasting error at each step of the horizon.

The first step's error is measured. A later step's is that, plus how far each prediction in between has been revised
since the last step. So it costs no rollout of its own, and no step has to wait for its measurement.
"""

import math
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, NamedArrays
from gpmpc._jit.binding import compiled_method
from gpmpc._jit.vectors import is_finite
from gpmpc.control.estimators import LagWindow

OUTLIER = 4.0  # usual errors, about three standard deviations: one knock must not be taken for a lasting load
LEAST_SHARE = 0.02  # of any error counts, so that a usual error near zero can grow
FORGETTING = 0.1  # of the usual error in a step


class Offsets(NamedTuple):
    """Each is (devices, horizon, outputs)."""

    bias: Array
    usual_error: Array  # the running mean size
    before: Array  # the last step's corrected predictions


class OffsetCorrection:
    """Adds its bias to `predicted`, and the share `rate` of each error to its bias, so that no error lasts."""

    def __init__(self, estimator: LagWindow, predicted: Array, rate: float) -> None:
        self._offsets, self._predicted, self._due = Offsets._make(np.zeros((3, *predicted.shape))), predicted, 0
        self._measured, self._streak, self._rate = estimator.past.outputs, estimator.streak, float(rate)

    def begin_step(self) -> None:
        """Keep the last plan's predictions. The next `correct` must be of that plan, shifted, and learns from both."""
        self._offsets.before[...], self._due = self._predicted, 1

    def correct(self) -> None:
        """Add the bias to the model's own predictions."""
        self._correct(self._due)
        self._due = 0

    def arrays(self) -> NamedArrays:
        return {"bias": self._offsets.bias, "usual_error": self._offsets.usual_error}

    @compiled_method
    def _correct(self, learn: int) -> None:
        (bias, usual, before), predicted = self._offsets, self._predicted
        devices, horizon, outputs = predicted.shape
        for d in range(devices):
            for i in range(outputs):
                latest, error = self._measured[d, -1, i], 0.0
                for j in range(horizon):
                    error += latest - before[d, j, i]
                    latest = predicted[d, j, i] + bias[d, j, i]
                    if learn and self._streak[d] > 1 and is_finite(error):
                        size = min(abs(error), max(OUTLIER * usual[d, j, i], LEAST_SHARE * abs(error)))
                        bias[d, j, i] += self._rate * math.copysign(size, error)
                        usual[d, j, i] += FORGETTING * (size - usual[d, j, i]) if usual[d, j, i] else abs(error)
                    predicted[d, j, i] += bias[d, j, i]
