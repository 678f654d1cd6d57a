"""The two files that tell what a job's folder holds: its spec, and the mark that the spec was carried out."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from gpmpc.files import write_text

SPEC, DONE, SET_ASIDE = "spec.json", "done", "done.earlier"


def spec_digest(folder: Path) -> str:
    return hashlib.sha256((folder / SPEC).read_bytes()).hexdigest()


def write_mark(folder: Path, files: Iterable[str], failed: list[str]) -> None:
    sizes = {name: (folder / name).stat().st_size for name in files}
    write_text(folder / DONE, json.dumps({"spec": spec_digest(folder), "sizes": sizes, "failed": failed}))


def failed_cases(folder: Path, name: str) -> list[str] | None:
    """Those of the mark of this name. None unless it is for the present spec, and all its files are still there."""
    try:
        mark = json.loads((folder / name).read_bytes())
        whole = all((folder / file).stat().st_size == size for file, size in mark["sizes"].items())
        return mark["failed"] if whole and mark["spec"] == spec_digest(folder) else None
    except (FileNotFoundError, ValueError):
        return None


def is_done(folder: Path, name: str = DONE) -> bool:
    """Whether nothing is left to do, or to try again."""
    return failed_cases(folder, name) == []


def review_mark(folder: Path) -> None:
    """Let `done` exist exactly if it is true. Snakemake's own records would miss what the Python API did in a folder.

    Any other mark is only set aside. So a change that is taken back before its job starts costs nothing, and a job
    can tell which of its cases failed.
    """
    if is_done(folder, SET_ASIDE):
        (folder / SET_ASIDE).replace(folder / DONE)
    elif (folder / DONE).exists() and not is_done(folder):
        (folder / DONE).replace(folder / SET_ASIDE)
