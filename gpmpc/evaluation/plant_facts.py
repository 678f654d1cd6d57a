"""What the tables say of a plant before any method runs."""

from typing import Any

import numpy as np

from gpmpc._jit.arrays import Mask
from gpmpc.logs.log import Log
from gpmpc.plants.base import Plant
from gpmpc.problem.task import Task

_AT_BOUND = 1e-6  # of an input's range


def power_unit(plant: Plant, task: Task) -> str:
    """The plant's own, or else that of its priced inputs. It is empty if there is no energy to speak of."""
    names = np.compress(priced(task), plant.signals.inputs)
    units = {plant.signals.units.get(name) or "input units" for name in names}
    return plant.power_unit or ("input units" if len(units) > 1 else "".join(units))


def priced(task: Task) -> Mask:
    return np.asarray(task.price.any(axis=(0, 1)))


def saturation(log: Log, task: Task) -> list[dict[str, Any]]:
    """For each input that can move, the shares of the log's rows in which it is at or beyond its widest bounds."""
    lower, upper = task.input_lower.min(axis=1, keepdims=True), task.input_upper.max(axis=1, keepdims=True)
    margin = _AT_BOUND * (upper - lower)
    low, high = log.inputs <= lower + margin, log.inputs >= upper - margin
    return [
        {"input": name, "at_lower": low[..., i].mean(), "at_upper": high[..., i].mean()}
        | {"at_bound": (low | high)[..., i].mean()}
        for i, name in enumerate(log.signals.inputs)
        if margin[..., i].any()
    ]
