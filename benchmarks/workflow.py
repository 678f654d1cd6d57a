"""The whole default workflow with nothing compiled yet: its time, memory and overhead, and a run with nothing to do.

python benchmarks/workflow.py --out DIR
"""

import argparse
import re
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.commands import CORES, cases, through, timed


def logged_seconds(out: Path) -> tuple[float, float]:
    """What the jobs' logs give for compiling, and for the imports that cases made while they were timed."""
    compiling = importing = 0.0
    for log in [*out.glob("data/*/*/*/*/job.log"), out / "data/.report/job.log"]:
        text = log.read_text(encoding="utf-8")
        compiling += float(re.findall(r"([\d.]+) s for building", text)[-1])
        during_cases = re.split(r"^\w+ data/", text, maxsplit=1, flags=re.MULTILINE)[1]
        importing += sum(map(int, re.findall(r"import time: +(\d+)", during_cases))) / 1e6
    return compiling, importing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="a new folder, which gets data/ and reports/")
    out = parser.parse_args().out.absolute()
    if out.exists():
        parser.error(f"{out} exists already.")
    with TemporaryDirectory() as cache:
        usage = timed(*through("snakemake", None, out), GPMPC_CACHE=cache, PYTHONPROFILEIMPORTTIME="1")
    compiling, importing = logged_seconds(out)
    available, work = int(CORES) * usage.seconds, sum(case.seconds for case in cases(out)) - importing
    print(f"{usage.seconds:.0f} s on {CORES} cores, and {usage.peak_gb:.2f} GB in the largest process")
    print(f"work {work / available:.1%}, compiling {compiling / available:.1%}", end=", ")
    print(f"scheduling, imports and idle cores {1 - (work + compiling) / available:.1%}")
    again = {f"nothing to do, {interface}": through(interface, None, out) for interface in ("snakemake", "command")}
    for name, arguments in (again | {"--help": ["-m", "gpmpc", "--help"]}).items():
        print(f"{name}: {median(timed(*arguments).seconds for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
