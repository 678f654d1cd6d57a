"""An extended Kalman filter on equations that are only given as functions."""

from collections.abc import Callable

import numpy as np

from gpmpc._jit.arrays import Array

Batched = Callable[[Array], Array]
"""A function of states (batch, states), row by row."""

NUDGE = 1e-4  # of each state's standard deviation at the start


class ExtendedKalmanFilter:
    """For x⁺ = f(x) + w and y = h(x) + v, where all entries of w and v are independent, with the given variances."""

    def __init__(self, mean: Array, covariance: Array, process_variance: Array, sensor_variance: Array) -> None:
        self.mean, self.covariance = mean, covariance
        self._process, self._sensors = np.diag(process_variance), sensor_variance
        self._nudges = np.maximum(NUDGE * np.sqrt(np.diag(covariance)), 1e-8 * np.abs(mean))
        self._nudges[self._nudges == 0] = 1e-8

    def predict(self, advance: Batched) -> None:
        """Where the equations fail at the estimate, that stays for the readings to correct."""
        mean, slopes = self._linearise(advance)
        if np.isfinite(slopes).all():
            self.mean, self.covariance = mean, slopes @ self.covariance @ slopes.T
        self.covariance = self.covariance + self._process

    def correct(self, observe: Batched, readings: Array) -> None:
        """A reading that is NaN is left out."""
        expected, slopes = self._linearise(observe)
        # With independent sensors, one reading at a time is exact, and inverts nothing that could be singular.
        before = self.mean
        for reading, guess, slope, noise in zip(readings, expected, slopes, self._sensors, strict=True):
            cross = self.covariance @ slope
            variance = slope @ cross + noise
            if np.isfinite(reading) and variance > 0:
                gain = cross / variance
                self.mean = self.mean + gain * (reading - guess - slope @ (self.mean - before))
                kept = np.eye(len(gain)) - np.outer(gain, slope)
                self.covariance = kept @ self.covariance @ kept.T + noise * np.outer(gain, gain)

    def _linearise(self, function: Batched) -> tuple[Array, Array]:
        moves = np.diag(self._nudges)
        values = function(self.mean + np.vstack([0 * self._nudges, moves, -moves]))
        above, below = np.split(values[1:], 2)
        return values[0], (above - below).T / (2 * self._nudges)
