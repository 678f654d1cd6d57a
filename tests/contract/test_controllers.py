"""What every registered controller must do, and what none but an oracle may."""

import gc
from dataclasses import replace
from functools import cache
from types import FunctionType, ModuleType

import numpy as np
import pytest

from gpmpc.control.base import Status
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.models.base import Purpose
from gpmpc.plants.base import Plant, Scenario
from gpmpc.plants.network import CoolingNetwork
from gpmpc.plants.simulator import Episode, Simulation
from gpmpc.registry import BUILT_IN, resolve

CONTROLLERS = {name: resolve("controller", name) for name in BUILT_IN["controller"]}
LEARNERS = [name for name, kind in CONTROLLERS.items() if not kind.reads_plant]
STEPS = 30
PLANT = CoolingNetwork(CoolingNetwork.Settings(devices=2, steps=STEPS, training_days=3))


@cache
def model(forecast):
    return resolve("model", "gp")(purpose=Purpose(forecast=forecast)).fit(PLANT.training_log())


def run(kind, scenario=None, forecast=False, **more):
    entrant = Entrant(kind, model=model(forecast) if kind.needs_model else None, forecast=forecast, **more)
    return run_closed_loop(PLANT, scenario or PLANT.scenario(), entrant)


def with_episode(**changes):
    scenario = PLANT.scenario()
    return replace(scenario, episode=scenario.episode._replace(**changes))


def hotter_from(step):
    exogenous = PLANT.scenario().episode.exogenous
    exogenous[:, step:, 0] += 4
    return with_episode(exogenous=exogenous)


def reachable(*roots):
    """Every object that can be reached from `roots`, short of code."""
    seen, waiting = {}, list(roots)
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen[id(item)] = item
            waiting += gc.get_referents(item)
    return list(seen.values())


@pytest.mark.parametrize("name", CONTROLLERS)
def test_repeats_and_keeps_the_input_bounds_by_itself(name):
    wanted = []

    class Watched(CONTROLLERS[name]):
        def step(self, observation):
            decision = super().step(observation)
            wanted.append(decision.inputs.copy())
            return decision

    first = run(Watched)
    np.testing.assert_array_equal(np.stack(wanted, axis=1), first.inputs)
    np.testing.assert_array_equal(run(CONTROLLERS[name]).inputs, first.inputs)
    assert Status.FAILED not in first.status and (first.seconds > 0).all()


@pytest.mark.parametrize("name", CONTROLLERS)
def test_only_oracles_can_reach_the_plant(name):
    scenario, found = PLANT.scenario(), []
    secrets = [*scenario.episode, scenario.load, *PLANT.dynamics]

    class Spy(CONTROLLERS[name]):
        def step(self, observation):
            if observation.step == 5:
                for item in reachable(self, observation):
                    shared = isinstance(item, np.ndarray) and any(np.shares_memory(item, secret) for secret in secrets)
                    if shared or isinstance(item, Plant | Simulation | Scenario | Episode):
                        found.append(item)
            return super().step(observation)

    run(Spy, scenario, forecast=True)
    assert bool(found) == CONTROLLERS[name].reads_plant


def test_a_controller_that_learns_the_discomfort_is_not_handed_the_true_one():
    scenario, kinds = PLANT.scenario(), set()

    class Spy(CONTROLLERS["mpc"]):
        def step(self, observation):
            kinds.update(map(type, reachable(self, observation)))
            return super().step(observation)

    learned = resolve("discomfort", "gp")(None).fit(PLANT.training_log())
    run(Spy, replace(scenario, steps=2), discomfort=learned)
    assert type(learned) in kinds and type(scenario.discomfort) not in kinds


@pytest.mark.parametrize("name", LEARNERS)
def test_future_weather_cannot_move_a_controller_without_a_forecast(name):
    usual, hotter = run(CONTROLLERS[name]).inputs, run(CONTROLLERS[name], hotter_from(20)).inputs
    np.testing.assert_array_equal(hotter[:, :20], usual[:, :20])
    assert not np.array_equal(hotter, usual)


def test_future_weather_moves_a_controller_with_a_forecast():
    usual, hotter = (run(CONTROLLERS["mpc"], scenario, forecast=True).inputs for scenario in (None, hotter_from(20)))
    np.testing.assert_array_equal(hotter[:, :15], usual[:, :15])
    assert not np.array_equal(hotter[:, 15:20], usual[:, 15:20])


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("step", [0, 10])
def test_a_missing_measurement_is_flagged_and_forgotten(name, step):
    noise = PLANT.scenario().episode.sensor_noise
    noise[0, step] = np.nan
    blinded = run(CONTROLLERS[name], with_episode(sensor_noise=noise))
    assert np.flatnonzero(blinded.status == Status.FAILED).tolist() == [step]
    np.testing.assert_allclose(blinded.outputs[:, -1], run(CONTROLLERS[name]).outputs[:, -1], atol=0.2)
