"""Taking up the output folders of version 0.1, which recorded neither the log nor the content of what it wrote."""

import html
import shutil
from collections.abc import Iterable
from pathlib import Path

from gpmpc.files import file_digest
from gpmpc.stages.ledger import Ledger


def adopt(ledger: Ledger, names: Iterable[str], written_last: Iterable[Path]) -> None:
    """Record these files. One that is newer than all that was `written_last` counts as changed."""
    end = max((path.stat().st_mtime_ns for path in written_last if path.exists()), default=0)
    for name in names:
        if end and (path := ledger.folder / name).is_file():
            ledger.files[name] = {"digests": [file_digest(path)] if path.stat().st_mtime_ns <= end else []}


def listed(ledger: Ledger) -> list[str]:
    return ledger.path.read_text(encoding="utf-8", errors="replace").splitlines()


def keep_copies(ledger: Ledger) -> None:
    """Because times are weaker proof than digests."""
    for name in ledger.files:
        (copy := ledger.path.with_name("earlier") / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ledger.folder / name, copy)


def is_run(ledger: Ledger) -> bool:
    return "tables/closed_loop.csv" in listed(ledger)


def is_comparison(log: Path, training_rows: int, ledger: Ledger) -> bool:
    """Whether the page tells of a log of this name and length, and the log has not changed since."""
    page, words = ledger.folder / "index.html", f"\n{training_rows:,} rows of {log.name} and tested on"
    told = page.is_file() and words in html.unescape(page.read_text(encoding="utf-8", errors="replace"))
    return told and log.stat().st_mtime_ns <= ledger.path.stat().st_mtime_ns
