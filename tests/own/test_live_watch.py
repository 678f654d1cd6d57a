"""A live controller's alarms about itself, and its fallback."""

import gc
import re
import sys
import tracemalloc
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.signal import lfilter

import gpmpc
from gpmpc import Goal, InputError, LiveController

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GOAL = Goal({"heat": (0, 5), "room": (20, None)}, price={"heat": {"07:00": 0.3, "22:00": 0.15}})
ON_OFF = GOAL.changed(levels={"heat": [0, 5]}, min_on={"heat": 3}, min_off={"heat": 2})
# The air, the walls and a radiator, then the heat, the outside and the people, by the hour.
RATES = np.zeros((6, 6))
RATES[:3] = [[-0.8, 0.6, 0.15, 0, 0.05, 0.7], [0.06, -0.065, 0, 0, 0.005, 0], [1.7, 0, -1.7, 6.7, 0, 0]]


class House:
    def __init__(self, minutes=15, days=12, seed=1):
        random, hours = np.random.default_rng(seed), np.arange(24 * days + 1)
        outside = 3 + 3 * np.sin(hours * np.pi / 12) + lfilter([0.4], [1, -0.98], random.normal(size=len(hours)))
        self.hour, times = 60 // minutes, np.arange(0, hours[-1], minutes / 60)
        self.outside, self.noise = np.interp(times, hours, outside), random.normal(0, 0.05, len(times))
        self.people = random.uniform(0, 0.5, len(hours))[times.astype(int) // 3]
        self.move, self.state, self.step = expm(RATES / self.hour)[:3], np.array([20.5, 19.5, 28]), 0
        self.heater, self.draught, self.rooms = 1.0, 0.0, []

    def read(self):
        return [self.state[0] + self.noise[self.step], self.outside[self.step]]

    def apply(self, heat):
        given = self.heater * heat, self.outside[self.step], self.people[self.step] - self.draught
        self.state, self.step = self.move @ [*self.state, *given], self.step + 1
        self.rooms.append(self.state[0])

    def run(self, controller, hours):
        actions = []
        for _ in range(hours * self.hour):
            actions.append(controller.step(self.read(), 3600 / self.hour * self.step))
            self.apply(actions[-1].inputs["heat"])
        return actions


@cache
def log(minutes=15):
    house, rows = House(minutes, 21, seed=0), []
    for dither in np.repeat(np.random.default_rng(0).uniform(-2, 2, 21 * 12), 2 * house.hour):
        rows.append([*(read := house.read()), np.clip(23 - read[0] + dither, 0, 5)])
        house.apply(rows[-1][2])
    room, outside, heat = np.transpose(rows)[:, None, :, None].copy()
    signals = gpmpc.Signals(("room",), ("heat",), ("outside",), 60.0 * minutes)
    return gpmpc.Log(signals, 60.0 * minutes * np.arange(-len(rows), 0), room, heat, outside)


@cache
def model(name="arx", minutes=15):
    return gpmpc.fit(log(minutes), name, horizon=12, check=False)


def saying(words, actions):
    return [any(words in alarm for alarm in action.alarms) for action in actions]


def switches(values):
    return sum(one != other for one, other in pairwise(values))


@pytest.mark.parametrize("name", ["arx", "state_space"])
@pytest.mark.parametrize("minutes", [5, 15, 60])
@pytest.mark.parametrize("goal", [GOAL, ON_OFF, Goal({"heat": (0, 5)}, reference={"room": 21})])
def test_a_dead_heater_is_named_within_three_hours_and_until_it_is_mended(name, minutes, goal):
    house, controller = House(minutes), LiveController(model(name, minutes), goal)
    assert not any(saying("no effect", house.run(controller, 25)))
    house.heater = 0.0
    actions = house.run(controller, 48)
    asked = next(step for step, action in enumerate(actions) if action.inputs["heat"] > 1)
    later = actions[asked + 3 * house.hour :]
    assert all(saying("'heat' seems to have no effect", later)) and not any(action.ok for action in later)
    house.heater = 1.0
    assert house.run(controller, 96)[-1].ok


@pytest.mark.parametrize("name", ["arx", "state_space"])
def test_a_sound_year_is_quiet(name):
    actions = House(60, days=366).run(LiveController(model(name, 60), GOAL), 24 * 365)
    assert sum(len(set(now.alarms) - set(before.alarms)) for before, now in pairwise(actions)) <= 12
    assert np.mean([action.ok for action in actions]) > 0.99


def test_memory_stays_flat():
    house, controller = House(60, days=100), LiveController(model("arx", 60), GOAL)

    def used_after(days):
        house.run(controller, 24 * days)
        house.rooms.clear()
        gc.collect()
        sys._clear_type_cache()  # it holds up to some thousand names
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = used_after(20), used_after(75)
    finally:
        tracemalloc.stop()
    assert late - early < 8 * 24 * 75  # less than a number for each step


def test_a_heater_that_is_too_small_makes_a_lasting_violation():
    actions = House().run(LiveController(model(), GOAL.changed(bounds={"heat": (0, 0.5)})), 24)
    assert actions[-1].alarms[0] == "'room' has been below its lower bound for 3 hours, with its inputs at their limit."
    assert all(action.ok for action in actions[:11]) and not actions[-1].ok and not actions[-1].fallback


def test_a_warm_room_with_its_heater_off_is_named_late_and_is_no_failure():
    house = House()
    house.draught, house.state = -1.4, np.array([22.0, 20.5, 22.0])
    actions = house.run(LiveController(model(), GOAL.changed(bounds={"room": (15, 19.5)})), 20)
    assert (
        not any(saying("upper bound", actions[:40]))
        and saying("above its upper bound, and the model has no", actions)[-1]
    )
    assert actions[-1].ok


@pytest.mark.parametrize("name", ["arx", "state_space"])
def test_a_model_that_has_stopped_predicting_is_named(name):
    house, controller = House(), LiveController(model(name), Goal({"heat": (0, 5)}, reference={"room": 21}))
    house.run(controller, 48)
    house.people += 3 + 3 * np.sin(np.arange(len(house.people)) / 4)
    assert saying("the model has stopped predicting", house.run(controller, 12))[-1]


def test_weather_outside_the_log_s_range_is_one_alarm_and_no_failure():
    house, controller = House(), LiveController(model(), GOAL)
    house.outside += np.minimum(np.arange(len(house.outside)) / 20, 9)
    actions = house.run(controller, 240)
    assert 1 <= switches(saying("'outside' has been outside the training range", actions)) <= 3
    assert all(action.ok for action in actions)


MISER = GOAL.changed(violation_price={"room": 1e-4})
"""Stands for any reason why a planner leaves the heater off."""


def test_by_default_a_house_cannot_go_cold_unnoticed_or_unheated():
    house = House()
    with pytest.warns(UserWarning, match="'room' has been below its lower bound for 3 hours"):
        actions = house.run(LiveController(model(), MISER), 280)
    assert min(house.rooms) > 16 and any(action.fallback for action in actions)
    house = House()
    actions = house.run(LiveController(model(), MISER, fallback=None), 280)
    assert min(house.rooms) < 10 and not any(action.ok for action in actions[24:])


def test_nor_can_it_where_the_goal_is_a_reference():
    goal = Goal({"heat": (0, 5)}, reference={"room": 21}, price={"heat": 1e4})
    guarded, unguarded = House(), House()
    guarded.run(LiveController(model(), goal), 280)
    unguarded.run(LiveController(model(), goal, fallback=None), 280)
    assert min(guarded.rooms) > 14 and min(unguarded.rooms) < 10


def test_nor_can_it_under_a_model_with_the_wrong_sign():
    wrong = gpmpc.fit(replace(log(), inputs=5 - log().inputs), "arx", check=False)
    house = House()
    actions = house.run(LiveController(wrong, GOAL), 100)
    assert min(house.rooms) < 15 and not any(
        each.ok for each, room in zip(actions, house.rooms, strict=True) if room < 17
    )


@pytest.mark.parametrize("fallback", ["thermostat", {"heat": 3}, lambda now: {"heat": 5 * (now["room"] < 20.5)}])
@pytest.mark.parametrize("goal", [MISER, replace(ON_OFF, violation_price=MISER.violation_price)])
def test_a_fallback_takes_over_and_relapses_make_it_stay(fallback, goal):
    house = House()
    actions = house.run(LiveController(model(), goal, fallback=fallback), 280)
    in_control = [action.fallback for action in actions]
    assert 3 <= switches(in_control) <= 11 and not any(action.ok for action in actions if action.fallback)
    assert np.median(house.rooms) > 19.8
    if goal.levels:
        runs = [(heat, len(list(steps))) for heat, steps in groupby(action.inputs["heat"] for action in actions)]
        assert all(length >= {0: 2, 5: 3}[heat] for heat, length in runs[:-1])


def test_a_fallback_keeps_the_rate_and_gives_control_back():
    house, controller = House(), LiveController(model(), GOAL.changed(rate={"heat": 0.5}), fallback={"heat": 99})
    actions = house.run(controller, 24)
    house.heater = 0.0
    actions += house.run(controller, 6)
    house.heater = 1.0
    actions += house.run(controller, 72)
    heats, in_control = np.array([action.inputs["heat"] for action in actions]), [each.fallback for each in actions]
    assert switches(in_control) == 2 and actions[-1].ok
    assert np.abs(np.diff(heats)).max() <= 0.5 + 1e-9 and heats.max() == 5


def test_a_fallback_takes_the_place_of_rest_when_the_sensor_is_gone():
    controller = LiveController(model(), GOAL, fallback=lambda now: {"heat": (20 - now["outside"]) / 8})
    action = [controller.step([None, 4 + step % 2], 900.0 * step) for step in range(13)][-1]
    assert action.fallback and action.inputs == {"heat": 2.0}


@pytest.mark.parametrize("rule", [lambda now: 1 / 0, lambda now: {"heet": 1}, lambda now: "on"])
def test_a_fallback_that_fails_is_named_and_the_plan_goes_on(rule):
    action = House().run(LiveController(model(), MISER, fallback=rule), 12)[-1]
    assert "The fallback failed" in action.alarms[-1] and 0 <= action.inputs["heat"] <= 5


@pytest.mark.parametrize("name", ["arx", "state_space"])
def test_the_watch_goes_on_after_restarts_as_if_there_had_been_none(name, tmp_path):
    house = House(60)
    kept, restarted = (LiveController(model(name, 60), GOAL, fallback="thermostat") for _ in range(2))
    actions = []
    for step in range(100):
        house.heater = float(not 40 <= step < 46)
        restarted.save(tmp_path / "state.npz")
        restarted = LiveController.load(tmp_path / "state.npz")
        ours, theirs = (each.step(house.read(), 3600.0 * step) for each in (kept, restarted))
        assert ours[2:] == theirs[2:] and ours.inputs == pytest.approx(theirs.inputs, abs=1e-4)
        house.apply(ours.inputs["heat"])
        actions.append(ours)
    assert switches([action.fallback for action in actions]) == 2


def test_a_function_is_not_saved_and_must_be_given_again(tmp_path):
    house, controller = House(), LiveController(model(), MISER, fallback=lambda now: {"heat": 0.1})
    house.run(controller, 12)
    controller.save(tmp_path / "state.npz")
    with pytest.raises(InputError, match="Pass it again as fallback="):
        LiveController.load(tmp_path / "state.npz")
    controller = LiveController.load(tmp_path / "state.npz", fallback=lambda now: {"heat": 1.5})
    assert house.run(controller, 1)[0].inputs == {"heat": 1.5}


@pytest.mark.parametrize(
    ("fallback", "message"),
    [("termostat", "Did you mean 'thermostat'"), ({"heet": 1}, "Did you mean 'heat'"), ({}, "at least one input")],
)
def test_a_wrong_fallback_is_refused(fallback, message):
    with pytest.raises(InputError, match=message):
        LiveController(model(), GOAL, fallback=fallback)


@pytest.mark.filterwarnings("error::UserWarning")
def test_fit_warns_of_what_compare_would_find_and_not_of_a_sound_log():
    gpmpc.fit(log(), "arx")
    early = replace(log(), inputs=np.roll(log().inputs, 20, axis=1))
    cases = {
        "heat never moves": (replace(log(), inputs=0 * log().inputs), "arx"),
        "heat merely follows the outputs": (replace(log(), inputs=23 - log().outputs), "arx"),
        "The clock of .* looks": (early, "arx"),
        "Heating appears to cool room": (replace(log(), inputs=5 - log().inputs), "arx"),
        "The model is unfit for control": (replace(log(60), inputs=0 * log(60).inputs).rows(slice(150)), "auto"),
    }
    for message, arguments in cases.items():
        with pytest.warns(UserWarning) as caught:
            gpmpc.fit(*arguments)
        assert [each for each in caught if re.match(message, str(each.message))], message
