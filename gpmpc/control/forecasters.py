"""The disturbances that a plan expects: those that are given, and the model's forecaster's for the rest."""

import math

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.binding import Binding, bind
from gpmpc._jit.compiled import compiled
from gpmpc.logs.log import Past
from gpmpc.models.base import Model
from gpmpc.models.forecaster import Forecaster, forecast_into


class Expectation:
    """Fills `expected` (devices, horizon, disturbances) from the `measured` ones and the `past`."""

    def __init__(self, model: Model, past: Past, measured: Array, expected: Array) -> None:
        self._given, window = np.empty_like(expected), Past(*past[:4])
        self._hold = bind(_hold, window, measured, self._given, bool(model.purpose.delayed), expected)
        self._foresee = None if model.forecaster is None else bind(_foresee, model.forecaster, window, expected)

    def update(self, forecast: Array | None) -> bool:
        """Says whether the `forecast`, if there is one, had no gap."""
        if forecast is None:
            self._hold(0)
            if self._foresee is not None:
                self._foresee()
            return True
        if forecast.shape == self._given.shape:
            self._given[...] = forecast
        else:
            self._given[:, : forecast.shape[1]] = forecast[:, : self._given.shape[1]]
        return self._hold(forecast.shape[1])


@compiled
def _hold(binding: Binding[Past, Array, Array, bool, Array], given_steps: int) -> bool:
    """Where nothing is given, the value before holds. The present is measured, unless measurements are `delayed`."""
    past, measured, given, delayed, expected = binding.values
    (devices, horizon, disturbances), complete = expected.shape, True
    for d in range(devices):
        for i in range(disturbances):
            value = measured[d, i] if math.isfinite(measured[d, i]) else past.disturbances[d, -1, i]
            for j in range(horizon):
                if j < given_steps and (j > 0 or delayed):
                    complete &= math.isfinite(given[d, j, i])
                    value = given[d, j, i] if math.isfinite(given[d, j, i]) else value
                expected[d, j, i] = value
    return complete


@compiled
def _foresee(binding: Binding[Forecaster, Past, Array]) -> None:
    forecaster, past, expected = binding.values
    for device in range(len(expected)):
        forecast_into(forecaster, device, past, device, expected[device])
