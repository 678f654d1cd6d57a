"""A live controller under wrong clocks, failing sensors and other units, on a room whose equations are known."""

import pickle
import warnings
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import gpmpc
from gpmpc import Goal, LiveController
from gpmpc.registry import BUILT_IN

STEP = 900.0
SIGNALS = gpmpc.Signals(("room",), ("heat",), ("outside",), STEP)
TRACK = Goal({"heat": (0, 5)}, reference={"room": 21})
BAND = Goal({"heat": (0, 5), "room": (20, 24)}, price={"heat": 0.2})
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def weather(step):
    return 5 + 4 * np.sin(step / 15.3)


def following(room, heat, step):
    return 0.94 * room + 0.06 * weather(step) + 0.45 * heat


@cache
def history(resolution=1e-4, rows=960):
    random, steps = np.random.default_rng(1), np.arange(-rows, 0)
    heat, room = np.repeat(random.uniform(0, 4, rows // 3), 3), np.full(rows + 1, 20.0)
    for k, step in enumerate(steps):
        room[k + 1] = following(room[k], heat[k], step)
    read = np.round((room[:-1] + random.normal(0, 0.02, rows)) / resolution) * resolution
    return gpmpc.Log(SIGNALS, STEP * steps, *(x[None, :, None] for x in (read, heat, weather(steps))))


@cache
def fitted(name="arx", resolution=1e-4, **more):
    return gpmpc.fit(history(resolution), name, **more)


def drive(controller, steps, spoil=lambda step, reading: reading, first=0, room=21.0, kick=lambda step: 0.0):
    """The true room after each step, and the actions."""
    noise, rooms, actions = np.random.default_rng(2).normal(0, 0.02, first + steps), [], []
    for step in range(first, first + steps):
        room += kick(step)
        actions.append(controller.step([spoil(step, room + noise[step]), weather(step)], STEP * step))
        rooms.append(room := following(room, actions[-1].inputs["heat"], step))
    return np.array(rooms), actions


def heats(actions):
    return np.array([action.inputs["heat"] for action in actions])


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


@pytest.mark.parametrize("month", [1, 7])
@pytest.mark.parametrize("zone", ["America/Chicago", "Australia/Adelaide"])
def test_one_instant_has_one_answer(month, zone, tmp_path):
    zone, log = ZoneInfo(zone), history()
    local = datetime(2025, month, 15, 7, tzinfo=zone)
    standard = (local.utcoffset() - local.dst()).total_seconds()
    sunny = log.outputs + np.sin(2 * np.pi * log.time / 86400)[:, None]
    model = gpmpc.fit(replace(log, signals=replace(SIGNALS, utc_offset=standard), outputs=sunny), "bilinear_arx")
    gpmpc.save_model(model, tmp_path / "model.npz")

    def heat(time):
        controller = LiveController(
            gpmpc.load_model(tmp_path / "model.npz"), replace(TRACK, bounds={"heat": (-50, 50)})
        )
        return controller.step([21, 5], time).inputs["heat"]

    on_the_logs_clock = local.replace(tzinfo=None) - local.dst()
    spellings = [local, local.astimezone(UTC), local.astimezone(timezone(local.utcoffset())), local.timestamp()]
    assert {heat(time) for time in spellings} == {heat(on_the_logs_clock)}
    assert abs(heat(local + timedelta(hours=5)) - heat(local)) > 0.01


def test_a_log_without_an_offset_takes_that_of_the_first_stamp():
    summer, controller = datetime(2025, 7, 1, 13, tzinfo=ZoneInfo("Europe/Zurich")), LiveController(fitted(), TRACK)
    controller.step([21, 5], summer)
    assert controller._clock.called == datetime(2025, 7, 1, 12, tzinfo=UTC).timestamp()
    assert not controller.step([21.1, 5.1], (summer + timedelta(seconds=STEP)).astimezone(UTC)).alarms


def caps(times, model=None, change=False):
    """The inputs under a cap that tells the schedule's row, and the alarms."""
    goal = Goal({"heat": (0, 0.01 * np.arange(1, 200))}, reference={"room": 30})
    controller, actions = LiveController(model or fitted(), goal), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for call, time in enumerate(times):
            actions.append(controller.step([20 + call % 2 / 50, weather(call)], time))
            if change:
                controller.change(price={"heat": 0})
    return (100 * heats(actions) - 1).round().tolist(), [" ".join(action.alarms) for action in actions]


@pytest.mark.parametrize("minutes", [1, 5, 10, 17, 20, 30, 120])
def test_schedules_follow_the_clock_and_a_wrong_rate_is_named(minutes):
    rows, alarms = caps(60.0 * minutes * np.arange(20))
    assert rows == pytest.approx(np.arange(20) * minutes // 15, abs=minutes in (1, 17))
    assert all(f"900 s apart, not {60 * minutes} s" in alarm for alarm in alarms[3:])


def test_the_model_keeps_its_own_pace_under_faster_calls():
    def past(calls_per_step):
        controller = LiveController(fitted("narx", lags=4), TRACK)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for call in range(8 * calls_per_step + 1):
                controller.step([20 + round(call / calls_per_step) / 10, 5], STEP * call / calls_per_step)
        return controller._planner.estimator.past.outputs

    np.testing.assert_array_equal(past(3), past(1))


def test_jitter_is_no_fault():
    rows, alarms = caps(STEP * np.arange(100) + np.random.default_rng(0).uniform(-100, 100, 100))
    assert rows == list(range(100)) and not any(alarms)


@pytest.mark.parametrize("change", [False, True])
@pytest.mark.parametrize("years", [3, -30])
def test_one_wild_stamp_is_named_and_costs_nothing(years, change):
    times = STEP * np.arange(10)
    times[4] += years * 365 * 86400
    rows, alarms = caps(times, change=change)
    assert rows == list(range(10)) and [bool(alarm) for alarm in alarms] == [call == 4 for call in range(10)]


@pytest.mark.parametrize("wrong", [slice(0, 1), slice(3, 5), slice(3, 7)])
@pytest.mark.parametrize("behind", [1.7e9, 86400.0])
def test_the_schedules_resume_when_a_clock_that_was_behind_returns(wrong, behind):
    times = 1.7e9 + STEP * np.arange(12)
    times[wrong] -= behind
    outage = 96 * (wrong.start == 0 and behind < 1e9)  # which nothing tells from a first stamp a day behind
    assert caps(times)[0][-3:] == [9 + outage, 10 + outage, 11 + outage]


def test_a_clock_that_was_set_right_after_the_first_call_is_followed():
    rows, alarms = caps(np.r_[1e9, STEP * np.arange(1, 10)])
    assert rows == list(range(10)) and not any(alarms[3:])


def test_real_times_for_a_log_that_had_none_count_as_steps():
    untimed = replace(SIGNALS, step_seconds=1.0, calendar=False)
    model = gpmpc.fit(replace(history(), signals=untimed, time=np.arange(960.0)), "arx")
    rows, alarms = caps([datetime(2025, 1, 1) + timedelta(minutes=15 * call) for call in range(8)], model)
    assert rows == list(range(8)) and "had no times" in alarms[-1]
    assert caps([0, 1, 2, 9], model)[0] == [0, 1, 2, 9]


@pytest.mark.parametrize("name", ["arx", "bilinear_arx", "narx", "gp", "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_a_restart_changes_nothing_whatever_happens_around_it(name, seed, tmp_path):
    random, model = np.random.default_rng(seed), fitted(name)
    goal = Goal({"heat": (0, 4)}, reference={"room": np.linspace(20, 22, 150)})
    kept, restarted = (LiveController(model, goal, history=history()) for _ in range(2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for time in STEP * np.cumsum(random.choice([1, 1, 1, 1, 0.3, 3, 20], 30)):
            reading = random.choice([None, -127, *random.normal(21, 0.2, 6)])
            restarted.save(tmp_path / "state.npz")
            restarted = LiveController.load(tmp_path / "state.npz")
            ours, theirs = (each.step([reading, weather(time / STEP)], time) for each in (kept, restarted))
            assert ours[1:] == theirs[1:] and ours.inputs == pytest.approx(theirs.inputs, abs=1e-6)


def test_after_a_long_silence_the_past_inputs_are_the_held_one():
    controller = LiveController(fitted("narx", lags=3), TRACK, history=history())
    held = heats(drive(controller, 5)[1])[-1]
    controller.step([21, 5], STEP * 50)
    assert (controller._planner.estimator.past.inputs == held).all()


@pytest.mark.parametrize("name", BUILT_IN["model"])
def test_a_controller_that_has_stepped_can_be_pickled(name):
    controller = LiveController(fitted(name), Goal({"heat": (0, 4)}, reference={"room": 21}), horizon=np.int64(6))
    drive(controller, 3)
    twin = pickle.loads(pickle.dumps(controller))
    assert drive(twin, 5, first=3)[1] == drive(controller, 5, first=3)[1]


@pytest.mark.parametrize("name", ["arx", "narx", "gp"])
@pytest.mark.parametrize("seed", range(3))
def test_the_inputs_are_the_same_in_any_unit(name, seed):
    random, log = np.random.default_rng(seed), history()
    (degree, watt, coin), zero = 10 ** random.uniform(-4, 4, 3), random.uniform(-300, 300)

    def run(degree, watt, coin, zero):
        converted = replace(log, outputs=degree * (log.outputs + zero), inputs=watt * log.inputs)
        bounds = {"heat": (0, 4 * watt), "room": (degree * (20 + zero), degree * (24 + zero))}
        goal = Goal(bounds, price={"heat": coin / watt * np.tile([0.1, 0.1, 0.3, 0.3, 0.3], 8)})
        controller, room, applied = LiveController(gpmpc.fit(converted, name, horizon=np.int64(6)), goal), 21.0, []
        for step in range(25):
            applied.append(controller.step([degree * (room + zero), weather(step)], STEP * step).inputs["heat"] / watt)
            room = following(room, applied[-1], step)
        return applied

    assert run(degree, watt, coin, zero) == pytest.approx(run(1, 1, 1, 0), abs=0.02)


@pytest.mark.parametrize("spike", [1e5, 1e9, 1e15])
def test_a_price_spike_moves_neither_the_default_nor_the_other_steps(spike):
    def run(peak):
        goal = Goal({"heat": (0, 5), "room": (20, 24)}, price={"heat": [0.2] * 12 + [peak] + [0.2] * 12})
        assert goal.build(SIGNALS)[0].violation_price == BAND.build(SIGNALS)[0].violation_price
        return heats(drive(LiveController(fitted(), goal), 20)[1])

    assert run(spike) == pytest.approx(run(500.0), abs=1e-3) and run(spike)[12] < 1e-6


def test_nor_does_it_once_little_else_is_left_of_the_schedule(tmp_path):
    goal = Goal({"heat": (0, 5), "room": (20, 24)}, price={"heat": [0.2] * 20 + [1e9] * 8 + [0.2]})
    controller = LiveController(fitted(), goal)
    room = drive(controller, 18)[0][-1]
    controller.change(bounds={"room": (20, 24)})
    controller.save(tmp_path / "state.npz")
    for each in (controller, LiveController.load(tmp_path / "state.npz")):
        assert heats(drive(each, 10, first=18, room=room)[1])[2:].max() < 1e-6


@pytest.mark.parametrize("price", [1e6, 1e9, 1e12])
def test_a_huge_price_on_a_violation_that_cannot_be_avoided_leaves_the_rest_exact(price):
    def run(price):
        bounds = {"heat": (0, 4), "room": ([20] * 10 + [29] + [20], None)}
        goal = Goal(bounds, price={"heat": [0.1, 0.3] * 20}, violation_price={"room": price})
        return heats(drive(LiveController(fitted(horizon=24), goal), 30)[1])

    assert run(price) == pytest.approx(run(30.0), abs=1e-2)
