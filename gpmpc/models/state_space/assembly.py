"""From fitted weights to an `Ensemble`: the noise, the first state, and how fast loads may drift."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc.logs.holdout import thin
from gpmpc.models.ridge import fit_ridge, penalised
from gpmpc.models.state_space.equations import Ensemble, Weights
from gpmpc.models.state_space.fitting import settled
from gpmpc.models.state_space.objective import LEAST_SQUARE
from gpmpc.models.state_space.penalties import local_slopes
from gpmpc.models.state_space.record import Record

MODES = ((30, 100), (6, 30), (2, 6))
"""Steps in which each drifting mode would notice a change of an input's load, and of an output's. Two modes without
drift come before them, which differ in how they start."""
ONSET = (1e-4, 1e-4, 1e-4)
"""The chance in a step of going into each mode in which loads drift."""
STAY = (0.98, 0.9, 0.8)  # and of staying there
LARGEST_DRIFT = 0.1  # variance in a step, as a share of the signal's in the log
START_INFLATION = 2.0
FIRST_LOAD = 10.0  # steps of the slowest drift: the doubt about a load at the start


def assemble(records: Sequence[Record], members: Sequence[Sequence[Weights]]) -> Ensemble:
    """Each device has a record and members. Where it has fewer than another, they repeat."""
    members = [list(islice(cycle(own), max(map(len, members)))) for own in members]
    every = [weights for own in members for weights in own]
    sizes = np.max([(weights.order, len(weights.hidden), len(weights.output_hidden)) for weights in every], axis=0)
    parts = [[_member(record, weights, sizes) for weights in own] for record, own in zip(records, members, strict=True)]
    stacked = [dense([[member[i] for member in own] for own in parts]) for i in range(len(parts[0][0]))]
    switching = np.tile(np.r_[0, 1e-12, ONSET], (2 + len(MODES), 1))
    switching[2:, 2:] += np.diag(STAY)
    switching[1, 1] = 1 - 1e-4 - sum(ONSET)
    switching[:, 0] = 1 - switching.sum(axis=1)
    scales = dense([record.output_scale for record in records]), dense([record.exogenous_scale for record in records])
    delays = np.array([record.timing.delays for record in records], np.int64)
    curves = dense([record.curves for record in records])
    return Ensemble._make([Weights(*stacked[:5]), *stacked[5:], switching, *scales, curves, delays])


def padded(weights: Weights, order: int, units: int, output_units: int) -> Weights:
    """The same model, with idle states and hidden units added."""
    own, more = weights.order, order - weights.order

    def pad(part: Array, rows: int, columns: int) -> Array:
        spaced = np.insert(part, [own] * more, 0.0, axis=1)
        return dense(np.pad(spaced, ((0, rows - len(part)), (0, columns))))

    return Weights(
        pad(weights.transition, order, units - len(weights.hidden)),
        pad(weights.hidden, units, 0),
        pad(weights.output, len(weights.output), output_units - len(weights.output_hidden)),
        pad(weights.output_hidden, output_units, 0),
        np.pad(weights.gain, ((0, more), (0, 0))),
    )


def _member(record: Record, weights: Weights, sizes: Array) -> list[Array]:
    """Its weights, `loading`, `start`, `settling`, `start_covariance`, `noise` and `drift`."""
    weights, rows, n_inputs = padded(weights, *sizes), record.rows(), len(record.timing.delays)
    order, run = weights.order, settled(record, weights).run
    errors, outputs = run.errors[:, 0], np.column_stack([record.outputs[rows], np.ones(len(rows))])
    noise = penalised(errors.T @ errors / len(rows), LEAST_SQUARE + 1e-6 * run.squares[0])
    start = fit_ridge(outputs, run.states, 1e-6)
    unknown = run.states - outputs @ start
    points = np.hstack([run.states, record.exogenous[rows]])[thin(np.arange(len(rows)), 500)]
    reading = local_slopes(weights.output, weights.output_hidden, points[:, :order]).mean(axis=0)
    moves = local_slopes(weights.transition, weights.hidden, points).mean(axis=0)
    a, loading = moves[:, :order], moves[:, order : order + n_inputs]
    drift = _drift(a, loading, reading, weights.gain, noise)
    moving = np.diag(np.r_[np.zeros(order), FIRST_LOAD * drift[2]])
    moving[:order, :order] = START_INFLATION * unknown.T @ unknown / len(rows)
    # An integrator rests anywhere, so along it the first guess stays, and so does the doubt.
    settling = fit_ridge(np.eye(order) - a, np.eye(order), 1e-10)
    left = np.pad(np.eye(order) - settling @ (np.eye(order) - a), (0, len(moving) - order))
    return [*weights, loading, start.T, settling, np.array([left @ moving @ left.T, moving]), noise, drift]


def _drift(a: Array, loading: Array, c: Array, gain: Array, noise: Array) -> Array:
    """Variances (modes, loads) at which a load's drift over a mode's steps would just show in the filter's errors."""
    n_inputs, n_outputs = loading.shape[1], len(c)
    times = np.repeat(MODES, [n_inputs, n_outputs], axis=1).astype(int)
    push, offset = np.pad(loading, ((0, 0), (0, n_outputs))), np.eye(n_outputs, times.shape[1], n_inputs)
    missed, precision, evidence = push, np.linalg.inv(noise), []
    for _ in range(times.max()):
        errors = c @ missed + offset
        evidence.append(np.sum(errors * (precision @ errors), axis=0))
        missed = a @ (missed - gain @ errors) + push
    shown = times * np.take_along_axis(np.cumsum(evidence, axis=0), times - 1, axis=0)
    return np.vstack([np.zeros((2, times.shape[1])), 1 / np.fmax(shown, 1 / LARGEST_DRIFT)])
