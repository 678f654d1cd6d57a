import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

CHECKOUT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def python():
    """Runs `python -m …` on this checkout, with both output streams in `stdout`. `wait=False` only starts it."""
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}

    def run(*arguments, wait=True, env=(), **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        options |= {
            "env": environment | dict(env),
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
        }
        return subprocess.run(command, timeout=900, **options) if wait else subprocess.Popen(command, **options)

    return run


@pytest.fixture(scope="session")
def smoke_run(python, tmp_path_factory):
    """The smoke workflow, run once however many workers test. Its `folder` holds `data/` and `reports/`."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "smoke run é"
    folder.mkdir(exist_ok=True)

    def snakemake(*arguments):
        common = ["--snakefile", CHECKOUT / "Snakefile", "--configfile", CHECKOUT / "configs/smoke.yaml", "--cores", 2]
        with FileLock(folder / "test.lock"):
            return python("snakemake", *arguments, *common, cwd=folder)

    record = folder / "output.txt"
    with FileLock(folder / "first.lock"):
        if not record.exists():
            first = snakemake()
            record.write_text(f"{first.returncode}\n{first.stdout}")
    status, _, output = record.read_text().partition("\n")
    assert status == "0", output
    return SimpleNamespace(folder=folder / "smoke", output=output, snakemake=snakemake)


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
