"""The disturbances that a plan expects: those that are given, and the model's forecaster's for the rest."""

import math
from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.binding import compiled_method
from gpmpc.logs.log import Past
from gpmpc.models.base import Model
from gpmpc.models.forecaster import forecast_into


class Expectation:
    """Fills `expected` (devices, horizon, disturbances) from the `measured` ones and the `past`."""

    def __init__(self, model: Model, past: Past, measured: Array, expected: Array) -> None:
        self._past, self._measured, self._expected = Past(*past[:4]), measured, expected
        self._forecaster: Any = model.forecaster
        self._given, self._delayed = np.empty_like(expected), bool(model.purpose.delayed)

    def update(self, forecast: Array | None) -> bool:
        """Says whether the `forecast`, if there is one, had no gap."""
        if forecast is None:
            self._hold(0)
            if self._forecaster is not None:
                self._foresee()
            return True
        if forecast.shape == self._given.shape:
            self._given[...] = forecast
        else:
            self._given[:, : forecast.shape[1]] = forecast[:, : self._given.shape[1]]
        return self._hold(forecast.shape[1])

    @compiled_method
    def _hold(self, given_steps: int) -> bool:
        """Where nothing is given, the value before holds. The present is measured, unless measurements are delayed."""
        past, measured, given, expected = self._past, self._measured, self._given, self._expected
        (devices, horizon, disturbances), complete = expected.shape, True
        for d in range(devices):
            for i in range(disturbances):
                value = measured[d, i] if math.isfinite(measured[d, i]) else past.disturbances[d, -1, i]
                for j in range(horizon):
                    if j < given_steps and (j > 0 or self._delayed):
                        complete &= math.isfinite(given[d, j, i])
                        value = given[d, j, i] if math.isfinite(given[d, j, i]) else value
                    expected[d, j, i] = value
        return complete

    @compiled_method
    def _foresee(self) -> None:
        for device in range(len(self._expected)):
            forecast_into(self._forecaster, device, self._past, device, self._expected[device])
