"""The converged GP-MPC plan against IPOPT, on the problem written out again in CasADi and differentiated by it."""

import casadi as ca
import numpy as np
import pytest

from gpmpc.control.base import Briefing, Observation, Status
from gpmpc.control.mpc import MPC
from gpmpc.models.base import Purpose
from gpmpc.plants.network import CoolingNetwork
from gpmpc.plants.pendulum import Pendulum
from gpmpc.registry import resolve


def gp_mean(posterior, gp, point):
    count = posterior.counts[gp]
    apart = ca.repmat(point, 1, count) - posterior.points[gp, :, :count]
    kernel = ca.exp(-0.5 * (ca.DM(posterior.precision[gp]).T @ apart**2))
    prior = posterior.offset[gp] + ca.dot(ca.DM(posterior.linear[gp]), point - posterior.centre[gp])
    return prior + kernel @ posterior.weights[gp, :count]


def ipopt_plan(mpc, observation, weights):
    task, (devices, horizon, _), outputs = observation.task, mpc.memory.plan.shape, observation.outputs.shape[1]
    tracking, posterior, problem = mpc.discomfort.arrays, mpc.model.stack.posterior, ca.Opti()
    plan, cost = problem.variable(devices, horizon), 0
    for d in range(devices):
        state = ca.DM(observation.outputs[d])
        for j in range(horizon):
            point = ca.vertcat(state, plan[d, j], observation.forecast[d, j])
            state = ca.vertcat(*(gp_mean(posterior, d * outputs + i, point) for i in range(outputs)))
            outside = problem.variable(outputs)
            problem.subject_to(problem.bounded(task.output_lower[d, 0], state - outside, task.output_upper[d, 0]))
            cost += weights[j] * ca.dot(ca.DM(tracking.weight_above[d]), (state - tracking.reference[d, 0]) ** 2)
            cost += ca.dot(ca.DM(task.violation_weight), outside**2) + task.input_weight[0] * plan[d, j] ** 2
    lower, upper = mpc.memory.bounds[..., 0]
    problem.subject_to(problem.bounded(ca.vec(ca.DM(lower)), ca.vec(plan), ca.vec(ca.DM(upper))))
    problem.set_initial(plan, (lower + upper) / 2)
    problem.minimize(cost + task.power_weight / 2 * ca.sumsqr(ca.sum1(plan) - task.power_reference[0]))
    problem.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes", "tol": 1e-7})
    return problem.solve().value(plan).reshape(devices, horizon)


@pytest.mark.parametrize(
    ("plant", "start", "weights"),
    [
        (CoolingNetwork(CoolingNetwork.Settings(devices=3)), [[24.5], [25.5], [22.2]], [1, 1, 1, 1, 1, 40.0]),
        (Pendulum(), [[0.3, 0.5]], [1, 1, 1.0]),
    ],
    ids=["network", "pendulum"],
)
def test_the_converged_plan_is_ipopts(plant, start, weights):
    kind, horizon, scenario = resolve("model", "gp"), len(weights), plant.scenario()
    model = kind(kind.Settings(points=100, lags=1), Purpose(horizon, forecast=True)).fit(plant.training_log())
    briefing = Briefing(plant.signals, plant.devices, horizon, scenario.discomfort, model, terminal_weight=weights[-1])
    mpc = MPC(MPC.Settings(iterations=200, tolerance=1e-6), briefing)
    forecast = scenario.episode.drivers[:, :horizon, : len(plant.signals.disturbances)]
    observation = Observation(0, 0.0, np.array(start), forecast[:, 0], scenario.task, forecast)
    assert mpc.step(observation).status == Status.CONVERGED
    span = np.ptp(mpc.memory.bounds)
    np.testing.assert_allclose(mpc.memory.plan[..., 0] / span, ipopt_plan(mpc, observation, weights) / span, atol=2e-4)
