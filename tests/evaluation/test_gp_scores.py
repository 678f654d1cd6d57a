"""The GP's scores and predictions against the size of its training set."""

import pandas as pd
import pytest
from sklearn.metrics import r2_score, root_mean_squared_error

from gpmpc.errors import InputError
from gpmpc.evaluation.studies.base import Case
from gpmpc.evaluation.studies.gp_scores import GpPredictions, GpScores
from gpmpc.plants.network import CoolingNetwork

PLANT = CoolingNetwork(CoolingNetwork.Settings(devices=1, training_days=3, feedback_noise=0.0))
CASE = Case(PLANT, PLANT.training_log(), {}, PLANT.scenario(), None)


def table(study, **sizes):
    (rows,) = study(study.Settings(**{"dynamics_points": (10, 40), "cost_points": (8,)} | sizes)).run(CASE).values()
    return pd.DataFrame(rows)


def test_scores_are_those_of_the_predictions_at_samples_that_were_not_trained_on():
    scores = table(GpScores).set_index(["model", "target", "test", "points"])
    trials = table(GpPredictions).groupby(["target", "test", "points"])
    assert len(trials) == 6
    for labels, rows in trials:
        held_out = rows[~rows.training]
        assert rows.training.sum() == labels[2] and rows.x.is_unique
        expected = [score(held_out.measured, held_out["mean"]) for score in (r2_score, root_mean_squared_error)]
        assert scores.loc[("gp", *labels)].tolist() == pytest.approx(expected, abs=0.05 * (labels[0] == "cost") + 1e-9)


def test_the_next_hour_follows_the_training_set_and_persistence_repeats_the_last_value():
    rows = table(GpPredictions).query("target == 'dynamics' and test == 'next_hour' and points == 40")
    assert rows.x[rows.training].max() < rows.x[~rows.training].min()
    rooms = CASE.training.outputs[0, :, 0]
    score = table(GpScores).query("target == 'dynamics' and test == 'next_hour' and model == 'persistence'")
    assert score.rmse.tolist() == pytest.approx(2 * [root_mean_squared_error(rooms[-12:], rooms[-13:-1])])


def test_more_points_than_the_log_has_are_refused():
    with pytest.raises(InputError, match="cost_points holds 500, but the log has only 71"):
        table(GpScores, cost_points=(500,))
