"""The step that all predictive controllers share: remember, learn, plan, and fall back if that fails."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from gpmpc.arrays import Array, dense
from gpmpc.compiled import pinned
from gpmpc.control.base import Briefing, Controller, Decision, Observation, Status
from gpmpc.control.memory import fresh_memory, move_on
from gpmpc.costs import Expansion, expand_cost
from gpmpc.errors import InputError
from gpmpc.models.base import Model
from gpmpc.task import Task, check_layout


class Planner(Controller):
    """A controller that keeps a plan over a horizon. Subclasses supply the solver."""

    needs_model: ClassVar[type[Model] | None] = Model
    predicted: Array
    """Outputs (devices, horizon, outputs) that the last plan expects. `solve` keeps them up to date."""

    def __init__(self, settings: Any, briefing: Briefing) -> None:
        super().__init__(settings, briefing)
        if briefing.model is None:
            raise InputError(f"{type(self).__name__} needs a model.")
        self.model, self.discomfort = briefing.model, briefing.discomfort
        self.memory = fresh_memory(briefing, self.model.history + 1)
        devices, horizon, signals = briefing.devices, briefing.horizon, briefing.signals
        self.predicted = np.full((devices, horizon, len(signals.outputs)), np.nan)
        self.load = np.zeros(horizon)
        self.cost = Expansion.zeros(devices, horizon, len(signals.outputs + signals.inputs + signals.disturbances))
        self.failures = 0
        trusted = np.reshape([-np.inf, np.inf], (2, 1, 1)) if self.model.input_range is None else self.model.input_range
        self._trusted = dense(trusted, (2, *self.memory.rest.shape))
        # Compiled code checks no index, and pinned code no type. So measurements are copied, and tasks checked.
        self._outputs, self._disturbances = self.predicted[:, 0].copy(), self.memory.disturbances[:, 0].copy()
        self._no_forecast = np.empty((devices, 0, len(signals.disturbances)))
        self._checked_task: Task | None = None
        self._move_on, self._expand_cost = pinned(move_on), pinned(expand_cost)
        self._terminal_weight = float(briefing.terminal_weight)
        _expect("the discomfort's devices and outputs", self.discomfort.shape, self._outputs.shape)

    @abstractmethod
    def solve(self, observation: Observation) -> tuple[Status, int]:
        """Improve `memory.plan` within `memory.bounds`; give the status and the iterations. Leave the plan finite."""

    def step(self, observation: Observation) -> Decision:
        complete = self._observe(observation)
        status, iterations = self.solve(observation)
        self.failures = self.failures + 1 if status is Status.FAILED else 0
        if self.failures >= self.briefing.horizon:  # the last good plan has run out
            self.memory.plan[:] = np.clip(self.memory.rest[:, None], *self.memory.bounds)
        return Decision(self.memory.plan[:, 0].copy(), status if complete else Status.FAILED, iterations)

    def expand_cost(self, observation: Observation) -> None:
        """Fill `cost` for the plan and the outputs that it is `predicted` to give."""
        outputs, inputs = self.predicted, self.memory.plan
        task, weight, expected = observation.task, self._terminal_weight, self.memory.disturbances
        self._expand_cost(
            task, self.discomfort.arrays, observation.step, weight, outputs, inputs, expected, self.load, self.cost
        )

    def _observe(self, observation: Observation) -> bool:
        memory, model = self.memory, self.model
        outputs, disturbances, forecast = self._outputs, self._disturbances, self._no_forecast
        if observation.outputs.shape != outputs.shape or observation.disturbances.shape != disturbances.shape:
            _expect("the outputs", observation.outputs.shape, outputs.shape)
            _expect("the disturbances", observation.disturbances.shape, disturbances.shape)
        outputs[...], disturbances[...] = observation.outputs, observation.disturbances
        if observation.forecast is not None:
            forecast = np.ascontiguousarray(observation.forecast, np.float64)
            _expect("the forecast's devices and disturbances", forecast.shape[::2], disturbances.shape)
        if observation.task is not self._checked_task:
            self._check(observation.task)
        if observation.step < 0:
            raise InputError(f"The step must not be negative, but is {observation.step}.")
        if observation.applied is not None:
            np.copyto(memory.plan[:, 0], observation.applied, where=np.isfinite(observation.applied))
        if math.isfinite(observation.net_power):
            # The load is not measured by itself; what it was over the last step is the best guess for the horizon.
            self.load.fill(observation.net_power - (memory.plan[:, 0] @ observation.task.power).sum())
        task, step, time, delayed = observation.task, observation.step, float(observation.time), model.purpose.delayed
        complete = self._move_on(
            memory, task, step, time, outputs, disturbances, forecast, self.predicted, self._trusted, delayed
        )
        if model.learns_online:
            model.update(memory.past, memory.streak > model.history)
        if observation.feedback is not None:
            points = np.hstack([signal[:, -1] for signal in memory.past[:3]])
            self.discomfort.update(points, np.where(memory.streak > 0, observation.feedback, np.nan))
        return complete

    def _check(self, task: Task) -> None:
        _expect("the task's devices and outputs", task.output_lower.shape[::2], self._outputs.shape)
        _expect("the task's devices and inputs", task.input_lower.shape[::2], self.memory.rest.shape)
        check_layout(task)
        self._checked_task = task


def _expect(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise InputError(f"Expected {name} to have shape {expected}, but got {shape}.")
