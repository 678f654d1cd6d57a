"""Model files: `.npz` with a format version. Built-in models load without pickle."""

import json
import pickle
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from gpmpc._jit.arrays import NamedArrays
from gpmpc.errors import InputError
from gpmpc.files import whole_file
from gpmpc.logs.habits import Habits
from gpmpc.logs.log import Signals
from gpmpc.models.base import Model, Purpose
from gpmpc.models.forecaster import Forecaster
from gpmpc.registry import BUILT_IN, resolve

FORMAT_VERSION = 2
_LEARNED, _FORECASTER = "learned/", "forecaster/"


def save_model(model: Model, path: str | Path) -> None:
    """Write a fitted model, with all that it has learned online. A plug-in is pickled inside the file."""
    target = f"{type(model).__module__}:{type(model).__qualname__}"
    name = next((name for name, built_in in BUILT_IN["model"].items() if built_in == target), None)
    header = {"format": FORMAT_VERSION, "model": name or target}
    arrays: dict[str, Any]
    if name is None:
        arrays = {"pickle": np.frombuffer(pickle.dumps(model), np.uint8)}
    else:
        header |= {
            "settings": model.settings.model_dump(mode="json"),
            "purpose": asdict(model.purpose),
            "signals": asdict(model.signals),
            "chosen": dict(model.chosen),
        }
        arrays = {"input_scale": model.input_scale} | {_LEARNED + key: value for key, value in model.export().items()}
        if model.forecaster is not None:
            arrays |= {_FORECASTER + key: value for key, value in model.forecaster.export().items()}
        if model.habits is not None:
            arrays["habits"] = np.array(model.habits)
    with whole_file(Path(path)) as partial, partial.open("wb") as file:
        np.savez(file, gpmpc=json.dumps(header), allow_pickle=False, **arrays)


def load_model(path: str | Path, trust_pickle: bool = False) -> Model:
    """Read a model file. That of a plug-in holds a pickle, which can run code, so it needs `trust_pickle`."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(str(arrays["gpmpc"]))
        version, name = int(header["format"]), str(header["model"])
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except Exception:  # a damaged archive fails in many ways
        raise InputError(f"{path}: not a gpmpc model file, or one that was cut short.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: has format {version}; this gpmpc reads up to {FORMAT_VERSION}. Upgrade gpmpc.")
    if name not in BUILT_IN["model"]:
        if "pickle" not in arrays:
            raise InputError(f"{path}: this gpmpc has no model '{name}'. A newer one may have written the file.")
        if not trust_pickle:
            raise InputError(f"{path}: holds the plug-in {name} as a pickle. If you trust it, pass trust_pickle=True.")
        return pickle.loads(arrays["pickle"].tobytes())
    kind = resolve("model", name)
    try:
        model: Model = kind(kind.Settings.model_validate(header["settings"]), Purpose(**header["purpose"]))
        model.signals = signals = Signals.restored(header["signals"])
        model.input_scale = arrays["input_scale"]
        model.devices, model.chosen = len(model.input_scale), header.get("chosen", {})
        if "habits" in arrays:
            model.habits = Habits(*arrays["habits"].reshape(-1, len(signals.outputs + signals.disturbances)))
        learned = within(arrays, _LEARNED)
        if forecaster := within(arrays, _FORECASTER) or _first_forecaster(learned):
            model.forecaster = Forecaster.restored(forecaster, model.signals, model.purpose.delayed, model.devices)
        model.restore(learned)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the {name} model in it is damaged ({error!r}).") from None
    return model


def within(arrays: NamedArrays, prefix: str) -> NamedArrays:
    """Those whose names begin with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _first_forecaster(learned: NamedArrays) -> NamedArrays:
    """In format 1, only the ARX models with products had one, among their own arrays."""
    found = within(learned, "outlook_")
    return found and found | {"channels": learned["channels"], "errors": found["doubts"]}
