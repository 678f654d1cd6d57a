"""The GP's scores and predictions against the size of its training set."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from sklearn.metrics import r2_score, root_mean_squared_error

from gpmpc.errors import InputError
from gpmpc.evaluation.study import Case
from gpmpc.papers.studies.gp_scores import GpPredictions, GpScores
from gpmpc.plants.network import CoolingNetwork
from gpmpc.plants.pendulum import Pendulum

PLANT = CoolingNetwork(CoolingNetwork.Settings(devices=1, training_days=3, feedback_noise=0.0))
CASE = Case(PLANT, PLANT.training_log(), {}, PLANT.scenario(), None)


def table(study, case=CASE, **sizes):
    (rows,) = study(study.Settings(**{"dynamics_points": (10, 40), "cost_points": (8,)} | sizes)).run(case).values()
    return pd.DataFrame(rows)


def test_scores_are_those_of_the_predictions_at_samples_that_were_not_trained_on():
    scores = table(GpScores).set_index(["model", "target", "test", "points"])
    trials = table(GpPredictions).groupby(["target", "test", "points"])
    assert len(trials) == 6
    for labels, rows in trials:
        held_out = rows[~rows.training]
        assert rows.training.sum() == labels[2] and rows.x.is_unique
        expected = [score(held_out.measured, held_out["mean"]) for score in (r2_score, root_mean_squared_error)]
        row = scores.loc[("gp", *labels)]
        assert [row.r2, row.rmse] == pytest.approx(expected, abs=0.05 * (labels[0] == "cost") + 1e-9)
        if labels[0] == "dynamics":
            misses = (held_out.measured - held_out["mean"]).abs() / held_out.deviation
            assert row.worst_miss == pytest.approx(misses.max())


def test_the_next_hour_follows_the_training_set_and_persistence_repeats_the_last_value():
    rows = table(GpPredictions).query("target == 'dynamics' and test == 'next_hour' and points == 40")
    assert rows.x[rows.training].max() < rows.x[~rows.training].min()
    rooms = CASE.training.outputs[0, :, 0]
    score = table(GpScores).query("target == 'dynamics' and test == 'next_hour' and model == 'persistence'")
    assert score.rmse.tolist() == pytest.approx(2 * [root_mean_squared_error(rooms[-12:], rooms[-13:-1])])


def test_more_points_than_the_log_has_are_refused():
    with pytest.raises(InputError, match="cost_points holds 500, but the log has only 71"):
        table(GpScores, cost_points=(500,))


def test_synthetic_samples_are_those_of_the_true_functions_along_an_axis():
    plant = Pendulum(Pendulum.Settings(friction=0.02))
    case = Case(plant, plant.training_log(), {}, plant.scenario(), None)
    axes = {"dynamics_axes": {"angle": (-3, 3), "torque": (-1, 1)}, "cost_axes": {"angle": (-2, 2)}}
    rows = table(GpPredictions, case, dynamics_points=(10,), **axes).query("test == 'synthetic'")
    dynamics, cost = (rows[rows.target == target] for target in ("dynamics", "cost"))
    assert (dynamics.training.sum(), len(dynamics), cost.training.sum()) == (10, 60, 8)

    def swing(_, state):
        return [state[1], 9.81 / 0.5 * np.sin(state[0]) - 0.02 / (0.15 * 0.5**2) * state[1]]

    speeds = [solve_ivp(swing, (0, 0.1), [angle, 0], rtol=1e-8).y[1, -1] for angle in dynamics.x]
    np.testing.assert_allclose(dynamics.measured, speeds, atol=5e-3)
    np.testing.assert_allclose(dynamics["mean"], speeds, atol=2e-2)
    np.testing.assert_allclose(cost.measured, cost.x**2, atol=5e-3)


@pytest.mark.parametrize(
    ("axes", "message"),
    [({"dynamics_axes": {"power": (-9, 0)}}, "are logged"), ({"cost_axes": {"power": (-9, 0)}}, "no signal 'power'")],
)
def test_axes_that_cannot_be_sampled_are_refused(axes, message):
    with pytest.raises(InputError, match=message):
        table(GpScores, **axes)
