import numpy as np
import pandas as pd

from gpmpc.evaluation.selection import recommend, selection_score
from gpmpc.logs.log import Log, Signals
from gpmpc.models.arx.bilinear import BilinearArx
from gpmpc.models.arx.linear import Arx
from gpmpc.models.arx.regime import RegimeArx
from gpmpc.models.base import Purpose


def test_selection_finds_the_structure_of_a_plant_whose_gain_bends():
    u, d = np.random.default_rng(0).uniform(-1, 1, (2, 1, 900, 1))
    y = np.zeros_like(u)
    for k in range(899):
        y[0, k + 1] = 0.8 * y[0, k] + u[0, k] * (1 + 2 * np.maximum(d[0, k], 0))
    log = Log(Signals(("y",), ("u",), ("d",), 3600.0), 3600.0 * np.arange(900), y, u, d)
    kinds = (Arx, BilinearArx, RegimeArx)
    scores = [selection_score(kind(None, Purpose(forecast=True)).fit(log), log) for kind in kinds]
    assert scores[0] > scores[1] > 3 * scores[2]
    assert selection_score(RegimeArx().fit(log), log) > scores[1]
    table = pd.DataFrame({"experiment": "e", "model": list("abc"), "forecast": True, "score": scores, "status": "ok"})
    assert list(recommend(table)["recommended"]) == [False, False, True]
    assert list(recommend(table.assign(status=["ok", "ok", "failed"]))["recommended"]) == [False, True, False]
