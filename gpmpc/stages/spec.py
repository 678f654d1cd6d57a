"""A job spec, and whether the job's folder holds what it asks for."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gpmpc.stages.ledger import Ledger

SPEC = "spec.json"


@dataclass(frozen=True)
class JobSpec:
    """A job's instruction, and also its stamp: it changes exactly when the result might."""

    stage: str
    plugins: bool
    """Whether it may run a user's code."""
    sources: list[str]
    """Digests of its code and of the users' files."""
    needs: dict[str, str]
    """The folders of the jobs whose files it reads, with the digests of their specs."""
    endings: list[str]
    """Of the files that each case must leave."""
    cases: list[dict[str, Any]]
    """The arguments of each call of the stage's function."""

    @classmethod
    def read(cls, folder: Path) -> "JobSpec":
        return cls(**json.loads((folder / SPEC).read_bytes()))

    @cached_property
    def text(self) -> str:
        return json.dumps({name: getattr(self, name) for name in self.__dataclass_fields__}, default=str)

    @property
    def digest(self) -> str:
        return _digest(self.text)

    @property
    def names(self) -> list[str]:
        """Of its cases, with which their files begin."""
        return [Path(case["prefix"]).name for case in self.cases]


def receipt(digest: str, needs: Iterable[str | Path], failed: list[str]) -> dict[str, Any]:
    """What a job's ledger says once the spec of this digest is carried out, on its inputs as they are."""
    return {"spec": digest, "inputs": _digest(json.dumps([Ledger(Path(n)).files for n in needs])), "failed": failed}


def is_done(folder: Path, digest: str, needs: Iterable[str | Path]) -> bool:
    """Whether nothing is left to do, or to try again. Snakemake's own records would miss what the Python API did."""
    ledger = Ledger(folder)
    return ledger.subject == receipt(digest, needs, []) and ledger.is_whole()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
