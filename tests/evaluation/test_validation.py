import numpy as np
import pytest
from sklearn.metrics import r2_score, root_mean_squared_error

from gpmpc.evaluation.validation import predict_free_run, predict_horizons, score, with_past
from gpmpc.logs.log import Log, Signals
from gpmpc.models.base import Model, Purpose
from gpmpc.models.persistence import Persistence

SIGNALS = Signals(("y",), ("u",), ("d",), 60.0)


def ramp():
    """Every signal is its row's number, and rows 20–29 are missing."""
    rows = np.r_[0:20, 30:50].astype(float)
    return Log(SIGNALS, 60 * rows, *(rows[None, :, None].copy() for _ in range(3)))


class Echo(Model):
    """Predicts the disturbances that it is shown."""

    def identify(self, log):
        pass

    def predict(self, device, past, inputs, disturbances):
        return disturbances


def test_scores_agree_with_scikit_learn():
    log = ramp()
    log.outputs[:] = np.random.default_rng(0).normal(size=log.outputs.shape).cumsum(axis=1)
    predictions = predict_horizons(Persistence(purpose=Purpose(horizon=3)).fit(log), log)
    last = score(predictions, log)[-1]
    origins = np.r_[0:17, 20:37]
    measured, predicted = log.outputs[0, origins + 3], log.outputs[0, origins]
    assert last["horizon"] == 3
    assert last["rmse"] == pytest.approx(root_mean_squared_error(measured, predicted))
    assert last["r2"] == pytest.approx(r2_score(measured, predicted))
    assert last["nrmse"] == pytest.approx(100 * last["rmse"] / np.ptp(log.outputs[0, np.r_[1:20, 21:40]]))


@pytest.mark.parametrize(
    ("purpose", "shown"),
    [
        (Purpose(3, forecaster=False), [5, 5, 5]),
        (Purpose(3, delayed=True, forecaster=False), [4, 4, 4]),
        (Purpose(3, forecast=True), [5, 6, 7]),
    ],
)
def test_a_model_is_shown_only_the_disturbances_it_may_see(purpose, shown):
    predictions = predict_horizons(Echo(purpose=purpose).fit(ramp()), ramp(), settling_rows=5)
    assert predictions.outputs[0, 0].ravel().tolist() == shown


def test_a_free_run_starts_again_after_a_gap():
    predictions = predict_free_run(Persistence().fit(ramp()), ramp())
    assert predictions.outputs.ravel().tolist() == 19 * [0] + 19 * [30]


def test_a_prediction_that_is_not_finite_is_a_failure():
    log = ramp()
    log.disturbances[0, 7] = np.inf
    assert [
        row["status"] for row in score(predict_horizons(Echo(purpose=Purpose(1, forecaster=False)).fit(log), log), log)
    ] == ["failed"]


def counting(rows):
    return Log(SIGNALS, 60.0 * rows, *(rows[None, :, None].astype(float) for _ in range(3)))


def first_origins(unseen):
    """Of each stretch, by their numbers."""
    origins = unseen.log.outputs[0, unseen.log.origins(unseen.settling_rows, 6), 0]
    return origins[np.r_[True, np.diff(origins) > 1]].tolist()


def test_rows_before_a_split_are_the_past_and_a_gap_is_waited_out():
    unseen = with_past(counting(np.r_[:200]), counting(np.r_[200:300, 350:700]), 6)
    assert first_origins(unseen) == [200, 350 + 72] and unseen.log.outputs[0, 0, 0] == 200 - 72
    assert unseen.rows.outputs[0, 0, 0] == 200


def test_a_short_past_is_made_up_for_by_waiting():
    assert first_origins(with_past(counting(np.r_[:100, 180:200]), counting(np.r_[200:600]), 6)) == [180 + 72]


def test_a_short_log_of_its_own_gives_up_a_third_of_its_windows_at_most():
    assert first_origins(with_past(counting(np.r_[:200]), counting(np.r_[:66]), 6)) == [20]
