"""The numbers that sum up a closed-loop run."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.control.base import Status
from gpmpc.evaluation.closed_loop import Run
from gpmpc.problem.costs import PARTS
from gpmpc.problem.task import Task

DEMAND_SECONDS = 900.0


def measure(run: Run, task: Task, step_seconds: float) -> dict[str, float]:
    """A row of `closed_loop.csv`. `violation` (K·h for a room), `energy` and `peak_power` follow BOPTEST."""
    hours, task = step_seconds / 3600, task.during(0, len(run.time))
    lower, upper = task.output_lower, task.output_upper
    outside = np.abs(run.outputs - np.clip(run.outputs, lower, upper))
    bounded = np.isfinite(lower) | np.isfinite(upper)
    beyond_limit = np.abs(run.net_power - np.clip(run.net_power, task.power_lower, task.power_upper))
    milliseconds = 1e3 * run.seconds[min(1, len(run.time) - 1) :]  # the first step loads the compiled code
    return {
        "cost": float(run.costs.sum()),
        **{f"cost_{part}": float(cost) for part, cost in zip(PARTS, run.costs.sum(axis=0), strict=True)},
        "violation": float(outside.sum(axis=(1, 2)).mean() * hours),
        "violation_rate": float((outside[bounded] > 0).mean()) if bounded.any() else 0.0,
        "worst_violation": float(outside.max()),
        "limit_excess": float(beyond_limit.sum() * hours),
        "energy": float(np.abs(run.inputs @ task.power).sum() * hours),
        "peak_power": peak_demand(run.net_power, step_seconds),
        "travel": float(np.abs(np.diff(run.inputs, axis=1)).sum(axis=(1, 2)).mean()),
        "output_travel": float(np.abs(np.diff(run.outputs, axis=1)).sum(axis=(1, 2)).mean()),
        "step_ms_median": float(np.median(milliseconds)),
        "step_ms_p99": float(np.percentile(milliseconds, 99)),
        "max_iterations": int(run.iterations.max()),
        "budget_steps": int(np.count_nonzero(run.status == Status.BUDGET_USED)),
        "failed_steps": int(np.count_nonzero(run.status == Status.FAILED)),
    }


def peak_demand(power: Array, step_seconds: float) -> float:
    """The largest mean, of either sign, over the quarters of an hour from the run's start."""
    time = step_seconds * np.arange(len(power) + 1)
    edges = np.r_[np.arange(0, time[-1] - step_seconds / 1000, DEMAND_SECONDS), time[-1]]
    energy = np.interp(edges, time, np.r_[0, np.cumsum(power) * step_seconds])
    return float(np.abs(np.diff(energy) / np.diff(edges)).max())
