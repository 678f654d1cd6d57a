"""`auto` takes its candidates' fits from the methods of those names."""

from collections import Counter

import pandas as pd

from gpmpc.models.auto.model import CANDIDATES
from gpmpc.models.base import Model
from gpmpc.stages.local import run_experiment

PLANT = "{name: pendulum, steps: 20, episodes: 8, episode_steps: 20}"
METHODS = "methods: {auto: , arx: , narx: , gp: , bilinear_arx: {model: {ridge: 1}}}"


def test_no_model_is_fitted_twice_and_sharing_changes_no_result(experiment, tmp_path, monkeypatch):
    fits, fit = Counter(), Model.fit

    def counted(model, log):
        if type(model).__name__ not in ("LinearFit", "Persistence"):
            fits[type(model), model.settings.model_dump_json(), model.purpose, len(log)] += 1
        return fit(model, log)

    monkeypatch.setattr(Model, "fit", counted)
    monkeypatch.delitem(CANDIDATES, "neural")  # which is slow
    path = experiment(METHODS, plant=PLANT)
    shared = run_experiment(path, tmp_path / "shared").tables
    assert set(fits.values()) == {1}
    alone = run_experiment(path, tmp_path / "alone", seeds=1, methods=["auto"]).tables
    for name, label, columns in (("selection", "model", ["score", "chosen"]), ("closed_loop", "controller", ["cost"])):
        own = shared[name].query(f"{label} == 'auto' and seed == 0").reset_index()
        pd.testing.assert_frame_equal(own[columns], alone[name][columns], check_exact=True)

    selection = shared["selection"]
    for seed, recommended in selection[selection["recommended"]].set_index("seed")["model"].items():
        chosen = selection.query(f"model == 'auto' and seed == {seed}")["chosen"].item()
        assert recommended == "auto" or f'"model": "{recommended}"' in chosen
    assert selection["recommended"].sum() == 2
