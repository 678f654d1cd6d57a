"""Using an output folder safely: one run at a time, and only a command's own, unchanged results are replaced."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gpmpc.errors import InputError
from gpmpc.stages import earlier
from gpmpc.stages.ledger import ADVICE, PRIVATE, Ledger

REPORT_JOB = Path("data", ".report")
REPORT_FILES = ("index.html", *(f"tables/{name}.csv" for name in ("validation", "closed_loop", "selection", "claims")))


@contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {error.filename} ({error.strerror}).") from None


def claim_folder(root: Path) -> FileLock:
    """Lock `root` for this process.

    Call `release` on the lock, or keep it: the system frees it when the process ends, however it ends, so no lock is
    ever stale.
    """
    with writing():
        (root / "reports" / PRIVATE).mkdir(parents=True, exist_ok=True)
        lock = FileLock(root / "reports" / PRIVATE / "lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is using {root.absolute()}. Wait for it, or choose another folder."
            ) from None
    return lock


def refuse_subfolders(folders: Iterable[Path]) -> None:
    """Refuse folders that hold someone's files, and that gpmpc has not taken."""
    for folder in folders:
        if not (folder / PRIVATE).exists() and (found := next(folder.glob("*"), None)):
            path = folder.resolve() / found.name
            raise InputError(f"{path} lies in a folder that gpmpc needs for itself. {ADVICE}")


def take_subfolders(folders: Iterable[Path]) -> None:
    with writing():
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / PRIVATE).touch()


@dataclass(frozen=True)
class Reports:
    """The folder `reports/` of a claimed `root`, as one command is about to fill it."""

    root: Path
    subject: dict[str, Any]
    """What must be the same for its results to replace the last ones, each under the words that say it is not."""
    expected: Collection[str]
    """The files that it is known to write."""
    recognises: Callable[[Ledger], bool]
    """Whether what version 0.1 left there has this subject."""
    inputs: Collection[Path] = ()

    @classmethod
    def of_run(cls, root: Path, inputs: Collection[Path] = ()) -> "Reports":
        expected = (*REPORT_FILES, *(f"tables/{name}.csv" for name in ("studies", "summary", "fits", "saturation")))
        return cls(root, {"another command": "run"}, expected, earlier.is_run, inputs)

    def check(self) -> Ledger:
        """Refuse if publishing would lose anything but this command's own results, as it wrote them."""
        ledger = self._ledger()
        # A model is the costliest thing to lose, so it is the one to name.
        for name in sorted(ledger.present(), key=lambda name: not name.startswith("models/")):
            other = [words for words, value in self.subject.items() if ledger.subject.get(words) != value]
            if name.startswith("models/") and name not in self.expected:
                other.append("a model that this command leaves out")
            if other:
                cause = other[0] if ledger.subject else "what may be another command or log"
                raise InputError(
                    f"{(ledger.folder / name).absolute()} is the result of {cause}, and would be lost. "
                    f"Choose another output folder, or move {ledger.folder.absolute()} away."
                )
        ledger.refuse_inputs(self.inputs)
        ledger.check({*self.expected, *ledger.present()})
        return ledger

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield an empty folder, whose files replace the last results if the block succeeds."""
        with self.check().staging() as staging:
            yield staging
            ledger = self.check()
            ledger.subject = self.subject
            ledger.install(staging, outdated=ledger.present())

    def _ledger(self) -> Ledger:
        ledger = Ledger(self.root / "reports")
        if ledger.path.exists() and not ledger.subject:
            last_log = self.root / REPORT_JOB / "verdict.log"  # Snakemake touches a run's results just before
            earlier.adopt(ledger, earlier.listed(ledger), [ledger.path, last_log])
            if self.recognises(ledger):
                ledger.subject = self.subject
                with writing():
                    earlier.keep_copies(ledger)
                    ledger.save()
        return ledger
