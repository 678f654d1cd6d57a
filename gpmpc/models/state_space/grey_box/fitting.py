"""The fit of a network. It takes one zone at a time, so that no step has more than three states."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gpmpc._jit.arrays import Array, Indices, dense
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import Fit, Prior, refine
from gpmpc.models.state_space.grey_box.efficiency import fit_slopes, multiplying, with_slopes
from gpmpc.models.state_space.grey_box.network import AIR, BUILD, NODES, Balance, Zone, network_weights, zone_weights
from gpmpc.models.state_space.grey_box.valves import fit_curves, is_clear
from gpmpc.models.state_space.objective import Objective, free_run
from gpmpc.models.state_space.record import Record

ROUNDS = 3
ITERATIONS = 10  # for a zone in a round
LEAD_HOURS = 3  # under a thermostat, later inputs answer the noise, which biases the errors of longer simulations
OUTLIER = 6.0  # median errors, or four standard deviations
MOST_OUTLIERS = 0.1
CLEANINGS = 4
KINSHIP = 0.3  # the standard deviation of a parameter's logarithm around what the other zones suggest
UNLIKE = 10.0  # a ratio of two zones' capacities that rather tells of inputs in different units


def fit_network(record: Record, zones: Sequence[Zone]) -> tuple[Record, list[Balance], Array, Weights]:
    """The record with its inputs' curves, the balances, the efficiencies' slopes (zones, inputs), and the whole model.

    Only the first round takes the neighbours' temperatures as measured. They share the zone's unmeasured weather
    and gains, which would pass for conduction, so later rounds take them from a simulation of the network so far.
    """
    parameters, sensors = [np.asarray(zone.prior.mean) for zone in zones], np.ones(len(zones))
    temperatures = record.outputs.copy()
    readings = [dense(column[:, None]) for column in record.outputs.T]
    starts = np.zeros((len(zones), len(record.pieces), NODES))
    slopes = np.zeros((len(zones), len(record.timing.delays)))
    curves = record.curves.copy()
    for rounds in range(ROUNDS):
        exogenous = _with_neighbours(record, temperatures)
        for i, zone in enumerate(zones):
            objective = _objective(own := replace(record, outputs=readings[i], exogenous=exogenous), zone)
            alike = rounds == ROUNDS - 1  # any earlier, the zones would hold each other at the first round's bias
            prior = _prior_among(record, zones, parameters, i, alike) if rounds and len(zones) > 1 else zone.prior
            fit = refine(objective, parameters[i], partial(_alone, zone), prior, ITERATIONS, starts[i])
            parameters[i], starts[i] = fit.parameters, fit.starts
            sensors[i] = fit.run.squares[0, 0] * (1 - fit.weights.gain[AIR, 0])
            readings[i] = _cleaned(own, fit, record.outputs[:, i])
            for index, curve in ({} if rounds else fit_curves(record, objective, zone, fit)).items():
                curves[index], readings[i] = curve, own.outputs  # what seemed outliers may be the curve's doing
            if alike:
                parameters[i], slopes[i, zone.inputs] = fit_slopes(record, objective, zone, fit, prior)
        record = record if rounds else record.through(curves)
        balances = [zone.balance(own) for zone, own in zip(zones, parameters, strict=True)]
        weights = network_weights(balances, sensors)
        for first, end in record.pieces:
            start = record.outputs[first].repeat(NODES)
            temperatures[first:end] = free_run(weights, start, record.exogenous[first:end])
    if slopes.any():
        wider = [with_slopes(b, z, own[z.inputs], record) for b, z, own in zip(balances, zones, slopes, strict=True)]
        weights = multiplying(network_weights(wider, sensors), record, zones[0].outside[0])
    return record, balances, slopes, weights


def confirmed_delays(prompt: Record, late: Sequence[Record], zones: Sequence[Zone]) -> tuple[int, ...]:
    """Those of the `late` record that suits a zone best, if clearly. A slow emitter's first effects are weak too."""
    confirmed = np.zeros(len(prompt.timing.delays), int)
    for i, zone in enumerate(zones):
        options = {tuple(np.take(record.timing.delays, zone.inputs)): record for record in (*late, prompt)}
        if len(options) > 1:
            losses = {delays: _first_loss(record, zone, i) for delays, record in options.items()}
            best = min(losses, key=losses.__getitem__)
            if is_clear(losses[(0,) * len(best)] - losses[best], len(prompt.rows())):
                confirmed[zone.inputs] = best
    return tuple(confirmed.tolist())


def _first_loss(record: Record, zone: Zone, i: int) -> float:
    own = replace(record, outputs=dense(record.outputs[:, [i]]), exogenous=_with_neighbours(record, record.outputs))
    start = np.asarray(zone.prior.mean)
    return refine(_objective(own, zone), start, partial(_alone, zone), zone.prior, 2 * ITERATIONS).loss


def heat_gains(record: Record, balances: Sequence[Balance]) -> Array:
    """(zones, inputs): the heat that a unit of each input gives or takes in a step, in degrees of the zone's mass."""
    inputs = len(record.timing.delays)
    scaled = np.abs([each.capacities @ each.sources[:, :inputs] for each in balances])
    return np.asarray(scaled * np.outer(record.output_scale.std, record.exogenous_scale.gain[:inputs]))


def strongest_inputs(record: Record, gains: Array) -> Indices:
    """For each zone, the input that has given it the most heat."""
    return np.asarray(np.argmax(gains * record.exogenous_scale.std[: gains.shape[1]], axis=1))


def _with_neighbours(record: Record, temperatures: Array) -> Array:
    """v, and the means of the zones' `temperatures` over each step."""
    means, inner = temperatures.copy(), record.rows(after=1)
    means[inner] = (means[inner] + means[inner + 1]) / 2
    return np.hstack([record.exogenous, means])


def _objective(own: Record, zone: Zone) -> Objective:
    return Objective(own, [math.ceil(LEAD_HOURS * zone.hour)])


def _alone(zone: Zone, parameters: Array) -> Weights:
    return zone_weights(zone.balance(parameters))


def _cleaned(own: Record, fit: Fit, measured: Array) -> Array:
    """The readings (rows, 1), with the filter's prediction where an open window or a fault has upset them."""
    rows, cleaned, steps = own.rows(), own.outputs.copy(), np.diff(np.unique(measured))
    coarse = 2 * np.median(steps) if len(steps) else np.inf  # a step of a coarse sensor is no outlier
    for _ in range(CLEANINGS):  # an outlier spoils the next prediction, until it has been replaced itself
        errors = Objective(replace(own, outputs=cleaned)).run(fit.weights, fit.starts).errors[:, 0, 0]
        sizes = np.abs(measured[rows] - (predicted := cleaned[rows, 0] - errors))
        limit = max(OUTLIER * np.median(sizes), np.quantile(sizes, 1 - MOST_OUTLIERS), coarse)
        cleaned[rows, 0] = np.where(sizes > limit, predicted, measured[rows])
    return cleaned


def _prior_among(record: Record, zones: Sequence[Zone], parameters: Sequence[Array], i: int, alike: bool) -> Prior:
    """Zone `i`'s prior, given that it gains the heat that the others lose to it and, if `alike`, is built as they are.

    Without the former, a plan would heat one zone through another for less than it costs. It is no strict rule, since
    only inputs in the same unit, each with a zone to itself, let the two flows be compared.
    """
    balances = [zone.balance(own) for zone, own in zip(zones, parameters, strict=True)]
    gains, others = heat_gains(record, balances), [j for j in range(len(zones)) if j != i]
    strongest = strongest_inputs(record, gains)
    units = gains[np.arange(len(zones)), strongest] * (np.count_nonzero(gains, axis=0)[strongest] == 1)
    comparable = (units[others] < UNLIKE * units[i]) & (units[i] < UNLIKE * units[others])
    ratios = np.divide(units[i], units[others], out=np.ones(len(others)), where=comparable)
    coupling = np.log(ratios * [balances[j].coupling[i - (i > j)] for j in others])
    build = np.mean([parameters[j][: len(BUILD)] for j in others], axis=0)
    return zones[i].prior_with(np.r_[build, coupling], np.r_[np.full(len(BUILD), alike), comparable] / KINSHIP**2)
