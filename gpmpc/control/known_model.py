"""The yardstick of perfect identification: it knows the equations, and measures what every method measures."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc.control.base import Briefing, Decision, Observation, Status
from gpmpc.control.hedging import Hedge
from gpmpc.control.kalman import ExtendedKalmanFilter
from gpmpc.control.mpc import MPC
from gpmpc.control.oracles import Oracle, true_model
from gpmpc.models.forecaster import Forecaster
from gpmpc.plants.base import Plant, Scenario, Truth
from gpmpc.plants.regulator import Regulator
from gpmpc.plants.simulator import Episode, Equations
from gpmpc.problem.dynamics import simulate

LEAST_NOISE = 1e-4  # of a state's usual distance from the start, so that the filter never stops listening


class Observer:
    """Estimates each device's state and the exogenous inputs in the `hidden` columns.

    It takes each of those for a first-order autoregression. That, the noise and its doubt about the start are measured
    on the plant's typical episode, which shares no draw with the run.
    """

    state: Array  # (devices, states)

    def __init__(self, plant: Plant, scenario: Scenario, hidden: list[int]) -> None:
        typical = plant.typical_episode()
        self._plant, self._hidden, self._states = plant, hidden, typical.state.shape[1]
        self.state, loads = typical.state.copy(), typical.exogenous[:, :, hidden]
        self._usual, variance = loads.mean(axis=1), loads.var(axis=1)
        unrest = np.mean(np.diff(loads, axis=1) ** 2, axis=1) / np.where(variance > 0, 2 * variance, 1.0)
        self._persistence = np.clip(1 - unrest, 0, 1)
        self._filters = []
        for device, distances in enumerate(_under_rule(plant, scenario, typical) - typical.state[:, None]):
            covariance = np.diag(np.r_[np.zeros(self._states), variance[device]])
            covariance[: self._states, : self._states] = distances.T @ distances / len(distances)
            process = LEAST_NOISE**2 * np.diag(covariance)
            process[: typical.process_noise.shape[2]] += typical.process_noise[device].var(axis=0)
            process[self._states :] += variance[device] * (1 - self._persistence[device] ** 2)
            mean, sensors = np.r_[typical.state[device], self._usual[device]], typical.sensor_noise[device].var(axis=0)
            self._filters.append(ExtendedKalmanFilter(mean, covariance, process, sensors))

    def predict(self, inputs: Array, exogenous: Array) -> None:
        """Go through a step with these (devices, ·). The hidden columns of `exogenous` are not read."""
        for device, estimate in enumerate(self._filters):
            estimate.predict(lambda points, d=device: self._advance(d, points, inputs[d], exogenous[d]))  # type: ignore[misc]

    def correct(self, readings: Array) -> None:
        for device, estimate in enumerate(self._filters):
            estimate.correct(lambda points: self._plant.true_outputs(points[:, : self._states]), readings[device])
            self.state[device] = estimate.mean[: self._states]

    def loads(self, steps: int) -> Array:
        """The hidden columns (devices, steps, ·) as they are expected from this step on."""
        excess = np.array([estimate.mean[self._states :] for estimate in self._filters]) - self._usual
        return self._usual[:, None] + excess[:, None] * self._persistence[:, None] ** np.arange(steps)[:, None]

    def _advance(self, device: int, points: Array, inputs: Array, exogenous: Array) -> Array:
        states, loads, plant = dense(points[:, : self._states]), points[:, self._states :], self._plant
        inputs, exogenous = (np.tile(vector, (len(points), 1)) for vector in (inputs, exogenous))
        exogenous[:, self._hidden] = loads
        if plant.dynamics is None:
            states = plant.advance(states, inputs, exogenous)
        else:
            held = dense(inputs[:, None]), dense(exogenous[:, None])
            states = simulate(plant.dynamics, device, states, *held, self._states)[:, 0]
        usual = self._usual[device]
        return np.hstack([states, usual + self._persistence[device] * (loads - usual)])


def _under_rule(plant: Plant, scenario: Scenario, episode: Episode) -> Array:
    """The states (devices, steps, states) while the plant's rule does the scenario's task in another episode."""
    simulator, regulator = Equations(plant.advance, plant.true_outputs), Regulator(plant.rule, scenario.discomfort)
    task, outputs, states = scenario.task, simulator.reset(episode), []
    for step in range(scenario.steps):
        outputs = simulator.step(regulator.act(step, outputs, task))
        states.append(simulator.state)
    return np.stack(states, axis=1)


class KnownModel(MPC):
    """MPC on the true equations, with a Kalman filter on the same noisy readings as every method."""

    Settings = Oracle.Settings
    needs_model = None
    reads_plant = True

    def __init__(self, settings: Any, briefing: Briefing, truth: Truth) -> None:
        plant, simulation, scenario = truth
        model = true_model(type(self), truth, briefing.horizon, lambda: self.observer.state)
        logged, told = plant.signals.disturbances, scenario.episode is simulation.episode
        self._hidden = [] if told else [logged.index(name) for name in plant.surprises]
        self._hidden += range(len(logged), len(model.signals.disturbances))
        self.observer = Observer(plant, scenario, self._hidden)
        self._unlogged = len(model.signals.disturbances) - len(logged)
        model.purpose, warm_up = replace(model.purpose, delayed=briefing.delayed), briefing.warm_up
        self._hedge = None
        if logged:
            log = plant.training_log()
            model.forecaster = Forecaster.fitted(log, briefing.horizon, briefing.delayed)
            if briefing.delayed and model.forecaster is not None:
                self._hedge, model.has_modes = Hedge(model, model.forecaster, log), True
        if warm_up is not None:
            warm_up = replace(warm_up, signals=model.signals, disturbances=self._padded(warm_up.disturbances))
        super().__init__(settings, replace(briefing, model=model, signals=model.signals, warm_up=warm_up))
        self._has_past = False
        if warm_up is not None and len(warm_up) > 1:  # a single row only says that the plant is at its start
            for row in range(len(warm_up)):
                self._filter(warm_up.inputs[:, row - 1], warm_up.disturbances[:, row - 1], warm_up.outputs[:, row])

    def step(self, observation: Observation) -> Decision:
        forecast = None if observation.forecast is None else self._padded(observation.forecast)
        if forecast is not None:
            self._hedge = None
        return super().step(
            observation._replace(disturbances=self._padded(observation.disturbances), forecast=forecast)
        )

    def solve(self, observation: Observation) -> tuple[Status, int]:
        past = self.estimator.past
        self._filter(past.inputs[:, -1], past.disturbances[:, -1], self.readings.outputs)
        self.expected[:, :, self._hidden] = self.observer.loads(self.briefing.horizon)
        return super().solve(observation)

    def _evaluate(self, step: int) -> float:
        if self._hedge is not None:
            self._hedge.fill(self.estimator.past, self.plan.inputs, self.expected, self._linearisation.covariance)
        return super()._evaluate(step)

    def _filter(self, last_inputs: Array, last_disturbances: Array, readings: Array) -> None:
        if self._has_past:
            self.observer.predict(last_inputs, last_disturbances)
        self.observer.correct(readings)
        self._has_past = True

    def _padded(self, logged: Array) -> Array:
        """With room for the exogenous inputs that are not logged."""
        return np.concatenate([logged, np.zeros((*logged.shape[:-1], self._unlogged))], axis=-1)
