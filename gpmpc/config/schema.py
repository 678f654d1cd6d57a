"""The keys of an experiment file. Each plant, model, controller and study brings its own settings."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from gpmpc.evaluation.sight import Sight
from gpmpc.settings import Settings


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,59}", name):
        raise ValueError("a name starts with a letter or digit, and has at most 60 letters, digits, spaces and _.+-")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
Horizon = Annotated[int, Field(ge=1, le=1000)]
PartEntry = dict[str, Any]


class MethodEntry(Settings):
    description: str | None = None
    """One line for the report. By default, those of its parts."""
    model: PartEntry | None = None
    """The model's `name` and settings. The name defaults to the label, without `_forecast`."""
    model_from: str | None = None
    """Label of a method whose fitted model this one uses. It then has no validation rows of its own."""
    discomfort: PartEntry | None = None
    """The `name` and settings of a discomfort to learn from feedback. Without one the true discomfort is known."""
    controller: PartEntry | None = {}  # noqa: RUF012
    """The controller's `name` and settings. The name defaults to the label, or else `mpc`. `null`: validate only."""
    forecast: bool | None = None
    """Whether it is given future disturbances. By default, if its label ends in `_forecast`, or as for `model_from`."""
    forecaster: bool = True
    """Whether, without a forecast, its model gets predicted disturbances. Otherwise the last measured ones hold."""
    told: bool = False
    """Whether it sees the plant's surprises, such as the knocks on the pendulum."""
    horizon: Horizon | None = None
    """Its own horizon, in place of the experiment's."""
    terminal_weight: NonNegativeFloat | None = None
    """Its own terminal weight, in place of the experiment's."""


class SweepEntry(Settings):
    set: Names = Field(min_length=1)
    """The dotted key, or keys, that take each value in turn."""
    values: tuple[Any, ...] = Field(min_length=1)
    """The values."""


class ExperimentFile(Settings):
    extends: str | None = None
    """A built-in experiment, or another file, that this one differs from."""
    description: str | None = None
    """One line for the report."""
    plant: PartEntry
    """The plant's `name` and settings."""
    horizon: Horizon = 6
    """Steps that models predict and controllers plan."""
    terminal_weight: NonNegativeFloat = 1.0
    """Weight of the discomfort at the horizon's last step."""
    sight: Sight = Sight()
    """What methods see of the disturbances."""
    methods: dict[Name, MethodEntry] = Field(min_length=1)
    """The methods, by label."""
    only: Names | None = None
    """Keep only these of the inherited methods."""
    reference: str = "oracle"
    """Label of the method against which `excess_cost` is measured. A run's `methods` always keeps it.
    Without an oracle it is by default the `baseline`, or else `rule_based`, or else the first method."""
    baseline: str | None = None
    """Label of the method from which the report gives paired differences."""
    sweep: dict[Name, SweepEntry] | None = None
    """Settings to vary, by the name of their column in the tables. Every combination runs."""
    studies: dict[str, PartEntry] | None = None
    """The settings of further studies, by name."""
    seeds: int = Field(10, ge=1, le=10_000)
    """Number of seeds, unless the run sets one."""
    first_seed: NonNegativeInt = 0
    """The first of them. Develop a method on other seeds than you test it on."""
    cases_per_job: PositiveInt = 40
    """Most combinations of seed and sweep point in one job. Fewer give a cluster more to do at once."""
