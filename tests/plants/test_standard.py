"""The standard plants against their published equations, solved by SciPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from scipy.signal import lfilter

from gpmpc.control.rule_based import RuleBased
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.registry import resolve

NAMES = ("quad_tank", "cstr", "transmission", "ph")
Trial = runpy.run_path(str(Path(__file__).parents[2] / "configs/tuning/standard_pi.py"))["Trial"]


def tanks(_, h, v, load):
    out = np.array([0.071, 0.057, 0.071, 0.057]) * np.sqrt(2 * 981 * h.clip(0))
    one, two = 3.14 * v[0], 3.29 * v[1]
    return (np.array([out[2] + 0.43 * one + load, out[3] + 0.34 * two, 0.66 * two, 0.57 * one]) - out) / [
        28,
        32,
        28,
        32,
    ]


def reactor(_, x, coolant, load):
    reaction = 7.2e10 * np.exp(-8750 / x[0]) * x[1]
    warming = 350 + load - x[0] + 5e4 / 239 * reaction + 5e4 / 23900 * (coolant[0] - x[0])
    return np.array([warming, 1 - x[1] - reaction]) / 60


def invariants(_, w, base, load):
    flows, feeds = np.array([16.6 + load, 0.55, base[0]]), np.array([[3e-3, 0], [-3e-2, 3e-2], [-3.05e-3, 5e-5]])
    return flows @ (feeds - w) / (207 * 14)


def solved(rates, seconds, state, inputs, load, tolerance=1e-10):
    return solve_ivp(rates, (0, seconds), state, args=(inputs, load), rtol=tolerance, atol=tolerance / 1000).y[:, -1]


def steps(name, inputs, load):
    """Each state, its inputs, and the next state."""
    plant = resolve("plant", name)()
    state = np.array(plant.start)
    for row in np.reshape(inputs, (len(inputs), -1)).astype(float):
        yield state, row, (state := plant.equations(state, row, np.array([load])))


def test_the_tanks():
    for state, pumps, following in steps("quad_tank", np.random.default_rng(0).uniform(0, 6, (20, 2)), 0.4):
        np.testing.assert_allclose(following, solved(tanks, 10, state, pumps, 0.4), atol=1e-4)


def test_the_tanks_run_dry_and_fill_again():
    for state, pumps, following in steps("quad_tank", [[0, 0]] * 30 + [[6, 6]] * 3, 0.0):
        np.testing.assert_allclose(following, solved(tanks, 10, state, pumps, 0.0, 1e-4), atol=0.005)
        assert (following >= 0).all()


def test_the_reactor_even_as_it_ignites():
    hottest = 0
    for state, coolant, following in steps("cstr", [300, 290, 310] + [330] * 12 + [270] * 15, 3.0):
        np.testing.assert_allclose(following, solved(reactor, 3, state, coolant, 3.0), rtol=1e-4)
        hottest = max(hottest, following[0])
    assert hottest > 430


def test_the_transmission():
    drive = np.random.default_rng(0).uniform(-2, 2, 60)
    expected = lfilter([0, 0, 0, 0.28261, 0.50666], [1, -1.41833, 1.58939, -1.31608, 0.88642], drive + 0.1)
    np.testing.assert_allclose([state[0] for state, _, _ in steps("transmission", drive, 0.1)], expected, atol=1e-10)


def test_the_ph_over_its_whole_curve():
    def balance(ph, wa, wb):
        carbonate = (1 + 2 * 10 ** (ph - 10.25)) / (1 + 10 ** (6.35 - ph) + 10 ** (ph - 10.25))
        return wa + 10 ** (ph - 14) - 10**-ph + wb * carbonate

    seen = []
    for state, base, following in steps("ph", [10] * 25 + [17] * 25 + [22] * 10, -0.2):
        expected = solved(invariants, 15, state[1:] / 1000, base, -0.2)
        np.testing.assert_allclose(following, [brentq(balance, 0, 14, tuple(expected)), *1000 * expected], atol=1e-6)
        seen.append(following[0])
    assert min(seen) < 4.5 and max(seen) > 10


def test_the_operating_points_are_the_published_ones():
    tank, reactor, ph = (Trial(name).linearised[0] for name in ("quad_tank", "cstr", "ph"))
    np.testing.assert_allclose(-10 / np.log(np.diag(tank)), [63, 91, 39, 56], rtol=0.04)
    assert np.abs(np.linalg.eigvals(reactor[:, :2])).max() > 1.1
    assert resolve("plant", "ph").start[0] == pytest.approx(7, abs=0.01) and ph[0, 3] > 0


@pytest.mark.parametrize("name", NAMES)
def test_no_gain_of_the_pi_is_better_changed(name):
    trial = Trial(name)
    gains = np.array(trial.plant.pi, float)
    plants = [type(trial.plant)(seed=seed) for seed in range(100, 110)]
    cost = np.mean([run_closed_loop(plant, plant.scenario(), Entrant(RuleBased)).costs.sum() for plant in plants])
    assert trial.cost(*gains) == pytest.approx(cost)
    for index in zip(*gains.nonzero(), strict=True):
        for factor in (0.8, 1.25):
            changed = gains.copy()
            changed[index] *= factor
            assert trial.cost(*changed) > cost


@pytest.mark.parametrize("name", NAMES)
def test_the_load_acts_but_is_in_no_log(name):
    kind = resolve("plant", name)
    loaded, free = (kind(kind.Settings(load=load)) for load in (0.2, 0.0))
    log, scenario = loaded.training_log(), loaded.scenario()
    assert not log.disturbances.size and not scenario.warm_up.disturbances.size
    assert not np.allclose(log.outputs, free.training_log().outputs)
    load = scenario.episode.exogenous.ravel()
    assert load[0] == 0 and 0.1 < np.abs(load).max() <= 0.2
