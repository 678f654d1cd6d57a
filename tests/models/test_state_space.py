"""The state-space family against finite differences, SciPy's Riccati solver, a textbook filter and known systems."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.signal import lfilter

import gpmpc
from gpmpc.evaluation.validation import predict_free_run, predict_horizons
from gpmpc.models.base import Purpose
from gpmpc.models.state_space.assembly import assemble
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.filtering import carried_size, track
from gpmpc.models.state_space.neural import Neural
from gpmpc.models.state_space.penalties import MeanPoles, Poles
from gpmpc.models.state_space.record import Record, Timing
from gpmpc.models.state_space.sensitivities import run_lanes
from gpmpc.plants.standard.plants import QuadrupleTank
from gpmpc.problem.dynamics import Linearisation

A, B, C = np.array([[0.9, 0.2], [-0.1, 0.7]]), np.array([0.0, 0.5]), np.array([[1.0, 0.0]])
PROCESS, SENSOR = 0.05, 0.1


def log_of(outputs, inputs):
    signals = gpmpc.Signals(("y",), ("u",), (), 1.0, calendar=False)
    columns = (np.reshape(signal, (1, -1, 1)) for signal in (outputs, inputs))
    return gpmpc.Log(signals, np.arange(float(len(inputs))), *columns, np.empty((1, len(inputs), 0)))


def second_order(seed, rows=2000, delay=0, process=PROCESS):
    random, state, outputs = np.random.default_rng(seed), np.zeros(2), []
    inputs = np.repeat(random.uniform(-1, 1, rows // 4), 4)
    for applied in np.r_[np.zeros(delay), inputs][:rows]:
        outputs.append(state[0] + SENSOR * random.normal())
        state = A @ state + B * applied + process * random.normal(size=2)
    return log_of(outputs, inputs)


def bent(seed):
    """A lag, two steps late, behind a sensor that saturates."""
    random = np.random.default_rng(seed)
    inputs = np.repeat(random.uniform(-2, 2, 120), 5)
    return log_of(np.tanh(2 * lfilter([0, 0, 0, 0.2], [1, -0.8], inputs)) + 0.01 * random.normal(size=600), inputs)


@cache
def linear(delay=0, process=PROCESS):
    return gpmpc.fit(second_order(0, delay=delay, process=process), "state_space", horizon=20)


@cache
def network():
    return gpmpc.fit(bent(0), "neural", horizon=8)


def step_response(model, log, steps):
    past, none = model.pasts(log, 0, np.array([100])), np.empty((1, steps, 0))
    return np.subtract(*(model.predict(0, past, np.full((1, steps, 1), level), none) for level in (1.0, 0.0))).ravel()


def true_response(steps):
    return np.cumsum([C @ np.linalg.matrix_power(A, step) @ B for step in range(steps)])


def optimal_filter():
    covariance = solve_discrete_are(A.T, C.T, PROCESS**2 * np.eye(2), SENSOR**2)
    variance = (C @ covariance @ C.T).item() + SENSOR**2
    return covariance @ C.T / variance, variance


def differences(function, point):
    return np.stack(
        [(function(point + nudge) - function(point - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(len(point))], -1
    )


def random_weights(random, size):
    return Weights(*(size * random.normal(size=shape) for shape in ((3, 10), (4, 6), (2, 6), (2, 4), (3, 2))))


def test_sensitivities_agree_with_differences():
    random = np.random.default_rng(0)
    weights, outputs, exogenous = random_weights(random, 0.3), *random.normal(size=(2, 25, 2))
    restarts, point = random.random((25, 3)) < 0.2, np.r_[weights.flat(), random.normal(size=3)]

    def errors(point, jacobian):
        given = weights.filled(point[:-3]), point[-3:], outputs, exogenous, restarts
        return run_lanes(*given, np.ones((25, 3, 2)), jacobian)[0].ravel()

    errors(point, jacobian := np.empty((150, len(point))))
    np.testing.assert_allclose(jacobian, -differences(lambda at: errors(at, np.empty((0, 0))), point), atol=1e-6)


@pytest.mark.parametrize("poles", [Poles(0.05, 0.5, 0.2), MeanPoles(0.0, 0.2, np.cos(np.arange(30.0)).reshape(5, 6))])
def test_the_penalty_on_poles_has_the_slopes_of_its_differences(poles):
    weights = random_weights(np.random.default_rng(1), 1.0)
    residuals, slopes = poles(weights)
    assert len(residuals) > 1
    np.testing.assert_allclose(slopes, differences(lambda at: poles(weights.filled(at))[0], weights.flat()), atol=1e-4)


def test_without_loads_the_filter_is_the_textbook_one_even_with_missing_readings():
    log, (gain, variance) = second_order(1, 200), optimal_filter()
    weights = Weights.linear(A, B[:, None], np.zeros(2), C, np.zeros(1), gain)
    unit = np.array([[[0.0], [1.0], [1.0]]])
    model = assemble([Record.of(log, 0, Timing((0,)))], [[weights]])
    covariance = np.zeros_like(model.start_covariance)
    covariance[..., :2, :2] = np.eye(2)
    still = {"drift": 0 * model.drift, "start": 0 * model.start, "settling": 0 * model.settling}
    noise = np.full_like(model.noise, variance)
    model = model._replace(output_scale=unit, exogenous_scale=unit, start_covariance=covariance, noise=noise, **still)
    readings, means = log.outputs[0].copy(), np.empty((200, 2))
    readings[[5, 50, 51, 52]] = np.nan
    track(model, 0, readings, log.inputs[0], np.empty(carried_size(model)), means)

    state, doubt = np.zeros(2), np.eye(2) + solve_discrete_are(A.T, C.T, PROCESS**2 * np.eye(2), SENSOR**2)
    doubt -= variance * gain @ gain.T
    for row in range(1, 200):
        state, doubt = A @ state + B * log.inputs[0, row - 1], A @ doubt @ A.T + PROCESS**2 * np.eye(2)
        if np.isfinite(readings[row, 0]):
            own = doubt[:, 0] / (doubt[0, 0] + SENSOR**2)
            state, doubt = state + own * (readings[row, 0] - state[0]), doubt - np.outer(own, doubt[0])
        np.testing.assert_allclose(means[row], state, atol=1e-8)


def test_finds_a_known_system_and_predicts_as_well_as_its_kalman_filter():
    model, test = linear(), second_order(1)
    assert model.chosen["order"] == 2
    np.testing.assert_allclose(step_response(model, test, 20), true_response(20), atol=0.06)
    predictions = predict_horizons(model, test, 50)
    errors = (predictions.outputs[0] - test.outputs[0, predictions.rows])[..., 0]
    assert errors[:, 0].std() == pytest.approx(np.sqrt(optimal_filter()[1]), rel=0.04)
    stated = model.standard_deviation(None, np.zeros((1, 20, 1)), None)[0, :, 0]
    assert np.mean(np.abs(errors) < 1.645 * stated) == pytest.approx(0.9, abs=0.04)


def test_finds_a_long_dead_time():
    response = step_response(linear(delay=12), second_order(1, delay=12), 20)
    np.testing.assert_allclose(response, np.r_[np.zeros(12), true_response(8)], atol=0.06)
    assert not response[:10].any()


def test_gaps_do_not_spoil_the_fit():
    log = second_order(0)
    model = gpmpc.fit(log.rows(np.arange(len(log)) % 50 < 35), "state_space")
    np.testing.assert_allclose(step_response(model, log, 20), true_response(20), atol=0.1)


def test_an_unstable_plant_is_learned_from_a_log_under_feedback():
    random, state, rows = np.random.default_rng(0), 0.0, []
    for _ in range(1500):
        reading = state + 0.05 * random.normal()
        rows.append((reading, applied := -0.7 * reading + 0.3 * random.normal()))
        state = 1.2 * state + applied + 0.02 * random.normal()
    log = log_of(*np.array(rows).T.copy())
    np.testing.assert_allclose(step_response(gpmpc.fit(log, "state_space"), log, 3), [1, 2.2, 3.64], rtol=0.05)


@pytest.mark.parametrize("name", ["state_space", "neural"])
def test_a_known_sign_holds_against_the_log(name):
    log = second_order(0, 200)
    assert step_response(gpmpc.fit(log, name, signs={"u": "-"}), log, 6).max() < 0.01
    assert step_response(gpmpc.fit(log, name, signs={"u": "+"}), log, 6)[-1] == pytest.approx(true_response(6)[-1], 0.2)


def test_hidden_layers_learn_a_saturating_sensor():
    def error(model):
        return np.std(predict_free_run(model, bent(1), 49).outputs.ravel() - bent(1).outputs[0, 50:, 0])

    assert error(network()) < 0.03 < 0.15 < error(gpmpc.fit(bent(0), "state_space"))


def test_a_network_is_not_used_on_a_linear_plant():
    model = gpmpc.fit(second_order(0, 300), "neural")
    assert model.chosen["networks"] == 0 and model.affine


def test_nor_where_one_of_many_gains_a_little_on_the_loads():
    # Here the best networks would cost 2.6 times as much as the linear model, as plans leave the log's range.
    log = QuadrupleTank(QuadrupleTank.Settings(), 100).training_log()
    assert Neural(purpose=Purpose(horizon=30, seed=100)).fit(log).affine


def test_a_network_with_a_dead_time_has_the_slopes_of_its_differences():
    model, none = network(), np.empty((1, 8, 0))
    assert model.chosen["networks"] and model.chosen["delays"]["u"]
    past, plan = model.pasts(bent(1), 0, np.array([100])), np.linspace(-1, 1, 8)
    model.linearise(past, plan.reshape(1, 8, 1), none, result := Linearisation.zeros(1, 8, 1, 1))
    slopes = differences(lambda at: model.predict(0, past, at.reshape(1, 8, 1), none).ravel(), plan)
    np.testing.assert_allclose(result.sensitivity[0], slopes, atol=1e-6)


def controller_of(model):
    return gpmpc.LiveController(model, gpmpc.Goal(reference={"y": 0.5}, bounds={"u": (-3, 3)}, rate_weight={"u": 0.1}))


def closed_loop(controller, load, missing=(), steps=300):
    random, state, outputs = np.random.default_rng(2), np.zeros(2), []
    for step in range(steps):
        reading = None if step in missing else state[0] + SENSOR * random.normal()
        state = A @ state + B * (controller.step({"y": reading}).inputs["u"] + load * (step >= 100))
        outputs.append(state[0] - 0.5)
    return np.array(outputs)


def test_a_load_that_the_log_never_showed_leaves_no_error_and_none_costs_nothing():
    model = linear(process=0.0)
    assert np.abs(closed_loop(controller_of(model), 1.0)[200:].mean()) < 0.02
    assert np.sqrt(np.mean(closed_loop(controller_of(model), 0.0)[50:] ** 2)) < SENSOR / 4


def test_control_goes_on_through_missing_readings():
    errors = closed_loop(controller_of(linear(process=0.0)), 1.0, missing={0, *range(200, 210), 250})
    assert np.abs(errors[190:]).max() < 2 * SENSOR


@pytest.mark.parametrize("model", [linear, network])
def test_a_controller_has_the_state_of_validation_and_keeps_it_in_its_file(model, tmp_path):
    log, model = bent(1), model()
    controller = gpmpc.LiveController(
        model, gpmpc.Goal(reference={"y": 0}, bounds={"u": (-2, 2)}), history=log.rows(slice(20))
    )
    for row in range(20, 40):
        controller.step({"y": log.outputs[0, row, 0]}, applied={"u": log.inputs[0, row - 1, 0]})
    past, plan = model.pasts(log, 0, np.array([39])), controller.plan["u"].reshape(1, -1, 1)
    np.testing.assert_allclose(controller.plan["y"], model.predict(0, past, plan, plan[..., :0]).ravel(), atol=0.02)
    controller.save(tmp_path / "controller.npz")
    loaded = gpmpc.LiveController.load(tmp_path / "controller.npz")
    assert loaded.step({"y": 0.3}).inputs == pytest.approx(controller.step({"y": 0.3}).inputs, abs=1e-3)


def test_a_file_whose_arrays_do_not_fit_is_refused(tmp_path):
    gpmpc.save_model(linear(), path := tmp_path / "model.npz")
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"learned/loading": arrays["learned/loading"][:, :, :1]})
    with pytest.raises(gpmpc.InputError, match="damaged"):
        gpmpc.load_model(path)


def test_a_log_of_other_signals_is_refused():
    log = second_order(0, 100)
    with pytest.raises(gpmpc.InputError, match=r"the log has \[2, 1, 0\]"):
        linear().pasts(replace(log, outputs=np.tile(log.outputs, 2)), 0, np.array([50]))


def test_a_log_that_ends_in_lone_rows_has_the_errors_of_the_rest():
    log = second_order(0, 3400)
    model = gpmpc.fit(replace(log, time=log.time + np.maximum(np.arange(3400) - 300, 0)), "state_space")
    assert model.errors[0, 0, 0] == pytest.approx(np.sqrt(optimal_filter()[1]), rel=0.2)


def test_each_origin_is_filtered_from_the_start_of_its_own_stretch():
    log, origins = second_order(1, 200), np.array([170, 3, 50, 49, 160])
    states = linear().pasts(replace(log, time=log.time + np.arange(200) // 50), 0, origins).state
    for origin, state in zip(origins, states, strict=True):
        alone = linear().last_state(log.rows(slice(origin // 50 * 50, origin + 1)), 0)
        np.testing.assert_array_equal(state, alone[: len(state)])


def test_a_delay_that_leaves_no_rows_is_refused():
    with pytest.raises(gpmpc.InputError, match="delay"):
        gpmpc.fit(second_order(0, 100), "state_space", delays={"u": 100})


@pytest.mark.parametrize("name", ["state_space", "neural"])
def test_a_log_of_short_stretches_or_without_noise_can_be_fitted(name):
    inputs = np.random.default_rng(0).normal(size=200)
    exact = log_of(lfilter([0, 1], [1, -0.5], inputs), inputs)
    for log in (exact.rows(slice(33)), replace(exact, time=exact.time + np.arange(200) // 3)):
        model = gpmpc.fit(log, name)
        np.testing.assert_allclose(step_response(model, exact, 3), [1, 1.5, 1.75], atol=0.02)
        assert np.isfinite(model.errors).all()


def test_an_input_that_shows_in_its_own_row_is_not_taken_to_be_late():
    random = np.random.default_rng(0)
    inputs = random.normal(size=2000)
    log = log_of(lfilter([1, 0, 0.3, 0.3], [1, -0.8], inputs) + 0.05 * random.normal(size=2000), inputs)
    assert step_response(gpmpc.fit(log, "state_space"), log, 1) == pytest.approx(0.8, abs=0.35)


def test_far_into_a_long_log_the_filter_runs_only_over_a_lead(monkeypatch):
    random, rows = np.random.default_rng(0), 30_000
    inputs = random.normal(size=(1, rows, 1))
    outputs = lfilter([0, 0.1, 0.1], [1, -1.5, 0.6], inputs, axis=1) + 0.1 * random.normal(size=inputs.shape)
    signals = gpmpc.Signals(("y",), ("u",), (), 1.0, calendar=False)
    log = gpmpc.Log(signals, np.arange(rows, dtype=float), outputs, inputs, inputs[..., :0])
    model, origins, filtered = gpmpc.fit(log.rows(slice(1500)), "state_space"), np.array([29_000, 50, 20_000]), []
    future, track = log.future(0, origins, 6), model._track

    def predicted():
        return model.predict(0, model.pasts(log, 0, origins), future.inputs, future.disturbances)

    monkeypatch.setattr(model, "_track", lambda *given: filtered.append(len(given[-1])) or track(*given))
    quick = predicted()
    assert sum(filtered) < 1100
    monkeypatch.setattr("gpmpc.models.state_space.family.WHOLE_ROWS", rows)
    np.testing.assert_allclose(quick, predicted(), atol=0.01)


def hardening_spring(seed, rows):
    random, position, speed, outputs = np.random.default_rng(seed), 0.0, 0.0, []
    inputs = lfilter([0.3, 0.3], [1, -0.4], random.normal(size=rows))
    for force in inputs:
        outputs.append(position + 0.01 * random.normal())
        for _ in range(5):
            speed += 0.11 * (force - 0.1 * speed - position - 0.6 * position**3)
            position += 0.11 * speed
    return log_of(outputs, inputs)


def test_a_network_learns_a_spring_whose_pitch_follows_its_swing():
    test = hardening_spring(1, 1000)
    predictions = predict_horizons(gpmpc.fit(hardening_spring(0, 5000), "neural", horizon=10), test, 50)
    errors = predictions.outputs[0] - test.outputs[0, predictions.rows]
    assert errors[:, -1].std() < 0.03  # the sensor alone has 0.01
