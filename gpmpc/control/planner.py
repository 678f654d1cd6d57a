"""The step that all predictive controllers share: remember, learn, plan, and fall back if that fails."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from gpmpc._jit.arrays import Array, limits
from gpmpc._jit.binding import bind
from gpmpc.control.base import FAILED, Briefing, Controller, Decision, Observation, Status
from gpmpc.control.memory import Measurements, fresh_memory, move_on
from gpmpc.errors import InputError
from gpmpc.models.base import Model
from gpmpc.problem.costs import Expansion
from gpmpc.problem.task import Task, check_layout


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
        self._trusted = limits(self.model.input_range, self.memory.rest.shape)
        expected = self.memory.disturbances
        self._measured = Measurements(self.predicted[:, 0].copy(), expected[:, 0].copy(), expected.copy())
        self._shapes = self._measured.outputs.shape, self._measured.disturbances.shape
        self._bound_to: tuple[Any, Any] = None, None
        _expect("the discomfort's devices and outputs", self.discomfort.shape, self._measured.outputs.shape)

    @abstractmethod
    def solve(self, observation: Observation) -> tuple[Status, int]:
        """Improve `memory.plan` within `memory.bounds`; give the status and the iterations. Leave the plan finite."""

    def step(self, observation: Observation) -> Decision:
        return self._decide(observation, self._observe(observation, learn=True))

    def step_again(self, observation: Observation) -> Decision:
        """Decide the last step anew, from later measurements within it. The model does not learn from it twice."""
        memory = self.memory
        newest = memory.plan, memory.disturbances, self.predicted
        for ahead, signal in zip(
            newest, (memory.past.inputs, memory.past.disturbances, memory.past.outputs), strict=True
        ):
            ahead[...] = np.concatenate([signal[:, -1:], ahead[:, :-1]], axis=1)
            signal[:, 1:] = signal[:, :-1]
        memory.streak[:] -= np.sign(memory.streak)
        self.failures = max(self.failures - 1, 0)
        return self._decide(observation, self._observe(observation._replace(applied=None), learn=False))

    def forget(self, held: Array) -> None:
        """Drop the recent past, throughout which the inputs were `held` (devices, inputs). What was learned stays."""
        memory = self.memory
        memory.past.inputs[:], memory.plan[:], memory.streak[:] = held[:, None], held[:, None], 0
        for signal in (memory.past.outputs, memory.past.disturbances, memory.disturbances, self.predicted):
            signal[:] = np.nan

    def _decide(self, observation: Observation, complete: bool) -> Decision:
        status, iterations = self.solve(observation)
        self.failures = self.failures + 1 if status is FAILED else 0
        if self.failures >= self.briefing.horizon:  # the last good plan has run out
            self.memory.plan[:] = np.clip(self.memory.rest[:, None], *self.memory.bounds)
        return Decision(self.memory.plan[:, 0].copy(), status if complete else FAILED, iterations)

    def bind(self, task: Task) -> None:
        """Prepare the calls into compiled code, for this task and the present `discomfort`."""
        _expect("the task's devices and outputs", task.output_lower.shape[::2], self._measured.outputs.shape)
        _expect("the task's devices and inputs", task.input_lower.shape[::2], self.memory.rest.shape)
        check_layout(task)  # compiled code checks no index
        delayed = bool(self.model.purpose.delayed)
        self._move_on = bind(move_on, self.memory, task, self._measured, self.predicted, self._trusted, delayed)

    def _observe(self, observation: Observation, learn: bool) -> bool:
        step, time, outputs, disturbances, task, forecast, applied, feedback, net_power = observation
        memory, model, measured = self.memory, self.model, self._measured
        if (outputs.shape, disturbances.shape) != self._shapes:
            _expect("the outputs", outputs.shape, measured.outputs.shape)
            _expect("the disturbances", disturbances.shape, measured.disturbances.shape)
        measured.outputs[...], measured.disturbances[...] = outputs, disturbances
        forecast_rows = 0 if forecast is None else self._copy_forecast(forecast)
        bound_task, bound_discomfort = self._bound_to
        if task is not bound_task or self.discomfort.arrays is not bound_discomfort:
            self.bind(task)
            self._bound_to = task, self.discomfort.arrays
        if step < 0:
            raise InputError(f"The step must not be negative, but is {step}.")
        if applied is not None:
            np.copyto(memory.plan[:, 0], applied, where=np.isfinite(applied))
        if math.isfinite(net_power):
            # The load is not measured by itself; what it was over the last step is the best guess for the horizon.
            self.load.fill(net_power - (memory.plan[:, 0] @ task.power).sum())
        complete = self._move_on(step, time, forecast_rows)
        if learn and model.learns_online:
            model.update(memory.past, memory.streak > model.history)
        if feedback is not None:
            points = np.hstack([signal[:, -1] for signal in memory.past[:3]])
            self.discomfort.update(points, np.where(memory.streak > 0, feedback, np.nan))
        return complete

    def _copy_forecast(self, forecast: Array) -> int:
        """Gives how many of the horizon's rows it covers."""
        room = self._measured.forecast
        if forecast.shape != room.shape:
            _expect("the forecast's devices and disturbances", forecast.shape[::2], room.shape[::2])
            room, forecast = room[:, : forecast.shape[1]], forecast[:, : room.shape[1]]
        room[...] = forecast
        return room.shape[1]


def _expect(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise InputError(f"Expected {name} to have shape {expected}, but got {shape}.")
