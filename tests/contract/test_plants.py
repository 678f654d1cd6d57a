"""What every registered plant must do."""

from functools import cache

import numpy as np
import pytest

from gpmpc.control.oracles import Oracle
from gpmpc.control.rule_based import RuleBased
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.plants.outside.base import OutsidePlant
from gpmpc.problem import dynamics
from gpmpc.registry import BUILT_IN, resolve

# A stand-in has no default, and nor has an outside simulator: each is whatever the user brings.
KINDS = {name: resolve("plant", name) for name in BUILT_IN["plant"]}
PLANTS = [name for name, kind in KINDS.items() if not (hasattr(kind, "surrogate") or issubclass(kind, OutsidePlant))]
pytestmark = pytest.mark.parametrize("name", PLANTS)


@cache
def plant_and_logs(name, seed=0):
    plant = resolve("plant", name)(seed=seed)
    return plant, {"training": plant.training_log(), **plant.validation_logs()}


def test_logs_match_the_signals_and_keep_the_input_bounds(name):
    plant, logs = plant_and_logs(name)
    task = plant.scenario().task
    assert "test" in logs
    for log in logs.values():
        for kind in ("outputs", "inputs", "disturbances"):
            values = getattr(log, kind)
            assert values.shape == (plant.devices, len(log), len(getattr(plant.signals, kind)))
            assert np.isfinite(values).all()
        assert np.diff(log.time).min() == pytest.approx(plant.signals.step_seconds)
        assert (log.inputs >= task.input_lower.min(axis=1, keepdims=True)).all()
        assert (log.inputs <= task.input_upper.max(axis=1, keepdims=True)).all()


def test_the_seed_decides_everything(name):
    _, logs = plant_and_logs(name)
    again = resolve("plant", name)(seed=0)
    np.testing.assert_array_equal(
        again.validation_logs()["test"].outputs, logs["test"].outputs
    )  # asked in another order
    np.testing.assert_array_equal(again.training_log().outputs, logs["training"].outputs)
    assert not np.array_equal(resolve("plant", name)(seed=1).training_log().outputs, logs["training"].outputs)


def test_sensitivities_agree_with_finite_differences(name):
    plant, _ = plant_and_logs(name)
    scenario, steps = plant.scenario(), 4
    state, exogenous = scenario.episode.state, scenario.episode.exogenous[:, 10 : 10 + steps].copy()
    lower, upper = scenario.task.input_lower[:, :1], scenario.task.input_upper[:, :1]
    plan = lower + (upper - lower) * np.random.default_rng(0).random((plant.devices, steps, lower.shape[2]))
    n_outputs = len(plant.signals.outputs)
    result = dynamics.Linearisation.zeros(plant.devices, steps, n_outputs, plan.shape[2])
    dynamics.linearise_all(plant.dynamics, state, plan, exogenous, result)

    def outputs(inputs):
        return dynamics.simulate(plant.dynamics, -1, state, inputs, exogenous, n_outputs).reshape(plant.devices, -1)

    np.testing.assert_allclose(result.outputs.reshape(plant.devices, -1), outputs(plan), rtol=1e-12)
    for column, nudge in enumerate(1e-5 * np.eye(plan[0].size).reshape(-1, *plan[0].shape)):
        slope = (outputs(plan + nudge) - outputs(plan - nudge)) / 2e-5
        np.testing.assert_allclose(result.sensitivity[:, :, column], slope, atol=1e-7)


def test_the_oracle_beats_the_rule(name):
    plant, _ = plant_and_logs(name)
    scenario = plant.scenario()
    terminal_weight = 40.0 if plant.devices > 1 else 1.0  # half an hour is short for a zone
    horizon = 30 if name == "quad_tank" else 6  # it must outlast the wrong-way response
    oracle = run_closed_loop(plant, scenario, Entrant(Oracle, horizon=horizon, terminal_weight=terminal_weight))
    rule = run_closed_loop(plant, scenario, Entrant(RuleBased))
    assert oracle.costs.sum() < 0.95 * rule.costs.sum()
    assert (oracle.status < 2).all()
