"""Proportional control for a plant that brings no rule of its own."""

import numpy as np

from gpmpc.costs import Tracking
from gpmpc.plants.base import Episode, Plant, Rule
from gpmpc.task import Task

RESPONSE_STEPS = 6
LOOP_GAIN = 0.9  # below 1, so that even a plant that settles within a step stays stable


def default_rule(plant: Plant, episode: Episode, task: Task, discomfort: Tracking) -> Rule:
    """The rule that would undo most of an error within a few steps, by the plant's response to steps in its inputs.

    It aims at the references, or else at the middle of the tightest bounds. The plant must have one device, and its
    `advance` must take any batch.
    """
    lower, upper = task.input_lower[0].min(axis=0), task.input_upper[0].max(axis=0)
    middle, span = (lower + upper) / 2, upper - lower
    inputs = middle + np.vstack([np.zeros_like(span), np.diag(span / 4)])
    states = np.repeat(episode.state, len(inputs), axis=0)
    for step in range(min(RESPONSE_STEPS, len(episode.time))):
        states = plant.advance(states, inputs, np.repeat(episode.drivers[:, step], len(inputs), axis=0))
    n_outputs = len(plant.signals.outputs)
    response = 4 * (states[1:] - states[0])[:, :n_outputs].T  # (outputs, inputs), to each input's whole range

    bounds = np.array([task.output_lower[0].max(axis=0), task.output_upper[0].min(axis=0)])
    finite, tracked = np.isfinite(bounds), discomfort.arrays.weight_above[0] > 0
    between = np.where(finite, bounds, 0.0).sum(axis=0) / np.maximum(finite.sum(axis=0), 1)
    setpoint = np.where(tracked, discomfort.arrays.reference[0].mean(axis=0), between)
    size = np.linalg.norm(response, axis=1)
    scale = np.divide(tracked | finite.any(axis=0), size, out=np.zeros_like(size), where=size > 0)
    gain = -LOOP_GAIN * span[:, None] * np.linalg.pinv(np.nan_to_num(scale[:, None] * response), rtol=0.1) * scale
    return Rule(middle[None], gain, setpoint[None])
