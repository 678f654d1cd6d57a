"""What a fitted network says of its building, in the log's own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.log import HOUR, Signals
from gpmpc.models.state_space.curves import are_bent
from gpmpc.models.state_space.grey_box.fitting import heat_gains, strongest_inputs
from gpmpc.models.state_space.grey_box.network import AIR, NODES, Balance, Zone, rates
from gpmpc.models.state_space.grey_box.valves import heat_shares
from gpmpc.models.state_space.record import Record


def figures(
    record: Record, signals: Signals, zones: Sequence[Zone], balances: Sequence[Balance], slopes: Array
) -> dict[str, Any]:
    """A log does not tell what an input delivers, so heat is counted in a zone's strongest, if possible with a unit."""
    (within, sources), hours = rates(balances), signals.step_seconds / HOUR
    found: dict[str, Any] = {"time_constants_h": _rounded(np.sort(-hours / np.linalg.eigvals(within).real)[::-1])}
    std, gain = record.output_scale.std, record.exogenous_scale.gain
    heats = heat_gains(record, balances)
    if (bent := are_bent(record.curves)).any():
        names = np.compress(bent, signals.inputs).tolist()
        found["curve"] = dict(zip(names, map(_rounded, heat_shares(record.curves[bent])), strict=True))
    if slopes.any():
        by_input = slopes[heats.argmax(axis=0), np.arange(heats.shape[1])] * gain[zones[0].outside]
        found["efficiency_by_degree"] = dict(zip(signals.inputs, _rounded(by_input), strict=True))
    if not len(heated := np.flatnonzero(heats.any(axis=1))):
        return found
    named = heats * [bool(signals.units.get(name)) for name in signals.inputs]
    strongest = strongest_inputs(record, np.where(named.any(axis=1, keepdims=True), named, heats))[heated]
    inputs = np.unique(strongest)
    if len(outside := zones[0].outside) and gain[outside[0]]:
        steady = (np.linalg.solve(-within, sources)[AIR::NODES, :-1] * np.outer(std, gain))[heated]
        losses = np.abs(np.linalg.lstsq(steady[:, inputs], steady[:, outside[0]])[0])
        found |= _in_units("heat_loss", losses, inputs, signals, "")
    if len(inputs) == len(heated) and (np.count_nonzero(heats[:, inputs], axis=0) == 1).all():  # none is shared
        stored = hours * np.array([each.capacities.sum() for each in balances])[heated]
        capacities = stored / heats[heated, strongest]
        found |= _in_units("capacity", capacities[np.argsort(strongest)], inputs, signals, "·h")
    return found


def _in_units(figure: str, values: Array, inputs: Indices, signals: Signals, suffix: str) -> dict[str, Any]:
    """The total, unless the inputs are known to differ in their units, and each one's part."""
    names = [signals.inputs[i] for i in inputs]
    stated = {signals.units.get(name) or "" for name in names}
    found: dict[str, Any] = {figure: _rounded(values.sum(keepdims=True))[0]} if len(stated - {""}) <= 1 else {}
    unit = stated.pop() if len(stated) == 1 and "" not in stated else f"(unit of {', '.join(names)})"
    found[f"{figure}_unit"] = f"{unit}{suffix}/{'°F' if 'F' in signals.units.get(signals.outputs[0], '') else 'K'}"
    return found | ({f"{figure}_by_input": dict(zip(names, _rounded(values), strict=True))} if len(names) > 1 else {})


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.3g}") for value in values]
