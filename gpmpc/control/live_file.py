"""A live controller's file: a model file, with the controller's header and arrays added."""

import json
import math
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from gpmpc._jit.arrays import NamedArrays
from gpmpc.errors import InputError
from gpmpc.files import whole_file
from gpmpc.models.base import Model
from gpmpc.models.store import save_model, within
from gpmpc.registry import BUILT_IN, resolve
from gpmpc.settings import checked

_LEARNED = "discomfort/"


def write_controller(path: Path, model: Model, discomfort: Any, header: dict[str, Any], arrays: NamedArrays) -> None:
    if discomfort is not None:
        header = header | {"discomfort": [_built_in_name(discomfort), discomfort.settings.model_dump(mode="json")]}
        arrays = arrays | {_LEARNED + name: array for name, array in discomfort.export().items()}
    text = json.dumps(header, default=lambda numbers: np.asarray(numbers, float).tolist())
    with whole_file(path) as partial:
        save_model(model, partial)
        with ZipFile(partial, "a") as archive:
            for name, array in (arrays | {"header": np.array(text)}).items():
                with archive.open(f"controller/{name}.npy", "w") as member:
                    np.save(member, array, allow_pickle=False)


def read_arrays(path: str | Path) -> NamedArrays:
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name.partition("/")[2]: archive[name] for name in archive if name.startswith("controller/")}
    if not arrays:
        raise InputError(f"{path}: holds a model but no controller. Use load_model.")
    return arrays


def read_header(arrays: NamedArrays, step_seconds: float) -> dict[str, Any]:
    """The header in the present format, with the learned discomfort, or None, under "discomfort"."""
    header = json.loads(str(arrays["header"]))
    if "progress" in header:  # format 1 counted the schedules' rows
        row, time, started, failures = header["progress"]
        arrays["failures"] = np.array(failures)
        known = started or np.isfinite(arrays["past_outputs"]).any()  # or it was given a history
        arrays["previous"] = np.where(known, arrays["past_inputs"][:, -1], np.nan)
        arrays["started"] = np.isfinite(arrays["previous"])
        origin = time + (1 - row) * step_seconds if started else math.nan
        header |= {"clock": {"stepped": time, "called": time, "origin": origin}, "sensors": []}
    return header | {"discomfort": _discomfort(arrays, *header["discomfort"]) if "discomfort" in header else None}


def _built_in_name(discomfort: Any) -> str:
    for name in BUILT_IN["discomfort"]:
        if resolve("discomfort", name) is type(discomfort):
            return name
    raise InputError(f"Only built-in discomforts can be saved, and {type(discomfort).__name__} is not one.")


def _discomfort(arrays: NamedArrays, name: str, settings: dict[str, Any]) -> Any:
    kind = resolve("discomfort", BUILT_IN["discomfort"][name])  # a file must not name a module to import
    discomfort = kind(checked(kind.Settings, settings))
    discomfort.restore(within(arrays, _LEARNED))
    return discomfort
