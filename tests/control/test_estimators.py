"""Offset correction, the disturbance forecaster and a model's own state, which a controller runs for every model."""

import pickle
from functools import cache

import numpy as np
import pytest

import gpmpc
from gpmpc import Goal, LiveController
from gpmpc.control.base import Controller, Decision
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.evaluation.validation import predict_horizons
from gpmpc.plants.pendulum import Pendulum

NOISE, HOUR = 0.03, 3600.0
SIGNALS = gpmpc.Signals(("room",), ("heat",), ("sun",), HOUR)
TRACK = Goal({"heat": (0, 6)}, reference={"room": 21})


def sun(step):
    return np.maximum(np.sin(2 * np.pi * step / 24), 0)


def following(room, heats, step, delay):
    return 15 + 0.85 * (room - 15) + 0.3 * heats[-1 - delay] + 0.4 * sun(step)


@cache
def log(delay=0, rows=1500):
    random, rooms = np.random.default_rng(0), [21.0]
    heats = random.uniform(0, 6, rows + 2)
    for step in range(rows - 1):
        rooms.append(following(rooms[-1], heats[: step + 3], step - rows, delay))
    steps, read = np.arange(-rows, 0), rooms + random.normal(0, NOISE, rows)
    return gpmpc.Log(SIGNALS, HOUR * steps, *(x[None, :, None] for x in (read, heats[2:], sun(steps))))


@cache
def fitted(name, delay=0, **more):
    return gpmpc.fit(log(delay), name, **more)


def errors(controller, steps, load, delay=0):
    random, room, heats, rooms = np.random.default_rng(1), 21.0, [3.0, 3.0], []
    for step in range(steps):
        heats.append(controller.step([room + random.normal(0, NOISE), sun(step)], HOUR * step).inputs["heat"])
        rooms.append(room := following(room, heats, step, delay) + load * (step >= 30))
    return np.array(rooms) - 21


@pytest.mark.parametrize("name", ["arx", "bilinear_arx", "narx", "gp", "klinreg", "sa", "nmjs", "omjs"])
@pytest.mark.parametrize("load", [-0.4, 0.25])
def test_no_error_lasts_after_a_step_in_an_unmeasured_load(name, load):
    corrected, plain = (
        errors(LiveController(fitted(name), TRACK, **settings), 220, load)[-48:].mean()
        for settings in ({}, {"adaptation": 0})
    )
    assert abs(corrected) < NOISE / 2 and abs(plain) > 5 * NOISE


@pytest.mark.parametrize("name", ["arx", "narx", "gp"])
def test_nor_behind_a_dead_time(name):
    controller = LiveController(fitted(name, delay=2), Goal({"heat": (0, 6)}, {"room": 21}, {"heat": 1e-4}))
    assert abs(errors(controller, 300, -0.3, delay=2)[-48:].mean()) < NOISE


def test_the_rate_is_high_after_a_load_and_low_without_one():
    def cost(load, first, **settings):
        return np.sum(errors(LiveController(fitted("arx"), TRACK, **settings), 400, load)[first:] ** 2)

    assert cost(-0.4, 30) < 0.5 * cost(-0.4, 30, adaptation=0.05)
    assert cost(0.0, 60) < 0.85 * cost(0.0, 60, adaptation=0.05)


def test_a_given_rate_takes_that_share_of_each_error():
    controller = LiveController(fitted("arx", lags=1, forecaster=False), Goal({"heat": (3, 3)}), adaptation=0.2)
    gaps = []
    for step in range(12):
        controller.step([22, 0], HOUR * step)
        gaps.append(22 - controller.plan["room"][0])
    np.testing.assert_allclose(np.divide(gaps[3:], gaps[2:-1]), 0.8)


def test_one_knock_is_not_taken_for_a_load():
    def heat_after(knock):
        controller = LiveController(fitted("arx", lags=1), TRACK)
        errors(controller, 50, 0.0)
        return [controller.step([21 + knock * (k == 0), sun(50 + k)]).inputs["heat"] for k in range(8)][-1]

    assert heat_after(3.0) == pytest.approx(heat_after(0.0), abs=0.05)


@pytest.mark.parametrize("name", ["arx", "bilinear_arx", "narx", "gp", "klinreg"])
def test_the_sunrise_is_foreseen_without_a_forecast(name, tmp_path):
    fixed = {"lags": 3, "modes": 1, "ridge": 1e-6} if name == "klinreg" else {}

    def planned(model, **more):
        controller = LiveController(model, TRACK, history=log())
        controller.step([21, 0], 0, **more)
        return controller.plan["heat"][1:]

    gpmpc.save_model(fitted(name, **fixed), tmp_path / "model.npz")
    told = planned(fitted(name, forecast=True, **fixed), forecast={"sun": sun(np.arange(6))})
    assert planned(gpmpc.load_model(tmp_path / "model.npz")) == pytest.approx(told, abs=0.1)
    assert np.ptp(told) > 0.5
    if name != "arx":  # whose regression on the past is a forecaster of its own
        assert np.abs(planned(fitted(name, forecaster=False, **fixed)) - told).max() > 0.5


def test_a_disturbance_that_stands_still_for_days_is_foreseen_to_stay():
    past = log().past(0, np.array([500]), 48)._replace(disturbances=np.full((1, 48, 1), 0.3))
    assert np.isfinite(fitted("narx").expected(0, past, np.full((1, 6, 1), 0.3))).all()


class Filtered(gpmpc.StateModel):
    """The true equations, with a filter that trusts them far more than a reading."""

    def learn(self, log):
        return 0.1

    def start(self, gain, outputs):
        return outputs - 15

    def advance(self, gain, states, inputs, disturbances):
        return 0.85 * states + 0.3 * inputs + 0.4 * disturbances

    def observe(self, gain, states):
        return states + 15

    def correct(self, gain, states, outputs):
        return states + gain * (outputs - self.observe(gain, states))


def test_a_state_is_carried_alike_in_validation_and_in_control():
    model, rows = gpmpc.fit(log(), Filtered, forecast=True), log().rows(slice(-60, None))
    first = predict_horizons(model, rows).outputs[0, :, 0, 0]
    assert np.std(first[20:] - rows.outputs[0, 21 : len(first) + 1, 0]) < 1.15 * NOISE
    controller = LiveController(model, TRACK, history=rows.rows(slice(20)), adaptation=0)
    for row in range(20, 40):
        controller.step([rows.outputs[0, row, 0], rows.disturbances[0, row, 0]], applied=rows.inputs[0, row - 1])
        other_heat = 0.3 * (rows.inputs[0, row, 0] - controller.plan["heat"][0])
        assert controller.plan["room"][0] + other_heat == pytest.approx(first[row], abs=1e-6)


def test_a_state_filters_noise_rejects_a_load_and_survives_a_restart(tmp_path):
    controller = LiveController(gpmpc.fit(log(), Filtered), TRACK)
    assert errors(pickle.loads(pickle.dumps(controller)), 200, 0.0)[50:].std() < NOISE / 2
    assert abs(errors(controller, 300, -0.3)[-48:].mean()) < NOISE / 2
    controller.save(tmp_path / "state.npz")
    restarted = LiveController.load(tmp_path / "state.npz", trust_pickle=True)
    for reading in (21.1, None, 20.9):
        assert restarted.step([reading, 0.0]) == controller.step([reading, 0.0])


class Recorder(Controller):
    seen = []  # noqa: RUF012

    def fit(self, log):
        self.seen.append(len(log))

    def step(self, observation):
        self.seen.append(self.preview(observation, 1000))
        return Decision(np.zeros((1, 1)))


def test_a_controller_is_fitted_on_the_training_log_and_sees_what_is_asked():
    plant = Pendulum(Pendulum.Settings(steps=3))
    scenario = plant.scenario()
    run_closed_loop(plant, scenario, Entrant(Recorder))
    rows, ahead, *_ = Recorder.seen
    assert rows == len(plant.training_log())
    assert ahead.reference.shape == (1, 1000, 2) and (ahead.reference[..., 0] == 0).all()
    assert (ahead.input_upper == scenario.task.input_upper[0, -1]).all()
