"""The copy of a user's IDF or epJSON that a run simulates: the same building, with our dates and time step."""

import json
import os
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from gpmpc.errors import InputError

_Linker = Callable[[Path, str], str | None]
_STEPS_AN_HOUR = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60)  # those that EnergyPlus takes
_DEFAULT_STEPS = 6
_SPECIAL_DAYS = ("runperiodcontrol:",)
_REPLACED = ("runperiod", "timestep", "output:variabledictionary", "outputcontrol:files")
_REPORTS = ("output:table", "output:sqlite", "output:json", "output:surfaces", "output:constructions")
_TEMPLATES = ("hvactemplate:",)
_RUN_FLAGS = {4: ("run_simulation_for_sizing_periods", "No"), 5: ("run_simulation_for_weather_file_run_periods", "Yes")}


def write_model(source: Path, first: date, last: date, step_seconds: float, special_days: bool) -> list[str]:
    """Write the copy into the working folder, and give the arguments with which EnergyPlus runs it."""
    flag = "Yes" if special_days else "No"
    period = {
        "begin_month": first.month,
        "begin_day_of_month": first.day,
        "begin_year": first.year,
        "end_month": last.month,
        "end_day_of_month": last.day,
        "end_year": last.year,
        "day_of_week_for_start_day": "",
        "use_weather_file_holidays_and_special_days": flag,
        "use_weather_file_daylight_saving_period": flag,
    }
    dropped = _REPORTS + (() if special_days else _SPECIAL_DAYS)
    edit, copy = _format_of(source)
    content, kinds = edit(source, period, step_seconds, dropped, _linked)
    Path(copy).write_bytes(content)
    return ["--expandobjects"] * any(kind.lower().startswith(_TEMPLATES) for kind in kinds) + [copy]


def schedule_files(source: Path) -> list[Path]:
    """Those that the model names."""
    files: list[Path] = []
    _format_of(source)[0](source, {}, 3600, (), lambda _, name: files.append(source.parent / name))
    return [file for file in files if file.is_file()]


def _format_of(source: Path) -> tuple[Callable[..., tuple[bytes, list[str]]], str]:
    return (_edit_json, "in.epJSON") if source.suffix.lower() == ".epjson" else (_edit_idf, "in.idf")


def _steps_an_hour(own: Any, step_seconds: float) -> int:
    """The model's own number or, if a control step would then end within a time step, the next that fits."""
    least = min(int(own), 60) if str(own).isdigit() else _DEFAULT_STEPS
    return next(steps for steps in _STEPS_AN_HOUR if steps >= least and step_seconds * steps % 3600 == 0)


def _linked(source: Path, name: str) -> str | None:
    """A plain name in the working folder for a file that the model names, if there is such a file."""
    if not (file := source.parent / name).is_file():
        return None
    (link := Path(f"schedule{len(os.listdir())}{file.suffix}")).symlink_to(file)
    return link.name


def _kept(kind: str, dropped: tuple[str, ...]) -> bool:
    return kind.lower() not in _REPLACED and not kind.lower().startswith(dropped)


def _edit_idf(
    source: Path, period: dict[str, Any], step_seconds: float, dropped: tuple[str, ...], linked: _Linker
) -> tuple[bytes, list[str]]:
    # Bytes pass through as they are, and lines keep their numbers for EnergyPlus's messages.
    text = re.sub(r"![^\r\n]*", "", source.read_bytes().removeprefix(b"\xef\xbb\xbf").decode("latin-1"))
    *objects, rest = text.split(";")
    if rest.strip():
        raise InputError(f"{source}: its last object, '{rest.split(',')[0].strip():.40}', ends with no semicolon.")
    edited, kinds, own_steps = [], [], None
    for written in objects:
        fields = written.split(",")
        kinds.append(kind := fields[0].strip().lower())
        if kind == "timestep":
            own_steps = fields[-1].strip()
        elif kind == "simulationcontrol":
            fields += [""] * (max(_RUN_FLAGS) + 1 - len(fields))
            for place, (_, value) in _RUN_FLAGS.items():
                fields[place] = "\n" * fields[place].count("\n") + value
        elif kind.startswith("schedule:file") and len(fields) > (place := 3 if kind == "schedule:file" else 1):
            name = fields[place].strip()
            fields[place] = fields[place].replace(name, linked(source, os.fsdecode(name.encode("latin-1"))) or name)
        edited.append(",".join(fields) + ";" if _kept(kind, dropped) else "\n" * written.count("\n"))
    edited.append(f"\nRunPeriod,gpmpc,{','.join(map(str, period.values()))};")
    edited.append(f"\nTimestep,{_steps_an_hour(own_steps, step_seconds)};\nOutput:VariableDictionary,Regular;\n")
    return "".join(edited).encode("latin-1"), kinds


def _edit_json(
    source: Path, period: dict[str, Any], step_seconds: float, dropped: tuple[str, ...], linked: _Linker
) -> tuple[bytes, list[str]]:
    try:
        model = json.loads(source.read_bytes())
        own_steps = next((each.get("number_of_timesteps_per_hour") for each in model.get("Timestep", {}).values()), "")
        model = {kind: objects for kind, objects in model.items() if _kept(kind, dropped)}
        for control in model.get("SimulationControl", {}).values():
            control.update(_RUN_FLAGS.values())
        for schedule in (*model.get("Schedule:File", {}).values(), *model.get("Schedule:File:Shading", {}).values()):
            schedule["file_name"] = linked(source, name := schedule.get("file_name", "")) or name
    except (ValueError, AttributeError) as error:
        raise InputError(f"{source}: is no epJSON ({error}).") from None
    model["RunPeriod"] = {"gpmpc": {field: value for field, value in period.items() if value}}
    model["Timestep"] = {"gpmpc": {"number_of_timesteps_per_hour": _steps_an_hour(own_steps, step_seconds)}}
    model["Output:VariableDictionary"] = {"gpmpc": {"key_field": "regular"}}
    return json.dumps(model).encode(), list(model)
