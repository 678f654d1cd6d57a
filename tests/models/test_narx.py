from dataclasses import replace

import numpy as np
import pytest

from gpmpc.errors import InputError
from gpmpc.evaluation.validation import predict_free_run, score
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Log, Signals
from gpmpc.models.base import Purpose
from gpmpc.models.narx.equations import weight_slopes
from gpmpc.models.narx.fitting import cut_windows, first_guess
from gpmpc.models.narx.model import Narx
from gpmpc.models.narx.state import StateLayout
from gpmpc.problem.dynamics import simulate

SIGNALS = Signals(("y",), ("u",), (), 900.0, calendar=False)
FIRST_ORDER = {"lags": 1, "averages": 0, "products": 0}


def record(step, seed=0, rows=1000, noise=0.0, hold=10):
    random = np.random.default_rng(seed)
    inputs, outputs = np.repeat(random.random(rows // hold), hold), np.zeros(rows)
    for k in range(rows - 1):
        outputs[k + 1] = step(outputs[k], inputs[k])
    outputs += random.normal(0, noise, rows)
    return Log(SIGNALS, 900.0 * np.arange(rows), outputs[None, :, None], inputs[None, :, None], np.empty((1, rows, 0)))


def fit(log, **settings):
    return Narx(Narx.Settings(**settings), Purpose(forecast=True)).fit(log)


def free_run_error(model, log):
    return score(predict_free_run(model, log), log)[0]["rmse"]


def coefficients(model):
    """Of y and u in one step."""
    points = np.array([[0.5, 0.5], [0.6, 0.5], [0.5, 0.6]])
    outputs = simulate(model.dynamics, 0, points[:, :1].copy(), points[:, None, 1:].copy(), np.empty((3, 1, 0)), 1)
    return (outputs[1:, 0, 0] - outputs[0, 0, 0]) / 0.1


def test_recovers_a_linear_system_across_a_gap():
    log = record(lambda y, u: 0.9 * y + 0.1 * u, rows=200).rows(np.r_[:80, 120:200])
    np.testing.assert_allclose(coefficients(fit(log, **FIRST_ORDER)), [0.9, 0.1], atol=1e-4)


def test_windows_do_not_lock_onto_a_period():
    log, layout = record(lambda y, u: u, rows=4010), StateLayout(SIGNALS, Lags(), 0, 0)
    log.outputs[0, :, 0] = np.arange(4010) % 4
    for count in range(990, 1010):  # one of these would be every fourth row
        phases = cut_windows(log, layout, 1, count).states[:, 0].astype(int)
        assert np.bincount(phases, minlength=4).min() > 0.2 * count


def test_sensor_noise_does_not_bias_it_as_it_does_least_squares():
    log = record(lambda y, u: 0.9 * y + 0.1 * u, noise=0.08, rows=3000)
    y, u = log.outputs[0, :, 0], log.inputs[0, :, 0]
    least_squares = np.linalg.lstsq(np.column_stack([y, u, np.ones(len(y))])[:-1], y[1:])[0]
    assert least_squares[0] < 0.8
    assert coefficients(fit(log, **FIRST_ORDER))[0] == pytest.approx(0.9, abs=0.03)


def test_an_unstable_plant_is_learned_and_not_the_controller_that_held_it():
    random, (outputs, inputs) = np.random.default_rng(0), np.zeros((2, 1500))
    dither, load = np.repeat(random.uniform(-1, 1, 375), 4), np.repeat(random.uniform(-0.2, 0.2, 30), 50)
    for k in range(1499):
        inputs[k] = dither[k] - 4 * outputs[k]
        outputs[k + 1] = 1.15 * outputs[k] + 0.1 * (inputs[k] + load[k]) + random.normal(0, 0.02)
    log = replace(record(min, rows=1500), outputs=outputs[None, :, None], inputs=inputs[None, :, None])
    assert coefficients(fit(log, **FIRST_ORDER)) == pytest.approx([1.15, 0.1], abs=0.02)
    assert coefficients(fit(log, **FIRST_ORDER, simulation_steps=128))[0] < 1.05


def test_products_are_chosen_where_they_are_needed_and_not_elsewhere():
    def bilinear(y, u):
        return 0.95 * y + 0.3 * u * (1 - y)

    model = fit(record(bilinear, noise=0.002))
    test = record(bilinear, seed=1)
    assert free_run_error(model, test) < 0.3 * free_run_error(fit(record(bilinear, noise=0.002), products=0), test)
    assert fit(record(lambda y, u: 0.9 * y + 0.1 * u, noise=0.01)).structure.products == 0


@pytest.mark.parametrize("given", [{}, {"y": (0.0, 0.6)}], ids=["seen in the log", "given"])
def test_keeps_to_the_range_of_a_saturating_output(given):
    def overflowing(y, u):
        return min(0.9 * y + 0.1 * u, 0.6)

    model, test = fit(record(overflowing), output_range=given), record(overflowing, seed=1)
    assert predict_free_run(model, test).outputs.max() == 0.6
    assert free_run_error(model, test) < 0.002


def test_a_range_for_an_unknown_output_is_refused():
    with pytest.raises(InputError, match=r"no output 'Y'\. Did you mean 'y'"):
        fit(record(lambda y, u: u), output_range={"Y": (0, 1)})


def busy_log():
    random = np.random.default_rng(0)
    signals = replace(SIGNALS, outputs=("a", "b"), inputs=("u", "v"), disturbances=("d",), calendar=True)
    walks = random.normal(size=(1, 400, 5)).cumsum(axis=1)
    return Log(signals, 900.0 * np.arange(400), *(part.copy() for part in np.split(walks, [2, 4], axis=2)))


def test_slopes_along_the_weights_agree_with_finite_differences():
    log = busy_log()
    layout = StateLayout(log.signals, Lags(3, 2), averages=2, harmonics=1)
    model = first_guess(log, layout, 4, np.array([[-np.inf, np.median(log.outputs[..., 0])], [-np.inf, np.inf]]), 400)
    windows = cut_windows(log, layout, 8, 80)
    slopes = weight_slopes(model, *windows[:3])
    for column, nudge in enumerate(1e-7 * np.eye(model.weights.size).reshape(-1, *model.weights.shape)):
        above, below = (windows.errors(model._replace(weights=model.weights + sign * nudge)) for sign in (1, -1))
        np.testing.assert_allclose(slopes[..., column], (above - below) / 2e-7, atol=1e-4, rtol=1e-5)


def test_the_state_ages_into_the_state_that_the_next_row_gives():
    log = busy_log()
    layout = StateLayout(log.signals, Lags(3, 2), averages=3, harmonics=2)
    # So near the start, the whole past is in the window, and the averages are exact.
    now, following = layout.states(log.past(0, np.array([30, 31]), layout.history))
    point, aged = np.r_[now, log.inputs[0, 30], log.disturbances[0, 30]], np.zeros_like(now)
    links, gains = layout.ageing()
    np.add.at(aged, links[:, 0], gains * point[links[:, 1]])
    np.testing.assert_allclose(aged[2:], following[2:], atol=1e-10)
