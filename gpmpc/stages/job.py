"""Carrying out one job's order, and keeping a method's failure as its result.

A job has a folder of its own. Its order calls a stage's function once for each case, and every file of a case starts
with that case's `prefix`. `done` is written last, and lists the other files.
"""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

from gpmpc.config.parts import own_traceback
from gpmpc.errors import NO_SPACE, InputError
from gpmpc.files import whole_file

ORDER, DONE, _SET_ASIDE = "order.json", "done", "done.earlier"


@dataclass
class Outcome:
    """What came of one case."""

    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    traceback: str = ""
    seconds: float = 0.0
    """The time that it took, without that for compiling."""

    @property
    def status(self) -> dict[str, str]:
        """The columns that tell in a table whether it failed."""
        return {"status": "failed" if self.error else "ok", "error": self.error}

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Keep what a method raises. A full disk or memory is no fault of the method, and fails the job."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None) in NO_SPACE:
                raise
            if isinstance(error, EarlierError):
                self.error, self.traceback = error.outcome.error, error.outcome.traceback
                return
            self.error = f"{type(error).__name__}: {error}"
            self.traceback = "" if isinstance(error, InputError) else own_traceback(error)
            print(self.traceback or self.error, file=sys.stderr)


class EarlierError(Exception):
    """A case cannot run, because one that it builds on failed."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def read_outcome(prefix: str) -> Outcome:
    return Outcome(**json.loads(Path(f"{prefix}.json").read_bytes()))


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as partial:
        partial.write_text(text, encoding="utf-8")


def run_job(folder: Path) -> None:
    from gpmpc.compiled import BUILDING

    text = (folder / ORDER).read_bytes()
    order = json.loads(text)
    stage = getattr(import_module(f"gpmpc.stages.{order['stage']}"), order["stage"])
    for leftover in (*folder.glob(".partial-*"), folder / DONE, folder / _SET_ASIDE):
        leftover.unlink(missing_ok=True)
    for case in order["cases"]:
        print(order["stage"], case["prefix"], flush=True)
        started = perf_counter() - BUILDING.seconds
        outcome = asdict(stage(**case)) | {"seconds": perf_counter() - BUILDING.seconds - started}
        write_text(Path(f"{case['prefix']}.json"), json.dumps(outcome, default=lambda number: number.item()))
    print(f"{BUILDING.seconds:.2f} s for building, awaiting and loading compiled code")
    if (folder / ORDER).read_bytes() != text:
        raise InputError(f"{folder}: the order changed while this job ran. Run again.")
    cases = {Path(case["prefix"]).name for case in order["cases"]}
    written = sorted(path.name for path in folder.iterdir() if path.name.partition(".")[0] in cases)
    write_text(folder / DONE, "\n".join([hashlib.sha256(text).hexdigest(), *written]))


def order_digest(folder: Path) -> str:
    return hashlib.sha256((folder / ORDER).read_bytes()).hexdigest()


def is_done(folder: Path, mark: str = DONE) -> bool:
    """Whether the job has carried out its present order, and all that it wrote is still there."""
    try:
        digest, *written = (folder / mark).read_text(encoding="utf-8").split("\n")
        present = {path.name for path in folder.iterdir()}
        return present.issuperset(written) and digest == order_digest(folder)
    except FileNotFoundError:
        return False


def review_mark(folder: Path) -> None:
    """Let `done` exist exactly if it is true. Snakemake's own records would miss what the Python API did in a folder.

    A mark for another order is only set aside, so that a change that is taken back before its job starts costs nothing.
    """
    if is_done(folder, _SET_ASIDE):
        (folder / _SET_ASIDE).replace(folder / DONE)
    elif (folder / DONE).exists() and not is_done(folder):
        (folder / DONE).replace(folder / _SET_ASIDE)
