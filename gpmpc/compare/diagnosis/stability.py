"""How far a model may stray in simulation: no further than the plant itself would, to judge by a plain linear fit."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.compare.diagnosis.regression import affordable_lags, lagged, regress
from gpmpc.compare.diagnosis.responses import drift
from gpmpc.evaluation.validation import Predictions, Unseen
from gpmpc.logs.holdout import thin
from gpmpc.logs.log import Log, Past
from gpmpc.models.base import Model, Purpose

RUNAWAY = 3.0  # drift, on a plant that settles
EXPLOSION = 10.0  # free-run error in ranges of the output, on such a plant
FORESEEABLE = 5.0  # growth of a disturbance, beyond which no model can foresee an unstable plant
MOST_LAGS = 16
MOST_ROWS = 20_000


class Allowance(NamedTuple):
    """An unstable or integrating plant does not repeat its log under the same inputs, and nor does its true model."""

    drift: float
    free_run: float
    steps: int
    """Of the horizon, over which predictions are judged."""
    unstable: bool
    """Whether the linear fit would itself be rejected on a plant that settles."""


class LinearFit(Model):
    """One-step least squares with many lags. Unlike a fit to simulations, it finds the plant's poles under feedback."""

    def identify(self, log: Log) -> None:
        signals = np.hstack([log.outputs[0], log.inputs[0], log.disturbances[0]])
        lags = affordable_lags(len(log), signals.shape[1], 2, MOST_LAGS)
        while lags > 1 and len(log.origins(lags, 0)) < len(log) / 2:
            lags -= 1
        rows, self.history = thin(log.origins(lags, 0), MOST_ROWS), lags
        regressors, outputs = lagged(signals, rows, range(lags, 0, -1)), log.outputs[0, rows]
        self._weights = regress(regressors, outputs)[0]
        self._constant = outputs.mean(axis=0) - regressors.mean(axis=0) @ self._weights

    def predict(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        lags, (batch, steps, _), width = self.history, inputs.shape, len(self._constant)
        outputs = np.concatenate([past.outputs[:, -lags:], np.zeros((batch, steps - 1, width))], axis=1)
        exogenous = [
            np.concatenate([past.inputs, inputs], axis=1),
            np.concatenate([past.disturbances, disturbances], 1),
        ]
        rows = np.pad(np.dstack([outputs, np.dstack(exogenous)[:, -outputs.shape[1] :]]), ((0, 0), (0, 1), (0, 0)))
        for step in range(steps):
            rows[:, lags + step, :width] = (
                rows[:, step : lags + step].reshape(batch, -1) @ self._weights + self._constant
            )
        return rows[:, lags:, :width]

    @property
    def largest_pole(self) -> float:
        width = len(self._constant)
        companion = np.eye(self.history * width, k=width)
        companion[-width:] = self._weights.reshape(self.history, -1, width)[:, :width].reshape(-1, width).T
        return float(np.abs(np.linalg.eigvals(companion)).max())


def allowance(training: Log, test: Unseen, horizon: int) -> Allowance:
    linear = LinearFit(purpose=Purpose(forecast=True)).fit(training)
    growth = np.log(max(linear.largest_pole, 1 + 1e-9))
    with np.errstate(over="ignore", invalid="ignore"):
        errors = drift(linear, training).max(), straying(test.splits[-1].predict(linear), training, test.log)
        # Squared, since two good estimates of a rate of growth can part by as much.
        drifts, strays = np.square(1 + np.array(errors))
        steps = int(np.clip(np.log(FORESEEABLE) / growth, 1, horizon))
        return Allowance(RUNAWAY * drifts, EXPLOSION * strays, steps, errors[0] > RUNAWAY or errors[1] > EXPLOSION)


def straying(free_run: Predictions, training: Log, test: Log) -> float:
    """The RMSE of a free run over the output's whole range, for the worst output."""
    span = np.ptp(np.vstack([training.outputs[0], test.outputs[0]]), axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.sqrt(np.mean((free_run.outputs - test.outputs[:, free_run.rows]) ** 2, axis=(0, 1, 2)))
        return float(np.nan_to_num(errors[span > 0] / span[span > 0], nan=np.inf, posinf=np.inf).max(initial=0.0))
