"""The ARX family on systems whose equations are known."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from gpmpc.control.base import Briefing, Observation
from gpmpc.control.mpc import MPC
from gpmpc.evaluation.validation import predict_horizons, score
from gpmpc.logs.log import Log, Signals
from gpmpc.models.arx.fitting import Choice, Moments, solve
from gpmpc.models.arx.models import Arx, BilinearArx, RegimeArx
from gpmpc.models.arx.regressors import Columns
from gpmpc.models.base import Purpose
from gpmpc.problem.costs import Tracking
from gpmpc.problem.dynamics import Linearisation
from gpmpc.problem.task import make_task

SIGNALS = Signals(("room",), ("heat",), ("outside",), 3600.0)


def simulated(gain, rows=2000, seed=0, noise=0.01, outside=None):
    """y⁺ = 0.9 y + gain(outside) · u"""
    random = np.random.default_rng(seed)
    heat, room = random.uniform(0, 1, rows), np.zeros(rows)
    outside = random.uniform(-10, 15, rows) if outside is None else outside
    for k in range(rows - 1):
        room[k + 1] = 0.9 * room[k] + gain(outside[k]) * heat[k]
    signals = (signal[None, :, None] for signal in (room + random.normal(0, noise, rows), heat, outside))
    return Log(SIGNALS, 3600.0 * np.arange(rows), *signals)


def rmse(model, log):
    return np.array([row["rmse"] for row in score(predict_horizons(model, log, 48), log)])


def test_each_step_is_scikit_learns_ridge_on_its_own_columns():
    random = np.random.default_rng(0)
    matrix, targets = random.normal(size=(80, 5)), random.normal(size=(80, 2))
    columns = Columns(np.arange(5), np.zeros(5, int), np.zeros(5, int), np.array([0, 0, 0, 1, 1]))
    moments = Moments.of(np.column_stack([np.ones(80), matrix]), targets)
    weights = solve(moments, columns, np.ones(5, bool), np.arange(2), Choice(lag_order=1, ridge=0.1))
    for step, width in enumerate([3, 5]):
        reference = Ridge(alpha=0.1 * 80).fit(matrix[:, :width], targets[:, step])
        expected = np.r_[reference.intercept_, reference.coef_, np.zeros(5 - width)]
        np.testing.assert_allclose(weights[:, step], expected, atol=1e-12)


def test_recovers_a_system_across_a_gap():
    log = simulated(lambda _: 0.1, rows=200, noise=0).rows(np.r_[0:80, 120:200])
    model = Arx(Arx.Settings(lags=1), Purpose(horizon=1)).fit(log)
    past, idle = log.past(0, np.array([50]), model.history), np.zeros((1, 1, 1))
    rest = model.predict(0, past, idle, idle)
    assert (rest / past.outputs[0, -1]).item() == pytest.approx(0.9, abs=1e-3)
    assert (model.predict(0, past, idle + 1, idle) - rest).item() == pytest.approx(0.1, abs=1e-3)


def test_products_capture_a_gain_that_follows_the_weather():
    training, test = (simulated(lambda outside: 1 + 0.05 * outside, seed=seed) for seed in (0, 1))
    plain, bilinear = (rmse(kind(purpose=Purpose(forecast=True)).fit(training), test) for kind in (Arx, BilinearArx))
    assert bilinear.max() < 0.02 and plain.min() > 0.09


@pytest.mark.parametrize(("halved", "edges"), [(0.5, [0, 5]), (1.0, [])])
def test_finds_a_bands_edges_and_invents_none(halved, edges):
    log = simulated(lambda outside: halved if 0 < outside < 5 else 1.0)
    found = RegimeArx(purpose=Purpose(forecast=True)).fit(log).equations.regressors.gate_threshold.ravel()
    np.testing.assert_allclose(np.sort(found), edges, atol=0.1)


@pytest.mark.parametrize("delayed", [False, True])
def test_a_weekly_schedule_needs_no_forecast(delayed):
    hours = np.arange(2000)
    busy = 5.0 * ((hours % 24 >= 8) & (hours % 24 < 18) & ((hours // 24 + 3) % 7 < 5))
    training, test = (simulated(lambda level: 1 + 0.2 * level, seed=seed, outside=busy) for seed in (0, 1))
    model = BilinearArx(purpose=Purpose(delayed=delayed)).fit(training)
    errors = rmse(model, test)
    assert errors.max() < 0.03
    np.testing.assert_allclose(model.equations.errors.ravel(), errors, rtol=0.3)


@pytest.mark.parametrize(("adaptation", "offset"), [(0.05, 0.0), (0.0, 0.03)])
def test_a_lasting_bias_is_learned_away_in_closed_loop(adaptation, offset):
    model = Arx(Arx.Settings(lags=1, adaptation=adaptation)).fit(simulated(lambda _: 1.0))
    mpc, room = MPC(None, Briefing(SIGNALS, 1, 6, Tracking([5.0]), model)), np.full((1, 1), 5.0)
    task = make_task(inputs=1, outputs=1, input_lower=0, input_upper=1)
    for step in range(150):
        room = 0.9 * room + mpc.step(Observation(step, 0.0, room, np.zeros((1, 1)), task)).inputs + 0.03
    assert room.item() - 5 == pytest.approx(offset, abs=0.003)


def test_an_unmeasured_disturbance_gives_the_variance_that_it_causes():
    log = simulated(lambda outside: 1 + 0.05 * outside)  # the weather is uniform over 25 K, and cannot be predicted
    model, result = BilinearArx(purpose=Purpose(1, delayed=True)).fit(log), Linearisation.zeros(1, 1, 1, 1, modes=True)
    covariances = []
    for row in range(100, 200):
        past = model.pasts(log, 0, np.array([row]))
        expected = model.expected(0, past, log.disturbances[:, [row]])
        model.linearise(past, np.full((1, 1, 1), 0.8), expected, result)
        covariances.append(result.covariance[0, 0].copy())
    np.testing.assert_allclose(
        np.mean(covariances, axis=0), 0.05**2 * 25**2 / 12 * np.outer([1, 0.8], [1, 0.8]), rtol=0.3
    )


def under_feedback():
    """y⁺ = 0.9 y + 0.5 u + noise. A set point is all that moves u apart from y."""
    random, (room, heat) = np.random.default_rng(0), np.zeros((2, 6000))
    wanted, noise = random.normal(0, 0.15, 6000), random.normal(0, 0.1, 6000)
    for k in range(5999):
        heat[k] = wanted[k] - room[k]
        room[k + 1] = 0.9 * room[k] + 0.5 * heat[k] + noise[k]
    signals = (signal[None, :, None] for signal in (room, heat, random.normal(size=6000)))
    return Log(SIGNALS, 3600.0 * np.arange(6000), *signals)


def test_later_inputs_get_no_credit_for_the_noise_that_they_answer():
    model = Arx(None, Purpose(6)).fit(log := under_feedback())
    past, plans = model.pasts(log, 0, np.full(7, 100)), np.eye(7, 6)[..., None]
    outputs = model.predict(0, past, plans, np.zeros((7, 6, 1)))[:, -1, 0]
    np.testing.assert_allclose(outputs[:6] - outputs[6], 0.5 * 0.9 ** np.arange(5, -1, -1), atol=0.06)


def test_an_input_that_acts_within_its_row_is_not_taken_for_feedback():
    log = simulated(lambda _: 0.5)
    log = Log(SIGNALS, log.time, log.outputs + log.inputs, log.inputs, log.disturbances)
    errors = rmse(Arx(None, Purpose(3)).fit(log), log)
    assert errors[2] < 1.1 * errors[0]  # only the last row's own input is unknown
