"""GP dynamics and learned discomfort, alone and in closed loop."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from gpmpc.control.mpc import MPC
from gpmpc.control.oracles import Oracle
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.evaluation.study import Case
from gpmpc.logs.log import Log, Signals
from gpmpc.models.base import Model, Purpose
from gpmpc.models.gp.discomfort import LearnedDiscomfort
from gpmpc.models.gp.dynamics import GaussianProcessModel
from gpmpc.models.gp.structure import LAG_ORDERS, _linear_errors
from gpmpc.models.store import load_model, save_model
from gpmpc.papers.studies.feeder import Feeder
from gpmpc.papers.studies.learning import Calibration, ChanceConstraints, DailyCost
from gpmpc.plants.network import CoolingNetwork
from gpmpc.plants.pendulum import Pendulum
from gpmpc.problem.dynamics import Linearisation
from gpmpc.settings import checked


def dynamics(log, horizon=6, **settings):
    return GaussianProcessModel(checked(GaussianProcessModel.Settings, settings), Purpose(horizon, True)).fit(log)


def discomfort(log, **settings):
    return LearnedDiscomfort(checked(LearnedDiscomfort.Settings, settings)).fit(log)


@cache
def network(**settings):
    plant = CoolingNetwork(CoolingNetwork.Settings(day=22, **settings), seed=50)
    return plant, plant.training_log()


def learner(log, online="off", **controller):
    learned = dynamics(log, points=96, online=online), discomfort(log, online=online)
    return Entrant(MPC, MPC.Settings(**controller), *learned, terminal_weight=40, forecast=True)


def study(kind, plant, log, entrants, **settings):
    case = Case(plant, log, plant.validation_logs(), plant.scenario(), entrants.__getitem__)
    (rows,) = kind(kind.Settings(methods=tuple(entrants), **settings)).run(case).values()
    return rows


def cost(plant, entrant):
    return run_closed_loop(plant, plant.scenario(), entrant).costs.sum()


@pytest.mark.parametrize("settings", [{}, {"prior": "zero", "integrate": {"angle": "speed"}}, {"lags": 2}])
def test_slopes_and_curvatures_agree_with_differences(settings):
    plant = Pendulum(Pendulum.Settings(sensor_noise=0.02), seed=50)
    log = plant.training_log()
    model = dynamics(log, 3, **settings)
    given = log.past(0, np.array([2]), 3), np.full((1, 3, 1), 0.3), np.zeros((1, 3, 1))
    own, differences = Linearisation.zeros(1, 3, 2, 1), Linearisation.zeros(1, 3, 2, 1)
    model.linearise(*given, own)
    model.input_scale *= 100
    Model.linearise(model, *given, differences)
    np.testing.assert_allclose(own.sensitivity, differences.sensitivity, atol=1e-3)
    # The curvature of later steps leaves out that of the state, so only the first is exact.
    np.testing.assert_allclose(own.curvature[0, :2], differences.curvature[0, :2], atol=1e-3)
    truth = plant.advance(log.outputs[:, 2], given[1][:, 0], given[2][:, 0])
    np.testing.assert_allclose(own.outputs[:, 0], truth, atol=0.15)


def test_lags_reveal_a_hidden_state_despite_useless_disturbances():
    random = np.random.default_rng(0)
    inputs, weather, outputs = random.uniform(-1, 1, 800), random.normal(size=800), np.zeros(800)
    for k in range(1, 799):
        outputs[k + 1] = 1.5 * outputs[k] - 0.7 * outputs[k - 1] + np.tanh(2 * inputs[k]) + 0.1 * weather[k]
    disturbances = np.column_stack([weather, 2 * weather, np.full(800, 21.3)])
    signals = Signals(("y",), ("u",), ("a", "b", "c"), 60.0)
    log = Log(signals, 60.0 * np.arange(800), outputs[None, :, None], inputs[None, :, None], disturbances[None])
    model, origins = dynamics(log.rows(slice(600)), points=100), np.arange(610, 790)
    future = log.future(0, origins, 6)
    predicted = model.predict(0, log.past(0, origins, model.history), future.inputs, future.disturbances)
    assert model.lags.outputs > 1 and np.std(predicted - future.outputs) < 0.05 * outputs.std()


def test_inputs_are_not_trusted_where_their_effect_turns_round():
    inputs = np.random.default_rng(0).uniform(0, 2, (1, 400, 1))
    outputs = np.roll(np.sin(inputs), 1, axis=1)
    log = Log(Signals(("y",), ("u",), (), 1.0), np.arange(400.0), outputs, inputs, np.empty((1, 400, 0)))
    least, most = dynamics(log, points=60, lags=1).input_range.ravel()
    assert least < 0.01 and 1.3 < most < np.pi / 2


@pytest.mark.parametrize("online", ["off", "surprising"])
@pytest.mark.parametrize("seed", [50, 51])
def test_the_pendulum_stays_up_at_one_iteration(seed, online):
    plant = Pendulum(seed=seed)
    log = plant.training_log()
    ours = Entrant(MPC, MPC.Settings(iterations=1), dynamics(log, 3, online=online), discomfort(log), horizon=3)
    assert cost(plant, ours) == pytest.approx(cost(plant, Entrant(Oracle, horizon=3)), rel=0.02)


def test_the_network_runs_near_the_oracle():
    plant, log = network()
    assert cost(plant, learner(log)) == pytest.approx(cost(plant, Entrant(Oracle, terminal_weight=40)), rel=0.03)


def test_online_learning_follows_drift():
    plant, log = network(steps=864, preference_shift=1.5, efficiency=0.7)
    entrants = {
        "oracle": Entrant(Oracle, terminal_weight=40),
        "frozen": learner(log),
        "ours": learner(log, "surprising"),
    }
    oracle, frozen, ours = (row["cost"] for row in study(DailyCost, plant, log, entrants) if row["day"] == 3)
    assert frozen > 1.2 * oracle and ours - oracle < 0.4 * (frozen - oracle)


def test_what_was_learned_online_survives_a_restart(tmp_path):
    plant, log = network(steps=100, drift_step=0, preference_shift=1.5, efficiency=0.7)
    entrant = learner(log, "surprising")
    first = cost(plant, entrant)
    save_model(entrant.model, tmp_path / "gp.npz")
    users = LearnedDiscomfort(entrant.discomfort.settings)
    users.restore(entrant.discomfort.export())
    restarted = cost(plant, replace(entrant, model=load_model(tmp_path / "gp.npz"), discomfort=users))
    assert restarted == pytest.approx(cost(plant, entrant), rel=1e-5) and restarted != pytest.approx(first, rel=1e-3)


def test_a_long_run_stays_within_its_window():
    plant, log = network(devices=1, steps=5000)
    entrant = learner(log, "surprising")
    sizes = [array.nbytes for array in entrant.model.stack.window]
    run = run_closed_loop(plant, plant.scenario(), entrant)
    assert sizes == [array.nbytes for array in entrant.model.stack.window]
    assert np.median(run.seconds[-1000:]) < 5 * np.median(run.seconds[:1000])
    assert run.costs.sum() < 1.15 * cost(plant, Entrant(Oracle, terminal_weight=40))


def test_a_chance_constraint_holds_where_a_plain_bound_does_not():
    plant, log = network(ceiling=0, start_temperature=22.8, violation_price=1000)
    plain, tight = study(ChanceConstraints, plant, log, {"plain": learner(log), "tight": learner(log, confidence=0.95)})
    assert plain["observed"] < 0.7 and tight["observed"] >= 0.93 and tight["binding"] > 0.1


def test_intervals_are_calibrated_along_the_horizon():
    plant, log = network()
    for row in study(Calibration, plant, log, {"gp": Entrant(MPC, model=dynamics(log))}, levels=(0.5, 0.9)):
        assert -0.05 < row["observed"] - row["promised"] < 0.15


def test_the_feeder_limit_is_kept_and_a_trap_would_be_seen():
    plant, log = network(spread=0.3, heat_aversion=3, load=2, feeder_limit=16, event_limit=7, slow_share=0.2)
    entrants = {name: learner(log) for name in ("sound", "backwards", "guarded")}
    for posterior in (entrants[name].model.stack.posterior for name in ("backwards", "guarded")):
        posterior.weights[0] *= -1
        posterior.linear[0, 1] *= -1
    entrants["backwards"].model.least_slopes = None
    kept, trapped, guarded = study(Feeder, plant, log, entrants, iterations=(2,))
    assert kept["limited_steps"] > 20 and kept["planned_excess"] < 0.01 and kept["trapped"] == 0
    assert trapped["trapped"] == 1
    assert guarded["trapped"] == 0  # the floor on the slope overrules its wrong sign


def test_the_networks_options():
    plant, _ = network(spread=0.3, heat_aversion=3, load=2, feeder_limit=16, event_limit=7, slow_share=0.2)
    scenario = plant.scenario()
    assert scenario.task.power_lower[[179, 180, 203, 204]].tolist() == [-80, -35, -35, -80]
    assert sorted(scenario.task.command_period) == [1, 1, 1, 1, 3]
    assert scenario.load[:288].mean() == pytest.approx(-10, rel=0.15)


@pytest.mark.parametrize(
    "settings, message",
    [({"integrate": {"angel": "speed"}}, "angle"), ({"online": "uncertain", "window": 10}, "at least 288")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        dynamics(Pendulum().training_log(), **settings)


def test_discomfort_needs_feedback():
    _, log = network()
    for short, message in [(replace(log, feedback=None), "has none"), (log.rows(slice(30)), "needs 4 answers")]:
        with pytest.raises(InputError, match=message):
            discomfort(short)


def test_a_fleets_run_does_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr("gpmpc._jit.threads._DEVICES_PER_THREAD", 1)
    plant, log = network(devices=5, steps=30)
    runs = []
    for threads in ("1", "4"):
        monkeypatch.setenv("GPMPC_THREADS", threads)
        runs.append(run_closed_loop(plant, plant.scenario(), learner(log, "surprising")))
    np.testing.assert_array_equal(runs[0].inputs, runs[1].inputs)


def episodes(step, start, count, seed):
    """Episodes of 200 random inputs, each from a `start` of its own."""
    random, outputs = np.random.default_rng(seed), []
    inputs = random.uniform(-2, 2, (count, 200))
    for episode in inputs:
        state = start(random)
        for value in episode:
            outputs.append(state[0])
            state = step(state[1], value, random)
    signals = Signals(tuple("abc"[: len(outputs[0])]), ("u",), (), 1.0, calendar=False)
    time = (300.0 * np.arange(count)[:, None] + np.arange(200)).ravel()
    return Log(signals, time, np.array(outputs)[None], inputs.reshape(1, -1, 1), np.empty((1, len(time), 0)))


def test_a_measured_state_gets_one_lag_although_a_linear_fit_gains_from_more():
    def seen(angle, speed):
        return (np.cos(angle), np.sin(angle), speed), (angle, speed)

    def swing(state, torque, _):
        speed = state[1] + 0.75 * np.sin(state[0]) + 0.15 * torque
        return seen(state[0] + 0.05 * speed, speed)

    log = episodes(swing, lambda random: seen(random.uniform(-np.pi, np.pi), 0.0), 8, seed=0)
    linear = list(_linear_errors(log, 25, LAG_ORDERS).values())
    assert min(linear) < 0.9 * linear[0]
    assert dynamics(log, 25, points=100).chosen["lags"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_an_input_behind_a_dead_time_keeps_its_range(seed):
    def delayed(state, value, random):
        level = 0.7 * state[0] + state[1]
        return (level + random.normal(0, 0.1),), (level, value)

    model = dynamics(episodes(delayed, lambda _: ((0.0,), (0.0, 0.0)), 3, seed), lags=2, prior="linear", points=60)
    assert not model.least_slopes.any() and (np.abs(model.input_range) > 1.95).all()
