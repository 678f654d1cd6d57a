import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import gpmpc
from gpmpc import Goal, InputError, LiveController
from gpmpc.models.gp.discomfort import LearnedDiscomfort

SIGNALS = gpmpc.Signals(("room",), ("heat",), ("outside",), 900.0)
GOAL = Goal(bounds={"heat": (0, 5), "room": (20, 24)}, price={"heat": 0.3})


def following(room, heat, outside=5.0):
    return 0.95 * room + 0.05 * outside + 0.4 * heat


def history(rows=300):
    random = np.random.default_rng(0)
    heat, outside, room = random.uniform(0, 4, rows), random.normal(5, 2, rows), np.full(rows, 20.0)
    for k in range(rows - 1):
        room[k + 1] = following(room[k], heat[k], outside[k])
    return gpmpc.Log(SIGNALS, 900.0 * np.arange(-rows, 0), *(x[None, :, None] for x in (room, heat, outside)))


@pytest.fixture(scope="module")
def model():
    return gpmpc.fit(history(), "narx", forecast=True, lags=2, averages=1, products=0)


def run(controller, steps, room=19.0, first=0, **more):
    rooms, heats = [], []
    for step in range(first, first + steps):
        heats.append(controller.step({"room": room, "outside": 5.0}, 900.0 * step, **more).inputs["heat"])
        rooms.append(room := following(room, heats[-1]))
    return np.array(rooms), np.array(heats)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, gpmpc; assert not {'numpy', 'numba', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=gpmpc.__path__[0] + "/..")
    assert all(getattr(gpmpc, name) for name in gpmpc.__all__)


def test_rides_the_bound_at_the_least_cost(model):
    rooms, heats = run(LiveController(model, GOAL), 20)
    assert rooms[-1] == pytest.approx(20, abs=0.02) and heats[-1] == pytest.approx(0.05 * 15 / 0.4, abs=0.05)


def test_tracks_a_reference_and_a_new_one(model):
    controller = LiveController(model, Goal({"heat": (0, 5)}, reference={"room": 21}))
    assert run(controller, 10)[0][-1] == pytest.approx(21, abs=0.02)
    controller.change(reference={"room": 22})
    assert run(controller, 10, 21.0, first=10)[0][-1] == pytest.approx(22, abs=0.02)


def test_a_schedule_is_met_on_its_step_and_goes_on_through_a_change(model):
    controller = LiveController(model, Goal({"heat": (0, 5), "room": ([18] * 7 + [21], None)}, price={"heat": 1}))
    early, _ = run(controller, 3, 18.0)
    controller.change(price={"heat": 2})
    rooms = np.r_[early, run(controller, 7, early[-1], first=3)[0]]
    assert rooms[6] < 20.5 and rooms[7:] == pytest.approx(21, abs=0.03)


def test_heats_ahead_of_a_forecast_frost(model):
    def first_heat(**more):
        return run(LiveController(model, GOAL), 1, 20.0, **more)[1][0]

    assert first_heat(forecast={"outside": [5, -40]}) > first_heat() + 0.5
    assert first_heat(forecast={"outside": [5]}) == first_heat()


def test_numbers_and_names_mean_the_same(model):
    by_name = LiveController(model, GOAL).step({"outside": 5, "room": np.float32(19.5)}, 0)
    assert by_name == LiveController(model, GOAL).step([19.5, 5], 0) and by_name.ok


@pytest.mark.parametrize("measured", [{"outside": 5}, {"room": None, "outside": 5}, [np.nan, 5], [np.inf, 5]])
@pytest.mark.parametrize("before", [0, 10])
def test_a_missing_measurement_gives_a_flagged_input_within_bounds(model, measured, before):
    controller = LiveController(model, GOAL, rest={"heat": 1.5})
    run(controller, before)
    actions = [controller.step(measured, 900.0 * (before + step)) for step in range(8)]
    assert all(not action.ok and action.missing == ("room",) and 0 <= action.inputs["heat"] <= 5 for action in actions)
    assert actions[-1].inputs["heat"] == 1.5
    assert run(controller, 15, first=before + 8)[0][-1] == pytest.approx(20, abs=0.05)


def test_remembers_what_was_applied_and_not_what_it_asked_for(model):
    controller = LiveController(model, GOAL)
    run(controller, 2, applied={"heat": 0.25})
    assert controller._planner.estimator.past.inputs[0, -1, 0] == 0.25


@pytest.mark.parametrize("missed", [2, 50])
def test_steps_without_a_call_move_the_schedule_on(model, missed):
    controller = LiveController(model, Goal({"heat": (0, [5] * (missed + 1) + [0.5]), "room": (25, None)}))
    assert run(controller, 1)[1][0] == pytest.approx(5)
    action = controller.step([19, 5], 900.0 * (missed + 1))
    assert action.ok and action.inputs["heat"] == pytest.approx(0.5)


def test_calls_that_come_too_soon_are_warned_of(model):
    controller = LiveController(model, GOAL)
    controller.step([19, 5], 0)
    with pytest.warns(UserWarning, match="900 s apart, not 60 s"):
        controller.step([19, 5], 60)


def test_goes_on_after_a_restart_as_if_there_had_been_none(model, tmp_path):
    goal = Goal({"heat": (0, 5), "room": (np.linspace(19, 22, 20), None)}, price={"heat": [1, 2] * 10})
    controller = LiveController(model, goal, history=history(), horizon=9, iterations=1, rest={"heat": 1})
    room = run(controller, 5)[0][-1]
    controller.save(tmp_path / "state.npz")
    restarted = LiveController.load(tmp_path / "state.npz")
    for measured in [[None, 5], [room, 4], [room, 3], *[None] * 10]:
        assert restarted.step(measured) == controller.step(measured)
    assert gpmpc.load_model(tmp_path / "state.npz").signals == SIGNALS


def test_what_is_learned_online_survives_a_restart(tmp_path):
    log = history()
    log = replace(log, feedback=(log.outputs[..., 0] - 21) ** 2)
    model = gpmpc.fit(log, "gp", online="uncertain", points=40)
    discomfort = LearnedDiscomfort(LearnedDiscomfort.Settings(online="uncertain")).fit(log)
    controller = LiveController(model, Goal({"heat": (0, 4)}), history=log, discomfort=discomfort)
    run(controller, 15, 10.0, feedback=3.0)
    controller.save(tmp_path / "state.npz")
    restarted = LiveController.load(tmp_path / "state.npz")
    assert gpmpc.validate(restarted.model, log)["rmse"].sum() != gpmpc.validate(model, log)["rmse"].sum()
    first, second = (run(each, 10, first=15, feedback=1.0) for each in (controller, restarted))
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_a_model_file_is_not_taken_for_a_controller(model, tmp_path):
    gpmpc.save_model(model, tmp_path / "model.npz")
    with pytest.raises(InputError, match="a model but no controller"):
        LiveController.load(tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (Goal({"room": (20, 24)}), "the input 'heat' needs a finite"),
        (Goal({"heet": (0, 1)}), "Did you mean 'heat'"),
        (Goal({"heat": 5}), "needs a pair"),
        (Goal({"heat": (5, 0)}), "'heat' needs a lower bound that is not above"),
        (Goal({"heat": (0, "lots")}), "must be a number"),
        (Goal({"heat": (0, 1)}, weight={"room": 2}), "no reference"),
        (Goal({"heat": (0, 1)}, weight={"heat": -1}), "not negative"),
        (Goal({"heat": (0, 1)}, price={"heat": [[1, 2]]}), "has shape"),
        (Goal({"heat": (0, 1)}, price={"heat": np.nan}), "finite"),
    ],
)
def test_a_wrong_goal_is_refused_by_name(model, goal, message):
    with pytest.raises(InputError, match=message):
        LiveController(model, goal)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"measured": [1, 2, 3], "time": 0}, "one number for each of room, outside"),
        ({"measured": {"Room": 1}, "time": 0}, "Did you mean 'room'"),
        ({"measured": ["warm", 2], "time": 0}, "expected numbers"),
        ({"measured": [1, 2]}, "needs its time"),
        ({"measured": [1, 2], "time": "noon"}, "datetime or a number"),
        ({"measured": [1, 2], "time": 0, "forecast": {"outside": [[1]]}}, "has shape"),
        ({"measured": [1, 2], "time": 0, "applied": [1, 2]}, "one number for each of heat"),
        ({"measured": [1, 2], "time": 0, "feedback": 1}, "learned discomfort"),
    ],
)
def test_a_wrong_step_is_refused_and_changes_nothing(model, arguments, message):
    controller = LiveController(model, GOAL)
    with pytest.raises(InputError, match=message):
        controller.step(**arguments)
    assert controller.step([19, 5], 0) == LiveController(model, GOAL).step([19, 5], 0)


def test_wrong_logs_and_settings_are_refused(model):
    log = history()
    with pytest.raises(InputError, match=r"inputs must be a float64 array of shape \(1, 300, 1\)"):
        gpmpc.fit(replace(log, inputs=log.inputs[0]))
    with pytest.raises(InputError, match="Did you mean 'products'"):
        gpmpc.fit(log, "narx", product=2)
    with pytest.raises(InputError, match="step of 60 s"):
        gpmpc.validate(model, replace(log, signals=replace(SIGNALS, step_seconds=60.0)))
    assert gpmpc.validate(model, log)["rmse"].max() < 0.02


SLOW = GOAL.changed(rate={"heat": 0.2})
COLD = {"room": 12.0, "outside": 5.0}


@pytest.mark.filterwarnings("ignore:Steps should be")
def test_the_rate_counts_from_the_input_that_was_really_applied(model, tmp_path):
    def heat(step, **more):
        return controller.step(COLD, 900.0 * step, **more).inputs["heat"]

    past = history()
    past.inputs[0, -1], past.outputs[0, -1] = 1.0, 12.0
    controller = LiveController(model, SLOW, history=past)
    assert [heat(0), heat(0), heat(1)] == pytest.approx([1.2, 1.2, 1.4], abs=1e-4)
    assert heat(2, applied={"heat": 0.0}) == pytest.approx(0.2, abs=1e-4)
    assert [heat(5), heat(50)] == pytest.approx([0.4, 0.6], abs=1e-4)  # it was held over the missed calls
    controller.save(tmp_path / "state.npz")
    controller = LiveController.load(tmp_path / "state.npz")
    assert [heat(50), heat(51)] == pytest.approx([0.6, 0.8], abs=1e-4)
    controller.change(rate={"heat": 1.0})
    assert heat(52) == pytest.approx(1.8, abs=1e-4)
    controller.change(rate={"heat": None})
    assert heat(53) == pytest.approx(5.0, abs=1e-4)


@pytest.mark.filterwarnings("ignore:Steps should be")
def test_with_no_earlier_input_the_first_is_free(model):
    controller = LiveController(model, SLOW.changed(rate_weight={"heat": 100}))
    assert [controller.step(COLD, 0.0).inputs["heat"] for _ in range(2)] == pytest.approx([5, 5], abs=1e-3)


def test_a_rate_weight_smooths_the_inputs_and_comfort_still_comes_first(model):
    goal = GOAL.changed(price={"heat": [0.3, 0.6] * 30})
    runs = [run(LiveController(model, goal.changed(rate_weight={"heat": weight})), 40, 20.0) for weight in (0, 1e3)]
    (_, plain), (rooms, smooth) = runs
    assert np.abs(np.diff(smooth)).sum() < np.abs(np.diff(plain)).sum() / 20 and rooms.min() > 19.95


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"rate": {"heat": -1}}, "rate: 'heat' must be"),
        ({"rate": {"heat": np.nan}}, "rate: 'heat' must be"),
        ({"rate": {"heat": [1, 2]}}, "rate: 'heat' must be a single"),
        ({"rate": {"room": 1}}, "rate: 'room' is not one of"),
        ({"rate": 0.5}, "rate: expected values by signal name"),
        ({"rate_weight": {"heat": np.inf}}, "rate_weight: 'heat' must be"),
        ({"rates": {"heat": 1}}, "no 'rates'"),
    ],
)
def test_a_wrong_rate_is_refused_by_name(model, terms, message):
    with pytest.raises(InputError, match=message):
        LiveController(model, GOAL).change(**terms)
