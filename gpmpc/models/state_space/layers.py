"""Hidden layers on a linear model: where they start, their prior, and what they cost to fit."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.models.state_space.assembly import padded
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import Fit
from gpmpc.models.state_space.objective import Objective
from gpmpc.models.state_space.record import Record

PRECISION, MOVE_PRECISION, READING_PRECISION = 0.2, 1.0, 0.5  # of the priors on most weights, on W and on W_y


def iteration_seconds(weights: Weights, errors: int, pieces: int) -> float:
    """Reckoned and not timed, so that fits repeat."""
    size, (order, n_outputs) = len(weights.flat()), weights.gain.shape
    each = 1.0 + 1.5e-4 * size * (order + n_outputs) * (order + 2) + 5e-5 * n_outputs * size**2
    return 1e-6 * (errors * each + 2e-5 * size**3 + 1500 + 100 * pieces)


def prior_precision(weights: Weights, states: Array) -> Array:
    """Of the prior. A hidden unit may move a state by a share of its usual change in a step."""
    precision = weights.filled(np.full(len(weights.flat()), PRECISION))
    change = np.clip(np.diff(states, axis=0).std(axis=0), 1e-3, 1)
    precision.transition[:, weights.hidden.shape[1] :] = MOVE_PRECISION / change[:, None] ** 2
    precision.output[:, weights.order + 1 :] = READING_PRECISION
    return precision.flat()


def random_start(record: Record, order: int, random: np.random.Generator) -> Fit:
    """Stable modes of random speeds that the inputs drive, for a plant in which a linear fit finds nothing.

    That is so where an output is even in the state, like a power or an absolute speed.
    """
    (_, n_outputs), n_exogenous, a = record.outputs.shape, record.exogenous.shape[1], np.eye(order)
    for i in range(0, order, 2):
        angle = np.exp(random.uniform(np.log(0.05), np.log(0.8)))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        a[i : i + 2, i : i + 2] = np.exp(-angle * random.uniform(0.1, 0.7)) * turn[: order - i, : order - i]
    b, c = random.normal(size=(order, n_exogenous)), 1e-2 * random.normal(size=(n_outputs, order))
    weights = Weights.linear(a, b, np.zeros(order), c, np.zeros(n_outputs), np.zeros((order, n_outputs)))
    run = Objective(record).run(weights, starts := np.zeros((len(record.pieces), order)))
    return Fit(weights.flat(), weights, starts, run, run.loss, np.empty((0, 0)))


def with_layers(
    record: Record, linear: Fit, units: int, output_units: int, random: np.random.Generator
) -> tuple[Weights, Array, Array]:
    """The same model with hidden units that have no effect yet, and its filtered and initial states, all rescaled to
    states of unit variance. The units bend at places spread over the data."""
    order, size = linear.weights.order, linear.run.states.std(axis=0) + 1e-6
    weights, states = padded(linear.weights, order, units, output_units), linear.run.states / size
    weights.transition[:, :order] *= size
    weights.output[:, :order] *= size
    weights.transition[:] /= size[:, None]
    weights.gain[:] /= size[:, None]
    weights.hidden[:] = random.normal(size=weights.hidden.shape)
    # Most sensors bend what is nearly linear in the state.
    along_outputs = random.normal(size=(output_units, len(weights.output))) @ weights.output[:, :order]
    weights.output_hidden[:, :-1] = along_outputs + 0.3 * random.normal(size=(output_units, order)) / np.sqrt(order)
    points = np.hstack([states, record.exogenous[record.rows()]])
    for inner in (weights.hidden, weights.output_hidden):
        for unit, share in zip(inner, random.permutation(np.linspace(0.05, 0.95, len(inner))), strict=True):
            values = points[:, : len(unit) - 1] @ unit[:-1]
            unit[-1] = -np.quantile(values, share)
            unit /= values.std() + 1e-3
    return weights, states, linear.starts / size
