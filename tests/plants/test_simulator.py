"""A plant that can only be reset, stepped and closed."""

import numpy as np
import pytest

import gpmpc
from gpmpc.control.base import Controller
from gpmpc.control.mpc import MPC
from gpmpc.control.oracles import Oracle
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.plants.base import Plant, Rule, Scenario
from gpmpc.plants.simulator import Simulator


class Sealed(Simulator):
    def __init__(self, events):
        self.events = events

    def reset(self, episode):
        self.events.append("reset")
        self.level = 0.0
        return [5.0]

    def step(self, inputs):
        self.level = 0.8 * self.level + inputs.item()
        return [5 + 2 * self.level]

    def close(self):
        self.events.append("close")


class Outside(Plant):
    signals = gpmpc.Signals(("level",), ("pump",), (), 10.0, calendar=False)
    rule = Rule(np.zeros((1, 1)), np.zeros((1, 1)), np.zeros((1, 1)))

    def __init__(self):
        super().__init__()
        self.events = []

    def simulator(self):
        return Sealed(self.events)

    def rows(self, count):
        return self.episode("any", 10.0 * np.arange(count), np.empty(0), np.empty((count, 0)), sensor_noise=0.01)

    def training_log(self):
        pump = self.random("pump").random(300)
        return self.record(self.rows(300), lambda step, _: pump[step])[0]

    def validation_logs(self):
        return {}

    def scenario(self):
        task, tracking = gpmpc.Goal({"pump": (0, 1)}, {"level": 9.0}).build(self.signals)
        return Scenario(30, self.rows(40), task, tracking, np.zeros(40))


class Broken(Controller):
    def step(self, observation):
        raise ConnectionError


def test_it_is_logged_learned_controlled_and_scored():
    plant = Outside()
    run = run_closed_loop(plant, plant.scenario(), Entrant(MPC, model=gpmpc.fit(plant.training_log(), "arx")))
    assert run.outputs[0, -1, 0] == pytest.approx(9, abs=0.03)
    assert run.costs.sum() == pytest.approx(((run.outputs - 9) ** 2).sum())
    assert plant.events == ["reset", "close"] * 2


@pytest.mark.parametrize(("kind", "error"), [(Broken, ConnectionError), (Oracle, gpmpc.InputError)])
def test_it_is_closed_however_the_run_ends_and_has_no_oracle(kind, error):
    plant = Outside()
    with pytest.raises(error):
        run_closed_loop(plant, plant.scenario(), Entrant(kind))
    assert plant.events == ["reset", "close"]
