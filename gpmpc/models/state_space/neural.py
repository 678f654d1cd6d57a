"""The model with hidden layers."""

from pydantic import Field

from gpmpc.models.state_space.committee import mixture
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.linear import StateSpace
from gpmpc.models.state_space.networks import Networks
from gpmpc.models.state_space.record import Record
from gpmpc.models.state_space.simulators import Simulators

BUDGET = 2.0, 2e-4  # seconds of a usual core, and as many more for each row
MOST_ROWS = 8000  # beyond which more iterations are worth more than more rows
LONG = 192  # steps of the simulations, or four horizons


class Neural(StateSpace):
    """State space with a hidden layer in the state and one in the output."""

    complexity, slow = 5, True

    class Settings(StateSpace.Settings):
        units: int = Field(6, ge=1, le=64)
        """In the state's hidden layer. On a short log, every other network has half as many."""
        output_units: int = Field(4, ge=0, le=64)
        """In the output's."""

    def learn(self, record: Record, device: int) -> tuple[Record, list[Weights]]:
        linear, budget = self._linear_fits(record, device), BUDGET[0] + BUDGET[1] * len(record.rows())
        record, given = record.thinned(MOST_ROWS), self.settings
        leads = self._leads(record, linear[0].weights, LONG)[::2]  # more networks are worth more than a third length
        simulators = Simulators(record, linear, leads, self._signs, self.purpose.horizon, given.order)
        networks, share = Networks(simulators, (given.units, given.output_units), self.purpose.seed).best(budget)
        members = mixture(simulators.sound(linear), networks, share)
        if not device:
            self.chosen = {**self.chosen, "order": [fit.weights.order for fit in members]}
            self.chosen["networks"] = sum(len(fit.weights.hidden) > 0 for fit in members)
        return record, [fit.weights for fit in members]
