"""Proportional control for a plant that brings no rule of its own."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.errors import InputError
from gpmpc.plants.base import Plant, Rule
from gpmpc.plants.simulator import Episode
from gpmpc.problem.costs import Tracking
from gpmpc.problem.task import Task
from gpmpc.settings import random_stream

RESPONSE_STEPS = (6, 2, 48)  # the usual; for a plant that runs away; for one that first answers late or the wrong way
LOOP_GAIN = 0.9  # below 1, so that even a plant that settles within a step stays stable
FACTORS = (1, 1 / 2, 2, 1 / 4, 4, 1 / 8, 8)
MARGIN = 1.5
TRIAL_STEPS = 120  # with random steps in the inputs, and then twice as many without
GENTLE_DITHER = 0.125


class _Trial(NamedTuple):
    rule: Rule
    error: float = np.inf
    settles: bool = False
    bounded: bool = False
    saturates: bool = True


def default_rule(plant: Plant, episode: Episode, task: Task, discomfort: Tracking, must_hold: bool = False) -> Rule:
    """The rule that would undo most of an error within a few steps, by the plant's response to steps in its inputs.

    It aims at the references, or else at the middle of the tightest bounds. If it does not prove itself in a trial, the
    best of other gains is taken, or none. The plant must have one device.
    """
    limits = np.array([task.input_lower[0].min(axis=0), task.input_upper[0].max(axis=0)])
    middle, span = limits.mean(axis=0), np.ptp(limits, axis=0)
    exogenous = np.quantile(episode.exogenous, 0.5, axis=1, method="lower")
    bounds = np.array([task.output_lower[0].max(axis=0), task.output_upper[0].min(axis=0)])
    finite, tracked = np.isfinite(bounds), discomfort.arrays.weight_above[0] > 0
    between = np.where(finite, bounds, 0.0).sum(axis=0) / np.maximum(finite.sum(axis=0), 1)
    setpoint = np.where(tracked, discomfort.arrays.reference[0].mean(axis=0), between)
    idle = Rule(middle[None], np.zeros((len(span), len(setpoint))), setpoint[None])

    def run(rule: Rule, added: Array) -> Array:
        return _run(plant, episode.state, exogenous, rule, added * span, limits)

    pushes = np.vstack([np.zeros_like(span), np.eye(len(span)) / 4])
    pushed = np.array([run(idle, np.tile(push, (max(RESPONSE_STEPS), 1))) for push in pushes])
    gains, weights = [], np.zeros(len(setpoint))
    for steps in RESPONSE_STEPS:
        response = np.nan_to_num(4 * (pushed[1:, steps - 1] - pushed[0, steps - 1]).T)  # to each input's whole range
        size = np.hypot.reduce(response, axis=1, initial=0.0)
        scale = np.divide(tracked | finite.any(axis=0), size, out=np.zeros_like(size), where=size > 0)
        gains.append(-LOOP_GAIN * span[:, None] * np.linalg.pinv(scale[:, None] * response, rtol=0.1) * scale)
        weights = np.where(weights > 0, weights, scale)

    dither = np.zeros((3 * TRIAL_STEPS, len(span)))
    dither[:TRIAL_STEPS] = random_stream(0, "rule").uniform(-1, 1, (TRIAL_STEPS // 4, len(span))).repeat(4, axis=0)

    def attempt(gain: Array) -> _Trial:
        rule = idle._replace(gain=gain)
        return _judge(rule, run(rule, GENTLE_DITHER * dither), weights, limits)

    unaided, usual = attempt(idle.gain), attempt(gains[0])
    if unaided.settles and usual.settles and not usual.saturates and usual.error < unaided.error:
        return usual.rule
    trials = [unaided, *(attempt(factor * gain) for gain in gains for factor in FACTORS)]
    trials.sort(key=lambda trial: (not trial.settles, not trial.bounded, trial.error))
    best = next((each for each in trials if each.settles and attempt(MARGIN * each.rule.gain).settles), trials[0])
    if must_hold and not (best.settles or unaided.bounded):
        raise InputError(
            f"{type(plant).__name__} is held by none of the proportional rules that were tried, so no log can be "
            "collected. Give it a rule that holds it, on more outputs if need be."
        )
    return best.rule


def _run(plant: Plant, state: Array, exogenous: Array, rule: Rule, added: Array, limits: Array) -> Array:
    """The outputs after each step; NaN once the equations fail, which they may far from where they are meant for."""
    outputs = np.full((len(added), rule.setpoint.shape[1]), np.nan)
    measured = plant.true_outputs(state)
    with np.errstate(all="ignore"):
        for step, extra in enumerate(added):
            inputs = (rule(measured).clip(*limits) + extra).clip(*limits)
            try:
                state = plant.advance(state, inputs, exogenous)
                measured = plant.true_outputs(state)
            except (ArithmeticError, ValueError):
                if not step:
                    raise
                break
            if not (np.abs(state) < 1e100).all():
                break
            outputs[step] = measured[0]
    return outputs


def _judge(rule: Rule, outputs: Array, weights: Array, limits: Array) -> _Trial:
    if np.isnan(outputs).any():
        return _Trial(rule)
    errors = weights * (outputs - rule.setpoint)
    moves = np.diff(errors[TRIAL_STEPS - 1 :], axis=0).reshape(2, TRIAL_STEPS, -1)  # of the two quiet stretches
    travel, drift = np.abs(moves).sum(axis=(1, 2)), np.abs(moves.sum(axis=1)).sum(axis=1)
    swing, still = travel - drift, 1e-3  # of what the inputs can do in a few steps
    settles = travel[1] < still or (swing[1] < 0.8 * swing[0] + still and travel[1] < 0.999 * travel[0])
    swings_on = travel[1] < 1.1 * travel[0] and swing[1] > drift[1]
    last = rule(outputs[-1:])
    return _Trial(rule, float(np.mean(errors**2)), settles, settles or swings_on, (last != last.clip(*limits)).all())
