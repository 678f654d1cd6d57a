"""A plain GP against the size of its training set: sections 4.3 and A.2 of Henry (2021)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from gpmpc._jit.arrays import Array, Indices, dense
from gpmpc.errors import InputError, require_known
from gpmpc.evaluation.study import Case, Study, Tables
from gpmpc.logs.holdout import thin
from gpmpc.models.gp.regression import GaussianProcess
from gpmpc.problem.dynamics import simulate

HELD_OUT = 12  # samples after the training set: the thesis's hour
SYNTHETIC_TESTS = 50  # along each axis, as in Table A.1
SYNTHETIC_NOISE = 1e-3  # that table's variance is 1e-6

Range = tuple[float, float]


class Samples(NamedTuple):
    """What is known of one function of the first device. Samples of a log come oldest first."""

    arguments: Array
    measured: Array
    wanted: Array  # what a prediction is scored against
    persistence: Array
    x: Array  # what to draw them against
    x_label: str
    axis: Indices | None = None  # along which each synthetic sample lies


Split = tuple[str, Samples, Indices, Indices]
"""A test's name, its samples, and those of them to train on and to test on."""


class Trial(NamedTuple):
    labels: dict[str, Any]
    samples: Samples
    training: Indices
    test: Indices
    mean: Array  # at every sample
    standard_deviation: Array


def _dynamics(case: Case) -> Samples:
    """The last output, a step on: a zone's temperature, or the pendulum's speed."""
    log, rows = case.training, case.training.origins(0, 1)
    arguments = np.hstack([signal[0, rows] for signal in (log.outputs, log.inputs, log.disturbances)])
    following, hours = log.outputs[0, rows + 1, -1], (log.time[rows] - log.time[-1]) / 3600
    x, label = (hours, "hours before the run") if log.signals.calendar else (arguments[:, 0], log.signals.outputs[0])
    return Samples(arguments, following, following, log.outputs[0, rows, -1], x, label)


def _cost(case: Case) -> Samples:
    """Noisy feedback against the first output, which the thesis singles out by hand. The true cost scores it."""
    log = case.training
    if log.feedback is None:
        raise InputError("This study needs users' feedback in the training log.")
    rows = np.flatnonzero(np.isfinite(log.feedback[0]))
    said, x = log.feedback[0, rows], log.outputs[0, rows, 0]
    return Samples(x[:, None], said, _true_cost(case, x), np.r_[said[:1], said[:-1]], x, log.signals.outputs[0])


def _true_cost(case: Case, first_outputs: Array) -> Array:
    outputs = np.repeat(case.training.outputs[None, :, 0], len(first_outputs), axis=0)
    outputs[:, 0, 0] = first_outputs
    return np.array([case.scenario.discomfort.values(0, point)[0] for point in outputs])


def _true_dynamics(case: Case, arguments: Array) -> Array:
    episode, signals = case.scenario.episode, case.plant.signals
    states, inputs, exogenous = np.split(arguments, np.cumsum([len(signals.outputs), len(signals.inputs)]), axis=1)
    hidden = (episode.state.shape[1], episode.exogenous.shape[2]) != (states.shape[1], exogenous.shape[1])
    if hidden or case.plant.dynamics is None:
        raise InputError(
            "dynamics_axes needs a plant with compiled equations, whose states and exogenous inputs are logged."
        )
    given = dense(states), dense(inputs[:, None]), dense(exogenous[:, None])
    return simulate(case.plant.dynamics, 0, *given, states.shape[1])[:, 0, -1]


def _logged(target: str, samples: Samples, points: int, most: int) -> list[Split]:
    """Each test that the log suffices for. All sizes, up to the `most` points, meet the same test samples."""
    count, splits = len(samples.x), []
    if target == "cost":
        ordered = np.argsort(samples.x)
        offered, test = ordered[::2], ordered[1::2]
        training = offered[np.linspace(0, len(offered) - 1, points).round().astype(int)]
    else:
        latest = np.arange(max(count - 2 * most, 0), count)
        offered = thin(latest, (len(latest) + 1) // 2)
        training, test = thin(offered, points), np.setdiff1d(latest, offered)
    if points <= len(offered):
        splits.append(("interleaved", samples, training, test))
    if points <= (end := count - HELD_OUT):
        splits.append(("next_hour", samples, np.arange(end - points, end), np.arange(end, count)))
    if not splits:
        raise InputError(f"{target}_points holds {points}, but the log has only {count} samples.")
    return splits


def _synthetic(case: Case, target: str, ranges: dict[str, Range], points: int) -> Split:
    """Section 4.3.2: nearly noiseless samples of the true function, evenly along each axis with the others at zero."""
    signals, random = case.plant.signals, case.plant.random(f"synthetic {target}")
    names = signals.outputs + signals.inputs + signals.disturbances if target == "dynamics" else signals.outputs[:1]
    require_known(ranges, names, f"{target}_axes: there is no signal")
    axis = np.tile([names.index(name) for name in ranges], SYNTHETIC_TESTS + points)
    lowest, highest = np.sort(list(ranges.values())).T
    tested = random.uniform(lowest, highest, (SYNTHETIC_TESTS, len(ranges)))
    arguments = np.eye(len(names))[axis] * np.r_[tested, np.linspace(lowest, highest, points)].reshape(-1, 1)
    true = _true_dynamics(case, arguments) if target == "dynamics" else _true_cost(case, arguments[:, 0])
    measured = true + random.normal(0, SYNTHETIC_NOISE, len(true))
    x = np.where(axis == axis[0], arguments[:, axis[0]], np.nan)  # only the first axis is drawn
    samples = Samples(arguments, measured, true, np.full_like(true, np.nan), x, names[axis[0]], axis)
    test, training = np.split(np.arange(len(true)), [tested.size])
    return "synthetic", samples, training, test


def _predict(samples: Samples, training: Indices) -> Array:
    """The mean and standard deviation at every sample. The thesis tests each axis alone, so each has its own GP."""
    axes = np.zeros(len(samples.x)) if samples.axis is None else samples.axis
    predicted = np.empty((2, len(axes)))
    for axis in np.unique(axes):
        known, own = training[axes[training] == axis], axes == axis
        process = GaussianProcess().fit(samples.arguments[known], samples.measured[known])
        predicted[:, own] = process.predict(samples.arguments[own])
    return predicted


class GpScores(Study):
    """The score of a plain GP on samples that it was not trained on, beside persistence."""

    class Settings(Study.Settings):
        dynamics_points: tuple[PositiveInt, ...] = Field((10, 25, 47, 95, 143, 191, 239, 287), min_length=1)
        """Sizes of the training set for the dynamics."""
        cost_points: tuple[PositiveInt, ...] = Field((5, 10, 25, 50), min_length=1)
        """Sizes of the training set for the discomfort."""
        dynamics_axes: dict[str, Range] = Field(default_factory=dict)
        """Signals with their ranges, along each of which the true dynamics are also sampled."""
        cost_axes: dict[str, Range] = Field(default_factory=dict)
        """The first output with its range, along which the true discomfort is also sampled."""

    def run(self, case: Case) -> Tables:
        rows = []
        for trial in self.trials(case):
            wanted = trial.samples.wanted[trial.test]
            for model, predicted in (("gp", trial.mean), ("persistence", trial.samples.persistence)):
                misses = np.abs(predicted[trial.test] - wanted)
                error = np.mean(misses**2)
                scores = {"model": model, "r2": 1 - error / wanted.var(), "rmse": np.sqrt(error)}
                if model == "gp":
                    scaled = misses / trial.standard_deviation[trial.test]
                    rows.append(trial.labels | scores | {"worst_miss": scaled.max()})
                elif np.isfinite(error):
                    rows.append(trial.labels | scores)
        return {"gp_scores": rows}

    def trials(self, case: Case) -> Iterator[Trial]:
        for target, logged in (("dynamics", _dynamics(case)), ("cost", _cost(case))):
            sizes, ranges = (getattr(self.settings, f"{target}_{name}") for name in ("points", "axes"))
            for points in sizes:
                splits = _logged(target, logged, points, max(sizes))
                splits += [_synthetic(case, target, ranges, points)] if ranges else []
                for name, samples, training, test in splits:
                    labels = {"target": target, "test": name, "points": points}
                    yield Trial(labels, samples, training, test, *_predict(samples, training))


class GpPredictions(GpScores):
    """The predictions of a plain GP with their standard deviations, at its training and test samples."""

    def run(self, case: Case) -> Tables:
        return {
            "gp_predictions": [
                trial.labels
                | {
                    "x": trial.samples.x[sample],
                    "x_label": trial.samples.x_label,
                    "measured": trial.samples.measured[sample],
                    "mean": trial.mean[sample],
                    "deviation": trial.standard_deviation[sample],
                    "training": training,
                }
                for trial in self.trials(case)
                for training, samples in ((True, trial.training), (False, trial.test))
                for sample in samples[np.isfinite(trial.samples.x[samples])]
            ]
        }
