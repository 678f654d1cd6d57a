"""A search for columns whose clock is off: they explain an output's changes far better when moved in time."""

import shlex
from typing import NamedTuple

import numpy as np

from gpmpc.arrays import Array, Mask
from gpmpc.evaluation.comparison import Finding
from gpmpc.evaluation.diagnosis.regression import unexplained
from gpmpc.logs.log import Log

CELL_SECONDS = 900.0  # finer logs are averaged to about this
REACH_SECONDS = 14 * 3600.0  # the widest time zone
REACH_CELLS = 56  # in a log without dates
NEAR = 2  # cells; ordinary lag and feedback explain offsets up to this
MOST_CELLS = 4000
LEAST_CELLS = 100
LEAST_GAIN = 0.02  # share of the unexplained variance that the move must explain
SURE_GAIN = 0.06
LEAST_RATIO = 2.0  # and by which it must multiply the share that the moved columns explain


class Offset(NamedTuple):
    output: str
    columns: tuple[str, ...]
    """The ones to move."""
    seconds: float
    """Positive is later."""
    before: float
    after: float
    """Shares of the output's changes that the inputs and disturbances explain."""


def find_offsets(log: Log) -> list[Offset]:
    """For each output, the move of that output, an input or the disturbances that clearly explains it best, if any."""
    signals = log.signals
    rows_per_cell = max(round(CELL_SECONDS / signals.step_seconds), 1) if signals.calendar else 1
    cell = rows_per_cell * signals.step_seconds
    reach = int(REACH_SECONDS / cell) if signals.calendar else REACH_CELLS
    if reach <= NEAR:
        return []
    grid = _cells(log, rows_per_cell, reach)
    time, outputs, drivers = grid[:, 0], *np.split(grid[:, 1:], [len(signals.outputs)], axis=1)
    # Whatever recurs each day fits at any offset, and so says nothing of the clocks.
    phases = np.outer(time, np.arange(1, 4) if signals.calendar else []) * 2 * np.pi / 86400
    daily = np.hstack([np.sin(phases), np.cos(phases)])
    names = signals.inputs + signals.disturbances
    groups = [names, *((name,) for name in signals.inputs), signals.disturbances]
    found: dict[tuple[str, ...], Offset] = {}
    for output, values in zip(signals.outputs, outputs.T, strict=True):
        best = None
        for group in filter(None, dict.fromkeys(groups)):
            if (move := _best_move(values, daily, drivers, np.isin(names, group), reach)) is None:
                continue
            cells, before, after = move
            # All other columns early is the output late. That is the simpler story, so it wins a close call.
            if group == names:
                best = Offset(output, (output,), _rounded(cells * cell, cell, log), before, after)
            elif group == signals.disturbances and not _sure(before, after):
                continue
            elif best is None or 1 - after < 0.99 * (1 - best.after):
                best = Offset(output, group, _rounded(-cells * cell, cell, log), before, after)
        if best is not None:
            found.setdefault(best.columns, best)
    return list(found.values())


def _cells(log: Log, rows_per_cell: int, reach: int) -> Array:
    """The latest means of time and signals on an even grid, with NaN in gaps, which are cut to what `reach` needs."""
    steps = np.round((log.time - log.time[0]) / log.signals.step_seconds).astype(np.int64)
    numbers, starts, counts = np.unique(steps // rows_per_cell, return_index=True, return_counts=True)
    table = np.column_stack([log.time, log.outputs[0], log.inputs[0], log.disturbances[0]])
    means = (np.add.reduceat(table, starts) / counts[:, None])[-MOST_CELLS:]
    margin = reach + 3
    places = margin + np.r_[0, np.cumsum(np.minimum(np.diff(numbers[-MOST_CELLS:]), margin))]
    grid = np.full((places[-1] + margin + 1, table.shape[1]), np.nan)
    grid[places] = means
    return grid


def _best_move(output: Array, daily: Array, drivers: Array, moved: Mask, reach: int) -> tuple[int, float, float] | None:
    """How many cells ahead the `moved` drivers explain the output best, and the shares explained before and after."""
    present = np.isfinite(output)
    rows = np.flatnonzero(np.all([np.roll(present, lag) for lag in (-1, 0, 1, 2)], axis=0))
    if len(rows) < LEAST_CELLS:
        return None
    change = output[rows + 1] - output[rows]
    change = np.clip(change, *np.quantile(change, [0.01, 0.99]))  # spikes would decide otherwise
    own = np.column_stack([output[rows], output[rows - 1], output[rows - 2], daily[rows]])
    fixed = np.hstack([drivers[rows][:, ~moved], drivers[rows - 1][:, ~moved]])
    moving = drivers[:, moved]

    def explained(ahead: int, part: slice = slice(None)) -> float:
        kept = np.flatnonzero(present[rows + ahead] & present[rows + ahead - 1])[part]
        if len(kept) < max(LEAST_CELLS // 2, len(rows[part]) // 3) or not np.ptp(change[kept]):
            return 0.0
        at = rows[kept] + ahead
        regressors = np.hstack([own[kept], fixed[kept], moving[at], moving[at - 1]])
        return 1 - unexplained(regressors, change[kept]) / max(unexplained(own[kept], change[kept]), 1e-300)

    shares = {ahead: explained(ahead) for ahead in range(-reach, reach + 1)}
    near = max(range(-NEAR, NEAR + 1), key=shares.__getitem__)
    best, floor = max(shares, key=shares.__getitem__), float(np.quantile(list(shares.values()), 0.25))
    before, after = shares[near], shares[best]
    if after - before < (1 - before) * max(LEAST_GAIN, 30 / len(rows)) or after - floor < LEAST_RATIO * (
        before - floor
    ):
        return None
    halves = slice(len(rows) // 2), slice(-(len(rows) // 2), None)
    if any(explained(best, half) < explained(near, half) for half in halves):
        return None
    return best, max(before, 0.0), after


def _sure(before: float, after: float) -> bool:
    return after - before > SURE_GAIN * (1 - before)


def _rounded(seconds: float, cell: float, log: Log) -> float:
    """The nearest whole hour, by which clocks differ. Half an hour more is put down to lag."""
    if not log.signals.calendar or 3600 % cell:
        return seconds
    return float(3600 * np.sign(seconds) * np.ceil(abs(seconds) / 3600 - 0.5))


def clock_findings(log: Log) -> list[Finding]:
    findings = []
    for offset in find_offsets(log):
        size = _duration(offset.seconds)
        columns = " and ".join(offset.columns)
        options = " ".join(f"--shift {shlex.quote(f'{name}={size}')}" for name in offset.columns)
        # A response that comes late may be dead time. One that comes before its cause cannot be.
        late = (offset.seconds < 0) == (offset.columns == (offset.output,))
        # The sun does reach an east or west window hours away from its noon.
        innocent = (late and not log.signals.calendar) or offset.columns == log.signals.disturbances
        findings.append(
            Finding(
                "problem" if _sure(offset.before, offset.after) and not innocent else "warning",
                f"The clock of {columns} looks {size.lstrip('-')} {'early' if offset.seconds > 0 else 'late'}",
                f"With {columns} moved {size.lstrip('-')} {'later' if offset.seconds > 0 else 'earlier'}, the inputs "
                f"and disturbances explain {offset.after:.0%} of the changes in {offset.output}, against "
                f"{offset.before:.0%} as logged. "
                + ("A true dead time would look the same." if late else "As logged, it moves before its causes do."),
                f"Check the loggers' time zones. If they differ, run again with {options}, added to any shift so far.",
            )
        )
    return findings


def _duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in (("h", 3600), ("min", 60)) if seconds % size == 0), ("s", 1))
    return f"{seconds / size:g}{unit}"
