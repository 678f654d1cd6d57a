"""Measures, against values that can be worked out by hand or with pandas."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gpmpc.evaluation.closed_loop import Run
from gpmpc.evaluation.measures import measure, peak_demand
from gpmpc.evaluation.plant_facts import saturation
from gpmpc.logs.log import Log, Signals
from gpmpc.plants.base import Scenario
from gpmpc.problem.goal import Goal


@pytest.mark.parametrize("step", [10, 60, 300, 420, 900, 3600])
def test_the_peak_is_that_of_quarter_hour_means(step):
    power = np.random.default_rng(step).normal(1, 3, 50)
    by_second = pd.Series(power.repeat(step), pd.to_timedelta(np.arange(50 * step), unit="s"))
    assert peak_demand(power, step) == pytest.approx(by_second.resample("15min").mean().abs().max())


def measured(units, power_unit="", net_power=(7.0, 7.0), **goal):
    """Two half hours in which `a` is 3 and 4 and `b` is 1 and −1, under `u` = 1 and `v` = 10."""
    signals = Signals(("a", "b"), ("u", "v"), (), 1800.0, units)
    task, discomfort = Goal(bounds=dict.fromkeys("uv", (0, 10)), **goal).build(signals)
    outputs, inputs, zeros = np.array([[[3.0, 1], [4, -1]]]), np.array([[[1.0, 10]] * 2]), np.zeros(2)
    run = Run(zeros, outputs, inputs, np.zeros((2, 4)), np.array(net_power), zeros, zeros, zeros, {})
    plant = SimpleNamespace(signals=signals, devices=1, power_unit=power_unit)
    return measure(run, Scenario(2, None, task, discomfort, zeros), plant)


@pytest.mark.parametrize(
    ("units", "reference", "expected"),
    [
        ({}, {}, {}),
        ({}, {"a": [0, 8]}, {"rms_error": 12.5**0.5, "iae": 3.5}),
        ({"a": "m", "b": "m"}, {"a": 0, "b": 0}, {"rms_error": 6.75**0.5, "iae": 4.5}),
        (
            {"a": "m", "b": "K"},
            {"a": 0, "b": 0},
            {"rms_error:a": 12.5**0.5, "iae:a": 3.5, "rms_error:b": 1, "iae:b": 1},
        ),
    ],
)
def test_errors_are_from_the_reference_and_never_add_up_different_units(units, reference, expected):
    row = measured(units, reference=reference)
    assert {key: row[key] for key in row if key.startswith(("rms", "iae"))} == pytest.approx(expected)


def test_energy_is_the_meters_or_that_of_the_priced_inputs_or_else_empty():
    assert not {"energy", "peak_power"} & set(measured({}))
    priced, metered = measured({}, price={"u": 2}), measured({}, "kW", net_power=(2.0, 6.0), price={"u": 2})
    assert (priced["energy"], priced["peak_power"], metered["energy"], metered["peak_power"]) == (1, 1, 4, 6)


def test_saturation_counts_each_bound_and_skips_an_input_that_cannot_move():
    signals = Signals(("y",), ("u", "fixed"), (), 1.0)
    task = Goal(bounds={"u": (-1, 3), "fixed": (0, 0)}).build(signals)[0]
    inputs = np.array([[[-1, 0], [0, 0], [2.99, 0], [3, 0], [3, 0]]], float)
    log = Log(signals, np.arange(5.0), inputs[..., :1], inputs, inputs[..., :0])
    assert saturation(log, task.input_lower, task.input_upper) == [
        {"input": "u", "at_lower": 0.2, "at_upper": 0.4, "at_bound": 0.6}
    ]


def test_each_episode_meets_the_schedules_from_their_start():
    signals, zeros = Signals(("y",), ("u",), (), 3600.0), np.zeros(5)
    task, discomfort = Goal({"u": (0, 9), "y": ([0, 1, 2], None)}, {"y": [0, 1, 2]}).build(signals)
    values = np.array([0.0, 1, 0, 1, 2])[None, :, None]
    run = Run(zeros, values, values, np.zeros((5, 4)), zeros, zeros, zeros, zeros, {}, lengths=(2, 3))
    scenario = Scenario(3, None, task, discomfort, zeros, None, (None,))
    row = measure(run, scenario, SimpleNamespace(signals=signals, devices=1, power_unit=""))
    assert (row["rms_error"], row["violation"], row["travel"]) == (0, 0, 1.5)
