from functools import cache

import numpy as np
import pytest

import gpmpc
from gpmpc.logs.holdout import hold_out, thin
from gpmpc.models.arx import models as arx
from gpmpc.models.gp import structure

SIGNALS = gpmpc.Signals(("room",), ("heat",), (), 900.0)
RESPONSE = 0.3 * 0.85 ** np.arange(6)


@cache
def hourly_commands(rows=6100):
    random, room = np.random.default_rng(0), np.full(rows, 18.0)
    heat = np.repeat(random.uniform(0, 3, rows // 4), 4)
    for k in range(rows - 1):
        room[k + 1] = 15 + 0.85 * (room[k] - 15) + 0.3 * heat[k]
    room += random.normal(0, 0.02, rows)
    return gpmpc.Log(SIGNALS, 900.0 * np.arange(rows), room[None, :, None], heat[None, :, None], np.zeros((1, rows, 0)))


def response_error(model):
    """Of the effect of each step's input on each later output, which is what a plan goes by."""
    past = hourly_commands().past(0, np.full(7, 500), model.history)
    plans = 1 + np.vstack([np.zeros(6), np.eye(6)])[..., None]
    outputs = model.predict(0, past, plans, np.zeros((7, 6, 0)))[..., 0]
    return np.abs(outputs[1:] - outputs[0] - [np.r_[np.zeros(j), RESPONSE[: 6 - j]] for j in range(6)]).max()


@pytest.mark.parametrize("count", [1001, 1500, 2000, 4000, 96_000])
def test_thinning_favours_no_phase_of_a_cycle(count):
    kept = thin(np.arange(count), 1000)
    assert len(kept) == 1000 and (np.diff(kept) > 0).all()
    for period in (2, 3, 4, 12):
        assert np.bincount(kept % period, minlength=period).min() > 0.6 * 1000 / period


@pytest.mark.parametrize(
    ("options", "known", "scored"),
    [
        ({}, "012345", "89"),
        ({"fold": 1}, "014589", "23"),
        ({"folds": 2}, "0145", "2389"),
        ({"folds": 2, "after": 2}, "045", "2389"),
    ],
)
def test_blocks_are_held_out_in_turn(options, known, scored):
    parts = hold_out(np.array([0, 1, 2, 3, 4, 5, 8, 9]), [2, 4, 7], **options)
    assert ["".join(map(str, part)) for part in parts] == [known, scored]


@pytest.mark.parametrize("name", ["arx", "bilinear_arx", "narx", "gp"])
@pytest.mark.parametrize("first", range(4))
def test_more_rows_are_no_worse_from_any_first_row(name, first, monkeypatch):
    monkeypatch.setattr(arx, "MOST_WINDOWS", 1500)
    monkeypatch.setattr(structure, "_MOST_ROWS", 1500)
    few, *more = (
        response_error(gpmpc.fit(hourly_commands().rows(slice(first, first + rows)), name))
        for rows in (1400, 2900, 5900)
    )
    assert max(more) < max(1.5 * few, 0.015)


class Shrunk(gpmpc.StepModel):
    class Settings(gpmpc.Settings):
        share: float | None = None

    candidates = {"share": [0.0, 1.0]}  # noqa: RUF012

    def learn(self, points, changes):
        return self.settings.share * np.linalg.lstsq(np.c_[points, np.ones(len(points))], changes)[0]

    def change(self, learned, points):
        return np.c_[points, np.ones(len(points))] @ learned


def test_each_fit_tunes_afresh():
    log, random = hourly_commands().rows(slice(400)), np.random.default_rng(0)
    walk = gpmpc.Log(SIGNALS, log.time, random.normal(size=(1, 400, 1)).cumsum(axis=1), log.inputs, log.disturbances)
    model = gpmpc.fit(walk, Shrunk)
    assert (model.settings.share, model.chosen, model.given_settings.share) == (0, {"share": 0}, None)
    assert model.fit(log).chosen == {"share": 1}
    assert gpmpc.fit(log, Shrunk, share=0.5).fit(log).settings.share == 0.5


@pytest.mark.parametrize("name", ["arx", "narx", "gp", "klinreg", "sa"])
def test_what_was_chosen_is_saved_with_the_model(name, tmp_path):
    model = gpmpc.fit(hourly_commands().rows(slice(400)), name)
    gpmpc.save_model(model, tmp_path / "model.npz")
    assert model.chosen and gpmpc.load_model(tmp_path / "model.npz").chosen == model.chosen


def test_arx_reports_all_that_it_chose():
    model = gpmpc.fit(hourly_commands().rows(slice(400)), "regime_arx")
    assert set(model.chosen) == {"lags", "ridge", "focused", "product_factor", "clock_factor", "thresholds"}
    assert model.chosen["thresholds"] == model.equations.regressors.gate_channel.shape[2]
