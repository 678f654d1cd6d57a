import sys
from importlib import import_module

import numpy as np
import pytest

import gpmpc
from gpmpc.control.oracles import Oracle
from gpmpc.control.rule_based import RuleBased
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.evaluation.validation import predict_horizons
from gpmpc.registry import resolve
from gpmpc.stages.local import run_experiment


@pytest.fixture(scope="module")
def example(examples):
    sys.path.insert(0, str(examples))
    yield import_module
    sys.path.remove(str(examples))


class Lag(gpmpc.SimplePlant):
    signals = gpmpc.Signals(("y",), ("u",), (), 60.0, calendar=False)
    start = 0.0

    def equations(self, state, inputs, disturbances):
        return 0.8 * state - 0.5 * inputs

    def goal(self, time):
        return gpmpc.Goal({"u": (-5, 5)}, reference={"y": 1.0}, weight={"u": 0.1})


def test_the_oracle_on_a_numpy_plant_gives_the_closed_form():
    plant = Lag(Lag.Settings(steps=3))
    scenario = plant.scenario()
    run = run_closed_loop(plant, scenario, Entrant(Oracle, horizon=1))
    start = scenario.episode.state[0, 0]
    assert run.inputs[0, 0, 0] == pytest.approx(0.5 * (0.8 * start - 1) / (0.25 + 0.1), abs=1e-5)


def test_the_primal_dual_oracle_says_what_it_needs():
    with pytest.raises(gpmpc.InputError, match="compiled dynamics"):
        run_closed_loop(Lag(), Lag().scenario(), Entrant(resolve("controller", "primal_dual_oracle")))


def test_the_default_rule_pushes_the_right_way_and_settles():
    plant = Lag(Lag.Settings(steps=40))
    outputs = run_closed_loop(plant, plant.scenario(), Entrant(RuleBased)).outputs[0, :, 0]
    assert 0.5 < outputs[-1] < 1 and np.ptp(outputs[-10:]) < 1e-6


def test_logs_repeat_by_seed_keep_the_bounds_and_identify_the_plant(example):
    log = Lag().training_log()
    np.testing.assert_array_equal(log.inputs, Lag().training_log().inputs)
    assert not np.array_equal(log.inputs, Lag(seed=1).training_log().inputs) and np.abs(log.inputs).max() <= 5
    model = gpmpc.fit(log, example("my_model").LeastSquares)
    assert gpmpc.validate(model, Lag().validation_logs()["test"].rows(slice(2, None)))["rmse"].max() < 0.2


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ({"equations": lambda *_: [1, 2]}, "equations gave 2 states, not 1"),
        ({"disturbances": lambda self, time, random: [time]}, "disturbances must give"),
        ({"goal": lambda *_: gpmpc.Goal({})}, "the input 'u' needs"),
    ],
)
def test_a_faulty_plant_is_refused_before_it_runs(member, message):
    with pytest.raises(gpmpc.InputError, match=message):
        type("Faulty", (Lag,), member)().check(6)


def test_the_example_experiment_runs_with_its_sweep_and_baseline(examples, tmp_path):
    results = run_experiment(examples / "own_method.yaml", tmp_path, seeds=1)
    runs, errors = results.tables["closed_loop"], results.tables["validation"].query("split == 'free_run'")
    assert (runs["status"] == "ok").all() and results.experiments["own_method"].baseline == "thermostat"
    cost = runs.set_index(["controller", "degree"])["cost"]
    assert cost.idxmin()[0] == "oracle" and cost["polynomial", 2] < cost["thermostat", 2]
    # A draw cools the tank in proportion to its temperature, which takes a product.
    error = errors.set_index(["model", "degree"])["rmse"]
    assert error["polynomial", 2] < 0.7 * error["polynomial", 1]


def test_a_step_model_rolls_out_as_its_own_recursion_does(example, room):
    model = gpmpc.fit(room, example("my_model").LeastSquares, horizon=3, forecast=True)
    (y,), (u,), d, weights = room.outputs[0].T, room.inputs[0].T, room.disturbances[0], model.learned[0][:, 0]
    path = list(y[9:11])
    for k in range(10, 13):
        path.append(path[-1] + np.r_[path[-1], path[-2], u[k - 1], u[k], d[k], 1] @ weights)
    np.testing.assert_allclose(predict_horizons(model, room).outputs[0, 10, :, 0], path[2:])


def test_a_plug_in_is_tuned_saved_and_controls_through_a_missing_measurement(example, room, tmp_path):
    class Shrunk(example("my_model").Polynomial):
        candidates = {"alpha": (1e9, 0.1, 1e7)}  # noqa: RUF012

    assert gpmpc.fit(room, Shrunk).settings.alpha == 0.1
    assert gpmpc.fit(room, Shrunk, alpha=5.0).settings.alpha == 5.0
    model = gpmpc.fit(room, example("my_model").Polynomial)
    controller = gpmpc.LiveController(model, gpmpc.Goal({"heater": (0, 4), "room": (21, None)}))
    assert not controller.step([None, 0, 0], 0).ok
    controller.save(tmp_path / "state.npz")
    with pytest.raises(gpmpc.InputError, match="trust_pickle"):
        gpmpc.LiveController.load(tmp_path / "state.npz")
    restarted = gpmpc.LiveController.load(tmp_path / "state.npz", trust_pickle=True)
    assert restarted.step([17, 0, 0]).inputs["heater"] == pytest.approx(4)
