"""What gpmpc wrote in a folder, by content, so that it replaces nothing else."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gpmpc.errors import InputError
from gpmpc.files import file_digest, whole_file, write_text

PRIVATE = ".gpmpc"
WRITTEN = f"{PRIVATE}/written"
ADVICE = "Move it away, or choose another output folder."
_FRAMES = {  # how a whole file begins, what it ends with, and how far from the end that starts
    ".json": (b"{", b"}", 1),
    ".pickle": (b"\x80", b".", 1),
    ".parquet": (b"PAR1", b"PAR1", 4),
    ".npz": (b"PK\x03\x04", b"PK\x05\x06", 22),
}


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / WRITTEN
        self.subject: dict[str, Any] = {}
        """What the files are results of."""
        self.files: dict[str, dict[str, Any]] = {}
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):  # without a record, every file is the user's
            record = json.loads(self.path.read_bytes())
            self.subject, self.files = record["subject"], record["files"]

    def present(self) -> list[str]:
        """The recorded names under which there is still something, changed or not."""
        return [name for name in self.files if os.path.lexists(self.folder / name)]

    def is_whole(self) -> bool:
        """Whether all recorded files are there, at their size."""
        try:
            return all(os.path.getsize(f"{self.folder}/{name}") == own.get("size") for name, own in self.files.items())
        except OSError:
            return False

    def check(self, names: Iterable[str]) -> None:
        """Refuse unless each of these files is absent, as gpmpc wrote it, or a stump of that."""
        for name in sorted(names):
            path = self.folder / name
            for parent in (self.folder / part for part in Path(name).parents[:-1]):
                if os.path.lexists(parent) and not parent.is_dir():
                    raise InputError(f"{parent.absolute()} lies where gpmpc needs a folder. {ADVICE}")
            if os.path.lexists(path) and not self._is_ours(name):
                cause = "has changed since gpmpc wrote it" if name in self.files else "was not written by gpmpc"
                raise InputError(f"{path.absolute()} {cause}, and would be lost. {ADVICE}")

    def refuse_inputs(self, inputs: Iterable[Path]) -> None:
        """Refuse to read a file that the same command replaces, under whatever name it is given."""
        for path in inputs:
            found, folder = path.resolve(), self.folder.resolve()
            if any(found == (folder / name).resolve() for name in self.files if Path(name).name == found.name):
                raise InputError(
                    f"{path.absolute()} is both an input and a result of this command, and would be lost. "
                    "Use a copy of it, or choose another output folder."
                )

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder in which to make files for `install`."""
        for leftover in self.path.parent.glob("staging*"):
            shutil.rmtree(leftover, ignore_errors=True)
        folder = self.path.with_name(f"staging-{os.getpid()}")  # a killed command's workers may still write to theirs
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def install(self, staging: Path, outdated: Collection[str] = ()) -> None:
        """Move in all that `staging` holds, and delete what is `outdated`."""
        new = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
        digests = {name: file_digest(staging / name) for name in new}
        self.check({*new, *outdated})
        self.files = {name: self.files[name] for name in self.present()}
        for name, digest in digests.items():  # both versions count meanwhile, so that a kill disowns neither
            self.files[name] = {"digests": [*self.files.get(name, {}).get("digests", ()), digest]}
        self.save()
        for name in set(outdated) - set(new):
            (self.folder / name).unlink(missing_ok=True)
            self.files.pop(name, None)
        for name in sorted(new, key=lambda name: name == "index.html"):  # the page comes last
            with whole_file(self.folder / name) as partial:
                shutil.move(staging / name, partial)  # a subfolder may be a link to another disk
            self.files[name] = {"digests": [digests[name]], "size": (self.folder / name).stat().st_size}
        self.save()

    def save(self) -> None:
        write_text(self.path, json.dumps({"subject": self.subject, "files": self.files}))

    def _is_ours(self, name: str) -> bool:
        path, entry = self.folder / name, self.files.get(name)
        if entry is None or path.is_symlink() or not path.is_file():
            return False
        shorter = path.stat().st_size < entry.get("size", 0)
        return file_digest(path) in entry["digests"] or (shorter and _is_cut_short(path))


def _is_cut_short(path: Path) -> bool:
    """Whether it breaks off, as after a power cut. No program can read such a file, so it is nobody's edit."""
    if path.suffix not in _FRAMES:
        return False
    (start, end, offset), content = _FRAMES[path.suffix], path.read_bytes().rstrip()
    return start.startswith(content[: len(start)]) and not content[-offset:].startswith(end)
