"""FMUs of our own against their closed forms: BOPTEST's conventions in FMI 2, and an unpacked one in FMI 3."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from gpmpc.config.experiment import read_experiment
from gpmpc.config.parts import build
from gpmpc.control.rule_based import RuleBased
from gpmpc.errors import InputError, SimulatorError
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.plants.outside.fmu.description import Description
from gpmpc.stages.local import run_experiment
from gpmpc.stages.sources import Sources

fmpy = pytest.importorskip("fmpy")
EXAMPLES, TOY = Path(__file__).parents[2] / "examples", Path(__file__).parent / "toy"
TANK = {
    "name": "fmu",
    "file": "tank",
    "step_seconds": 2,
    "outputs": {"water": {"variable": "T", "unit": "degF"}, "clock": {"variable": "time", "mean": True}},
    "inputs": {"heater": {"variable": "P", "unit": "kW"}},
    "disturbances": {
        "inlet": {"variable": "inlet", "unit": "degC", "values": {"file": "inlet.csv", "column": "inlet"}}
    },
    "meters": {"all": "E"},
    "parameters": {"tau": 5, "stages": 3, "plugged": True},
    "rule": {"heater": 0.5},
    "sub_steps": 4,
    "warm_up": 2,
    "training": {"start": 1000, "length": 30},
    "validation": {"length": 20},
    "run": {"length": 10},
    "lookahead": 6,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the example, its FMU and tables, and the unpacked tank."""
    folder = tmp_path_factory.mktemp("FMUs é")
    shutil.copy(EXAMPLES / "fmu.yaml", folder)
    subprocess.run([sys.executable, EXAMPLES / "make_house_fmu.py"], cwd=folder, check=True)
    (binaries := folder / "tank/binaries" / fmpy.platform_tuple).mkdir(parents=True)
    shutil.copy(TOY / "tank.xml", folder / "tank/modelDescription.xml")
    headers, library = Path(fmpy.__file__).with_name("c-code"), binaries / f"tank{fmpy.sharedLibraryExtension}"
    unused = set(re.findall(r"#define (fmi3\w+) +fmi3FullName", (headers / "fmi3Functions.h").read_text()))
    (folder / "unused.c").write_text(
        "".join(f"__attribute__((weak)) int {name}() {{ return 3; }}\n" for name in unused)
    )
    sources = TOY / "tank.c", folder / "unused.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", headers, *sources, "-o", library, "-lm"], check=True)
    (folder / "inlet.csv").write_text(
        "# a comment, with, commas\ntime,inlet\n0,10\n# another\n1020,15\n1026,12\n9000,0\n"
    )
    return folder


def tank_file(folder, **changes):
    experiment = {"plant": TANK | changes, "methods": {"rule_based": None}}
    (path := folder / "tank.yaml").write_text(
        yaml.dump(experiment, sort_keys=False, default_flow_style=None, width=999)
    )
    return path


def plant_of(path, seed=0):
    return build(read_experiment(path).points[0].plant, seed)


def test_fmi_3_follows_its_closed_form_in_our_units(built):
    plant = plant_of(tank_file(built))
    log = plant.training_log()
    (fahrenheit, clock), heater, inlet = log.outputs[0].T, log.inputs[0, :, 0], log.disturbances[0, :, 0]
    water, settled = (fahrenheit - 32) / 1.8, inlet + 5 * 3 * heater
    np.testing.assert_allclose(water[1:], (settled + (water - settled) * np.exp(-2 / 5))[:-1])
    np.testing.assert_array_equal(inlet, [10] * 10 + [15] * 3 + [12] * 17)
    np.testing.assert_allclose(clock, 1000 + 2 * np.arange(30) - 0.75)  # the mean of the four sub-steps' ends
    assert np.ptp(heater) > 0.5
    run = run_closed_loop(plant, scenario := plant.scenario(), Entrant(RuleBased))
    assert scenario.task.input_upper.max() == pytest.approx(2)
    np.testing.assert_allclose(run.net_power, 1.5)
    assert run.costs.sum() == pytest.approx(1.5 * 20 / 3600)


@pytest.mark.parametrize(
    ("source", "target", "value", "converted"),
    [
        ("K", "°C", 300, 26.85),
        ("K", "Réaumur", 373.15, 80),
        ("W/m2", "kW/m2", 500, 0.5),
        ("m3/s", "l/min", 1e-3, 60),
        ("kg.m-3", "g/l", 2, 2),
        ("1", "%", 0.3, 30),
        ("Pa", "bar", 2e5, 2),
        ("rad", "deg", np.pi, 180),
        ("degF", "K", 32, 273.15),
    ],
)
def test_units_are_converted(built, source, target, value, converted):
    description = Description(built / "tank")
    port = description.port(description.find("T"), source, target)
    assert port.factor * value + port.offset == pytest.approx(converted)
    assert port.native(converted) == pytest.approx(value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": {"water": "tme"}}, r"tank.yaml, line 5: outputs.water: .* no variable 'tme'. Did you mean 'time'"),
        ({"inputs": {"heater": "T"}}, "inputs.heater: 'T' cannot be set, since its causality is output"),
        ({"outputs": {"water": {"variable": "T", "unit": "kW"}}}, "'K' cannot be converted to 'kW'"),
        ({"parameters": {"stage": 2}}, "parameters.stage: .* Did you mean 'stages'"),
        ({"parameters": {"stages": 2.5}}, "must be a whole number, not 2.5"),
        ({"parameters": {"plugged": 1}}, "must be true or false"),
        ({"parameters": {"P": 1}}, "'P' is set twice"),
        ({"disturbances": {"inlet": "inlet"}}, "is an input of the FMU, so it needs values"),
        ({"disturbances": {"used": "E"}}, "disturbances.used: depends on the inputs"),
        ({"meters": {"all": "T"}}, "neither a power nor an energy"),
        ({"file": "inlet.csv"}, "inlet.csv is not an FMU"),
        ({"run": {"start": 86400}}, "inlet has no value for 2018-01-01 23:59"),
    ],
)
def test_mistakes_are_refused_before_any_job(built, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run_experiment(tank_file(built, **changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_fmu_that_gives_up_is_quoted(built, leftovers):
    with pytest.raises(SimulatorError, match=r"(?s)The FMU gave up: fmi3DoStep failed.*the solver is stuck"):
        plant_of(tank_file(built, parameters={"fails_at": 1010})).training_log()
    assert not leftovers()


def test_an_edit_deep_in_the_folder_or_in_a_table_changes_the_stamp(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "copy")
    part = read_experiment(tank_file(folder)).points[0].plant
    stamps = {Sources().of_part(part)}
    for file in (next(folder.glob("tank/binaries/*/*")), folder / "inlet.csv"):
        before = build(part, 0).known_disturbances(time := build(part, 0).times("run"))["inlet"]
        file.write_bytes(file.read_bytes().replace(b"1026,12", b"1026,13.5") + b"\n")
        stamps.add(Sources().of_part(part))
    assert len(stamps) == 3
    assert (before[0], build(part, 0).known_disturbances(time)["inlet"][0]) == (12, 13.5)


def test_boptest_s_inputs_act_only_when_they_are_ours(built):
    plant, house = plant_of(built / "fmu.yaml"), runpy.run_path(EXAMPLES / "make_house_fmu.py")
    plant.settings = plant.settings.model_copy(update={"sensor_noise": 0.0})
    log = plant.training_log()
    room, speed, start = log.outputs[0, :, 0], log.inputs[0, :, 0], log.time - plant.new_year
    assert start[0] == 7 * 86400
    expected, outside = room[:-1], np.vectorize(house["outside"])
    for middle in range(150, 3600, 300):
        settled = outside(start[:-1] + middle) - 273.15 + 40 * speed[:-1]
        expected = settled + (expected - settled) * np.exp(-300 / 8e4)
    np.testing.assert_allclose(room[1:], expected)
    np.testing.assert_allclose(log.disturbances[0, :, 0], outside(start + 1800) - 273.15, atol=0.04)
    run = run_closed_loop(plant, scenario := plant.scenario(), Entrant(RuleBased))
    np.testing.assert_allclose(run.inputs[0, :, 0], 0.5 + 0.5 * (21.5 - run.outputs[0, :, 0]), atol=0.03)
    np.testing.assert_allclose(run.net_power, 0.02 + 10 / (4 / run.inputs[0, :, 0] - 1), rtol=1e-3)
    np.testing.assert_allclose(scenario.task.output_lower[0, :24, 0], [21] * 6 + [15] * 13 + [21] * 5)


def test_a_table_in_kelvin_must_say_so(built):
    (path := built / "unsaid.yaml").write_text((built / "fmu.yaml").read_text().replace("TDryBul, unit: K", "TDryBul"))
    with pytest.raises(InputError, match="TDryBul seems to be in kelvin"):
        plant_of(path).check(12)


def test_the_example_saves_money_against_the_model_s_own_controller(built, tmp_path, leftovers):
    results = run_experiment(built / "fmu.yaml", tmp_path / "out", seeds=1)
    table = results.tables["closed_loop"].set_index("controller")
    assert table.excess_cost["rule_based"] == 0
    assert table.excess_cost["arx_forecast"] < -0.05
    assert not leftovers()


def test_the_manual_shows_the_examples():
    manual = (EXAMPLES.parent / "docs/simulators.md").read_text(encoding="utf-8")
    for name in ("fmu.yaml", "gymnasium.yaml"):
        example = (EXAMPLES / name).read_text(encoding="utf-8")
        assert len(example.splitlines()) < 30
        assert example in re.findall(r"(?s)```yaml\n(.*?)```", manual)
