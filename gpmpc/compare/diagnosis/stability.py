"""How far a model may stray on the training rows and on the test rows."""

from dataclasses import dataclass

import numpy as np

from gpmpc.evaluation.validation import Predictions, Unseen
from gpmpc.logs.log import Log
from gpmpc.models.auto.stability import RUNAWAY, LinearFit, widened

EXPLOSION = 10.0  # free-run error in ranges of the output, on such a plant


@dataclass(frozen=True)
class Allowance:
    """An unstable or integrating plant does not repeat its log under the same inputs, and nor does its true model."""

    drift: float
    free_run: float
    steps: int
    """Of the horizon, over which predictions are judged."""
    unstable: bool
    """Whether the linear fit would itself be rejected on a plant that settles."""


def allowance(training: Log, test: Unseen, horizon: int) -> Allowance:
    linear = LinearFit().fit(training)
    strays = straying(test.splits[-1].predict(linear), training, test.log)
    most_drift = linear.most_drift(training)
    unstable = most_drift > widened(RUNAWAY, RUNAWAY) or strays > EXPLOSION
    return Allowance(most_drift, widened(EXPLOSION, strays), linear.foreseeable_steps(horizon), unstable)


def straying(free_run: Predictions, training: Log, test: Log) -> float:
    """The RMSE of a free run over the output's whole range, for the worst output."""
    span = np.ptp(np.vstack([training.outputs[0], test.outputs[0]]), axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.sqrt(np.mean((free_run.outputs - test.outputs[:, free_run.rows]) ** 2, axis=(0, 1, 2)))
        return float(np.nan_to_num(errors[span > 0] / span[span > 0], nan=np.inf, posinf=np.inf).max(initial=0.0))
