"""What is settled before the fit: which signals enter each zone, and which inputs heat or cool."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from gpmpc._jit.arrays import Array, Indices, Mask
from gpmpc.errors import InputError, require_known
from gpmpc.logs.log import HOUR, Signals
from gpmpc.models.state_space.grey_box.network import Zone
from gpmpc.models.state_space.record import Record

OUTSIDE = re.compile(
    r"(site)?(t|temp|temperature)?(outside|outdoors?|out|oat?|ambient|amb|external|exterior|ext|drybulb|a|o|e)"
    r"(air)?(drybulb)?(t|temp|temperature)?(c|f|k|degc|degf)?"
)
STEPS_IN_AN_HOUR = 0.25, 60.0  # a log beyond these is not of a building's pace, and the prior follows the log
PACE_HOURS = 3
LEAST_BLOCKS = 20
CLEAR = 3.0  # standard errors


def outside_of(given: str | None, signals: Signals) -> str | None:
    """The one `given`, or else the disturbance that is named like an outdoor temperature."""
    if given is not None:
        require_known([given], signals.disturbances, "outside: there is no disturbance")
        return given
    letters = {name: re.sub("[^a-z]", "", name.lower()) for name in signals.disturbances}
    found = [name for name, word in letters.items() if len(word) > 1 and OUTSIDE.fullmatch(word)]
    return found[0] if len(found) == 1 else None


def links_of(acts_on: Mapping[str, str | Sequence[str]], signals: Signals) -> Mask:
    """(inputs, outputs). Inputs act on outputs in their order. A lone input, and any left over, act on all."""
    require_known(acts_on, signals.inputs, "acts_on: there is no input")
    links = np.eye(len(signals.inputs), len(signals.outputs), dtype=bool)
    links[len(signals.outputs) if len(links) > 1 else 0 :] = True
    for name, given in acts_on.items():
        if not (zones := [given] if isinstance(given, str) else given):
            raise InputError(f"acts_on: '{name}' needs at least one output.")
        require_known(zones, signals.outputs, "acts_on: there is no output")
        links[signals.inputs.index(name)] = np.isin(signals.outputs, zones)
    return links


def zones_of(record: Record, signals: Signals, outside: str | None, links: Mask, signs: Array) -> list[Zone]:
    """`signs` (inputs, outputs) are those that were stated."""
    n_inputs, n_outputs = links.shape
    measured, width = n_inputs + len(signals.disturbances), record.exogenous.shape[1]
    outdoors = n_inputs + np.flatnonzero([name == outside for name in signals.disturbances])
    others = np.setdiff1d(np.arange(n_inputs, measured), outdoors)
    hour = float(np.clip(HOUR / signals.step_seconds, *STEPS_IN_AN_HOUR))
    longest = int(np.diff(record.pieces).max()) - 1
    rows = record.rows(after=(lead := min(math.ceil(PACE_HOURS * hour), longest)))
    paces = np.std(record.outputs[rows + lead] - record.outputs[rows], axis=0) * hour / lead
    block = max(min(round(24 * hour), len(record.rows()) // LEAST_BLOCKS, longest), 1)
    # Heat spreads through a network with its sign, so a sign stated for any output holds where the input enters.
    signs = np.where(signs, signs, np.sign(signs.sum(axis=1, keepdims=True)))
    zones = []
    for i in range(n_outputs):
        inputs, neighbours = np.flatnonzero(links[:, i]), width + np.delete(np.arange(n_outputs), i)
        scales = np.r_[record.exogenous_scale.std, record.output_scale.std] * record.output_scale.gain[i]
        own = signs[inputs, i]
        if outside is not None:
            excess = record.outputs[:, i] - record.exogenous[:, outdoors] @ scales[outdoors]
            own = np.where(own, own, _balance_signs(record, i, excess, np.r_[inputs, others], block)[: len(own)])
        zones.append(
            Zone(inputs, own, outdoors, others, np.arange(measured, width), neighbours, scales, hour, paces[i])
        )
    return zones


def _balance_signs(record: Record, zone: int, excess: Array, signals: Indices, block: int) -> Array:
    """The sign with which each of the `signals` keeps a zone's `excess` over outside, or zero if that is not clear.

    A thermostat heats when its room cools, which can reverse the sign from one step to the next. It cannot reverse
    the heat balance of whole days.
    """
    firsts = np.concatenate([np.arange(first, end - block, block) for first, end in record.pieces])
    rows = firsts[:, None] + np.arange(block)
    stored = record.outputs[firsts + block, zone] - record.outputs[firsts, zone]
    design = np.column_stack([record.exogenous[:, signals][rows].mean(axis=1), stored, np.ones(len(rows))])
    if (freedom := len(design) - design.shape[1]) < CLEAR:
        return np.zeros(len(signals))
    inverse, target = np.linalg.pinv(design, 1e-6), excess[rows].mean(axis=1)
    weights = inverse @ target
    errors = np.linalg.norm(inverse, axis=1) * np.linalg.norm(target - design @ weights) / math.sqrt(freedom)
    return np.asarray(np.sign(weights) * (np.abs(weights) > CLEAR * errors))[: len(signals)]
