"""What every plant offers: true dynamics, logs to learn from, and a scenario to be controlled in."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc.logs.log import Log, Signals
from gpmpc.problem.costs import Tracking
from gpmpc.problem.dynamics import simulate
from gpmpc.problem.task import Task
from gpmpc.settings import Settings, random_stream

Policy = Callable[[int, Array], Array]
"""Inputs (devices, inputs) from the step's number and the measured outputs (devices, outputs)."""


class Rule(NamedTuple):
    """Proportional control, `offset + gain (y − setpoint)`, before clipping."""

    offset: Array  # (devices, inputs)
    gain: Array  # (inputs, outputs)
    setpoint: Array  # (devices, outputs)

    def __call__(self, outputs: Array) -> Array:
        return self.offset + (outputs - self.setpoint) @ self.gain.T


class Episode(NamedTuple):
    """All that happens to a plant in one run, whatever its inputs."""

    time: Array  # (rows,) seconds, as in a Log
    state: Array  # (devices, states) at the start
    exogenous: Array  # (devices, rows, ·): the logged disturbances, then any that no sensor sees
    process_noise: Array  # (devices, rows, outputs), added to the first states
    sensor_noise: Array  # (devices, rows, outputs)
    feedback_noise: Array  # (devices, rows); NaN where the user is silent


@dataclass(frozen=True)
class Scenario:
    """The closed-loop test. Its schedules go on past `steps`, so that the last horizons have something to see."""

    steps: int
    episode: Episode
    task: Task
    discomfort: Tracking
    load: Array  # (rows,) uncontrollable power
    warm_up: Log | None = None
    """The rows just before the start, for models with lags."""


class Plant(ABC):
    """The truth. Only oracles are handed one. Building one must be cheap: read weather when a run needs it."""

    Settings: ClassVar[type[Settings]] = Settings
    surprises: ClassVar[tuple[str, ...]] = ()
    """Disturbances that logs record, but that a controller sees as zero unless its method is `told` of them."""
    power_unit: ClassVar[str] = "kW"

    signals: Signals
    devices = 1
    dynamics: Any
    """A NamedTuple with a body for `gpmpc.problem.dynamics.step`, whose disturbances are `Episode.exogenous`."""
    rule: Rule
    settling_rows = 0
    """Rows at the start of a validation log that only serve as the past, so that all models meet the same origins."""

    def __init__(self, settings: Any = None, seed: int = 0) -> None:
        self.settings: Any = self.Settings() if settings is None else settings
        self.seed = seed

    @abstractmethod
    def training_log(self) -> Log:
        """The data that models learn from."""

    @abstractmethod
    def validation_logs(self) -> dict[str, Log]:
        """Data that no model learns from, by split: `test`, and `shuffled` where inputs follow the weather."""

    @abstractmethod
    def scenario(self) -> Scenario:
        """The closed-loop test."""

    def check(self, horizon: int) -> None:  # noqa: B027
        """Raise `InputError` if the user's files cannot carry a run with this horizon."""

    def advance(self, state: Array, inputs: Array, exogenous: Array) -> Array:
        """The next state (devices, states), before process noise."""
        return simulate(self.dynamics, -1, state, dense(inputs[:, None]), dense(exogenous[:, None]), state.shape[1])[
            :, 0
        ]

    def random(self, purpose: str) -> np.random.Generator:
        return random_stream(self.seed, purpose)

    def episode(
        self,
        name: str,
        time: Array,
        state: Array,
        exogenous: Array,
        sensor_noise: float,
        process_noise: float = 0.0,
        feedback_noise: float = 0.0,
        feedback_period: int | None = None,
    ) -> Episode:
        """An episode with noise of these standard deviations, drawn from the seed and `name`."""
        shape = (self.devices, len(time), len(self.signals.outputs))
        feedback = np.full(shape[:2], np.nan)
        if feedback_period:
            asked = feedback[:, feedback_period::feedback_period]
            asked[:] = self.random(f"{name} feedback").normal(0, feedback_noise, asked.shape)
        return Episode(
            time=dense(time),
            state=dense(state, (self.devices, state.shape[-1])),
            exogenous=dense(exogenous, (*shape[:2], exogenous.shape[-1])),
            process_noise=self.random(f"{name} process").normal(0, process_noise, shape),
            sensor_noise=self.random(f"{name} sensor").normal(0, sensor_noise, shape),
            feedback_noise=feedback,
        )

    def record(self, episode: Episode, policy: Policy, discomfort: Tracking | None = None) -> tuple[Log, Array]:
        """Run `policy` through all rows of `episode`: the log, and the state after its last step."""
        run = Simulation(self, episode)
        outputs = np.empty_like(episode.sensor_noise)
        inputs = np.empty((*outputs.shape[:2], len(self.signals.inputs)))
        feedback = None if discomfort is None else np.empty_like(episode.feedback_noise)
        for step in range(len(episode.time)):
            outputs[:, step] = measured = run.measure()
            if feedback is not None and discomfort is not None:
                feedback[:, step] = run.feedback(discomfort)
            inputs[:, step] = policy(step, measured)
            run.apply(inputs[:, step])
        disturbances = dense(episode.exogenous[:, :, : len(self.signals.disturbances)])
        return Log(self.signals, episode.time, outputs, inputs, disturbances, feedback), run.state


class Simulation:
    """A plant partway through an episode."""

    def __init__(self, plant: Plant, episode: Episode) -> None:
        self.plant, self.episode = plant, episode
        self.state, self.step = episode.state.copy(), 0

    @property
    def outputs(self) -> Array:
        """The true outputs, (devices, outputs)."""
        return self.state[:, : self.episode.sensor_noise.shape[2]]

    def measure(self) -> Array:
        return self.outputs + self.episode.sensor_noise[:, self.step]

    def feedback(self, discomfort: Tracking) -> Array:
        """What each user says of the true outputs now: NaN for the silent."""
        noise = self.episode.feedback_noise[:, self.step]
        if np.isnan(noise).all():
            return noise
        return noise + discomfort.values(max(self.step - 1, 0), self.outputs)

    def apply(self, inputs: Array) -> None:
        self.state = dense(self.plant.advance(self.state, inputs, self.episode.exogenous[:, self.step]))
        self.outputs[:] += self.episode.process_noise[:, self.step]
        self.step += 1
