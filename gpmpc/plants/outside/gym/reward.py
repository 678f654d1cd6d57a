"""A goal to plan with, from the logged rewards, for an environment whose config states none."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.errors import InputError
from gpmpc.logs.log import Log
from gpmpc.problem.goal import Goal

LEAST_EXPLAINED = 0.05
"""Share of the reward's variance below which the outputs are taken not to show it."""
_RIDGE = 1e-4


def goal_from_rewards(log: Log, rewards: Array, terminates: bool) -> Goal:
    """The goal whose cost best fits minus the `rewards`, of which each row of the log has one for its step.

    A reward for merely lasting, in episodes that terminate, becomes the goal of staying where they start.
    """
    signals, rows = log.signals, log.origins(0, 1)
    costs, split = -rewards[rows], len(signals.outputs)
    # A reward may be about the outputs before its step, or after it.
    candidates = [np.hstack([log.outputs[0, rows + later], log.inputs[0, rows]]) for later in (1, 0)]
    _, values, slope, weight = min((_fit(values, costs) for values in candidates), key=lambda fit: fit[0])
    centre = values.mean(axis=0)
    shown = (values - centre)[:, :split] @ slope[:split] + (values - centre)[:, :split] ** 2 @ weight[:split]
    if shown.var() <= LEAST_EXPLAINED * costs.var() or not np.ptp(costs):
        if not terminates or np.median(costs) >= 0:  # the mean would count a prize for terminating
            raise InputError(
                "environment: its rewards in the training log hardly depend on the observations, so they show no goal "
                "to plan with. State one, with a reference or bounds for some outputs."
            )
        variance = values[:, :split].var(axis=0)
        reference = log.outputs[0, log.segments[:, 0]].mean(axis=0)
        weight, price = np.zeros_like(weight), np.zeros_like(weight)
        np.divide(1, variance, out=weight[:split], where=variance > 0)
    else:
        price = slope - 2 * weight * centre
        # Where more is always better, the reference lies a little beyond what was seen, and the slope is kept.
        reach = 2 * np.abs(values - centre).max(axis=0)[:split]
        weight[:split] = np.maximum(weight[:split], np.abs(slope[:split]) / (2 * reach + 1e-300))
        reference = centre[:split] - slope[:split] / (2 * weight[:split] + 1e-300)
    return Goal(
        bounds={},
        reference=dict(zip(signals.outputs, reference, strict=True)),
        weight=dict(zip(signals.outputs + signals.inputs, weight, strict=True)),
        price=dict(zip(signals.inputs, price[split:], strict=True)),
    )


def _fit(values: Array, costs: Array) -> tuple[float, Array, Array, Array]:
    """The misfit, the values, and each one's slope at its mean and weight of its square, which is not negative."""
    from scipy.optimize import lsq_linear

    centred, count = values - values.mean(axis=0), values.shape[1]
    terms = np.hstack([centred, centred**2 - centred.var(axis=0)])
    scale = np.where(terms.std(axis=0) > 0, terms.std(axis=0), 1.0)
    matrix = np.vstack([terms / scale, _RIDGE * np.sqrt(len(costs)) * np.eye(2 * count)])
    least = np.repeat([-np.inf, 0.0], count)
    fit = lsq_linear(matrix, np.r_[costs - costs.mean(), np.zeros(2 * count)], (least, np.inf), "bvls")
    slope, weight = np.split(fit.x / scale, 2)
    return fit.cost, values, slope, weight
