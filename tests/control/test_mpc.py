"""The default MPC on small systems whose answers are known."""

import numpy as np
import pytest
from scipy.optimize import minimize

from gpmpc.control.base import Briefing, Observation, Status
from gpmpc.control.mpc import MPC
from gpmpc.errors import InputError
from gpmpc.logs.log import Log, Signals
from gpmpc.models.base import Model
from gpmpc.problem.costs import Tracking
from gpmpc.problem.task import make_task

SIGNALS = Signals(("room",), ("heat",), ("outside",), 3600.0)


class Room(Model):
    """y⁺ = 0.9 y + 0.1 outside + u, known exactly."""

    affine = True

    def identify(self, log):
        pass

    def heat(self, inputs):
        return inputs

    def predict(self, device, past, inputs, disturbances):
        outputs = [past.outputs[:, -1]]
        for j in range(inputs.shape[1]):
            outputs.append(0.9 * outputs[-1] + 0.1 * disturbances[:, j] + self.heat(inputs[:, j]))
        return np.stack(outputs[1:], axis=1)


class SaturatingRoom(Room):
    affine = False

    def heat(self, inputs):
        return 2 * np.tanh(inputs)


def controller(horizon=4, devices=1, weight=1.0, kind=Room, **settings):
    signal = np.zeros((devices, 2, 1))
    model = kind().fit(Log(SIGNALS, np.arange(2.0), signal, signal, signal))
    discomfort = Tracking(np.full((devices, 1, 1), 21.0), weight)
    return MPC(MPC.Settings(**settings), Briefing(SIGNALS, devices, horizon, discomfort, model))


def task(**changes):
    return make_task(**{"inputs": 1, "outputs": 1, "input_lower": 0.0, "input_upper": 5.0} | changes)


def observe(task, room, step=0, outside=10.0, **more):
    outputs = np.reshape(room, (-1, 1)).astype(float)
    return Observation(step, 3600.0 * step, outputs, np.full_like(outputs, outside), task, **more)


def drive(mpc, tasks, room, blind=()):
    """Run the true room; give its temperatures and the decisions."""
    rooms, decisions = [], []
    for step, current in enumerate(tasks):
        decisions.append(mpc.step(observe(current, np.nan if step in blind else room, step)))
        room = 0.9 * room + 1.0 + decisions[-1].inputs.item()
        rooms.append(room)
    return np.array(rooms), decisions


@pytest.mark.parametrize("horizon", [1, 4])
def test_a_bound_on_the_last_step_is_met_at_exactly_that_step(horizon):
    lower = np.r_[np.full(horizon - 1, -np.inf), 12.0, -np.inf][:, None]
    mpc = controller(horizon, weight=0.0)
    decision = mpc.step(observe(task(steps=horizon + 1, output_lower=lower, violation_price=1e3, price=1.0), 10.0))
    assert decision.status == Status.CONVERGED and decision.iterations == 1
    np.testing.assert_allclose(mpc.predicted.ravel(), np.r_[np.full(horizon - 1, 10.0), 12.0], atol=1e-3)


def test_a_tiny_heater_runs_flat_out_and_recovers_when_the_bound_can_be_met():
    tiny, large = (task(input_upper=most, output_lower=21.0, violation_price=1e3) for most in (0.01, 15.0))
    rooms, decisions = drive(controller(), 20 * [tiny] + 3 * [large], 10.0)
    np.testing.assert_allclose([decision.inputs.item() for decision in decisions[:20]], 0.01, atol=1e-6)
    np.testing.assert_allclose(rooms[20:], 21.0, atol=0.02)
    assert {decision.status for decision in decisions} == {Status.CONVERGED}


def test_converges_to_the_nonlinear_optimum_and_says_when_it_has_not():
    current = task(price=0.5, input_weight=0.1)
    assert controller(kind=SaturatingRoom, iterations=1).step(observe(current, 18.0)).status == Status.BUDGET_USED
    mpc = controller(kind=SaturatingRoom, iterations=50, tolerance=1e-6)
    assert mpc.step(observe(current, 18.0)).status == Status.CONVERGED

    def cost(plan):
        room, total = 18.0, 0.0
        for heat in plan:
            room = 0.9 * room + 1 + 2 * np.tanh(heat)
            total += (room - 21) ** 2 + 0.5 * heat + 0.1 * heat**2
        return total

    np.testing.assert_allclose(mpc.plan.inputs.ravel(), minimize(cost, np.ones(4), bounds=4 * [(0, 5)]).x, atol=1e-3)


def test_a_long_outage_follows_the_model_then_rests_then_recovers():
    rooms, decisions = drive(controller(), 30 * [task()], 21.0, blind=range(5, 15))
    heat = np.array([decision.inputs.item() for decision in decisions])
    assert [decision.status == Status.FAILED for decision in decisions] == [5 <= step < 15 for step in range(30)]
    np.testing.assert_allclose(heat[:8], 1.1, atol=1e-2)
    np.testing.assert_array_equal(heat[8:15], 0.0)
    assert rooms[-1] == pytest.approx(21.0, abs=1e-2)


def test_a_model_that_returns_nan_uses_up_the_last_plan_and_then_rests():
    mpc = controller()
    mpc.step(observe(task(), 21.0))
    mpc.model.heat = lambda inputs: np.nan * inputs
    decisions = [mpc.step(observe(task(), 21.0, step)) for step in range(1, 6)]
    assert {decision.status for decision in decisions} == {Status.FAILED}
    np.testing.assert_allclose([decision.inputs.item() for decision in decisions], [1.1, 1.1, 1.1, 0, 0], atol=1e-2)
    del mpc.model.heat
    assert mpc.step(observe(task(), 21.0, 6)).inputs.item() == pytest.approx(1.1, abs=1e-2)


def test_the_metered_load_counts_against_the_power_limit():
    mpc, limited = controller(devices=3), task(devices=3, power_upper=6.0)
    first = mpc.step(observe(limited, [10.0, 12.0, 14.0])).inputs
    second = mpc.step(observe(limited, [10.0, 12.0, 14.0], 1, net_power=first.sum() + 2.0)).inputs
    assert first.sum() == pytest.approx(6.0, abs=1e-3) and second.sum() == pytest.approx(4.0, abs=1e-3)


def test_a_slow_device_holds_its_command():
    _, decisions = drive(controller(), 6 * [task(command_period=3)], 19.0)
    heat = [decision.inputs.item() for decision in decisions]
    assert heat[0] == heat[1] == heat[2] != heat[3] == heat[4] == heat[5]


def test_measurements_of_any_number_type_and_layout_mean_the_same():
    expected = controller(devices=2).step(observe(task(devices=2), [18.0, 20.0])).inputs
    for outputs in (np.array([[18], [20]]), np.array([[18, 0], [20, 0]], np.float32)[:, :1]):
        observation = observe(task(devices=2), [0, 0])._replace(outputs=outputs)
        np.testing.assert_array_equal(controller(devices=2).step(observation).inputs, expected)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (observe(task(), [20.0, 21.0]), r"outputs to have shape \(1, 1\), but got \(2, 1\)"),
        (observe(task(devices=2), 20.0), "task's devices"),
        (observe(task()._replace(price=np.zeros((1, 1, 1), int)), 20.0), "price must be a plain float64"),
        (observe(task(), 20.0, forecast=np.zeros((1, 4, 2))), "forecast"),
        (observe(task(), 20.0, step=-1), "negative"),
    ],
)
def test_an_observation_that_does_not_fit_is_refused(observation, message):
    with pytest.raises(InputError, match=message):
        controller().step(observation)


def test_a_power_limit_that_is_set_in_place_is_kept():
    mpc, shared = controller(devices=2), task(devices=2)
    assert mpc.step(observe(shared, [15, 15])).inputs.sum() > 9
    shared.power_upper[:] = 3.0
    assert mpc.step(observe(shared, [15, 15], step=1)).inputs.sum() == pytest.approx(3.0, abs=1e-4)


class Arctangent(Room):
    """y⁺ = 21 + atan(u − 3), on which Newton's method overshoots from afar."""

    affine = False

    def predict(self, device, past, inputs, disturbances):
        return 21 + np.arctan(inputs - 3)


@pytest.mark.parametrize("iterations", [2, 3, 4, 10])
def test_a_step_never_ends_worse_than_it_began(iterations):
    for start in np.linspace(-6, 12, 19):
        mpc = controller(horizon=1, kind=Arctangent, iterations=iterations)
        mpc.plan.inputs[:] = start
        answer = mpc.step(observe(task(input_lower=-20.0, input_upper=20.0), 20.0)).inputs.item()
        assert abs(answer - 3) < abs(start - 3) or start == 3, start
        assert mpc.predicted.item() == pytest.approx(21 + np.arctan(answer - 3), abs=0.3)


def test_only_a_step_without_an_earlier_plan_gets_more_than_two_iterations():
    first, restarted = (controller(horizon=1, kind=Arctangent, adaptation=0) for _ in range(2))
    wide = task(input_lower=-20.0, input_upper=20.0)
    decision = first.step(observe(wide, 20.0))
    assert decision.iterations > 2 and decision.inputs.item() == pytest.approx(3, abs=0.01)
    restarted.restore(first.export())
    restarted.plan.inputs[:] = 0.0
    assert restarted.step(observe(wide, 20.0, 1)).iterations == 2
