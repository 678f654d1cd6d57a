"""Inputs whose heat follows the outdoor temperature, as a heat pump's does: `heat = input · (1 + slope · outside)`.

`outside` is in standard deviations from its mean. A fit sees the products as further signals, which end v.
"""

from dataclasses import replace

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import Fit, Prior, refine
from gpmpc.models.state_space.grey_box.network import Balance, Zone, zone_weights
from gpmpc.models.state_space.objective import Objective
from gpmpc.models.state_space.record import Record

SPREAD = 0.15  # of the prior on a slope: a COP gains about 2.5% a kelvin
EVIDENCE = 10.0  # the least gain in log likelihood for each slope, which allows for errors that are not independent
NEGLIGIBLE = 0.04  # a smaller slope gains little within the log's weather, and may mislead beyond it
ITERATIONS = 8
BIAS = float(np.arctanh(3**-0.5))  # where the third derivative of tanh vanishes
SMALL = 1e-3


def with_slopes(balance: Balance, zone: Zone, slopes: Array, record: Record) -> Balance:
    """With a source for each input's product, of which only the zone's own have one of these `slopes`."""
    added = np.zeros((len(balance.sources), len(record.timing.delays)))
    added[:, zone.inputs] = balance.sources[:, zone.inputs] * slopes
    return replace(balance, sources=np.insert(balance.sources, _ends(record), added, axis=1))


def fit_slopes(record: Record, objective: Objective, zone: Zone, fit: Fit, prior: Prior) -> tuple[Array, Array]:
    """The zone's parameters and its inputs' slopes. Without clear evidence, those of `fit` and zeros."""
    own, count = len(fit.parameters), len(zone.inputs)
    if not (count and len(zone.outside)):
        return fit.parameters, np.zeros(count)
    products = (record.exogenous[:, : len(offsets := _offsets(record))] + offsets) * record.exogenous[:, zone.outside]
    exogenous = dense(np.insert(objective.record.exogenous, _ends(record), products, axis=1))
    trial = refine(
        Objective(replace(objective.record, exogenous=exogenous), objective.leads),
        np.r_[fit.parameters, np.zeros(count)],
        lambda values: zone_weights(with_slopes(zone.balance(values[:own]), zone, values[own:], record)),
        Prior(np.r_[prior.mean, np.zeros(count)], np.r_[prior.precision, np.full(count, SPREAD**-2)]),
        ITERATIONS,
        fit.starts,
    )
    if fit.loss - trial.loss < EVIDENCE * count or np.abs(trial.parameters[own:]).max() < NEGLIGIBLE:
        return fit.parameters, np.zeros(count)
    return trial.parameters[:own], trial.parameters[own:]


def multiplying(weights: Weights, record: Record, outside: int) -> Weights:
    """The same model, with two hidden units in the place of each product.

    With t′ and t″ the derivatives of tanh at b, tanh(b + ε (o + u)) − tanh(b + ε (o − u)) is 2 ε t′ u + 2 ε² t″ o u
    to within ε⁴. So the model stays affine in the inputs u, and needs no equations of its own.
    """
    order, offsets = weights.order, _offsets(record)
    columns = order + record.exogenous.shape[1] + np.arange(len(offsets))
    effects, linear = weights.transition[:, columns], np.delete(weights.transition, columns, axis=1)
    used = np.flatnonzero(effects.any(axis=0))
    first, second = 1 - np.tanh(BIAS) ** 2, -2 * np.tanh(BIAS) * (1 - np.tanh(BIAS) ** 2)
    linear[:, order + outside] += effects @ offsets
    linear[:, order + used] -= effects[:, used] * first / (SMALL * second)
    common, own = np.zeros(linear.shape[1]), SMALL * np.eye(linear.shape[1])[order + used]
    common[[order + outside, -1]] = SMALL, BIAS
    outer = effects[:, used] / (2 * SMALL**2 * second)
    return weights._replace(
        transition=dense(np.hstack([linear, outer, -outer])), hidden=dense(np.vstack([common + own, common - own]))
    )


def _offsets(record: Record) -> Array:
    """What a scaled input lacks of being zero when it is off."""
    scale = record.exogenous_scale
    return np.asarray(scale.mean * scale.gain)[: len(record.timing.delays)]


def _ends(record: Record) -> list[int]:
    return [record.exogenous.shape[1]] * len(record.timing.delays)
