"""`known_model` against a textbook Kalman filter, on a `SimplePlant` with everything that one can have."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.signal import lfilter

import gpmpc
from gpmpc.control.base import Controller, Decision
from gpmpc.control.kalman import ExtendedKalmanFilter
from gpmpc.control.known_model import KnownModel
from gpmpc.control.oracles import Oracle
from gpmpc.control.rule_based import RuleBased
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.evaluation.sight import Sight
from gpmpc.models.forecaster import first_variance
from gpmpc.plants.building.plant import Building
from gpmpc.registry import resolve

# The third state is the load.
A, B = np.array([[0.8, 0.3, 0], [0, 0.7, 0.5], [0, 0, 0.9]]), np.array([0.2, 0.6, 0])
C, WIND = np.array([[1.0, 1, 0], [2, -1, 0]]), np.array([0.4, 0, 0])
PROCESS, SENSORS = np.array([0.02, 0.05, 0.1]), np.array([0.1, 0.3])


class Linear(gpmpc.SimplePlant):
    class Settings(gpmpc.SimplePlant.Settings):
        steps: int = 80

    signals = gpmpc.Signals(("sum", "difference"), ("u",), ("wind",), 1.0, calendar=False)
    unmeasured = ("load",)
    start = (0.0, 0.0)

    def equations(self, state, inputs, disturbances):
        wind, load = disturbances
        return (A @ np.r_[state, load] + B * inputs + WIND * wind)[:2]

    def output_function(self, state):
        return C[:, :2] @ state

    def disturbances(self, time, random):
        return np.sin(time / 9), lfilter([1], [1, -0.9], random.normal(0, PROCESS[2], len(time)))

    def goal(self, time):
        return gpmpc.Goal({"u": (-3, 3)}, {"sum": 2.0 * (time > 20)}, {"u": 0.05})


def linear(**changes):
    noise = {"sensor_noise": {"sum": 0.1, "difference": 0.3}, "state_noise": PROCESS[:2].tolist()}
    return Linear(Linear.Settings(**noise | changes))


def run(plant, kind, scenario=None, observer=None, horizon=4):
    return run_closed_loop(plant, scenario or plant.scenario(), Entrant(kind, horizon=horizon), observer=observer)


def test_a_subclass_s_own_settings_do_not_change_its_logs_unnoticed():
    class Own(Linear):
        class Settings(Linear.Settings):
            process_noise: float = 0.5
            amplitude: float = 3.0

    class Clashing(Linear):
        class Settings(Linear.Settings):
            excitation: float = 2.0

    np.testing.assert_array_equal(Own().training_log().outputs, Linear().training_log().outputs)
    with pytest.raises(gpmpc.InputError, match="excitation"):
        Clashing().check(4)


def test_the_filter_is_the_kalman_filter_on_a_linear_plant():
    mean, covariance, random = np.ones(3), np.diag([4.0, 1, 2]), np.random.default_rng(0)
    ours = ExtendedKalmanFilter(mean, covariance, PROCESS**2, SENSORS**2)
    for step, readings in enumerate(random.normal(size=(30, 2))):
        seen = np.array([step != 7, True])
        ours.correct(lambda x: x @ C.T, np.where(seen, readings, np.nan))
        gain = covariance @ C[seen].T @ np.linalg.inv(C[seen] @ covariance @ C[seen].T + np.diag(SENSORS[seen] ** 2))
        mean, covariance = mean + gain @ (readings - C @ mean)[seen], covariance - gain @ C[seen] @ covariance
        np.testing.assert_allclose(ours.mean, mean, atol=1e-8)
        np.testing.assert_allclose(ours.covariance, covariance, atol=1e-8)
        ours.predict(lambda x: x @ A.T + B)
        mean, covariance = A @ mean + B, A @ covariance @ A.T + np.diag(PROCESS**2)


def test_it_finds_the_steady_kalman_filter_of_a_plant_by_itself():
    seen = []
    result = run(
        linear(), KnownModel, observer=lambda c, o: seen.append((o, np.r_[c.observer.state[0], c.expected[0, 0, 1]]))
    )
    covariance = solve_discrete_are(A.T, C.T, np.diag(PROCESS**2), np.diag(SENSORS**2))
    gain = covariance @ C.T @ np.linalg.inv(C @ covariance @ C.T + np.diag(SENSORS**2))
    mean = np.zeros(3)
    for (observation, estimate), inputs in zip(seen, result.inputs[0], strict=True):
        mean = mean + gain @ (observation.outputs[0] - C @ mean)
        if observation.step > 20:
            np.testing.assert_allclose(estimate, mean, atol=0.015)
        mean = A @ mean + B * inputs + WIND * observation.disturbances[0]


def test_late_disturbances_do_not_mislead_the_filter_and_coming_ones_are_foreseen():
    plant, errors = linear(sensor_noise=0.001), []

    def watch(controller, observation):
        state = np.linalg.solve(C[:, :2], observation.outputs[0])
        wind = np.sin((observation.time + np.arange(4)) / 9)
        load = controller.expected[0, 0, 1]
        errors.append(
            [np.abs(controller.expected[0, :, 0] - wind).max(), load, *(controller.observer.state[0] - state)]
        )

    for delayed in (False, True):
        run_closed_loop(
            plant, plant.scenario(), Entrant(KnownModel, horizon=4, sight=Sight(delayed=delayed)), observer=watch
        )
    on_time, late = np.reshape(errors, (2, 80, -1))
    assert late[5:, 0].max() < 0.05  # holding the last value would be off by 0.44
    np.testing.assert_allclose(late[:, 1:], on_time[:, 1:], atol=1e-6)


def test_it_lies_between_the_oracle_and_the_rule():
    oracle, known, rule = (run(linear(), kind).costs.sum() for kind in (Oracle, KnownModel, RuleBased))
    assert oracle < known < 0.5 * rule


def test_it_knows_the_plant_only_through_the_readings():
    plant = resolve("plant", "cstr")()
    scenario = replace(plant.scenario(), steps=40)

    def inputs(kind, **changes):
        return run(plant, kind, replace(scenario, episode=scenario.episode._replace(**changes))).inputs.ravel()

    loaded = scenario.episode.exogenous + 4 * (np.arange(400) >= 20)[:, None]
    for changes, first_felt in (({"exogenous": loaded}, 21), ({"state": np.array([[350, 0.45]])}, 1)):
        assert np.flatnonzero(inputs(KnownModel, **changes) != inputs(KnownModel))[0] == first_felt
        assert np.flatnonzero(inputs(Oracle, **changes) != inputs(Oracle))[0] < first_felt
    assert not np.array_equal(inputs(KnownModel, sensor_noise=0 * scenario.episode.sensor_noise), inputs(KnownModel))


@pytest.mark.parametrize(("name", "horizon"), [("quad_tank", 30), ("cstr", 10), ("transmission", 20), ("ph", 10)])
def test_without_noise_or_a_load_it_is_the_oracle(name, horizon):
    kind = resolve("plant", name)
    plant = kind(kind.Settings(sensor_noise=0, load=0, steps=60))
    known, oracle = (run(plant, each, horizon=horizon).costs.sum() for each in (KnownModel, Oracle))
    assert known == pytest.approx(oracle, rel=1e-3)


def test_noise_goes_where_it_belongs():
    quiet = {"excitation": "steps", "training_steps": 2000}
    exact, sensed, shaken = (
        linear(**quiet, **noise).training_log().outputs[0]
        for noise in ({"sensor_noise": 0, "state_noise": 0}, {"state_noise": 0}, {"sensor_noise": 0})
    )
    np.testing.assert_allclose((sensed - exact).std(axis=0), SENSORS, rtol=0.05)
    states = (shaken - exact) @ np.linalg.inv(C[:, :2]).T
    np.testing.assert_allclose((states[1:] - states[:-1] @ A[:2, :2].T).std(axis=0), PROCESS[:2], rtol=0.05)


def test_no_method_is_shown_the_load():
    class Spy(Controller):
        def step(self, observation):
            shown.update({observation.disturbances.shape[-1], observation.forecast.shape[-1]})
            shown.add(self.briefing.warm_up.disturbances.shape[-1])
            return Decision(np.zeros((1, 1)))

    plant, shown = linear(), set()
    run_closed_loop(plant, plant.scenario(), Entrant(Spy, forecast=True))
    log = plant.training_log()
    assert shown == {1} and np.array_equal(log.disturbances.ravel(), np.sin(log.time / 9))


@pytest.mark.parametrize(
    ("members", "settings", "message"),
    [
        ({}, {"sensor_noise": {"summ": 1}}, "sensor_noise: 'summ' is not.*sum"),
        ({}, {"state_noise": [1, 2, 3]}, "has 2 states, but there are 3 values"),
        ({"output_function": lambda _, state: state[0]}, {}, "output_function gave 1 outputs, not 2"),
        ({"unmeasured": "load"}, {}, "unmeasured must be a tuple"),
        ({"unmeasured": ()}, {}, r"disturbances must give finite numbers of shape \(1, "),
    ],
)
def test_mistakes_are_named(members, settings, message):
    with pytest.raises(gpmpc.InputError, match=message):
        type("Wrong", (Linear,), members)(Linear.Settings(**settings)).check(5)


def test_it_hedges_against_the_sun_that_it_cannot_yet_see():
    plant, seen = Building(Building.Settings(training_months=(2,), test_days=2), seed=100), []

    def watch(controller, observation):
        expected, covariance = controller.expected[0, 0, 1], controller._linearisation.covariance[0, 0]
        seen.append((first_variance(controller.model.forecaster, 0, 1, observation.time, expected), covariance[0, 0]))

    run_closed_loop(plant, plant.scenario(), Entrant(KnownModel, sight=Sight(delayed=True)), observer=watch)
    variance, curvature = max(seen)
    # The blinds let in a share of one disturbance, so the curvature along them comes from that one's variance alone.
    assert 0 < curvature == pytest.approx(plant.dynamics.Bvu[0, 0, 1] ** 2 * variance, rel=0.02)
