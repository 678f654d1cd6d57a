"""What a good installer would set up in place of MPC."""

from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from gpmpc import settings
from gpmpc.control.base import Briefing, Controller, Decision, Observation, Status
from gpmpc.errors import InputError


class Thermostat(Controller):
    """A thermostat for each output, which may store heat before the price rises.

    Input i acts on output i. A heater aims at `margin` above the lower bound, and a cooler as far below the upper one.
    Where an output has a reference, that takes the bound's place.
    """

    class Settings(settings.Settings):
        margin: float = 0.5
        """Distance of the set point from the bound, in the outputs' unit."""
        band: PositiveFloat = 1.0
        """Width of the range around the set point over which an input goes from its upper bound to its lower."""
        hysteresis: bool = False
        """Switch between the two at the ends of the band, and hold within it. Otherwise it is proportional."""
        preheat: NonNegativeFloat = 0.0
        """How much further it heats or cools while a higher price is in sight, short of the opposite bound."""
        lead: PositiveInt = 1
        """Steps for which it looks ahead, for a higher price or a tighter bound. The present one counts."""
        cools: bool | None = None
        """Whether the inputs lower the outputs. By default as the plant's rule has it, or else not."""

    def __init__(self, settings: Any, briefing: Briefing) -> None:
        super().__init__(settings, briefing)
        outputs, inputs = briefing.signals.outputs, briefing.signals.inputs
        if len(outputs) != len(inputs):
            raise InputError(f"thermostat needs an input for each output, not {len(inputs)} for {len(outputs)}.")
        cools = self.settings.cools
        if cools is None:
            cools = briefing.rule is not None and np.diagonal(briefing.rule.gain) > 0
        self._sign = np.where(cools, -1.0, 1.0)
        self._share = np.zeros((briefing.devices, len(inputs)))

    def step(self, observation: Observation) -> Decision:
        how, sign, ahead = self.settings, self._sign, self.preview(observation, self.settings.lead)
        # Signs are turned so that a cooler is a heater.
        bounds = sign * ahead.output_lower, sign * ahead.output_upper
        least = np.where(np.isnan(ahead.reference), np.minimum(*bounds), sign * ahead.reference).max(axis=1)
        usual = least + how.margin
        stored = np.clip(np.maximum(*bounds)[:, 0] - how.margin, usual, usual + how.preheat)
        set_point = np.where(ahead.price.max(axis=1) > ahead.price[:, 0], stored, usual)
        share = np.clip(0.5 + (set_point - sign * observation.outputs) / how.band, 0, 1)
        measured = np.isfinite(observation.outputs)
        self._share = np.where(measured & (share % 1 == 0 if how.hysteresis else True), share, self._share)
        lower, upper = ahead.input_lower[:, 0], ahead.input_upper[:, 0]
        inputs = np.minimum(lower + self._share * (upper - lower), upper)
        return Decision(inputs, Status.CONVERGED if measured.all() else Status.FAILED)
