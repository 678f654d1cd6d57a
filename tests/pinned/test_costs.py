"""Closed-loop costs of every family of methods, from data to score, against those stored in `costs.json`.

A change that is meant to move them stores the new ones by running this file, and its commit says why they moved.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from gpmpc.stages.local import run_experiment

STORED = Path(__file__).with_name("costs.json")
EXPERIMENTS = sorted(STORED.parent.glob("*.yaml"))


def costs(experiment, folder):
    table = run_experiment(experiment, folder, seeds=1).tables["closed_loop"]
    return dict(zip(table["controller"], table["cost"], strict=True))


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda path: path.stem)
def test_costs_are_the_stored_ones(experiment, tmp_path):
    # Another processor rounds otherwise, and an iterative fit then stops a little elsewhere.
    assert costs(experiment, tmp_path) == pytest.approx(json.loads(STORED.read_text())[experiment.stem], rel=1e-3)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        STORED.write_text(json.dumps({path.stem: costs(path, folder) for path in EXPERIMENTS}, indent=2) + "\n")
