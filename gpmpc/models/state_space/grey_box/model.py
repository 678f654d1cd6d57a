"""The grey box, and its fit: zone by zone, so that the work grows with their number and not with its cube."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from gpmpc import settings
from gpmpc._jit.arrays import Array, dense
from gpmpc.logs.log import DAY, Log
from gpmpc.models.signs import StatedSigns, sign_matrix
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.family import Family
from gpmpc.models.state_space.fitting import Objective, refine
from gpmpc.models.state_space.grey_box.figures import figures
from gpmpc.models.state_space.grey_box.network import AIR, NODES, Zone, network_weights, zone_weights
from gpmpc.models.state_space.grey_box.zones import links_of, outside_of, zones_of
from gpmpc.models.state_space.record import Record, Timing

HARMONICS = 5
LEAST_DAYS = 6
ROUNDS = 3
ITERATIONS = 30  # for each zone, over all rounds
LEAD_HOURS = 3  # under a thermostat, later inputs answer the noise, which biases the errors of longer simulations


class GreyBox(Family):
    """Resistances and capacities for the air, mass and emitter of each zone, with a Kalman filter."""

    class Settings(settings.Settings):
        outside: str | None = None
        """The disturbance that is the outdoor temperature. By default, the one that is named like it, if any."""
        acts_on: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
        """By input, the outputs whose zones it heats or cools. By default, inputs act on outputs in their order."""
        signs: StatedSigns = Field(default_factory=dict)
        """By `INPUT` or `INPUT:OUTPUT`: 1 if it heats, and -1 if it cools. Others are taken from the log."""
        harmonics: int | None = Field(None, ge=0, le=12)
        """Of the daily pattern of unmeasured gains. By default 5, if the log has six days of real dates."""

    complexity = 1

    def timing(self, log: Log) -> Timing:
        step, count = log.signals.step_seconds, self.settings.harmonics
        if count is None:
            count = min(HARMONICS, int(DAY / step / 4)) * (len(log) * step >= LEAST_DAYS * DAY)
        return Timing((0,) * len(log.signals.inputs), count * log.signals.calendar)

    def learn(self, record: Record, device: int) -> list[Weights]:
        given, signals = self.settings, self.signals
        outside, links = outside_of(given.outside, signals), links_of(given.acts_on, signals)
        zones = zones_of(record, signals, outside, links, sign_matrix(given.signs, signals))
        parameters, weights = _fit(record, zones)
        if device == 0:
            balances = [zone.balance(own) for zone, own in zip(zones, parameters, strict=True)]
            self.chosen = {"outside": outside or "none", **figures(record, signals, zones, balances)}
            self.chosen |= {"harmonics": record.timing.harmonics}
        return [weights]


def _fit(record: Record, zones: Sequence[Zone]) -> tuple[list[Array], Weights]:
    """Each zone's parameters, and the whole network.

    Only the first round takes the neighbours' temperatures as measured. They share the zone's unmeasured weather and
    gains, which would pass for conduction, so later rounds take them from a simulation of the network so far.
    """
    parameters, sensors = [np.asarray(zone.prior.mean) for zone in zones], np.ones(len(zones))
    rounds, temperatures, inner = ROUNDS if len(zones) > 1 else 1, record.outputs.copy(), record.rows(after=1)
    for _ in range(rounds):
        temperatures[inner] = (temperatures[inner] + temperatures[inner + 1]) / 2  # over each step
        exogenous = np.hstack([record.exogenous, temperatures])
        for i, zone in enumerate(zones):
            own = replace(record, outputs=dense(record.outputs[:, [i]]), exogenous=exogenous)
            objective = Objective(own, [math.ceil(LEAD_HOURS * zone.hour)])
            fit = refine(objective, parameters[i], partial(_alone, zone), zone.prior, ITERATIONS // rounds)
            parameters[i], sensors[i] = fit.parameters, fit.run.squares[0, 0] * (1 - fit.weights.gain[AIR, 0])
        balances = [zone.balance(own) for zone, own in zip(zones, parameters, strict=True)]
        weights = network_weights(balances, sensors)
        starts = record.outputs[record.pieces[:, 0]].repeat(NODES, axis=1)
        simulated = Objective(record).run(weights._replace(gain=np.zeros_like(weights.gain)), starts)
        temperatures[record.rows()] = simulated.states[:, AIR::NODES]
    return parameters, weights


def _alone(zone: Zone, parameters: Array) -> Weights:
    return zone_weights(zone.balance(parameters))
