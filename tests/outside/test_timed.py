"""The base of the plants that run through time, on a toy simulator."""

import numpy as np
import pytest
import yaml

from gpmpc.config.experiment import read_experiment
from gpmpc.config.parts import build
from gpmpc.control.rule_based import RuleBased
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.evaluation.measures import measure
from gpmpc.evaluation.plant_facts import saturation
from gpmpc.stages.local import run_experiment
from gpmpc.stages.report import write_report

ROOM = {
    "step_seconds": 3600,
    "outputs": {"room": "T"},
    "inputs": {"heater": {"variable": "Q", "power": 2}},
    "disturbances": {"outside": "To", "people": {"values": {"08:00": 1, "18:00": 0}}},
    "meters": {"gas": "P"},
    "tariff": {"06:00": 0.3, "22:00": 0.1},
    "bounds": {"heater": [0, 3], "room": [{"08:00": 20, "18:00": 16}, None]},
    "training": {"start": "01-08", "length": "6 d"},
    "validation": {"length": 60},
    "run": {"length": "24 h"},
    "warm_up": 5,
    "lookahead": 6,
}


@pytest.fixture
def experiment(toy, tmp_path):
    def write(methods=("rule_based",), **changes):
        plant = {"name": f"{toy}:Toy", **ROOM, "trap": str(tmp_path / "trap"), **changes}
        entries = {label: {"controller": f"{toy}:Full"} if label == "full" else None for label in methods}
        (path := tmp_path / "room.yaml").write_text(yaml.dump({"plant": plant, "methods": entries, "seeds": 2}))
        return path

    return write


def plant_of(path, seed=0):
    return build(read_experiment(path).points[0].plant, seed)


def test_a_log_lines_up_with_the_equations_and_the_calendar(experiment):
    log, other = (plant_of(experiment(), seed).training_log() for seed in (0, 2))
    room, heater, (outside, people) = log.outputs[0, :, 0], log.inputs[0, :, 0], log.disturbances[0].T
    np.testing.assert_allclose(room[1:], (0.9 * room + 0.1 * outside + heater)[:-1])
    assert (len(log), np.datetime64(int(log.time[0]), "s")) == (144, np.datetime64("2018-01-08"))
    assert np.flatnonzero(people[:24]).tolist() == list(range(8, 18))
    assert other.time[0] - log.time[0] == 3 * 86400


def test_the_model_s_own_control_is_the_rule_and_its_meter_is_the_bill(experiment):
    plant = plant_of(experiment())
    run = run_closed_loop(plant, scenario := plant.scenario(), Entrant(RuleBased))
    room, heater = run.outputs[0, :, 0], run.inputs[0, :, 0]
    np.testing.assert_allclose(heater[1:], 1.5 + 0.5 * (21 - room[:-1]))
    outside, last = scenario.episode.exogenous[0, :24, 0], scenario.warm_up.rows(slice(-1, None))
    first = 0.9 * last.outputs.item() + 0.1 * last.disturbances[0, 0, 0] + last.inputs.item()
    np.testing.assert_allclose(room, 0.9 * np.r_[first, room[:-1]] + 0.1 * outside + heater)
    hours = scenario.episode.time[:24] // 3600 % 24
    tariff = np.where((hours >= 6) & (hours < 22), 0.3, 0.1)
    np.testing.assert_allclose(run.costs[:, 0], tariff * heater**2)
    np.testing.assert_allclose(run.net_power, heater**2)
    np.testing.assert_allclose(scenario.task.price[0, :24, 0], 2 * tariff)


def test_a_stated_rule_follows_its_schedule(experiment):
    rule = {"heater": {"offset": 1, "gain": {"room": 0.2}, "setpoint": {"room": {"08:00": 22, "18:00": 17}}}}
    log = plant_of(experiment(rule=rule, dither=0)).training_log()
    hours = (log.time // 3600 + 1) % 24
    wanted = 1 + 0.2 * (np.where((hours >= 8) & (hours < 18), 22, 17) - log.outputs[0, :, 0])
    np.testing.assert_allclose(log.inputs[0, :, 0], wanted.clip(0, 3))


def test_an_integral_removes_the_offset(experiment):
    rule = {"heater": {"offset": 0, "gain": {"room": 0.5}, "integral": {"room": 0.1}, "setpoint": {"room": 19}}}
    assert plant_of(experiment(rule=rule, dither=0)).training_log().outputs[0, 40:].mean() == pytest.approx(
        19, abs=0.05
    )


def test_an_integral_goes_on_after_the_warm_up(experiment):
    rule = {"heater": {"offset": 0, "gain": {"room": 0.5}, "integral": {"room": 0.1}, "setpoint": {"room": 19}}}
    plant = plant_of(experiment(rule=rule, dither=0, warm_up=40))
    scenario = plant.scenario()
    run, past = run_closed_loop(plant, scenario, Entrant(RuleBased)), scenario.warm_up
    errors = 19 - past.outputs[0, :, 0]
    first = 0.9 * past.outputs[0, -1, 0] + 0.1 * past.disturbances[0, -1, 0] + past.inputs[0, -1, 0]
    integral = past.inputs[0, -1, 0] - 0.5 * errors[-1] + 0.1 * errors[-1]
    assert run.inputs[0, 0, 0] == pytest.approx(0.5 * (19 - first) + integral)
    assert np.abs(plant.training_log().outputs[0, :10] - 19).max() < 0.5


def test_without_a_meter_or_a_power_the_priced_inputs_are_the_energy(experiment):
    plant = plant_of(experiment(inputs={"heater": "Q"}, meters={}, price={"heater": 0.1}, rule={"heater": 2}))
    run = run_closed_loop(plant, scenario := plant.scenario(), Entrant(RuleBased))
    assert measure(run, scenario, plant)["energy"] == 48


def test_saturation_is_counted_against_each_row_s_bounds(experiment):
    plant = plant_of(experiment(bounds={"heater": [0, {"06:00": 3, "18:00": 1}]}, rule={"heater": 2}, dither=0))
    log = plant.training_log()
    assert saturation(log, *plant.bounds_while_logging(log, plant.scenario().task))[0]["at_upper"] == 0.5


@pytest.mark.parametrize(("header", "price"), [("price", 200), ("price [EUR/kWh]", 200), ("price (€ per MWh)", 0.2)])
def test_a_tariff_is_converted_to_the_price_of_a_kwh(experiment, tmp_path, header, price):
    (tmp_path / "prices.csv").write_text(f"time;{header}\n0;200\n9000000;200\n", encoding="utf-8")
    plant = plant_of(experiment(tariff={"file": "prices.csv", "column": "price"}))
    np.testing.assert_allclose(plant.tariff(plant.times("run")), price)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": {"heater": [0, 3], "rooom": [1, 2]}}, r"room.yaml, line 8: bounds: 'rooom' .* mean 'room'"),
        ({"rule": {"heater": {"gain": {"room": 1}}}}, r"line \d+: rule.heater: 'room' has no reference"),
        ({"training": {"start": "01-01"}}, r"line \d+: training: its warm_up would begin before the year"),
        ({"training": {"start": "02-30"}}, "training.start: should be a day"),
        ({"run": {"length": "2 weeks"}}, "run.length: should be a whole number of steps, or a time"),
        ({"run": {"start": "01-13", "length": 30}}, r"line \d+: run: 24 of its steps lie within the training log"),
        ({"validation": {"start": "01-06", "length": 60}}, "validation: 12 of its steps lie within"),
        ({"lookahead": 3}, "at least the horizon, 6"),
    ],
)
def test_mistakes_are_refused_before_any_job(experiment, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run_experiment(experiment(**changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_dated_table_in_kelvin_needs_its_unit(experiment, tmp_path):
    (tmp_path / "least.csv").write_text("date,T\n" + "".join(f"2018-01-{day:02},{290 + day}\n" for day in range(1, 32)))
    bounds = {"heater": [0, 3], "room": [{"file": "least.csv", "column": "T"}, None]}
    with pytest.raises(InputError, match="T seems to be in kelvin"):
        plant_of(experiment(outputs={"room": {"variable": "T", "unit": "degC"}}, bounds=bounds)).scenario()


def test_a_crash_is_charged_to_no_method_and_is_tried_again(experiment, tmp_path, leftovers):
    path, trap = experiment(("rule_based", "arx", "full"), dither=0.1), tmp_path / "trap"
    trap.write_text(f"full {7 * 86400}")  # only the first seed's training log begins so early
    results = run_experiment(path, tmp_path / "out")
    table = results.tables["closed_loop"].set_index(["controller", "seed"])
    assert table.status["rule_based"].tolist() == ["simulator_failed", "ok"]
    assert table.status["full"].tolist() == ["simulator_failed"] * 2
    assert "crashed (Segmentation fault)" in table.error["full", 1]
    assert table.excess_cost["rule_based", 1] == 0
    assert results.tables["validation"].groupby("seed").status.first().tolist() == ["simulator_failed", "ok"]
    write_report(results, tmp_path / "page")
    page = (tmp_path / "page" / "index.html").read_text(encoding="utf-8")
    assert "A simulator failed." in page and "Some runs failed." not in page
    assert not leftovers()
    trap.unlink()
    assert set(run_experiment(path, tmp_path / "out").tables["closed_loop"].status) == {"ok"}
