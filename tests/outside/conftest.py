import tempfile
from pathlib import Path

import psutil
import pytest


@pytest.fixture
def leftovers(tmp_path, monkeypatch):
    """Gives the folders and the processes of this test's simulators that are still there."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    def find():
        processes = [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get("TMPDIR", "").startswith(str(folder))
            and process.pid != psutil.Process().pid
        ]
        return [*folder.glob("gpmpc-simulator-*"), *processes]

    return find


@pytest.fixture
def toy(monkeypatch):
    """The file of a toy simulator and its plant. Its driver can be imported."""
    monkeypatch.syspath_prepend(folder := Path(__file__).parent / "toy")
    return folder / "toy_plant.py"
