import numpy as np
import pandas as pd
import pytest

from gpmpc.evaluation.statistics import median_interval
from gpmpc.papers.claims.claim import Claim, Evidence, NoEvidenceError

BASELINE = 100.0 * np.arange(1, 11)  # seeds differ far more than methods do, so only pairing can tell


def judge(ours, **limits):
    costs = {"ours": ours, "baseline": BASELINE[: len(ours)]}
    rows = [(name, seed, cost) for name, values in costs.items() for seed, cost in enumerate(values)]
    evidence = Evidence({"closed_loop": pd.DataFrame(rows, columns=["controller", "seed", "cost"])})
    claim = Claim("cheaper", (), "", lambda e: e.closed_loop("ours") - e.closed_loop("baseline"), **limits)
    return claim.judge(evidence)


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (BASELINE - 1, "holds"),
        (BASELINE + 1, "fails"),
        (BASELINE + np.tile([-1, 1], 5), "inconclusive"),
        (BASELINE[:2] - 1, "inconclusive"),
        (np.r_[BASELINE[:1] - 1, np.full(9, np.nan)], "fails"),
    ],
    ids=["better", "worse", "mixed", "two seeds", "failed runs"],
)
def test_verdicts(ours, verdict):
    assert judge(ours, most=0)["verdict"] == verdict


def test_one_seed_breaks_a_claim_about_every_seed():
    ours = BASELINE + np.r_[-np.ones(9), 3]
    assert judge(ours, most=0)["verdict"] == judge(ours, most=3, every_seed=True)["verdict"] == "holds"
    row = judge(ours, most=0, every_seed=True)
    assert (row["verdict"], row["estimate"]) == ("fails", 3)


def test_a_method_that_did_not_run_is_no_evidence():
    with pytest.raises(NoEvidenceError):
        Evidence({}).closed_loop("ours")


def test_the_interval_covers_the_true_median_about_as_often_as_promised():
    intervals = [median_interval(sample) for sample in np.random.default_rng(0).normal(size=(200, 10))]
    assert 0.88 <= np.mean([interval.low <= 0 <= interval.high for interval in intervals]) <= 0.99


@pytest.mark.parametrize(
    ("failed", "every_seed", "verdict"),
    [(0, True, "holds"), (1, True, "fails"), (1, False, "holds"), (5, False, "inconclusive"), (10, False, "fails")],
)
def test_a_seed_on_which_a_study_failed_counts_against_its_claims(failed, every_seed, verdict):
    statuses = ["failed"] * failed + ["ok"] * (10 - failed)
    tables = {
        "studies": pd.DataFrame({"study": "settled", "seed": range(10), "status": statuses}),
        "settled": pd.DataFrame({"seed": range(failed, 10), "angle": 0.1}),
        "closed_loop": pd.DataFrame({"controller": "ours", "seed": range(10), "cost": 0.1}),
    }
    evidence, limits = Evidence(tables), {"most": 1, "every_seed": every_seed}
    row = Claim("upright", (), "", lambda e: e.by_seed("settled", "angle"), **limits).judge(evidence)
    assert (row["verdict"], row["seeds"]) == (verdict, 10)
    assert Claim("other", (), "", lambda e: e.closed_loop("ours"), **limits).judge(evidence)["verdict"] == "holds"


def test_a_failed_study_leaves_the_claim_of_another_method_out():
    tables = {
        "studies": pd.DataFrame({"study": "settled", "seed": [0, 1], "status": ["failed", "ok"]}),
        "settled": pd.DataFrame({"seed": [1], "method": "ours", "angle": 0.1}),
    }
    with pytest.raises(NoEvidenceError):
        Evidence(tables).paired(lambda e: e.by_seed("settled", "angle", method="theirs"))
