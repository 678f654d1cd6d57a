"""`rate` and `rate_weight`, from the solver to the closed loop."""

from dataclasses import replace

import casadi as ca
import numpy as np
import pytest

from gpmpc.control.base import Briefing, Controller, Decision, Observation, Status
from gpmpc.control.mpc import MPC
from gpmpc.control.oracles import Hindsight, Oracle
from gpmpc.control.primal_dual.oracle import PrimalDualOracle
from gpmpc.control.rule_based import RuleBased
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.logs.log import Log, Signals
from gpmpc.models.base import Model
from gpmpc.problem.costs import Tracking
from gpmpc.problem.task import make_task
from gpmpc.registry import resolve
from gpmpc.settings import checked

SIGNALS = Signals(("room",), ("heat", "fan"), (), 3600.0)
GAINS, HORIZON = np.array([1.0, -0.5]), 6


class Room(Model):
    affine = True

    def identify(self, log):
        pass

    def predict(self, device, past, inputs, disturbances):
        outputs = [past.outputs[:, -1]]
        for j in range(inputs.shape[1]):
            outputs.append(0.9 * outputs[-1] + 1 + inputs[:, j] @ GAINS[:, None])
        return np.stack(outputs[1:], axis=1)


def controller(devices=1, **settings):
    log = Log(SIGNALS, np.arange(2.0), *(np.zeros((devices, 2, width)) for width in (1, 2, 0)))
    briefing = Briefing(SIGNALS, devices, HORIZON, Tracking(np.full((devices, 1, 1), 21.0)), Room().fit(log))
    return MPC(MPC.Settings(adaptation=0, **settings), briefing)


def task(**changes):
    return make_task(**{"inputs": 2, "outputs": 1, "input_lower": 0.0, "input_upper": 5.0} | changes)


def observe(task, rooms, step=0, applied=None):
    rooms = np.reshape(rooms, (-1, 1)).astype(float)
    return Observation(step, 3600.0 * step, rooms, rooms[:, :0], task, applied=applied)


def ipopt_plan(task, rooms, previous):
    problem, cost, power, plans = ca.Opti(), 0, 0, []
    for room, before in zip(rooms, previous, strict=True):
        plan, excess = problem.variable(HORIZON, 2), problem.variable(HORIZON)
        problem.subject_to([problem.bounded(0, ca.vec(plan), 5), excess >= 0])
        for j in range(HORIZON):
            room = 0.9 * room + 1 + plan[j, :] @ GAINS
            cost += (room - 21) ** 2 + 0.3 * ca.sum2(plan[j, :]) + 0.1 * ca.sumsqr(plan[j, :]) + 5 * excess[j]
            problem.subject_to(room + excess[j] >= 20)
            for i in range(2):
                if j or np.isfinite(before[i]):
                    change = plan[j, i] - (plan[j - 1, i] if j else before[i])
                    cost += task.rate_weight[i] * change**2
                    problem.subject_to(problem.bounded(-task.rate[i], change, task.rate[i]))
        power += ca.sum2(plan)
        plans.append(plan)
    problem.minimize(cost + task.power_weight / 2 * ca.sumsqr(power))
    problem.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes", "tol": 1e-10})
    solution = problem.solve()
    return np.array([solution.value(plan) for plan in plans])


@pytest.mark.parametrize("back_end", ["structured", "piqp"])
@pytest.mark.parametrize("seed", range(6))
def test_the_plan_is_ipopts(seed, back_end):
    random = np.random.default_rng(seed)
    rooms, previous = random.uniform(15, 26, 3), random.uniform(0, 5, (3, 2))
    previous[0, seed % 2] = np.nan
    rates = {"rate": [random.uniform(0.1, 1), np.inf if seed % 3 else 0.2], "rate_weight": random.choice([0, 3.0], 2)}
    costs = {"price": 0.3, "input_weight": 0.1, "output_lower": 20.0, "violation_price": 5.0, "power_weight": 0.02}
    asked, mpc = task(devices=3, **rates, **costs), controller(3, back_end=back_end, tolerance=1e-6)
    assert mpc.step(observe(asked, rooms, applied=previous)).status == Status.CONVERGED
    np.testing.assert_allclose(mpc.plan.inputs, ipopt_plan(asked, rooms, previous), atol=1e-3)


def heat_of(mpc, asked, rooms, first):
    decisions = [
        mpc.step(observe(asked, room, k, None if k else np.array([[first, 0.0]]))) for k, room in enumerate(rooms)
    ]
    return [decision.inputs[0, 0] for decision in decisions], {decision.status for decision in decisions}


@pytest.mark.parametrize("back_end", ["structured", "piqp"])
@pytest.mark.parametrize(
    ("closes", "expected"), [(5, [4, 4, 3, 2, 1, 0, 0, 0, 1, 2]), (1, [2, 0, 0, 0, 1, 2, 3, 4, 5, 5])]
)
def test_it_heads_for_a_coming_bound_in_time_or_else_jumps_by_the_least(back_end, closes, expected):
    upper = np.where((np.arange(10) >= closes) & (np.arange(10) < closes + 3), 0.0, 5.0)[:, None]
    heat, statuses = heat_of(controller(back_end=back_end), task(steps=10, input_upper=upper, rate=1.0), 10 * [-50], 3)
    np.testing.assert_allclose(heat, expected, atol=1e-3)
    assert statuses == {Status.CONVERGED}


@pytest.mark.parametrize("fault", ["sensor", "model"])
def test_it_comes_to_rest_within_the_rate(fault):
    mpc = controller()
    if fault == "model":
        mpc.model.predict = lambda device, past, inputs, disturbances: np.nan * inputs[..., :1]
    heat, _ = heat_of(mpc, task(rate=0.25), [10] + 30 * [np.nan if fault == "sensor" else 10], 4)
    assert np.abs(np.diff([4, *heat])).max() == pytest.approx(0.25, abs=1e-12) and heat[-1] == 0


def test_piqp_takes_over_where_a_rate_and_power_limits_conflict():
    """Each limit can be met, but not both: the power must rise by 6 in a step, and can by 2."""
    lower, upper = np.r_[0, 0, 0, 0, 8, 0], np.r_[20, 20, 20, 2, 20, 20]
    asked = task(devices=2, steps=6, rate=0.5, power_lower=lower, power_upper=upper)
    seen = observe(asked, [15, 18], applied=np.full((2, 2), 1.0))
    assert controller(2, back_end="structured").step(seen).status == Status.FAILED
    mpc = controller(2)
    assert mpc.step(seen).status == Status.CONVERGED
    power = mpc.plan.inputs.sum(axis=(0, 2))
    assert np.abs(power - np.clip(power, lower, upper)).sum() == pytest.approx(4, abs=1e-4)
    assert np.abs(np.diff(mpc.plan.inputs, axis=1)).max() < 0.5 + 1e-6


@pytest.mark.parametrize("back_end", ["structured", "piqp"])
def test_no_schedule_of_bounds_makes_it_fail_or_jump_past_a_bound(back_end):
    for seed in range(10):
        random = np.random.default_rng(seed)
        lower, upper = np.sort(random.choice([0, 0, 1.1, 2.3, 5, 5], (2, 6, 2)), axis=0).repeat(2, axis=1)
        asked = task(steps=12, input_lower=lower, input_upper=upper, rate=random.choice([0, 0.1, 0.7], 2))
        mpc, last = controller(back_end=back_end), random.uniform(-1, 6, (1, 2))
        for step in range(12):
            inputs, status, _ = mpc.step(observe(asked, random.uniform(15, 26), step, last))
            nearest = np.clip(last, lower[step], upper[step])
            assert status == Status.CONVERGED and (lower[step] <= inputs).all() and (inputs <= upper[step]).all()
            assert (abs(inputs - last) <= np.maximum(asked.rate, abs(nearest - last)) + 1e-12).all(), seed
            last = inputs


def plant(name, **settings):
    kind = resolve("plant", name)
    return kind(checked(kind.Settings, settings))


class Jumpy(Controller):
    def step(self, observation):
        now = self.preview(observation)
        assert (now.rate[0, -1] == [np.inf, np.inf, np.inf, 1.5]).all() and now.rate_weight[0, 0, 0] == 20
        return Decision((now.input_upper if observation.step % 2 else now.input_lower)[:, 0])


def test_every_controller_keeps_the_rate_and_pays_for_its_changes():
    building = plant("building", test_days=2, rate={"heating": 1.5}, rate_weight={"blinds": 20, "heating": 2})
    scenario, costs = building.scenario(), {}
    free = replace(scenario, task=scenario.task._replace(rate_weight=np.zeros(4)))
    windows = Hindsight.Settings(window=24, keep=10)
    for entrant in (Entrant(Jumpy), Entrant(RuleBased), Entrant(Oracle), Entrant(Hindsight, windows)):
        run = run_closed_loop(building, scenario, entrant)
        changes = np.diff(run.inputs[0], axis=0, prepend=scenario.warm_up.inputs[0, -1:])
        assert np.abs(changes[:, 3]).max() == pytest.approx(1.5, abs=1e-4) and Status.FAILED not in run.status
        costs[entrant.controller] = run.costs.sum()
        if entrant.controller is RuleBased:
            unweighted = run_closed_loop(building, free, entrant).costs.sum()
            assert run.costs.sum() - unweighted == pytest.approx((changes**2).sum(axis=0) @ [20, 0, 0, 2])
    assert costs[Hindsight] < costs[Oracle] < costs[RuleBased] < costs[Jumpy]


def test_a_huge_rate_weight_acts_as_a_rate_of_zero_and_drowns_nothing():
    costs = []
    for never in ({"rate": {"blinds": 0}}, {"rate_weight": {"blinds": 1e9}}):
        building = plant("building", test_days=2, **never)
        costs.append(run_closed_loop(building, building.scenario(), Entrant(Oracle, horizon=12)).costs.sum())
    assert costs[1] == pytest.approx(costs[0], rel=1e-4)


@pytest.mark.parametrize("kind", [Oracle, Hindsight])
def test_the_oracles_ask_for_nothing_that_the_rate_forbids(kind):
    class Obeyed(kind):
        def step(self, observation):
            assert observation.applied is None
            return super().step(observation)

    zones = plant("tcl", steps=40, rate={"power": 0.5}, slow_share=0.4)
    settings = Hindsight.Settings(window=12, keep=5) if kind is Hindsight else None
    run = run_closed_loop(zones, zones.scenario(), Entrant(Obeyed, settings))
    assert np.abs(np.diff(run.inputs, axis=1)).max() == pytest.approx(0.5) and Status.FAILED not in run.status
    assert run.inputs[:, 0].max() < -5  # with no earlier input, the first is free


@pytest.mark.parametrize("key", ["rate", "rate_weight"])
def test_the_primal_dual_solver_refuses_them(key):
    pendulum = plant("pendulum", **{key: {"torque": 0.5}})
    with pytest.raises(InputError, match="primal-dual solver cannot take rate"):
        run_closed_loop(pendulum, pendulum.scenario(), Entrant(PrimalDualOracle))
