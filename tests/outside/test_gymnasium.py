"""Environments are logged and scored as they would be by hand."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from gpmpc.config.experiment import read_experiment
from gpmpc.config.parts import build
from gpmpc.config.run import EXPERIMENTS
from gpmpc.control.rule_based import RuleBased
from gpmpc.control.swing_up import SwingUp
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.evaluation.plant_facts import goal_facts
from gpmpc.plants.outside.gym.plant import Gymnasium
from gpmpc.stages import prepare
from gpmpc.stages.local import run_experiment
from gpmpc.stages.report import write_report
from gpmpc.stages.sources import Sources

gymnasium = pytest.importorskip("gymnasium")
CART = {"environment": "Cart", "file": str(Path(__file__).parent / "toy/carts.py"), "steps": 50, "training_steps": 400}


def cart(seed=0, **changes):
    return Gymnasium(Gymnasium.Settings(**CART | changes), seed)


def test_the_cost_is_minus_the_mean_return_of_the_unchanged_environment():
    plant = build(read_experiment(EXPERIMENTS / "swing_up.yaml").points[0].plant, 100)
    run = run_closed_loop(plant, scenario := plant.scenario(), Entrant(SwingUp))
    env, returns, episodes = gymnasium.make("Pendulum-v1"), [], (scenario.episode, *scenario.further_episodes)
    for episode, torques in zip(episodes, run.inputs[0].reshape(len(episodes), 200, 1), strict=True):
        env.reset(seed=int(episode.state.item()))
        returns.append(sum(float(env.step(torque.astype(np.float32))[1]) for torque in torques))
    assert len(set(returns)) == len(episodes)
    assert run.costs.sum() == pytest.approx(-np.mean(returns))
    assert run.measures == pytest.approx(
        {"mean_return": np.mean(returns), "episode_steps": 200, "terminated": 0, "success": 1}
    )


def test_no_window_of_a_log_crosses_the_end_of_an_episode():
    log = cart(arguments={"growth": 1.2}).training_log()
    rows, x, u = log.origins(0, 1), log.outputs[0, :, 0], log.inputs[0, :, 0]
    np.testing.assert_allclose(x[rows + 1], 1.2 * x[rows] + u[rows])
    assert len(rows) == 400
    assert len(log.segments) > 20
    assert (np.abs(x[log.segments[:-1, 1] - 1]) > 1).all()
    assert len(set(x[log.segments[:, 0]])) == len(log.segments)
    assert not np.isin(cart(1).training_log().outputs, log.outputs).any()


def test_an_episode_that_terminates_earns_no_more():
    plant = cart(rule={"u0": 0.4}, reference={"y0": 0}, termination_cost=2, success={"y0": (None, 1)})
    run = run_closed_loop(plant, plant.scenario(), Entrant(RuleBased))
    assert run.measures == {"mean_return": 3, "episode_steps": 3, "terminated": 1, "success": 0}
    assert run.costs.sum() == pytest.approx(-3 + 2 * 47)


def test_without_a_goal_the_reward_is_fitted():
    scenario = (plant := cart(arguments={"pay": "near"})).scenario()
    assert not goal_facts(plant, scenario)["power_unit"]
    found = scenario.discomfort.arrays.reference[0, 0], scenario.discomfort.arrays.weight_above[0]
    np.testing.assert_allclose([*found, scenario.task.input_weight], [[0.3], [3], [0.5]], rtol=1e-4)


def test_a_reward_for_lasting_is_earned_in_full_without_a_goal(tmp_path):
    experiment = {"plant": {"name": "gymnasium", **CART}, "horizon": 3, "methods": {"rule_based": None, "arx": None}}
    (path := tmp_path / "cart.yaml").write_text(yaml.dump(experiment))
    table = run_experiment(path, tmp_path, seeds=1).tables["closed_loop"].set_index("controller")
    assert (table.cost["arx"], table.terminated["arx"]) == (pytest.approx(-50), 0)
    assert table.excess_cost["arx"] < 0 < table.terminated["rule_based"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"environment": "Pendulm-v1"}, "Did you mean 'Pendulum-v1'"),
        ({"environment": "CartPole-v1"}, r"its action space is Discrete\(2\)"),
        ({"arguments": {"grwth": 1}}, "arguments: .*'grwth'"),
        ({"outputs": ["a", "b"]}, "has 2 names, but the environment has 1"),
        ({"reference": {"y": 1}}, "Did you mean 'y0'"),
        ({"arguments": {"pay": "nothing"}}, "show no goal"),
        ({"arguments": {"pay": "leaving"}}, "show no goal"),
    ],
)
def test_mistakes_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        cart(**changes).check(3)


def test_an_environment_that_crashes_as_it_is_made_fails_only_its_cases(tmp_path, leftovers):
    (tmp_path / "broken.py").write_text("import os\nprint('no licence')\nos.abort()\n")
    (path := tmp_path / "a.yaml").write_text(
        "plant: {name: gymnasium, environment: A, file: broken.py}\nmethods: {rule_based: , arx: }"
    )
    results = run_experiment(path, tmp_path / "out", seeds=1)
    table = results.tables["closed_loop"]
    assert table.status.tolist() == ["simulator_failed"] * 2 and table.error.str.endswith("no licence").all()
    write_report(results, tmp_path / "page")
    assert not leftovers()


@pytest.mark.parametrize("source", ["environment: A, file: world.py", "environment: 'world:A-v0'"])
def test_an_edit_to_what_an_environment_imports_changes_the_stamp(tmp_path, monkeypatch, source):
    (tmp_path / "world.py").write_text("import gravity\n")
    (path := tmp_path / "a.yaml").write_text(f"plant: {{name: gymnasium, {source}}}\nmethods: {{rule_based: }}")
    monkeypatch.syspath_prepend(tmp_path)
    plant, stamps = read_experiment(path).points[0].plant, set()
    for gravity in (9.8, 1.6):
        (tmp_path / "gravity.py").write_text(f"G = {gravity}\n")
        stamps.add(Sources().of_part(plant))
    assert len(stamps) == 2


def test_a_missing_package_is_refused_with_both_ways_out(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(prepare, "find_spec", lambda name: None)
    experiments = [read_experiment(EXPERIMENTS / f"{name}.yaml") for name in ("pendulum", "swing_up", "floor_heating")]
    with pytest.raises(
        InputError, match=r'(?s)^swing_up, floor_heating .*pip install .*\[simulators\]".*experiments=pendulum$'
    ):
        prepare._require_packages(experiments)


def test_the_example_raises_the_pendulum(tmp_path):
    example = Path(__file__).parents[2] / "examples/gymnasium.yaml"
    table = run_experiment(example, tmp_path, seeds=1).tables["closed_loop"].set_index("controller")
    assert table.excess_cost["gp"] < -0.5
