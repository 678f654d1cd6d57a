"""The primal-dual solver on the network's true equations, against solutions that share no code with it."""

from dataclasses import replace

import casadi
import numpy as np
import pytest

from gpmpc.control.base import Briefing, Observation, Status
from gpmpc.control.primal_dual.solver import PrimalDual
from gpmpc.errors import InputError
from gpmpc.models.base import OneStepModel
from gpmpc.models.persistence import Persistence
from gpmpc.plants.network import CoolingNetwork, ZoneDynamics
from gpmpc.problem.costs import Tracking
from gpmpc.problem.task import make_task

SIGNALS = replace(CoolingNetwork.signals, disturbances=("outside_air", "sun", "efficiency"))
# Strong cooling makes the problem well conditioned, so that the iteration converges quickly.
ZONES = ZoneDynamics(leak=np.array([8.0, 10.0]), cooling=np.array([60.0, 80.0]), solar=np.ones(2))
WEATHER, PREFERRED, START = np.array([32.0, 2.0, 1.0]), np.array([24.0, 23.5]), np.array([27.0, 26.0])
HORIZON, TIGHT = 3, {"iterations": 200_000, "tolerance": 1e-11}


class Zones(OneStepModel):
    dynamics = ZONES

    def identify(self, log):
        pass


def controller(horizon=HORIZON, state_range=None, model=None, **settings):
    model = model or Zones()
    model.state_range = state_range
    briefing = Briefing(SIGNALS, 2, horizon, Tracking(PREFERRED[:, None, None]), model)
    return PrimalDual(PrimalDual.Settings(**settings), briefing)


def task(**changes):
    usual = {"input_lower": -10.0, "input_upper": 0.0, "input_weight": 0.1, "power_weight": 0.2, "power_reference": -3}
    return make_task(devices=2, inputs=1, outputs=1, **usual | changes)


def observe(task, outputs=START, step=0):
    return Observation(step, 300.0 * step, outputs[:, None], np.tile(WEATHER, (2, 1)), task)


def following(temperature, power, tanh=np.tanh):
    leaked = ZONES.leak * (0.2028 + 0.00455 * 32 - 0.01142 * temperature)
    return temperature + leaked + 0.00802 * ZONES.cooling * 25 * 0.92 * tanh(power / 20) + 0.01477 * 2


def reference(epsilon=0.0, priors=(0.0, 0.0), warmest=99.0, limit=-99.0, explicit=False, input_weight=0.1):
    """IPOPT's states, inputs and duals of the dynamics. The best duals turn each constraint into a penalty."""
    problem = casadi.Opti()
    states, inputs = problem.variable(2, HORIZON), problem.variable(2, HORIZON)
    residual = states - casadi.hcat(
        [following(states[:, j - 1] if j else casadi.DM(START), inputs[:, j], casadi.tanh) for j in range(HORIZON)]
    )
    cost = casadi.sumsqr(states - PREFERRED) + input_weight * casadi.sumsqr(inputs)
    cost += 0.1 * casadi.sumsqr(casadi.sum1(inputs) + 3)
    inequalities = casadi.veccat(limit - casadi.sum1(inputs), *([states - warmest] if explicit else []))
    problem.subject_to(problem.bounded(-10, casadi.vec(inputs), 0))
    problem.subject_to(casadi.vec(states) <= (99.0 if explicit else warmest))
    slack = problem.variable(inequalities.numel())
    problem.subject_to(inequalities + epsilon * priors[1] <= slack)
    if epsilon:
        cost += (casadi.sumsqr(residual + epsilon * priors[0]) + casadi.sumsqr(slack)) / (2 * epsilon)
    else:
        problem.subject_to(casadi.veccat(residual, slack) == 0)
    problem.minimize(cost)
    problem.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes", "tol": 1e-12})
    found = problem.solve()
    return found.value(states), found.value(inputs), priors[0] + found.value(residual) / (epsilon or np.nan)


def solved(solver):
    """States, inputs and duals of the dynamics, each (devices, horizon)."""
    columns = solver.point.T
    return columns[[0, 2]], columns[[1, 3]], columns[[4, 5]]


@pytest.mark.parametrize("bounds", ["projection", "explicit"])
@pytest.mark.parametrize("steps", [{}, {"step_size": (0.05, 0.2), "dual_ratio": (2.0, 0.5)}])
@pytest.mark.parametrize("priors", [(0.0, 0.0), (-0.4, 0.3)])
def test_reaches_the_saddle_point_of_the_regularised_problem(bounds, steps, priors):
    chosen = {"dynamics_prior": priors[0], "inequality_prior": priors[1], "output_bounds": bounds}
    solver = controller(regularisation=0.5, **chosen, **steps, **TIGHT)
    assert solver.step(observe(task(output_upper=24.3, power_lower=-2.5))).status is Status.CONVERGED
    np.testing.assert_allclose(solved(solver), reference(0.5, priors, 24.3, -2.5, bounds == "explicit"), atol=1e-5)
    assert solver.point[0, -2] > 0.1 and solver.point[0, 0] >= 24.3  # both inequalities bind


def test_nears_the_exact_optimum_in_proportion_to_the_regularisation():
    exact, errors = reference(limit=-4.0)[1], []
    for epsilon in (1e-3, 1e-4, 1e-5):
        solver = controller(regularisation=epsilon, **TIGHT)
        solver.step(observe(task(power_lower=-4.0)))
        errors.append(np.abs(solver.plan.inputs[..., 0] - exact).max())
    np.testing.assert_allclose(np.divide(errors[:-1], errors[1:]), 10, rtol=0.15)
    assert errors[-1] < 2e-4 and solver.diagnostics()["residual"] < 2e-4


def test_the_cost_of_the_inputs_can_be_left_out():
    solver = controller(input_weight=False, **TIGHT)
    solver.step(observe(task()))
    states, inputs, duals = reference(1.0, input_weight=0.0)
    np.testing.assert_allclose(solved(solver), (states, inputs, duals), atol=1e-5)
    cost = ((states.T - PREFERRED) ** 2).sum() + 0.1 * ((inputs.sum(axis=0) + 3) ** 2).sum()
    assert solver.diagnostics() == pytest.approx({"horizon_cost": cost, "residual": np.linalg.norm(duals)}, rel=1e-5)


def test_one_iteration_is_equation_3_21_from_the_start_of_algorithm_3():
    solver = controller(horizon=1, iterations=1, dual_ratio=2.0)
    decision = solver.step(observe(task()))
    states, inputs = START - 0.075 * 2 * (START - PREFERRED), np.full(2, -0.075 * 0.2 * 3)
    np.testing.assert_allclose(np.squeeze(solved(solver)), (states, inputs, 0.15 * (states - following(START, inputs))))
    assert decision[1:] == (Status.BUDGET_USED, 1)


def test_the_warm_start_shifts_all_three_vectors_and_repeats_the_last_stage():
    solver, limited = PrimalDual(None, controller().briefing), task(power_lower=-2.0)
    solver.step(observe(limited))
    before = solver.point.copy()
    solver.step(observe(limited, step=1))
    np.testing.assert_array_equal(solver.snapshot().initial, before[[1, 2, 2]])
    assert len(np.unique(before[:, -2])) == HORIZON


@pytest.mark.parametrize("horizon", [1, 4])
def test_a_bound_on_the_last_step_is_met_at_exactly_that_step(horizon):
    warmest = np.r_[np.full(horizon - 1, 99.0), 23.0, 99.0][:, None]
    solver = controller(horizon, regularisation=1e-5, **TIGHT)
    solver.step(observe(task(steps=horizon + 1, output_upper=warmest)))
    rooms = [START]
    for power in solver.plan.inputs[..., 0].T:
        rooms.append(following(rooms[-1], power))
    np.testing.assert_allclose(rooms[-1], 23.0, atol=1e-3)
    assert np.min(rooms[:-1]) > 23.1


@pytest.mark.parametrize(("warmest", "expected"), [(99, 26.0), (25, 25.0)])
def test_outputs_stay_within_the_data_unless_the_task_forbids_it(warmest, expected):
    data = np.reshape([26.0, 26.0, 30.0, 30.0], (2, 2, 1))
    bounded, free = (controller(state_range=data, within_data=within) for within in (True, False))
    for solver in (bounded, free):
        solver.step(observe(task(output_upper=warmest)))
    assert solved(bounded)[0].min() == expected > solved(free)[0].min()


def drive(solver, tasks, blind=()):
    rooms, decisions = START, []
    for step, present in enumerate(tasks):
        decisions.append(solver.step(observe(present, rooms * np.nan if step in blind else rooms, step)))
        rooms = following(rooms, decisions[-1].inputs[:, 0])
    return rooms, decisions


@pytest.mark.parametrize("step", [0, 10])
def test_a_missing_measurement_is_flagged_and_leaves_no_trace(step):
    solver, tasks = controller(iterations=50), 40 * [task()]
    rooms, decisions = drive(solver, tasks, blind={step})
    assert [k for k, decision in enumerate(decisions) if decision.status is Status.FAILED] == [step]
    assert np.isfinite(solver.point).all()
    np.testing.assert_allclose(rooms, drive(controller(iterations=50), tasks)[0], atol=1e-3)


def test_duals_do_not_wind_up_while_the_bounds_cannot_be_met():
    impossible, possible = task(power_upper=-30.0), task(power_upper=0.0)
    stressed, rested = controller(iterations=50), controller(iterations=50)
    for step in range(20):
        stressed.step(observe(impossible, step=step))
    np.testing.assert_allclose(stressed.point[:, -1], 10.0)  # the shortfall over ε, however long it lasts
    stressed.step(observe(possible, step=20))
    assert not stressed.point[:, -2:].any()
    np.testing.assert_allclose(*(drive(solver, 20 * [possible])[0] for solver in (stressed, rested)), atol=1e-2)


def test_a_diverging_iteration_fails_with_inputs_within_their_bounds():
    solver = controller(step_size=5.0)
    decisions = drive(solver, 5 * [task(input_upper=-1.0)])[1]
    assert all(decision.status is Status.FAILED and (decision.inputs == -1).all() for decision in decisions)
    assert np.isnan(list(solver.diagnostics().values())).all()


def test_a_slow_device_holds_its_command():
    inputs = np.array([decision.inputs[:, 0] for decision in drive(controller(), 3 * [task(command_period=[1, 3])])[1]])
    assert len(set(inputs[:, 0])) == 3 and len(set(inputs[:, 1])) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"step_size": (0.1, 0.1, 0.1)}, r"step_size .* \(2,\)"), ({"model": Persistence()}, "one-step model")],
)
def test_what_does_not_fit_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        controller(**settings)
