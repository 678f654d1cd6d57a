"""How far a model may stray in simulation: no further than the plant itself would, to judge by a plain linear fit."""

from typing import NamedTuple

import numpy as np

from gpmpc.compare.diagnosis.regression import affordable_lags
from gpmpc.compare.diagnosis.responses import drift
from gpmpc.evaluation.validation import Predictions, Unseen
from gpmpc.logs.holdout import thin
from gpmpc.logs.log import Log
from gpmpc.models.base import OneStepModel, Purpose
from gpmpc.models.gp.structure import Shape, lags_of, prior_alone, samples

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


class LinearFit(OneStepModel):
    """One-step least squares with many lags. Unlike a fit to simulations, it finds the plant's poles under feedback."""

    def identify(self, log: Log) -> None:
        signals = log.signals
        order = affordable_lags(len(log), len(signals.outputs + signals.inputs + signals.disturbances), 2, MOST_LAGS)
        while order > 1 and len(log.origins(order, 0)) < len(log) / 2:
            order -= 1
        self.lags, rows = lags_of(order), thin(log.origins(order - 1, 1), MOST_ROWS)
        self.dynamics = prior_alone(log, Shape(order, "linear", 1e-10), *samples(log, 0, self.lags, rows))

    @property
    def largest_pole(self) -> float:
        width = len(self.signals.outputs)
        companion = np.eye(self.history * width, k=-width)
        companion[:width] = self.dynamics.posterior.linear[:, : len(companion)]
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
