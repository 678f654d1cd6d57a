"""How a plant is run: a simulator that is reset, stepped and closed, behind the sensors of an episode."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc.problem.costs import Expansion, Tracking
from gpmpc.problem.task import Task


class Episode(NamedTuple):
    """All that happens to a plant in one run, whatever its inputs."""

    time: Array  # (rows,) seconds, as in a Log
    state: Array  # (devices, states) at the start
    exogenous: Array  # (devices, rows, ·): the logged disturbances, then any that no sensor sees
    process_noise: Array  # (devices, rows, ·), added to the first states
    sensor_noise: Array  # (devices, rows, outputs)
    feedback_noise: Array  # (devices, rows); NaN where the user is silent


class Simulator(ABC):
    """One run of a plant, forwards only. It gives true outputs (devices, outputs), and shows nothing else."""

    applied: Array
    """The inputs that acted in a step that was left to the plant's `own_control`."""
    ended = False
    """Whether the last step ended the episode before its time."""

    @abstractmethod
    def reset(self, episode: Episode) -> Array:
        """Begin the episode, and give the outputs at its start."""

    @abstractmethod
    def step(self, inputs: Array) -> Array:
        """Apply `inputs` (devices, inputs) for one step, and give the outputs at its end."""

    def resumed(self, rule: Any) -> Any:
        """The plant's `rule` as the episode finds it, if `reset` has already run it through a warm-up."""
        return rule

    def score(self, task: Task, inputs: Array, cost: Expansion) -> dict[str, float]:
        """Put what it knows better, such as a meter or a reward, into the episode's `cost`. Gives further measures."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Free what it holds. This is called once, however the run ends."""


class Equations(Simulator):
    """Runs a plant's equations. An oracle may read its `state`."""

    state: Array

    def __init__(self, advance: Callable[[Array, Array, Array], Array], observe: Callable[[Array], Array]) -> None:
        self.advance, self.observe = advance, observe

    def reset(self, episode: Episode) -> Array:
        self._episode, self._row, self.state = episode, 0, episode.state.copy()
        return self.observe(self.state)

    def step(self, inputs: Array) -> Array:
        row, self._row = self._row, self._row + 1
        self.state = dense(self.advance(self.state, inputs, self._episode.exogenous[:, row]))
        self.state[:, : self._episode.process_noise.shape[2]] += self._episode.process_noise[:, row]
        return self.observe(self.state)


class Simulation:
    """A simulator partway through an episode, with the episode's sensors and users."""

    def __init__(self, simulator: Simulator, episode: Episode) -> None:
        self.simulator, self.episode, self.step = simulator, episode, 0
        self.outputs = self._shaped(simulator.reset(episode))
        """The true ones."""

    def measure(self) -> Array:
        return self.outputs + self.episode.sensor_noise[:, self.step]

    def feedback(self, discomfort: Tracking) -> Array:
        """What each user says of the true outputs now: NaN for the silent."""
        noise = self.episode.feedback_noise[:, self.step]
        if np.isnan(noise).all():
            return noise
        return noise + discomfort.values(max(self.step - 1, 0), self.outputs)

    def apply(self, inputs: Any) -> None:
        """`inputs` (devices, inputs), or None for a step under the plant's `own_control`."""
        self.outputs, self.step = self._shaped(self.simulator.step(inputs)), self.step + 1

    def _shaped(self, outputs: Array) -> Array:
        return np.array(outputs, np.float64).reshape(self.episode.sensor_noise.shape[::2])
