"""A live controller under faulty readings."""

from dataclasses import replace

import numpy as np
import pytest

import gpmpc
from gpmpc import Goal, LiveController
from tests.own.live_room import BAND, SIGNALS, STEP, TRACK, drive, fitted, following, heats, history, weather

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("code", [-127, 85, -999, 0, 3276.7, "unavailable", " Unknown"])
@pytest.mark.parametrize("length", [1, 40])
def test_an_error_code_counts_as_no_reading(code, length):
    def run(value):
        controller = LiveController(fitted(), TRACK, history=history())
        return drive(controller, 60, lambda step, reading: value if 10 <= step < 10 + length else reading)[1]

    actions = run(code)
    assert heats(actions) == pytest.approx(heats(run(None)))
    assert [step for step, action in enumerate(actions) if not action.ok] == list(range(10, 10 + length))
    assert actions[10].missing == ("room",) and "'room'" in actions[10].alarms[0]


@pytest.mark.parametrize("convert", [lambda c: c + 273.15, lambda c: 1.8 * c + 32, lambda c: 10 * c])
@pytest.mark.parametrize("since", [0, 5])
def test_a_reading_in_another_unit_is_never_believed(convert, since):
    actions = drive(LiveController(fitted(), TRACK), 25, lambda step, c: convert(c) if step >= since else c)[1]
    assert all(action.missing == ("room",) for action in actions[since:])


@pytest.mark.parametrize("name", ["arx", "narx", "state_space", "grey_box"])
@pytest.mark.parametrize(("goal", "value"), [(TRACK, 20.5), (TRACK, 21.5), (BAND, 23.0)])
@pytest.mark.parametrize("resolution", [1e-4, 0.5])
def test_a_stuck_sensor_is_named_until_it_moves(name, goal, value, resolution):
    controller = LiveController(fitted(name, resolution), goal)
    actions = drive(controller, 140, lambda step, reading: value if 10 <= step < 120 else reading)[1]
    assert all(action.missing == ("room",) for action in actions[80:120])
    assert all(action.ok for action in actions[:30] + actions[123:])


@pytest.mark.parametrize("name", ["arx", "narx", "state_space"])
@pytest.mark.parametrize("goal", [TRACK, BAND])
@pytest.mark.parametrize("resolution", [1e-4, 0.1, 0.5, 1.0])
def test_a_coarse_but_sound_sensor_raises_no_alarm(name, goal, resolution):
    controller = LiveController(fitted(name, resolution), goal, history=history(resolution))
    actions = drive(controller, 600, lambda step, reading: round(reading / resolution) * resolution)[1]
    assert all(action.ok and not action.alarms for action in actions)


@pytest.mark.parametrize("size", [-4, -16, 25])
def test_a_real_leap_is_believed_by_its_third_reading(size):
    rooms, actions = drive(LiveController(fitted(), TRACK), 80, kick=lambda step: size * (step == 10))
    assert all(action.ok for action in actions[12:]) and rooms[-1] == pytest.approx(21, abs=0.3)


@pytest.mark.parametrize(("scale", "zero", "cold"), [(0.8, 45, 15.0), (20, 1100, 0.0), (0.2, -22, 20.0)])
def test_a_plant_can_start_from_rest_far_from_its_log(scale, zero, cold):
    model = gpmpc.fit(replace(history(), outputs=scale * history().outputs + zero), "arx")
    controller = LiveController(model, Goal({"heat": (0, 5)}, reference={"room": scale * 21 + zero}))
    assert [controller.step([cold, weather(step)], STEP * step).ok for step in range(4)][2:] == [True, True]


def test_a_steep_leap_just_out_of_a_wide_range_is_doubted():
    log = history()
    model = gpmpc.fit(replace(log, outputs=log.outputs + np.linspace(20, 50, len(log))[:, None]), "arx")
    controller = LiveController(model, Goal({"heat": (0, 5)}, reference={"room": 55}))
    readings = [55.0, 55.1, 85, 85, 85, 85, 55.2]
    found = [controller.step([reading, weather(step)], STEP * step).ok for step, reading in enumerate(readings)]
    assert found == [reading != 85 for reading in readings]


def test_a_stated_range_decides_alone(tmp_path):
    controller = LiveController(fitted(), TRACK, history=history(), plausible={"room": (10, 400)})
    controller.save(tmp_path / "state.npz")
    controller = LiveController.load(tmp_path / "state.npz")
    assert [controller.step([reading, 5]).ok for reading in (296, 9, 21)] == [True, False, True]
    with pytest.raises(gpmpc.InputError, match="'room' needs a lower value"):
        LiveController(fitted(), TRACK, plausible={"room": (40, 5)})


def test_weather_that_turns_to_fahrenheit_is_not_believed():
    controller = LiveController(fitted(forecast=True), TRACK)
    assert controller.step([21, 3], 0, forecast={"outside": [37.4, 38, 39]}).missing == ("outside",)
    assert all(controller.step([21 + k / 50, 37.4 + k / 9]).missing == ("outside",) for k in range(6))


@pytest.mark.parametrize("first", [0, 5])
def test_control_goes_on_without_a_disturbance_that_has_no_value_to_hold(first):
    controller = LiveController(fitted(), TRACK)
    drive(controller, first)
    action = controller.step([19, None], STEP * 50)
    assert action.missing == ("outside",) and action.inputs["heat"] > 4


@pytest.mark.parametrize("gap", [None, np.nan, "unavailable", -999])
def test_a_gap_in_a_forecast_is_bridged_and_named(gap):
    def act(value):
        return LiveController(fitted(forecast=True), BAND).step([20, 5], 0, forecast={"outside": [5, 3, value, 1]})

    assert act(gap).inputs == act(3).inputs and act(gap).missing == ("outside",) and act(3).ok


def test_a_frozen_disturbance_is_named_and_control_goes_on():
    controller = LiveController(fitted(), TRACK)
    actions = [controller.step([21 + step % 2 / 50, 4.0], STEP * step) for step in range(40)]
    assert actions[-1].ok and "'outside' has read 4" in actions[-1].alarms[0]


@pytest.mark.parametrize("since", [0, 10])
def test_control_goes_on_without_an_output_that_the_goal_does_not_mention(since):
    log = history()
    wall = 0.5 * log.outputs + np.random.default_rng(0).normal(8, 0.1, log.outputs.shape)
    signals = replace(SIGNALS, outputs=("room", "wall"))
    model = gpmpc.fit(replace(log, signals=signals, outputs=np.concatenate([log.outputs, wall], axis=2)), "arx")
    controller, room = LiveController(model, TRACK), 20.0
    for step in range(80):
        action = controller.step([room, 0.5 * room + 8 if step < since else None, weather(step)], STEP * step)
        room = following(room, action.inputs["heat"], step)
    assert action.missing == ("wall",) and room == pytest.approx(21, abs=0.1)


def test_says_when_the_models_range_binds():
    controller = LiveController(fitted("gp"), Goal({"heat": (0, 8)}, reference={"room": 28}))
    with pytest.warns(UserWarning, match="'heat' is held by the model's range"):
        assert "range" in drive(controller, 3)[1][-1].alarms[0]
    assert not drive(LiveController(fitted("gp"), Goal({"heat": (0, 4)}, reference={"room": 28})), 3)[1][-1].alarms
