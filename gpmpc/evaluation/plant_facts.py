"""What the tables say of a plant before any method runs."""

from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array, Indices, Mask
from gpmpc.logs.log import Log, Signals
from gpmpc.plants.base import Plant, Scenario
from gpmpc.problem.costs import Tracking
from gpmpc.problem.task import Task

_AT_BOUND = 1e-6  # of an input's range


def references(discomfort: Tracking, signals: Signals, rows: Indices) -> dict[str, Array]:
    """By output that has one, its reference (devices, rows). It is NaN for a device whose error has no weight."""
    reference, above, below = discomfort.arrays
    weighed = (above > 0) | (below > 0)
    reference = np.where(weighed[:, None], reference.take(rows, axis=1, mode="clip"), np.nan)
    return {name: reference[:, :, i] for i, name in enumerate(signals.outputs) if weighed[:, i].any()}


def goal_facts(plant: Plant, scenario: Scenario) -> dict[str, Any]:
    """The outputs that are `tracked` and `bounded`, and the `power_unit`."""
    task, signals = scenario.task, plant.signals
    bounded = (np.isfinite(task.output_lower) | np.isfinite(task.output_upper)).any(axis=(0, 1))
    return {
        "tracked": list(references(scenario.discomfort, signals, np.arange(1))),
        "bounded": np.compress(bounded, signals.outputs).tolist(),
        "power_unit": power_unit(plant, task),
    }


def power_unit(plant: Plant, task: Task) -> str:
    """The plant's own, or else that of its priced inputs. It is empty if there is no energy to speak of."""
    names = np.compress(priced(task), plant.signals.inputs)
    units = {plant.signals.units.get(name) or "input units" for name in names}
    return plant.power_unit or ("input units" if len(units) > 1 else "".join(units))


def priced(task: Task) -> Mask:
    """The inputs that draw power and have a price."""
    return np.asarray(task.price.any(axis=(0, 1)) & (task.power != 0))


def saturation(log: Log, lower: Array, upper: Array) -> list[dict[str, Any]]:
    """For each input that can move, the shares of the log's rows in which it is at or beyond these limits."""
    margin = _AT_BOUND * (upper - lower)
    low, high = log.inputs <= lower + margin, log.inputs >= upper - margin
    high &= ~low  # where the two limits meet
    return [
        {"input": name, "at_lower": low[..., i].mean(), "at_upper": high[..., i].mean()}
        | {"at_bound": (low | high)[..., i].mean()}
        for i, name in enumerate(log.signals.inputs)
        if margin[..., i].any()
    ]
