"""Whether the log shows that a zone's heat is a curve of its inputs."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from gpmpc._jit.arrays import Array, dense
from gpmpc.models.state_space.curves import STEPS, delivered
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import Fit, Prior, refine
from gpmpc.models.state_space.grey_box import efficiency
from gpmpc.models.state_space.grey_box.network import Zone, zone_weights
from gpmpc.models.state_space.objective import Objective
from gpmpc.models.state_space.record import Record

STRAIGHT = 0.1  # the least weight of the input itself, so that it has a slope everywhere
ODDS, SPREAD = -1.5, 2.0  # the prior on the logarithm of a step's weight over the input's
EVIDENCE, EVIDENCE_PER_ROW = 10.0, 0.01  # the least gain in log likelihood: any flaw of the model pays for a little
NEGLIGIBLE = 0.12  # share of the full heat by which a curve departs from the line
PARTLY_OPEN = 0.05  # the least share of rows in which an input is that far from both its ends
ITERATIONS = 8
QUARTERS = np.array([0.25, 0.5, 0.75])


def fit_curves(record: Record, objective: Objective, zone: Zone, fit: Fit) -> dict[int, Array]:
    """Those that matter, by input, if they fit clearly better than none.

    In the cold an input is both open further and less efficient. So both fits are given a slope in the weather.
    """
    scale, count, own = record.exogenous_scale, len(zone.inputs), len(fit.parameters)
    values = dense(record.inputs[:, zone.inputs])
    ranges = np.column_stack([values.min(axis=0), np.maximum(np.ptp(values, axis=0), 1e-300)])
    inside = np.abs((values - ranges[:, 0]) / ranges[:, 1] - 0.5) < 0.5 - PARTLY_OPEN
    if not len(free := np.flatnonzero(inside.mean(axis=0) > PARTLY_OPEN)):
        return {}
    alone = [delivered(np.c_[ranges, np.tile(each, (count, 1))], values) for each in np.eye(1 + STEPS)[:, 1:]]
    steps = np.stack(alone, axis=2) * scale.gain[zone.inputs, None]
    weather = np.column_stack([np.ones(len(values)), record.exogenous[:, zone.outside]])
    means = np.zeros((count, 1 + STEPS, weather.shape[1]))
    means[..., 0] = (scale.mean * scale.gain)[zone.inputs, None]
    signals = (steps[..., None] * weather[:, None, None] - means).reshape(len(values), -1)
    end, slopes = record.exogenous.shape[1], count * len(zone.outside)
    exogenous = objective.record.exogenous
    wider = replace(objective.record, exogenous=dense(np.hstack([exogenous[:, :end], signals, exogenous[:, end:]])))

    def shares(odds: Array) -> Array:
        found = np.zeros((count, STEPS))
        if len(odds):
            found[free] = (1 - STRAIGHT) * softmax(np.insert(odds.reshape(-1, STEPS), 0, 0.0, axis=1), axis=1)[:, 1:]
        return found

    def weights(parameters: Array) -> Weights:
        balance, of_steps = zone.balance(parameters[:own]), shares(parameters[own + slopes :])
        of_weather = np.column_stack([np.ones(count), parameters[own : own + slopes].reshape(count, -1)])
        mixture = np.c_[1 - of_steps.sum(axis=1), of_steps][..., None] * of_weather[:, None]
        sources = balance.sources
        added = (sources[:, zone.inputs, None, None] * mixture).reshape(len(sources), -1)
        sources[:, zone.inputs] = 0.0
        return zone_weights(replace(balance, sources=np.hstack([sources[:, :end], added, sources[:, end:]])))

    def fitted(odds: int) -> Fit:
        mean = np.r_[np.zeros(slopes), np.full(odds, ODDS)]
        precision = np.r_[np.full(slopes, efficiency.SPREAD**-2), np.full(odds, SPREAD**-2)]
        prior = Prior(np.r_[zone.prior.mean, mean], np.r_[zone.prior.precision, precision])
        return refine(
            Objective(wider, objective.leads), np.r_[fit.parameters, mean], weights, prior, ITERATIONS, fit.starts
        )

    curved = fitted(STEPS * len(free))
    curves = np.c_[ranges, shares(curved.parameters[own + slopes :])]
    bent = np.abs(heat_shares(curves) - QUARTERS).max(axis=1) > NEGLIGIBLE
    if not bent.any() or not is_clear(fitted(0).loss - curved.loss, objective.count):
        return {}
    return dict(zip(zone.inputs[bent].tolist(), curves[bent], strict=True))


def is_clear(gain: float, rows: int) -> bool:
    return gain > EVIDENCE + EVIDENCE_PER_ROW * rows


def heat_shares(curves: Array) -> Array:
    """(inputs, quarters): how much of its range each delivers at the `QUARTERS` of that range."""
    least, spans = curves[:, :2].T
    return np.asarray((delivered(curves, least + np.outer(QUARTERS, spans)) - least) / spans).T
