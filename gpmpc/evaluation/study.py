"""What a study is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from pydantic import PositiveInt

from gpmpc import settings
from gpmpc.control.base import Controller, Observation
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import Entrant, Run, run_closed_loop
from gpmpc.logs.log import Log
from gpmpc.plants.base import Plant, Scenario

Rows = Iterator[dict[str, Any]]
Tables = dict[str, list[dict[str, Any]]]
Seen = TypeVar("Seen")


@dataclass(frozen=True)
class Case:
    """One seed of an experiment."""

    plant: Plant
    training: Log
    validation: dict[str, Log]
    scenario: Scenario
    entrant: Callable[[str], Entrant]
    """A fresh entrant, with its fitted parts and the experiment's sight, for a label among the study's `methods`."""

    def observe(self, entrant: Entrant, kind: type, look: Callable[[Any, Observation], Seen]) -> tuple[Run, list[Seen]]:
        """The run of an entrant whose controller must be of this `kind`, and what `look` gave after each step."""
        if not issubclass(entrant.controller, kind):
            raise InputError(f"This study needs a {kind.__name__}, which {entrant.controller.__name__} is not.")
        seen: list[Seen] = []

        def observer(controller: Controller, observation: Observation) -> None:
            seen.append(look(controller, observation))

        return run_closed_loop(self.plant, self.scenario, entrant, observer=observer), seen


class Study(ABC):
    class Settings(settings.Settings):
        methods: tuple[str, ...] = ()
        """Labels of the methods that it needs."""
        seeds: PositiveInt | None = None
        """Run on this many of the experiment's seeds at most."""

    def __init__(self, settings: Any = None) -> None:
        self.settings: Any = self.Settings() if settings is None else settings

    @abstractmethod
    def run(self, case: Case) -> Tables:
        """Tidy rows by table name. The workflow adds the experiment, the seed and the sweep's columns."""


class MethodStudy(Study):
    """A study that looks at each of its methods alone, and writes one `table`."""

    table: ClassVar[str]
    label_column: ClassVar[str] = "method"

    def run(self, case: Case) -> Tables:
        labels = self.settings.methods
        return {self.table: [{self.label_column: each} | row for each in labels for row in self.rows(case, each)]}

    @abstractmethod
    def rows(self, case: Case, method: str) -> Rows:
        """Those of one method."""
