"""The base of a user's one-step model, in plain NumPy or scikit-learn."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from itertools import product
from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.errors import InputError
from gpmpc.logs.holdout import hold_out_weeks
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Log, Past
from gpmpc.models.base import Model

LEAST_STEPS = 10


class StepModel(Model):
    """Predicts the outputs' change in one step from a point: the `lags`, then u(k), then d(k).

    A subclass supplies `learn`, and `change` unless what it learns has a `predict` method. Multi-step predictions,
    derivatives and saving come from here.
    """

    lags = Lags()
    candidates: Mapping[str, Sequence[Any]] = {}
    """Values to try for each setting that is None. Those that best predict held-out rows are kept."""

    @abstractmethod
    def learn(self, points: Array, changes: Array) -> Any:
        """Fit one device's `changes` (rows, outputs) at `points` (rows, size), and return what was learned."""

    def change(self, learned: Any, points: Array) -> Array:
        """The outputs' change (rows, outputs) at `points`."""
        return learned.predict(points)

    @property
    def history(self) -> int:  # type: ignore[override]
        return max(self.lags)

    def identify(self, log: Log) -> None:
        undecided = {name: values for name, values in self.candidates.items() if getattr(self.settings, name) is None}
        if undecided:
            choices = (dict(zip(undecided, values, strict=True)) for values in product(*undecided.values()))
            trials = [self.settings.model_copy(update=choice) for choice in choices]
            self.settings = min(trials, key=lambda trial: self._held_out_error(trial, log))
        self._learn_at(log, log.origins(0, 1))

    def predict(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        states, n_outputs = self.lags.vectors(past), len(self.signals.outputs)
        outputs = np.full((*inputs.shape[:2], n_outputs), np.nan)
        for step in range(inputs.shape[1]):
            points = np.hstack([states, inputs[:, step], disturbances[:, step]])
            if not np.isfinite(points).all():  # a missing measurement or a runaway, which scikit-learn would refuse
                break
            change = np.asarray(self.change(self.learned[device], points))
            if change.shape != outputs[:, step].shape and (n_outputs > 1 or change.shape != (len(points),)):
                raise ValueError(f"change gave shape {change.shape}, not {outputs[:, step].shape}.")
            outputs[:, step] = states[:, :n_outputs] + change.reshape(-1, n_outputs)
            states = points[:, self._sources]
            states[:, :n_outputs] = outputs[:, step]
        return outputs

    def _learn_at(self, log: Log, origins: Indices) -> None:
        if self.lags.outputs < 1:
            raise InputError(f"{type(self).__name__}.lags must hold at least the present outputs.")
        origins = np.intersect1d(origins, log.origins(self.lags.rows_before, 1))
        if len(origins) < LEAST_STEPS:
            raise InputError(
                f"{type(self).__name__} needs {LEAST_STEPS} steps to learn from, each after {self.lags.rows_before} "
                f"rows without a gap; the log gives {len(origins)}."
            )
        self._sources, self.learned = self.lags.sources(log.signals), []
        for device in range(log.devices):
            past, future = log.past(device, origins, self.history), log.future(device, origins, 1)
            points = np.hstack([self.lags.vectors(past), future.inputs[:, 0], future.disturbances[:, 0]])
            self.learned.append(self.learn(points, future.outputs[:, 0] - past.outputs[:, -1]))

    def _held_out_error(self, settings: Any, log: Log) -> float:
        trial, steps = copy(self), min(self.purpose.horizon, int(np.diff(log.segments).max()) - 1)
        known, scored = hold_out_weeks(log, log.origins(0, steps), steps)
        trial.settings, squares = settings, np.zeros(len(log.signals.outputs))
        trial._learn_at(log, known)
        for device in range(log.devices):
            past, future = trial.pasts(log, device, scored), log.future(device, scored, steps)
            outputs = trial.predict(device, past, future.inputs, trial.expected(device, past, future.disturbances))
            squares += np.mean((outputs - future.outputs) ** 2, axis=(0, 1))
        return float(np.nan_to_num(np.log(squares + 1e-300).sum(), nan=np.inf))
