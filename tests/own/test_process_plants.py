"""With no settings, a plant that answers late, the wrong way or under a new load is controlled, and raises no alarm."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.polynomial.polynomial import polyadd, polymul
from scipy.signal import lfilter

import gpmpc
from gpmpc.compare.request import Request, read_study
from gpmpc.models.auto.assessment import assess
from gpmpc.models.horizon import needed_horizon

SIGNALS = gpmpc.Signals(("y",), ("u",), (), 60.0)
# Numerators and denominators, in powers of the delay.
LATE = [0] * 12 + [0.15], [1, -0.88]
WRONG_WAY = [0, -0.1, 0.115], [1, -1.7, 0.7125]
PROMPT = [0, 0.2], [1, -0.85]
SLOW = [0, 0.01], [1, -0.995]
INTEGRATING = [0, 0, 0, 0.04], [1, -0.998]


def as_log(outputs, inputs):
    rows = len(inputs)
    signals = outputs[None, :, None], inputs[None, :, None], np.empty((1, rows, 0))
    return gpmpc.Log(SIGNALS, 60.0 * np.arange(rows), *signals)


def logged(plant, rows=1500, seed=0):
    random = np.random.default_rng(seed)
    inputs = np.repeat(random.uniform(-1, 1, rows), 8)[:rows]
    load = lfilter([0.01], [1, -0.98], random.normal(size=rows))
    return as_log(lfilter(*plant, inputs + load) + random.normal(0, 0.01, rows), inputs)


def under_feedback(plant, seed):
    """A PI controller follows steps of its set point, on a noisy sensor."""
    random, (gains, poles) = np.random.default_rng(seed), plant
    wanted, noise = np.repeat(random.uniform(-0.4, 0.4, 25), 120), random.normal(0, 0.03, 3000)
    pi, integral = [0.3, -0.27], [1, -1]
    inputs = lfilter(polymul(pi, poles), polyadd(polymul(poles, integral), polymul(gains, pi)), wanted - noise)
    return as_log(lfilter(gains, poles, inputs) + noise, inputs)


def controlled(plant, steps, load=lambda step: 0.0, works=lambda step: True, **options):
    model = gpmpc.fit(logged(plant), "state_space", check=False, **options)
    controller = gpmpc.LiveController(model, gpmpc.Goal({"u": (-1, 1)}, reference={"y": 0.1}))
    inputs, actions, noise = [], [], np.random.default_rng(1).normal(0, 0.01, steps)
    for step in range(steps):
        outputs = lfilter(*plant, [*inputs, 0.0])
        actions.append(controller.step([outputs[-1] + noise[step]], 60.0 * step))
        inputs.append(actions[-1].inputs["u"] * works(step) + load(step))
    return np.sqrt(np.mean((outputs[-50:] - 0.1) ** 2)), actions


@pytest.mark.parametrize("plant", [LATE, WRONG_WAY])
def test_the_default_horizon_holds_a_plant_that_six_steps_lose(plant):
    assert controlled(plant, 150)[0] < 0.03 < 0.09 < controlled(plant, 150, horizon=6)[0]


@pytest.mark.parametrize("seed", range(4))
def test_the_horizon_follows_the_dead_time_and_not_the_lag_or_the_units(seed):
    assert needed_horizon(logged(PROMPT, seed=seed)) == needed_horizon(logged(SLOW, seed=seed)) == 6
    log = logged(LATE, seed=seed)
    assert 24 <= needed_horizon(log) <= 32
    assert needed_horizon(replace(log, outputs=300 - 1e4 * log.outputs, inputs=log.inputs / 50)) == needed_horizon(log)


@pytest.mark.parametrize("seed", range(6))
def test_noise_in_a_log_under_feedback_does_not_pass_for_a_prompt_effect(seed):
    assert needed_horizon(under_feedback(LATE, seed)) >= 24


def test_a_model_that_reads_the_noise_from_later_inputs_is_handicapped():
    def handicap(name, log):
        return assess(gpmpc.fit(log, name, horizon=24, check=False), log).least_handicap

    fed_back = under_feedback(SLOW, 0)
    assert handicap("sa", fed_back) > 1.5 > handicap("arx", fed_back)
    assert max(handicap("state_space", fed_back), handicap("arx", logged(SLOW))) < 1.1


@pytest.mark.parametrize("rows", [90, 200, 400])
def test_a_short_log_gets_no_horizon_that_it_cannot_be_fitted_for(rows):
    assert gpmpc.fit(logged(LATE, rows), "arx", check=False).purpose.horizon <= max(rows // 20, 6)


def test_a_log_in_which_nothing_moves_gets_the_shortest():
    log = logged(PROMPT)
    assert needed_horizon(replace(log, inputs=0 * log.inputs)) == 6
    assert needed_horizon(replace(log, outputs=0 * log.outputs)) == 6


def test_compare_takes_the_same_horizon_as_far_as_its_test_rows_allow(tmp_path):
    logged(LATE).to_frame().to_csv(tmp_path / "log.csv")
    logged(LATE, 30, seed=1).to_frame().to_csv(tmp_path / "test.csv")
    request = Request(tmp_path / "log.csv", tmp_path / "out", ("y",), ("u",))
    study = read_study(request)
    assert study.horizon == needed_horizon(study.training) > 20
    assert 6 < read_study(replace(request, test=tmp_path / "test.csv")).horizon < 15
    assert read_study(replace(request, horizon="4")).horizon == 4


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("plant", [PROMPT, INTEGRATING])
def test_an_input_that_cancels_a_load_is_not_called_dead_until_it_is(plant):
    _, actions = controlled(plant, 540, load=lambda step: -0.4 * (step > 130), works=lambda step: step < 360)
    assert all(action.ok for action in actions[:360])
    assert "'u' seems to have no effect" in " ".join(actions[-1].alarms)
