"""Using an output folder safely: one run at a time, and no file touched that a run did not write."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gpmpc.errors import InputError
from gpmpc.files import whole_file

REPORT_FILES = ("index.html", *(f"tables/{name}.csv" for name in ("validation", "closed_loop", "selection", "claims")))
_MARK = ".gpmpc"
_ADVICE = "Move it away, or choose another output folder."


def claim_folder(root: Path, subfolders: Iterable[Path] = ()) -> FileLock:
    """Lock `root` for this process, and refuse it if a run would overwrite someone's files.

    `subfolders` become the run's own. Call `release` on the lock, or keep it: the system frees it when the process
    ends, however it ends, so no lock is ever stale.
    """
    reports = root / "reports"
    try:
        (reports / _MARK).mkdir(parents=True, exist_ok=True)
        lock = FileLock(reports / _MARK / "lock", timeout=0)
        lock.acquire()
        _refuse_foreign(reports, REPORT_FILES)
        for folder in subfolders:
            if not (folder / _MARK).exists():
                folder.mkdir(parents=True, exist_ok=True)
                if any(folder.iterdir()):
                    raise InputError(f"{folder.absolute()} holds files that gpmpc did not write. {_ADVICE}")
                (folder / _MARK).touch()
    except Timeout:
        raise InputError(f"Another run is using {root.absolute()}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {error.filename} ({error.strerror}).") from None
    return lock


@contextmanager
def publishing(root: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the last run's in `root/reports` if the block succeeds."""
    reports = root / "reports"
    staging = reports / _MARK / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        new = {path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()}
        _refuse_foreign(reports, new)
        old = _written(reports)
        _record(reports, old | new)
        for name in old - new:
            (reports / name).unlink(missing_ok=True)
        for name in sorted(new, key=lambda name: name == "index.html"):  # the page comes last
            (reports / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(reports / name)
        _record(reports, new)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _refuse_foreign(reports: Path, names: Iterable[str]) -> None:
    for name in sorted(set(names) - _written(reports)):
        if (reports / name).exists():
            raise InputError(f"{(reports / name).absolute()} was not written by gpmpc, and would be lost. {_ADVICE}")


def _written(reports: Path) -> set[str]:
    ledger = reports / _MARK / "written"
    return set(ledger.read_text(encoding="utf-8").splitlines()) if ledger.exists() else set()


def _record(reports: Path, names: set[str]) -> None:
    with whole_file(reports / _MARK / "written") as partial:
        partial.write_text("\n".join(sorted(names)), encoding="utf-8")
