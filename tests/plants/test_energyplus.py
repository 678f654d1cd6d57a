"""The plant `energyplus`, against the files that EnergyPlus itself writes."""

import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpmpc.config.document import read_document
from gpmpc.control.rule_based import RuleBased
from gpmpc.errors import InputError, SimulatorError
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.plants.outside.energyplus.house import house
from gpmpc.plants.outside.energyplus.plant import EnergyPlus
from gpmpc.stages.local import run_experiment

pytest.importorskip("pyenergyplus")
CHECKOUT = Path(__file__).parents[2]
EXAMPLE = CHECKOUT / "examples/energyplus.yaml"
WHEEL = Path(find_spec("pyenergyplus").origin).parent
CHICAGO = WHEEL / "data/weather/USA_IL_Chicago-OHare.Intl.AP.725300_TMY3.epw"
OFFICE = WHEEL / "data/model/ASHRAE901_OfficeSmall_STD2019_Denver.idf"
SHORT = {"warm_up": "1 d", "sensor_noise": 0, "shift_days": 0, "lookahead": 4, "weather": CHICAGO}
SHORT |= {period: {"start": "01-10", "length": "1 d"} for period in ("training", "validation", "run")}
RUN_PERIOD = "RunPeriod, plain, 1, 8, 2018, 1, 10, 2018, , No, No;"
ALONE = """import sys; from pyenergyplus.api import EnergyPlusAPI
api = EnergyPlusAPI(); sys.exit(api.runtime.run_energyplus(api.state_manager.new_state(), sys.argv[1:]))"""
ROOM = {"variable": "Zone Air Temperature", "key": "living"}
HEAT = {"component": "Schedule:Constant", "control": "Schedule Value", "key": "living heat"}


def plant(experiment="floor_heating", seed=0, **changes):
    stated = read_document(CHECKOUT / f"configs/experiments/{experiment}.yaml").values["plant"]
    del stated["name"]
    return EnergyPlus(EnergyPlus.Settings.model_validate(stated | SHORT | changes), seed)


def living_room(**changes):
    alone = {"outputs": {"room": ROOM}, "inputs": {"heat": HEAT}, "bounds": {"heat": [0, 4]}, "violation_price": {}}
    return plant(**alone | {"excitation": "steps"} | changes)


@cache
def house_log():
    return plant().training_log()


def alone(folder, model, *arguments):
    """EnergyPlus by itself: the table that it writes."""
    (folder / "plain.idf").write_text(f"{model}\nOutputControl:Files, Yes;", "latin-1")
    command = [sys.executable, "-c", ALONE, "-w", CHICAGO, *arguments, "plain.idf"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return pd.read_csv(folder / "eplusout.csv").rename(columns=lambda name: name.partition(" [")[0])


@pytest.mark.parametrize("step_seconds", [3600, 1200])
def test_a_row_has_the_temperature_at_its_time_and_the_input_and_weather_that_follow(tmp_path, step_seconds):
    outputs = {
        "room": ROOM,
        "used": {"meter": "Heating:Electricity"},
        "power": {"meter": "Electricity:HVAC", "unit": "W"},
    }
    log = living_room(outputs=outputs, step_seconds=step_seconds).training_log()
    rows, within = len(log), step_seconds // 600
    assert pd.Timestamp(log.time[0], unit="s") == pd.Timestamp("2018-01-10") and np.ptp(log.inputs) > 1
    # The same inputs as a schedule of the model's own, after two days under its thermostats.
    ends = [divmod(step_seconds * (row + 1) // 60, 60) for row in range(rows)]
    steps = "".join(f", Until: {h}:{m:02}, {value}" for (h, m), value in zip(ends, log.inputs[0, :, 0], strict=True))
    idle = "For: AllDays, Until: 24:00, -1"
    schedule = f"Schedule:Compact, living heat, any, Through: 1/9, {idle}, Through: 12/31, For: AllDays{steps};"
    asked = """Output:Variable, living, Zone Air Temperature, Timestep; Output:Meter, Heating:Electricity, Timestep;
        Output:Variable, *, Site Outdoor Air Drybulb Temperature, Timestep;"""
    model = house().replace("Schedule:Constant, living heat, any, -1;", schedule) + RUN_PERIOD + asked
    table = alone(tmp_path, model)
    midnight = np.flatnonzero(table["Date/Time"].str.strip() == "01/09  24:00:00").item()
    at_rows = midnight + within * np.arange(rows)
    np.testing.assert_allclose(log.outputs[0, :, 0], table["LIVING:Zone Air Temperature"][at_rows], rtol=1e-9)
    weather = table["Environment:Site Outdoor Air Drybulb Temperature"].to_numpy()[midnight + 1 :]
    np.testing.assert_allclose(log.disturbances[0, :, 0], weather.reshape(rows, within).mean(axis=1), atol=1e-9)
    joules = table["Heating:Electricity"].rolling(within).sum()[at_rows]  # of the step that ends at the row
    np.testing.assert_allclose(log.outputs[0, :, 1], joules / 3.6e6, atol=1e-9)
    np.testing.assert_allclose(log.outputs[0, :, 2], joules / step_seconds, atol=1e-6)


def test_rule_based_pays_the_bill_of_the_untouched_office(tmp_path):
    office = plant("office")
    run = run_closed_loop(office, office.scenario(), Entrant(RuleBased, horizon=4))
    objects = OFFICE.read_text("latin-1").split(";")
    kept = [each for each in objects if "RunPeriod," not in each and "MeterFileOnly" not in each]
    asked = """Output:Meter, Electricity:Facility, Hourly; Output:Meter, NaturalGas:Facility, Hourly;
        Output:Variable, Perimeter_ZN_2, Zone Thermostat Heating Setpoint Temperature, Hourly;"""
    with_lookahead = RUN_PERIOD.replace("1, 10,", "1, 11,")  # EnergyPlus averages the sun's path over its run
    day = alone(tmp_path, ";".join(kept) + f"\n{with_lookahead}{asked}")[-48:-24]
    electricity, gas = (day[f"{fuel}:Facility"].to_numpy() / 3.6e6 for fuel in ("Electricity", "NaturalGas"))
    assert gas.sum() > 1
    np.testing.assert_allclose(run.net_power, electricity + gas, rtol=1e-6)
    np.testing.assert_allclose(run.costs[:, 0], np.repeat([0.1, 0.3, 0.1], [7, 15, 2]) * electricity + 0.04 * gas, 1e-6)
    np.testing.assert_allclose(run.inputs[0, :, 2], day["PERIMETER_ZN_2:Zone Thermostat Heating Setpoint Temperature"])


def test_the_slabs_take_the_heat_that_is_asked_for():
    log = plant(
        outputs=dict.fromkeys(("living", "kitchen", "bedroom"), ROOM) | {"study": {"meter": "Electricity:HVAC"}}
    ).training_log()
    np.testing.assert_allclose(log.outputs[0, 1:, 3], log.inputs[0, :-1].sum(axis=1), atol=1e-7)


def test_the_house_can_be_driven_through_its_set_points():
    set_point = HEAT | {"key": "living set point"}
    rooms = [
        living_room(inputs={"heat": set_point}, bounds={"heat": [level, level]}).training_log().outputs[0, -6:].mean()
        for level in (21, 23)
    ]
    assert rooms[0] > 21 and rooms[1] - rooms[0] == pytest.approx(2, abs=0.3)


def test_an_epjson_and_an_idf_as_windows_saves_it_give_the_same_log(tmp_path):
    alone(tmp_path, house() + RUN_PERIOD + "Output:Meter, Electricity:Facility;", "--convert")
    (saved := tmp_path / "my house é.IDF").write_text(f"! Größe; m²\n{house()}", "utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(plant(model=saved).training_log().outputs, house_log().outputs)
    # The order of objects is lost, and with it that of EnergyPlus's sums.
    np.testing.assert_allclose(plant(model=tmp_path / "plain.epJSON").training_log().outputs, house_log().outputs, 1e-3)


def test_a_model_finds_its_schedule_files_and_gets_a_time_step_that_fits(tmp_path):
    (tmp_path := tmp_path / "house, new; é!").mkdir()
    (tmp_path / "hours.csv").write_text("\n".join(map(str, range(8760))))
    (model := tmp_path / "house.idf").write_text(house() + "Schedule:File, hours, any, hours.csv, 1, 0;")
    hours = {"hours": {"variable": "Schedule Value", "key": "hours"}}
    log = living_room(model=model, disturbances=hours, step_seconds=900).training_log()
    np.testing.assert_allclose(log.disturbances[0, :, 0], np.arange(9 * 24, 10 * 24).repeat(4))
    heated = living_room(model=model)
    assert heated.implied_files(heated.settings) == [tmp_path / "hours.csv"]


def test_a_test_may_not_meet_the_training_weather_a_year_earlier():
    with pytest.raises(InputError, match="run: 24 of its steps lie within the training log"):
        plant(training={"start": "12-25", "length": "20 d"}, validation={"start": "02-01", "length": "1 d"}).check(4)


def test_a_period_may_cross_the_new_year_and_seeds_meet_other_weather():
    crossing = [plant(training={"start": "12-31", "length": "2 d"}, shift_days=9, seed=seed) for seed in (0, 1)]
    first, second = (each.training_log().disturbances[0, :, 0] for each in crossing)
    hourly = pd.read_csv(CHICAGO, skiprows=8, header=None)[6].to_numpy()
    np.testing.assert_allclose(first[25:], (5 * hourly[:23] + 7 * hourly[1:24]) / 12, atol=1e-9)
    assert np.abs(first - second).mean() > 1


def test_an_official_installation_is_used_if_it_is_named(tmp_path):
    (tmp_path / "pyenergyplus").mkdir()
    for file in WHEEL.glob("*.py"):
        (tmp_path / "pyenergyplus" / file.name).write_bytes(file.read_bytes())
    (tmp_path / "WeatherData").mkdir()
    (tmp_path / "WeatherData/only here.epw").symlink_to(CHICAGO)
    official = plant(installation=tmp_path, weather="energyplus:only here.epw")
    with pytest.raises(SimulatorError, match=f"{tmp_path}/libenergyplusapi"):
        official.training_log()
    for library in WHEEL.parent.glob("libenergyplusapi*"):
        (tmp_path / library.name).symlink_to(library)
    np.testing.assert_array_equal(official.training_log().outputs, house_log().outputs)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": {"room": ROOM | {"variable": "Zone Air Temprature"}}}, "outputs.room: .*: 'Zone Air Temperature'"),
        ({"outputs": {"room": ROOM | {"key": "livng"}}}, "outputs.room: .* 'livng'. The nearest: 'LIVING'"),
        ({"outputs": {"room": ROOM | {"unit": "kW"}}}, "outputs.room: .* is in C, which cannot be converted to kW"),
        ({"meters": {"bill": "Electric:Facility"}}, "meters.bill: .* nearest: '(?i:Electricity:Facility)'"),
        ({"inputs": {"heat": HEAT | {"component": "Schedule"}}}, "inputs.heat: .*'Schedule:Constant'"),
        (
            {"inputs": {"heat": HEAT | {"control": "Value", "variable": "x"}}},
            "inputs.heat: .* nearest: 'Schedule Value'",
        ),
        ({"inputs": {"heat": HEAT | {"key": "living heater"}}}, "inputs.heat: .* nearest: 'LIVING HEAT'"),
        ({"inputs": {"heat": HEAT | {"control": "Air Mass Flow Rate"}}}, "inputs.heat: needs the variable that shows"),
        ({"inputs": {"heat": HEAT | {"key": "living drive"}}}, "inputs.heat: a program in the model sets this"),
        ({"outputs": {"room": {"variable": "Zone Infiltration Total Heat Loss Energy", "key": "study"}}}, "its rate"),
        ({"disturbances": {"next": ROOM | {"key": "study"}}}, "disturbances.next: depends on the inputs"),
        ({"weather": "energyplus:USA_IL_Chicago.epw"}, "weather: .* nearest: 'USA_IL_Chicago-OHare"),
        ({"installation": CHECKOUT}, "installation: .* no EnergyPlus installation"),
        ({"year": 2020, "run": {"start": "02-28", "length": "3 d"}}, "weather file has no 29 February"),
    ],
)
def test_a_mistake_is_refused_by_its_place(changes, message):
    with pytest.raises(InputError, match=message):
        living_room(**changes).check_names()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("bad.idf", house().replace("roof, roof insulation", "roof, straw"), r"Severe +\*\*.*STRAW(?s:.*)Fatal"),
        ("cut.idf", house()[:-20], "ends with no semicolon"),
        ("bad.epJSON", "[1, 2]", "is no epJSON"),
    ],
    ids=["severe", "cut", "json"],
)
def test_a_model_that_cannot_run_is_refused_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}(?s:.*){message}"):
        plant(model=tmp_path / name).check_names()


def test_a_run_that_energyplus_gives_up_fails_with_its_words():
    above_cooling = plant("office", bounds=dict.fromkeys(plant("office").signals.inputs, (35, 36)))
    with pytest.raises(SimulatorError, match=r"Severe +\*\*.*heating set-point higher(?s:.*)Fatal"):
        above_cooling.training_log()


def test_the_example_goes_through_the_workflow(tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 30
    runs = run_experiment(EXAMPLE, tmp_path).tables["closed_loop"].set_index("controller")
    assert (runs.status == "ok").all() and (runs.energy > 100).all()
    assert runs.cost_energy["arx_forecast"] == pytest.approx(runs.cost_energy["rule_based"], rel=0.05)
