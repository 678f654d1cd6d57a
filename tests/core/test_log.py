import numpy as np
import pytest

from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Log, Signals

SIGNALS = Signals(("a", "b"), ("u",), ("d",), 60.0)
ROWS = np.r_[0:6, 10:16].astype(float)
LOG = Log(SIGNALS, 60 * ROWS, ROWS[None, :, None] + [0, 0.5], 100 + ROWS[None, :, None], 200 + ROWS[None, :, None])


def test_no_window_crosses_a_gap():
    assert ROWS[LOG.origins(before=2, after=1)].tolist() == [2, 3, 4, 12, 13, 14]
    assert LOG.past(0, np.array([7]), 4).outputs[0, :, 0].tolist() == [10, 10, 10, 11]


def test_lag_vectors_list_the_newest_first():
    assert Lags(2, 2, 1).vectors(LOG.past(0, np.array([4]), 3)).tolist() == [[4, 4.5, 3, 3.5, 103, 102, 203]]


@pytest.mark.parametrize("lags", [Lags(), Lags(3, 0, 2), Lags(2, 1, 0), Lags(1, 3, 3)])
def test_sources_age_a_vector_by_one_step(lags):
    now, following = lags.vectors(LOG.past(0, np.array([3, 4]), 3))
    point, sources = np.r_[now, LOG.inputs[0, 3], LOG.disturbances[0, 3]], lags.sources(SIGNALS)
    assert sources[:2].tolist() == [-1, -1]
    np.testing.assert_array_equal(point[sources[2:]], following[2:])
