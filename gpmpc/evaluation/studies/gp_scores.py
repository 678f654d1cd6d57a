"""A plain GP against the size of its training set: sections 4.3 and A.2 of Henry (2021)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from gpmpc.arrays import Array, Indices
from gpmpc.errors import InputError
from gpmpc.evaluation.studies.base import Case, Study
from gpmpc.models.gp.regression import GaussianProcess

HELD_OUT = 12  # samples after the training set: the thesis's hour


class Samples(NamedTuple):
    """What the first device's training log says of one function, oldest first."""

    arguments: Array
    measured: Array
    wanted: Array  # what a prediction is scored against
    persistence: Array
    x: Array  # what to draw them against
    x_label: str
    order: Array  # along which an interleaved training set is spread


class Trial(NamedTuple):
    labels: dict[str, Any]
    samples: Samples
    training: Indices
    test: Indices
    mean: Array  # at every sample
    deviation: Array


def _dynamics(case: Case) -> Samples:
    """The last output, a step on: a zone's temperature, or the pendulum's speed."""
    log, rows = case.training, case.training.origins(0, 1)
    arguments = np.hstack([signal[0, rows] for signal in (log.outputs, log.inputs, log.disturbances)])
    following, hours = log.outputs[0, rows + 1, -1], (log.time[rows] - log.time[-1]) / 3600
    x, label = (hours, "hours before the run") if log.signals.calendar else (arguments[:, 0], log.signals.outputs[0])
    return Samples(arguments, following, following, log.outputs[0, rows, -1], x, label, hours)


def _cost(case: Case) -> Samples:
    """Noisy feedback against the first output, which the thesis singles out by hand. The true cost scores it."""
    log = case.training
    if log.feedback is None:
        raise InputError("This study needs users' feedback in the training log.")
    rows = np.flatnonzero(np.isfinite(log.feedback[0]))
    said, x = log.feedback[0, rows], log.outputs[0, rows, 0]
    true = np.array([case.scenario.discomfort.values(0, log.outputs[:, row])[0] for row in rows])
    return Samples(x[:, None], said, true, np.r_[said[:1], said[:-1]], x, log.signals.outputs[0], x)


def _splits(samples: Samples, points: int, span: int) -> Iterator[tuple[str, Indices, Indices]]:
    """Each test that the samples suffice for, with its training and test samples."""
    count = len(samples.x)
    latest = np.arange(max(count - span, 0), count)
    ordered = latest[np.argsort(samples.order[latest])]
    if points <= len(offered := ordered[::2]):
        yield "interleaved", offered[np.linspace(0, len(offered) - 1, points).round().astype(int)], ordered[1::2]
    if points <= (end := count - HELD_OUT):
        yield "next_hour", np.arange(end - points, end), np.arange(end, count)


class GpScores(Study):
    """The score of a plain GP on samples that it was not trained on, beside persistence."""

    class Settings(Study.Settings):
        dynamics_points: tuple[PositiveInt, ...] = Field((10, 25, 47, 95, 143, 191, 239, 287), min_length=1)
        """Sizes of the training set for the dynamics."""
        cost_points: tuple[PositiveInt, ...] = Field((5, 10, 25, 50), min_length=1)
        """Sizes of the training set for the discomfort."""

    def run(self, case: Case) -> dict[str, list[dict[str, Any]]]:
        rows = []
        for trial in self.trials(case):
            wanted = trial.samples.wanted[trial.test]
            for model, predicted in (("gp", trial.mean), ("persistence", trial.samples.persistence)):
                error = np.mean((predicted[trial.test] - wanted) ** 2)
                rows.append(trial.labels | {"model": model, "r2": 1 - error / wanted.var(), "rmse": np.sqrt(error)})
        return {"gp_scores": rows}

    def trials(self, case: Case) -> Iterator[Trial]:
        for target, samples in (("dynamics", _dynamics(case)), ("cost", _cost(case))):
            sizes = getattr(self.settings, f"{target}_points")
            for points in sizes:
                # All sizes meet the same test samples.
                splits = list(_splits(samples, points, span=2 * max(sizes) if target == "dynamics" else len(samples.x)))
                if not splits:
                    raise InputError(f"{target}_points holds {points}, but the log has only {len(samples.x)} samples.")
                for name, training, test in splits:
                    process = GaussianProcess().fit(samples.arguments[training], samples.measured[training])
                    labels = {"target": target, "test": name, "points": points}
                    yield Trial(labels, samples, training, test, *process.predict(samples.arguments))


class GpPredictions(GpScores):
    """The predictions of a plain GP with their standard deviations, at its training and test samples."""

    def run(self, case: Case) -> dict[str, list[dict[str, Any]]]:
        return {
            "gp_predictions": [
                trial.labels
                | {
                    "x": trial.samples.x[sample],
                    "x_label": trial.samples.x_label,
                    "measured": trial.samples.measured[sample],
                    "mean": trial.mean[sample],
                    "deviation": trial.deviation[sample],
                    "training": training,
                }
                for trial in self.trials(case)
                for training, samples in ((True, trial.training), (False, trial.test))
                for sample in samples
            ]
        }
