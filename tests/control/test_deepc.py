"""DeePC against the Hankel problem as the textbook poses it, written out in CasADi and solved by IPOPT."""

from dataclasses import replace

import casadi as ca
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from gpmpc.config.experiment import read_experiment
from gpmpc.control.base import Briefing, Observation, Status
from gpmpc.control.deepc import DeePC
from gpmpc.errors import InputError
from gpmpc.logs.log import Log, Signals
from gpmpc.models.base import Purpose
from gpmpc.models.hankel.model import Hankel
from gpmpc.models.persistence import Persistence
from gpmpc.problem.goal import Goal

SIGNALS = Signals(("a", "b"), ("u", "v"), ("d",), 1.0, calendar=False)
LAGS, HORIZON = 2, 4
REFERENCE, WEIGHT, PRICE, RATE, CEILING = np.array([1.5, -0.5]), np.array([1.0, 3.0]), 0.05, 0.4, 1.0
GOAL = Goal(
    bounds={"u": (-1, 1), "v": (-1, 1), "a": (None, CEILING)},
    reference=dict(zip("ab", REFERENCE, strict=True)),
    weight={"a": 1.0, "b": 3.0, "u": 0.01, "v": 0.01},
    price={"u": PRICE},
    rate={"v": RATE},
    violation_price={"a": 2.0},
)


def record(rows, noise, seed=0, dead_time=0):
    random = np.random.default_rng(seed)
    inputs, load = random.uniform(-1, 1, (rows, 2)), random.normal(size=(rows, 1))
    states = np.zeros((rows, 3))
    for k in range(dead_time, rows - 1):
        (a, b, hidden), (u, v) = states[k], inputs[k - dead_time]
        states[k + 1] = 0.6 * a + 0.4 * hidden + 0.3 * u, 0.7 * b + 0.1 * a - 0.5 * v + 0.2 * load[k, 0], hidden / 2 + u
    outputs = states[:, :2] + noise * random.normal(size=(rows, 2))
    return Log(SIGNALS, np.arange(rows, dtype=float), outputs[None], inputs[None], load[None])


def columns(log):
    """The Hankel matrix of the rows [d(k), u(k), y(k+1)], as (rows of a window, signals, windows)."""
    stacked = np.hstack([log.disturbances[0, :-1], log.inputs[0, :-1], log.outputs[0, 1:]])
    return sliding_window_view(stacked, LAGS + HORIZON, axis=0).transpose(2, 1, 0)


def our_plan(log, recent, **settings):
    model = Hankel(Hankel.Settings(lags=LAGS, ridge=1e-11, **settings), Purpose(HORIZON, forecast=True)).fit(log)
    task, tracking = GOAL.build(SIGNALS)
    briefing = Briefing(SIGNALS, 1, HORIZON, tracking, model, warm_up=recent.rows(slice(20)))
    controller = DeePC(DeePC.Settings(adaptation=0, tolerance=1e-7), briefing)
    coming = recent.disturbances[:, 20 : 20 + HORIZON]
    decision = controller.step(Observation(0, 20.0, recent.outputs[:, 20], coming[:, 0], task, coming))
    assert decision.status == Status.CONVERGED
    return controller.planner.plan.inputs[0], model.errors[0]


def ipopt_plan(recent, predict):
    """`predict(problem, past, ahead)` gives the outputs (steps, 2) and the regulariser."""
    problem, window = ca.Opti(), columns(recent)[..., 20 - LAGS]
    plan, outside = problem.variable(HORIZON, 2), problem.variable(HORIZON)
    outputs, cost = predict(problem, window[:LAGS].ravel(), ca.vec(ca.horzcat(window[LAGS:, 0], plan).T))
    changes = ca.diff(ca.vertcat(recent.inputs[0, 19, 1], plan[:, 1]))
    problem.subject_to([problem.bounded(-1, ca.vec(plan), 1), problem.bounded(-RATE, changes, RATE)])
    problem.subject_to([outputs[:, 0] <= CEILING + outside, outside >= 0])
    cost += sum(WEIGHT[i] * ca.sumsqr(outputs[:, i] - REFERENCE[i]) for i in range(2))
    problem.minimize(cost + 0.01 * ca.sumsqr(plan) + PRICE * ca.sum1(plan[:, 0]) + 2 * ca.sum1(outside))
    problem.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes", "tol": 1e-9})
    return problem.solve().value(plan)


def test_without_noise_the_plan_is_that_of_plain_deepc():
    log, recent = record(70, 0.0), record(30, 0.0, seed=1)
    hankel = columns(log)

    def predict(problem, past, ahead):
        g = problem.variable(hankel.shape[2])
        # IPOPT wants independent equations, and the newest b follows from the rest of the past.
        problem.subject_to(np.vstack(hankel[:LAGS])[:-1] @ g == past[:-1])
        problem.subject_to(np.vstack(hankel[LAGS:, :3]) @ g == ahead)
        return ca.horzcat(hankel[LAGS:, 3] @ g, hankel[LAGS:, 4] @ g), 1e-9 * ca.sumsqr(g)

    np.testing.assert_allclose(our_plan(log, recent)[0], ipopt_plan(recent, predict), atol=1e-4)


def test_with_noise_the_plan_is_that_of_causal_regularised_deepc():
    log, recent = record(70, 0.3), record(30, 0.3, seed=1)
    hankel, (plan, errors) = columns(log), our_plan(log, recent)

    def predict(problem, past, ahead):
        outputs, penalty = [], 0
        for step in range(HORIZON):
            known = np.vstack([np.ones(hankel.shape[2]), *hankel[:LAGS], *hankel[LAGS : LAGS + step + 1, :3]])
            g = known.T @ problem.variable(len(known))  # any other part of g would only pick out noise
            problem.subject_to(known @ g == ca.vertcat(1, past, ahead[: 3 * step + 3]))
            outputs.append((hankel[LAGS + step, 3:] @ g).T)
            penalty += WEIGHT @ errors[step] ** 2 * ca.sumsqr(g)
        return ca.vertcat(*outputs), penalty

    np.testing.assert_allclose(plan, ipopt_plan(recent, predict), atol=1e-4)
    assert np.abs(plan - our_plan(log, recent, regularisation=0)[0]).max() > 0.01


@pytest.mark.parametrize("forecast", [True, False])
def test_the_past_covers_a_dead_time_and_the_errors_are_those_of_fresh_data(forecast):
    model, fresh = Hankel(purpose=Purpose(HORIZON, forecast)).fit(record(1500, 0.05, 0, 7)), record(1500, 0.05, 1, 7)
    origins = fresh.origins(model.history, HORIZON)
    past, future = model.pasts(fresh, 0, origins), fresh.future(0, origins, HORIZON)
    errors = model.predict(0, past, future.inputs, model.expected(0, past, future.disturbances)) - future.outputs
    assert model.chosen["lags"] >= 8
    deviation = model.standard_deviation(past, future.inputs, future.disturbances)[0]
    np.testing.assert_allclose(deviation, errors.std(axis=0), rtol=0.1)


def test_no_window_crosses_a_gap():
    parts = [record(100, 0.0, seed) for seed in range(3)]
    signals = (np.concatenate([getattr(part, name) for part in parts], 1) for name in ("outputs", "inputs"))
    time = np.arange(300.0) + 50 * (np.arange(300) // 100)
    log = Log(SIGNALS, time, *signals, np.concatenate([part.disturbances for part in parts], 1))
    assert Hankel(purpose=Purpose(HORIZON, True)).fit(log).errors.max() < 1e-4


def test_it_takes_the_log_itself_and_no_other_model():
    task, tracking = GOAL.build(SIGNALS)
    log, briefing = record(200, 0.05), Briefing(SIGNALS, 1, HORIZON, tracking)
    observation, alone = Observation(0, 0.0, np.zeros((1, 2)), np.zeros((1, 1)), task), DeePC(None, briefing)
    with pytest.raises(InputError, match="training log"):
        alone.step(observation)
    alone.fit(log)
    given = DeePC(None, replace(briefing, model=Hankel(purpose=Purpose(HORIZON)).fit(log)))
    np.testing.assert_array_equal(alone.step(observation).inputs, given.step(observation).inputs)
    with pytest.raises(InputError, match="Persistence"):
        DeePC(None, replace(briefing, model=Persistence().fit(log)))


def test_an_experiment_may_name_it_by_label_or_as_a_controller(tmp_path):
    (path := tmp_path / "mine.yaml").write_text(
        "plant: {name: pendulum}\nmethods: {deepc: , deepc_forecast: , mine: {controller: {name: deepc}}}"
    )
    methods = read_experiment(path).points[0].methods
    assert [(method.model["name"], method.controller["name"]) for method in methods.values()] == [("deepc",) * 2] * 3
