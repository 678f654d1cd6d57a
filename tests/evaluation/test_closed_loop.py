"""The closed loop's score and measures, against sums done by hand."""

from typing import ClassVar

import numpy as np
import pytest

from gpmpc.control.base import Controller, Decision
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import DivergedError, Entrant, run_closed_loop
from gpmpc.evaluation.measures import measure
from gpmpc.evaluation.sight import Forecaster, Sight
from gpmpc.logs.log import Log, Signals
from gpmpc.plants.base import Plant, Rule, Scenario
from gpmpc.plants.pendulum import Pendulum
from gpmpc.problem.costs import Tracking
from gpmpc.problem.task import make_task


class StuckRoom(Plant):
    """It stays at 20 °C, under a bound of 21 °C. Its disturbance is the number of the step."""

    rule = Rule(np.zeros((1, 1)), np.zeros((1, 1)), np.zeros((1, 1)))
    training_log = validation_logs = None

    def __init__(self, minutes=60):
        super().__init__()
        self.signals = Signals(("room",), ("heat",), ("count",), 60.0 * minutes)
        self.steps = 24 * 60 // minutes

    def advance(self, state, inputs, exogenous):
        return state

    def scenario(self):
        rows = np.arange(self.steps + 5.0)
        episode = self.episode("run", rows * self.signals.step_seconds, np.array([20.0]), rows[:, None], 0.5)
        bounds = {"input_lower": 0, "input_upper": 2, "output_lower": 21}
        costs = {"price": 3, "input_weight": 0.5, "violation_price": 7, "violation_weight": 4, "power_weight": 10}
        task = make_task(inputs=1, outputs=1, power_reference=1.0, **bounds, **costs)
        return Scenario(self.steps, episode, task, Tracking([23.0], weight=1, weight_below=2), np.zeros(len(rows)))


class Greedy(Controller):
    answer = 5.0
    seen: ClassVar[list] = []

    def step(self, observation):
        self.seen.append(observation)
        observation.task.price[:] = self.briefing.discomfort.arrays.weight_below[:] = 0  # tries to mark its own work
        return Decision(np.full((1, 1), self.answer))


def run(plant, sight=None, kind=Greedy, **more):
    Greedy.seen.clear()
    scenario = plant.scenario()
    result = run_closed_loop(plant, scenario, Entrant(kind, sight=sight, **more))
    return measure(result, scenario, plant)


@pytest.mark.parametrize("minutes", [5, 15, 60])
def test_measures_do_not_depend_on_the_time_step(minutes):
    row = run(StuckRoom(minutes))
    assert (row["energy"], row["violation"], row["peak_power"], row["travel"]) == pytest.approx((48, 24, 2, 0))


def test_the_true_state_and_the_clipped_input_are_scored():
    row = run(StuckRoom())
    parts = [row[f"cost_{part}"] for part in ("energy", "tracking", "violation", "network")]
    assert parts == pytest.approx(24 * np.array([3 * 2 + 0.5 * 4, 2 * 9, 7 + 4, 10 / 2]))
    assert row["cost"] == pytest.approx(sum(parts))


def test_a_nan_input_fails_the_run():
    with pytest.raises(DivergedError, match="Step 0"):
        run(StuckRoom(), kind=type("Broken", (Greedy,), {"answer": np.nan}))


def test_a_horizon_past_the_data_is_refused_with_the_rows_needed():
    with pytest.raises(InputError, match="need 47 rows"):
        run(StuckRoom(), horizon=24)


@pytest.mark.parametrize(("delayed", "latest"), [(False, 10), (True, 9)])
def test_what_is_seen_of_the_disturbances(delayed, latest):
    run(StuckRoom(), Sight(delayed=delayed), forecast=True, horizon=3)
    assert Greedy.seen[10].disturbances.item() == latest
    assert Greedy.seen[10].forecast.ravel().tolist() == [10, 11, 12]


@pytest.mark.parametrize(("told", "pulse"), [(False, 0.0), (True, -0.5)])
def test_pulses_are_a_surprise_unless_the_method_is_told(told, pulse):
    run(Pendulum(), told=told, forecast=True)
    assert Greedy.seen[74].disturbances.item() == Greedy.seen[72].forecast[0, 2, 0] == pulse


def test_forecast_errors_grow_with_lead_time_and_keep_collinear_signals_collinear():
    weather = np.random.default_rng(0).normal(0, 2, (1, 20_000, 1)) * [1.0, 3.0]
    log = Log(Signals((), (), ("a", "b"), 1.0), np.arange(20_000.0), weather[..., :0], weather[..., :0], weather)
    origins = np.arange(19_000)
    issued = Forecaster(weather, Sight(forecast_error=0.25), log, seed=0).issue(origins, 6)[0]
    error = issued - weather[0][origins[:, None] + np.arange(6)]
    np.testing.assert_allclose(error[..., 0].std(axis=0), 0.5 * np.sqrt(1 - 0.8 ** (2 * np.arange(6))), atol=0.04)
    np.testing.assert_allclose(issued[..., 1], 3 * issued[..., 0], atol=1e-9)


def test_every_method_meets_the_same_noise_whatever_it_does_and_draws():
    class Gambler(Greedy):
        def step(self, observation):
            self.answer = np.random.uniform(0, 2)  # noqa: NPY002  (as a careless plug-in would)
            return super().step(observation)

    def measured(kind):
        run(StuckRoom(), kind=kind)
        return [observation.outputs.item() for observation in Greedy.seen]

    assert measured(Gambler) == measured(Greedy)
    assert len(set(measured(Greedy))) == 24
