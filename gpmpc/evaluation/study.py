"""What a study is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import PositiveInt

from gpmpc import settings
from gpmpc.evaluation.closed_loop import Entrant
from gpmpc.logs.log import Log
from gpmpc.plants.base import Plant, Scenario


@dataclass(frozen=True)
class Case:
    """One seed of an experiment."""

    plant: Plant
    training: Log
    validation: dict[str, Log]
    scenario: Scenario
    entrant: Callable[[str], Entrant]
    """A fresh entrant, with its fitted parts and the experiment's sight, for a label among the study's `methods`."""


class Study(ABC):
    class Settings(settings.Settings):
        methods: tuple[str, ...] = ()
        """Labels of the methods that it needs."""
        seeds: PositiveInt | None = None
        """Run on this many of the experiment's seeds at most."""

    def __init__(self, settings: Any = None) -> None:
        self.settings: Any = self.Settings() if settings is None else settings

    @abstractmethod
    def run(self, case: Case) -> dict[str, list[dict[str, Any]]]:
        """Tidy rows by table name. The workflow adds the experiment, the seed and the sweep's columns."""
