"""The test signals, and the rule that dither is added to."""

import numpy as np
import pytest

import gpmpc
from gpmpc.plants.base import Rule
from gpmpc.plants.excitation import Excitation, excite
from gpmpc.plants.regulator import Regulator
from gpmpc.settings import checked

SIGNALS = gpmpc.Signals(("y",), ("u", "v"), (), 1.0, calendar=False)
TASK, WANTED = gpmpc.Goal({"u": (0, 10), "v": (-1, 1)}, {"y": [1.0, 1.0, 3.0]}).build(SIGNALS)
AROUND = {"operating_point": {"u": 3.0}, "amplitude": 0.2}


def inputs(rows=2000, seed=0, rule=None, **settings):
    policy = excite(checked(Excitation, settings), np.random.default_rng(seed), SIGNALS, rows, TASK, rule)
    return np.vstack([policy(step, np.zeros((1, 1))) for step in range(rows)])


@pytest.mark.parametrize("kind", ["steps", "prbs", "multisine"])
def test_open_loop_inputs_are_independent_and_keep_their_amplitude(kind):
    values = inputs(excitation=kind, **AROUND)
    shares = (values - [3, 0]) / [2, 0.4]
    np.testing.assert_allclose(np.abs(shares).max(axis=0), 1, atol=0.01)
    assert np.abs(shares.mean(axis=0)).max() < 0.1 and abs(np.corrcoef(shares.T)[0, 1]) < 0.1
    assert not np.array_equal(values, inputs(seed=1, excitation=kind, **AROUND))


def test_steps_are_held_as_long_as_asked():
    assert (np.diff(inputs(excitation="steps", hold=10), axis=0) != 0).mean() == pytest.approx(0.1, rel=0.15)


def test_the_prbs_has_the_autocorrelation_of_a_maximum_length_sequence():
    held = inputs(3 * 127, excitation="prbs", hold=3)[:, 1].reshape(127, 3)
    assert not np.ptp(held, axis=1).any()
    assert [held[:, 0] @ np.roll(held[:, 0], lag) for lag in range(127)] == [127] + [-1] * 126


def test_two_logs_do_not_share_a_prbs():
    one, other = (inputs(127, seed, excitation="prbs", hold=1)[:, 1] for seed in (0, 1))
    assert max(one @ np.roll(other, lag) for lag in range(127)) < 64


def test_the_multisines_share_the_band_between_them():
    spectra = np.abs(np.fft.rfft(inputs(1000, excitation="multisine", band=(10, 100)) - [5, 0], axis=0))
    for column, spectrum in enumerate(spectra.T):
        lines = np.flatnonzero(spectrum > 1e-6)
        assert lines.tolist() == list(range(10 + column, 101, 2))
        np.testing.assert_allclose(spectrum[lines], spectrum[lines[0]])


def test_inputs_are_clipped_to_their_bounds():
    assert set(inputs(50, excitation="prbs", operating_point={"u": 9})[:, 0]) == {4, 10}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"excitation": "prbs", "operating_point": {"w": 1}}, "operating_point: 'w' is not"),
        ({"excitation": "prbs", "operating_point": {"v": 2}}, "'v' is 2, outside its bounds of -1 to 1"),
        ({"excitation": "multisine", "band": (1900, 2100)}, "each of 2 inputs needs one"),
        ({"band": (50, 10)}, "band: .*shortest period"),
        ({}, "needs a plant that has a rule"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(gpmpc.InputError, match=message):
        inputs(**settings)


def test_dither_is_added_to_a_schedule_whose_last_row_holds():
    rule = Rule(np.zeros((1, 2)), np.zeros((2, 1)), np.zeros((1, 1)), schedule=np.array([[[2.0, 0], [4, 0], [6, 0]]]))
    assert inputs(4, rule=rule, dither=0)[:, 0].tolist() == [2, 4, 6, 6]
    assert 0.9 < np.abs(inputs(rule=rule, dither=0.1)[2:, 0] - 6).max() <= 1


def test_a_pi_follows_the_reference_and_does_not_wind_up():
    one = np.ones((1, 1))
    regulator, wanted = Regulator(Rule(0 * one, -2 * one, 0 * one, -0.5 * one, True), WANTED), []
    for step, output in enumerate([0, 0, 0, 0, 0, 4, np.nan]):
        wanted.append(regulator.wanted(step, output * one).item())
        regulator.integrate(min(wanted[-1], 5) * one)
    # The errors are −1, −1, −3, −3, −3, 1. At the limit of 5 the integral stays at 1.
    assert wanted == [2, 2.5, 7, 7, 7, -1, 0.5]
