import numpy as np
import pytest

import gpmpc
from gpmpc.models.forecaster import Forecaster

STEPS = 6


def against_holding(weather, rows):
    """The RMSE after the first `rows`, on which it is fitted, over that of holding the last value."""
    signals, still = gpmpc.Signals(("room",), ("heat",), ("outside",), 900.0), np.zeros((1, len(weather), 1))
    log = gpmpc.Log(signals, 900.0 * np.arange(len(weather)), still, still, weather[None, :, None])
    forecaster, origins = Forecaster.fitted(log.rows(slice(rows)), STEPS, False), log.origins(rows, STEPS)
    truth = log.future(0, origins, STEPS).disturbances
    held = np.repeat(truth[:, :1], STEPS, axis=1)
    expected = forecaster.forecast(0, log.past(0, origins, forecaster.rows_read), held.copy())
    return np.linalg.norm(expected - truth) / np.linalg.norm(held - truth)


@pytest.mark.parametrize("rows", [150, 600])
def test_it_invents_no_pattern_in_a_random_walk(rows):
    walks = np.random.default_rng(0).normal(size=(10, rows + 400)).cumsum(axis=1)
    assert np.mean([against_holding(walk, rows) for walk in walks]) < 1.15


def test_it_learns_a_timetable():
    hour = np.arange(3000) // 4 % 24
    assert against_holding(((hour >= 8) & (hour < 17)) + np.random.default_rng(0).normal(0, 0.02, 3000), 2000) < 0.6
