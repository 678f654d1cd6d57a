"""What methods get to see of the disturbances."""

import numpy as np
from pydantic import Field, NonNegativeFloat

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.log import Log
from gpmpc.settings import Settings, random_stream


class Sight(Settings):
    delayed: bool = False
    """Disturbances are measured only up to the last step, not for the step that begins."""
    forecast_error: NonNegativeFloat = 0.0
    """Standard deviation of a far forecast's error, as a share of each disturbance's in the training data."""
    error_correlation: float = Field(0.8, ge=0, lt=1)
    """Correlation of the forecast's error from one step to the next."""


class Forecaster:
    """Forecasts of a run's disturbances (devices, rows, ·), whose error grows from the last measured step on."""

    def __init__(self, disturbances: Array, sight: Sight, training: Log | None, seed: int) -> None:
        self._truth, self._sight = np.ascontiguousarray(disturbances), sight
        if not sight.forecast_error:
            return
        if training is None:
            raise ValueError("A forecast error is measured against the training log, so that must be given.")
        # Mixing training rows gives errors with their covariance, so collinear disturbances stay collinear.
        random, rho = random_stream(seed, "forecast error"), sight.error_correlation
        centred = training.disturbances - training.disturbances.mean(axis=1, keepdims=True)
        samples = centred[:, random.integers(len(training), size=256)]
        mixture = random.normal(size=(disturbances.shape[1], 256))
        for row in range(1, len(mixture)):
            mixture[row] = rho * mixture[row - 1] + np.sqrt(1 - rho**2) * mixture[row]
        self._error = sight.forecast_error * mixture @ samples / np.sqrt(256)
        self._least = np.minimum(disturbances.min(axis=1), training.disturbances.min(axis=1))[:, None, None]
        self._most = np.maximum(disturbances.max(axis=1), training.disturbances.max(axis=1))[:, None, None]

    def issue_at(self, origin: int, steps: int) -> Array:
        """One forecast, (devices, steps, ·)."""
        if self._sight.forecast_error:
            return self.issue(np.array([origin]), steps)[:, 0].copy()
        return self._truth[:, origin : origin + steps].copy()

    def issue(self, origins: Indices, steps: int) -> Array:
        """The forecast (devices, origins, steps, ·) made at each origin."""
        rows = origins[:, None] + np.arange(steps)
        truth = self._truth.take(rows, axis=1)
        if not self._sight.forecast_error:
            return truth
        measured = np.maximum(origins[:, None] - self._sight.delayed, 0)
        corrected = self._sight.error_correlation ** (rows - measured)[..., None] * self._error[:, measured]
        return np.clip(truth + self._error[:, rows] - corrected, self._least, self._most)
