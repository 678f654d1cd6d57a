"""Running an experiment as users do, and reading what each of its cases took. Peak memory needs Linux."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[1]
CORES = str(len(os.sched_getaffinity(0)))
_API = "import sys; from gpmpc.stages.local import run_experiment; run_experiment(*sys.argv[1:])"


class Usage(NamedTuple):
    seconds: float
    peak_gb: float
    """Of the largest process."""


class Case(NamedTuple):
    stage: str
    method: str
    seconds: float
    error: str


def timed(*arguments: str | Path, **environment: str) -> Usage:
    """Run Python with these arguments. A failure ends the benchmark, since its time would mean nothing."""
    started = perf_counter()
    with TemporaryFile("w+") as output:
        run = subprocess.Popen([sys.executable, *arguments], env=os.environ | environment, stdout=output, stderr=output)
        _, run.returncode, usage = os.wait4(run.pid, 0)
        if run.returncode:
            output.seek(0)
            sys.exit(f"{output.read()[-3000:]}\nThis failed: {' '.join(map(str, arguments))}")
    return Usage(perf_counter() - started, usage.ru_maxrss / 1e6)


def through(interface: str, experiment: Path | None, out: Path) -> list[str | Path]:
    """Python's arguments that run one experiment, or else the whole benchmark."""
    named = [] if experiment is None else [experiment]
    snakemake = ["-m", "snakemake", "--cores", CORES, "--directory", out, "--snakefile", CHECKOUT / "Snakefile"]
    snakemake += ["--workflow-profile", CHECKOUT / "profiles/default"]
    return {
        "snakemake": snakemake + [word for path in named for word in ("--config", f"experiments={path}")],
        "command": ["-m", "gpmpc", "run", *named, "--out", out],
        "python": ["-c", _API, *named, out],
    }[interface]


def cases(out: Path) -> Iterator[Case]:
    for path in sorted([*out.glob("data/*/*/*/*/seed*.json"), *out.glob("data/.report/report.json")]):
        outcome = json.loads(path.read_bytes())
        stage, method = ("report", "") if path.stem == "report" else path.parts[-4:-2]
        yield Case(stage, method, outcome["seconds"], outcome["error"])
