"""Free-run errors of `neural` and of jax-sysid on measured records.

python benchmarks/records.py FOLDER --peer PYTHON --cache FOLDER --out records.csv

A record is a folder with `train.csv` and `test.csv`, or with `data.csv`, whose last 30% is the test. Its `SOURCE.md`
names the columns as `gpmpc compare` does: `--outputs a,b --inputs c`, and perhaps `--disturbances` and `--horizon`.
"""

import argparse
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import gpmpc
from gpmpc._jit.arrays import Array
from gpmpc.evaluation.validation import predict_free_run

GIVEN = 50  # rows from which both find the initial state
MOST_ROWS = 20_000
DIVERGED = 1e-3


@dataclass(frozen=True)
class Record:
    name: str
    training: gpmpc.Log
    test: gpmpc.Log
    horizon: int

    def rmse(self, outputs: Array) -> float:
        """The geometric mean over the outputs."""
        return float(np.exp(np.log(np.mean((outputs - self.test.outputs[0, GIVEN:]) ** 2, axis=0)).mean() / 2))


def read_record(folder: Path) -> Record:
    options = dict(re.findall(r"--(\w+) ([\w,]+)", (folder / "SOURCE.md").read_text()))
    roles = [tuple(options[key].split(",")) if key in options else () for key in ("outputs", "inputs", "disturbances")]

    def log(table: pd.DataFrame) -> gpmpc.Log:
        columns = (np.ascontiguousarray(table[list(names)], float)[None] for names in roles)
        return gpmpc.Log(gpmpc.Signals(*roles, 1.0, calendar=False), np.arange(len(table), dtype=float), *columns)

    if (folder / "data.csv").exists():
        table = pd.read_csv(folder / "data.csv")
        training, test = table[: (cut := len(table) * 7 // 10)], table[cut - GIVEN :]
    else:
        training, test = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv")
    return Record(folder.name, log(training[:MOST_ROWS]), log(test), int(options.get("horizon", 6)))


def ours(record: Record, name: str) -> tuple[float, float]:
    """The error, and the CPU seconds of the fit."""
    started = time.process_time()
    model = gpmpc.fit(record.training, name, horizon=record.horizon, forecast=True)
    seconds = time.process_time() - started
    return record.rmse(predict_free_run(model, record.test, GIVEN - 1).outputs[0, :, 0]), seconds


def peer(record: Record, python: str, cache: Path) -> tuple[float, float]:
    source, result = cache / f"{record.name}.npz", cache / f"{record.name}.result.npz"
    if not result.exists():
        u, u_test = (np.hstack([log.inputs[0], log.disturbances[0]]) for log in (record.training, record.test))
        np.savez(source, y=record.training.outputs[0], u=u, y_given=record.test.outputs[0, :GIVEN], u_test=u_test)
        script = Path(__file__).parent / "peers" / "sysid.py"
        subprocess.run([python, script, source, result], check=True, stdout=subprocess.DEVNULL)
    with np.load(result) as found:
        return record.rmse(found["outputs"]), float(found["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", required=True, help="the Python of an environment with jax-sysid")
    parser.add_argument("--cache", type=Path, required=True, help="where the peer's results are kept")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="neural")
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    records = [read_record(path.parent) for path in sorted(given.folder.glob("*/SOURCE.md"))]
    if not records:
        parser.error(f"{given.folder} has no folder with a SOURCE.md.")
    ours(min(records, key=lambda record: len(record.training)), given.model)  # loads the compiled code
    rows = {record.name: (*ours(record, given.model), *peer(record, given.peer, given.cache)) for record in records}
    table = pd.DataFrame.from_dict(rows, "index", columns=["rmse", "seconds", "peer_rmse", "peer_seconds"])
    table = table.assign(error_ratio=table.rmse / table.peer_rmse, time_ratio=table.seconds / table.peer_seconds)
    # A peer that diverged would flatter the mean by any factor.
    table.loc["geometric mean"] = np.exp(np.log(table[table.error_ratio > DIVERGED]).mean())
    table.to_csv(given.out, index_label="record", float_format="%.4g")
    print(table.to_string(float_format="%.3g"))


if __name__ == "__main__":
    main()
