"""The peak of the power, against pandas's means over quarters of an hour."""

import numpy as np
import pandas as pd
import pytest

from gpmpc.evaluation.measures import peak_demand


@pytest.mark.parametrize("step", [10, 60, 300, 420, 900, 3600])
def test_the_peak_is_that_of_quarter_hour_means(step):
    power = np.random.default_rng(step).normal(1, 3, 50)
    by_second = pd.Series(power.repeat(step), pd.to_timedelta(np.arange(50 * step), unit="s"))
    assert peak_demand(power, step) == pytest.approx(by_second.resample("15min").mean().abs().max())
