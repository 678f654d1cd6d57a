"""The claims of Smarra and D'Innocenzo (2020) hold on results shaped like theirs, and each reading has its own."""

import numpy as np
import pandas as pd
import pytest

from gpmpc.config import run
from gpmpc.config.experiment import read_experiment
from gpmpc.papers.claims.claim import Evidence
from gpmpc.papers.claims.smarra import CLAIMS, EXPERIMENTS, TREES

ERRORS = {
    "sa_forecast": [1, 2.1, 2.5, 3, 3.5, 4],
    "omjs": [1, 1.9, 2.6, 3.1, 3.6, 4.1],
    "nmjs": [1, 2, 3, 4, 6, 7],
    "sa": [1, 3, 4, 4.5, 5, 6],
    "klinreg": [2, 4, 6, 8, 9, 9],
}
COSTS = {"oracle": 1, "sa_forecast": 2, "omjs": 2.1, "nmjs": 3, "sa": 4, "klinreg": 5}


def not_holding(shuffled=ERRORS, costs=COSTS):
    validation = [
        {"model": model, "split": split, "seed": seed, "horizon": step, "rmse": rmse}
        for split, errors in (("test", ERRORS), ("shuffled", shuffled))
        for model, curve in errors.items()
        for step, rmse in enumerate(curve, 1)
        for seed in range(5)
    ]
    runs = [
        {"controller": name, "seed": seed, "cost": cost, "output_travel": cost}
        for name, cost in costs.items()
        for seed in range(5)
    ]
    evidence = Evidence({"validation": pd.DataFrame(validation), "closed_loop": pd.DataFrame(runs)})
    return {(claim.id, claim.reading) for claim in CLAIMS if claim.judge(evidence)["verdict"] != "holds"}


def test_all_hold_on_the_papers_own_results_and_cite_it():
    assert not_holding() == set()
    assert all(claim.place.startswith("§") for claim in CLAIMS)


def test_one_step_of_one_split_breaks_only_that_reading():
    worse_at_step_4 = ERRORS | {"nmjs": [1, 2, 3, 4.6, 6, 7]}
    assert not_holding(shuffled=worse_at_step_4) == {("nmjs_beats_sa_early", "shuffled inputs")}


def test_a_failed_run_breaks_the_claims_about_it_and_a_tuned_one_none():
    broken = {"omjs_cheaper_than_nmjs", "omjs_cheaper_than_klinreg", "omjs_costs_like_forecast", "fewer_spikes"}
    assert not_holding(costs=COSTS | {"omjs": np.nan}) == {(name, "as published") for name in broken}
    assert not_holding(costs=COSTS | {f"{name}_tuned": np.nan for name in TREES}) == set()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_methods_that_they_read_have_no_offset_correction_and_no_forecaster(name):
    for point in read_experiment(run.EXPERIMENTS / f"{name}.yaml").points:
        for method in (point.methods[label] for label in (*TREES, "klinreg")):
            assert not method.forecaster
            assert method.controller is None or method.controller["settings"]["adaptation"] == 0
