"""Writes the file of each built-in model that has none yet, and what that model predicts.

The files stand for those that users hold. Never write one anew to make a test pass: raise the format version instead.
"""

import json
from pathlib import Path

import numpy as np

from gpmpc.logs.log import Log, Signals
from gpmpc.models.base import Purpose
from gpmpc.models.store import save_model
from gpmpc.registry import BUILT_IN, resolve

FOLDER = Path(__file__).parent
ROWS, HORIZON = 300, 3


def room():
    """A log without random numbers, whose stream may differ between versions of NumPy."""
    hours = np.arange(ROWS)
    heat, outside = hours**2 * 0.618034 % 1, np.sin(2 * np.pi * hours / 24) + 0.3 * np.sin(hours**2 / 7)
    air = np.zeros(ROWS)
    for k in range(ROWS - 1):
        air[k + 1] = 0.8 * air[k] + (1 + 0.3 * np.tanh(outside[k])) * heat[k] + 0.1 * outside[k] + 0.01 * np.sin(k**3)
    signals = Signals(("air",), ("heat",), ("outside",), 3600.0, {"air": "°C"})
    return Log(signals, 3600.0 * hours, *(signal[None, :, None] for signal in (20 + air, heat, outside)))


def predictions(model):
    log, origins = room(), np.array([200, 231, 262])
    ahead = origins[:, None] + np.arange(HORIZON)
    return model.predict(0, log.past(0, origins, model.history + 1), log.inputs[0, ahead], log.disturbances[0, ahead])


if __name__ == "__main__":
    for name in BUILT_IN["model"]:
        if not (path := FOLDER / f"{name}.npz").exists():
            model = resolve("model", name)(purpose=Purpose(HORIZON, forecast=True)).fit(room())
            save_model(model, path)
            path.with_suffix(".json").write_text(json.dumps(predictions(model).tolist()) + "\n")
