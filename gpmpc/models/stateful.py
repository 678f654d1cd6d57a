"""The base of a model that keeps a state, such as one with a Kalman filter, in plain NumPy."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.log import Log, Past
from gpmpc.models.base import Model


class Estimate(NamedTuple):
    """A `Past`, and the state that all measurements up to y(k) lead to."""

    outputs: Array
    inputs: Array
    disturbances: Array
    time: Array
    state: Array  # (batch, states)


class StateModel(Model):
    """Carries a state from step to step, in validation and in control alike. Arrays have a row for each of a batch."""

    states: int
    """How many there are. It is known after the fit."""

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
