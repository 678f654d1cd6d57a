"""The bases of models that keep a state, such as one with a Kalman filter."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.log import Log, Past
from gpmpc.models.base import Model
from gpmpc.problem.dynamics import Linearisation


class Estimate(NamedTuple):
    """A `Past`, and the state that all measurements up to y(k) lead to."""

    outputs: Array
    inputs: Array
    disturbances: Array
    time: Array
    state: Array  # (batch, states)


class FilteredModel(Model):
    """Carries a state from step to step, in validation and in control alike. Its `pasts` are `Estimate`s."""

    states: int
    """How many numbers a controller carries for a device. It is known after the fit."""

    def last_state(self, log: Log, device: int) -> Array:
        """What a controller would carry at the end of `log`."""
        return cast(Estimate, self.pasts(log, device, np.array([len(log) - 1]))).state[0]

    @abstractmethod
    def advanced(self, device: int, past: Estimate, inputs: Array, disturbances: Array) -> Array:
        """The states after one step with these (batch, ·), at whose end nothing is measured."""

    @abstractmethod
    def filter_call(self, past: Estimate, before: Array, readings: Array) -> Callable[[], object]:
        """A call that fills `past.state` from the states `before` the newest step, which are NaN if unknown.

        The devices are the batch. `readings` are the newest outputs, with NaN where `past` holds a guess.
        """

    def rollout_call(self, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> Callable[[], object]:
        """A call of `linearise`, for arrays that change in place."""
        return partial(self.linearise, past, plan, disturbances, result)


class StateModel(FilteredModel):
    """A filtered model in plain NumPy. Arrays have a row for each of a batch."""

    @abstractmethod
    def learn(self, log: Log) -> Any:
        """Fit the log of one device, and return what was learned."""

    @abstractmethod
    def start(self, learned: Any, outputs: Array) -> Array:
        """The states, where nothing is known but these outputs."""

    @abstractmethod
    def advance(self, learned: Any, states: Array, inputs: Array, disturbances: Array) -> Array:
        """The states one step later."""

    @abstractmethod
    def observe(self, learned: Any, states: Array) -> Array:
        """The outputs in these states."""

    @abstractmethod
    def correct(self, learned: Any, states: Array, outputs: Array) -> Array:
        """The states, once these outputs have been measured."""

    def identify(self, log: Log) -> None:
        self.learned = [self.learn(log.of_device(device)) for device in range(log.devices)]
        self.states = np.shape(self.start(self.learned[0], log.outputs[0, :1]))[1]

    def filter_step(self, device: int, before: Array, outputs: Array, inputs: Array, disturbances: Array) -> Array:
        """The states at y(k), from those at y(k−1), u(k−1) and d(k−1). It starts afresh where they are unknown."""
        learned = self.learned[device]
        if not (np.isfinite(before).all() and np.isfinite(disturbances).all()):
            return np.asarray(self.start(learned, outputs), np.float64)
        return np.asarray(self.correct(learned, self.advance(learned, before, inputs, disturbances), outputs))

    def advanced(self, device: int, past: Estimate, inputs: Array, disturbances: Array) -> Array:
        return self.advance(self.learned[device], past.state, inputs, disturbances)

    def filter_call(self, past: Estimate, before: Array, readings: Array) -> Callable[[], object]:
        return partial(self._filter_devices, past, before)

    def _filter_devices(self, past: Estimate, before: Array) -> None:
        for device, state in enumerate(before):
            past.state[device] = self.filter_step(device, state[None], *(signal[device, -1:] for signal in past[:3]))

    def pasts(self, log: Log, device: int, origins: Indices) -> Estimate:  # type: ignore[override]
        states = np.empty((len(log), self.states))
        for first, end in log.segments:
            wanted, state = origins[(origins >= first) & (origins < end)], np.full((1, self.states), np.nan)
            for row in range(first, wanted.max(initial=-1) + 1):
                before = log.inputs[device, [row - 1]], log.disturbances[device, [row - 1]]
                states[row] = state = self.filter_step(device, state, log.outputs[device, [row]], *before)
        return Estimate(*super().pasts(log, device, origins), states[origins])

    def predict(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        learned, outputs = self.learned[device], np.empty((*inputs.shape[:2], len(self.signals.outputs)))
        states = past.state if isinstance(past, Estimate) else self._replay(device, past)
        for step in range(inputs.shape[1]):
            states = self.advance(learned, states, inputs[:, step], disturbances[:, step])
            outputs[:, step] = self.observe(learned, states)
        return outputs

    def _replay(self, device: int, past: Past) -> Array:
        """The best that can be done with a window alone."""
        states = np.full((len(past.time), self.states), np.nan)
        for row in range(past.outputs.shape[1]):
            states = self.filter_step(device, states, *(signal[:, row] for signal in past[:3]))
        return states
