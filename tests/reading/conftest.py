import numpy as np
import pandas as pd
import pytest

from gpmpc.logs.reading import read_log


@pytest.fixture
def plain():
    """200 quarter-hours of y⁺ = 0.9 y + 0.1 u, from 6 January."""
    inputs, outputs = np.random.default_rng(0).uniform(10, 30, 200).round(2), [20.0]
    for value in inputs[:-1]:
        outputs.append(round(0.9 * outputs[-1] + 0.1 * value, 8))
    return pd.DataFrame({"time": pd.date_range("2025-01-06", periods=200, freq="15min"), "y": outputs, "u": inputs})


@pytest.fixture
def read(tmp_path):
    """Reads a frame or a text as the file log.csv."""

    def through_file(content, outputs=("y",), inputs=("u",), **options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "log.csv").write_text(text, encoding="utf-8", newline="")
        return read_log(tmp_path / "log.csv", outputs, inputs, **options)

    return through_file


@pytest.fixture
def assert_plain(plain):
    def check(reading, time=None):
        time = plain["time"] if time is None else time
        np.testing.assert_array_equal(reading.log.time, np.asarray(time, "M8[s]").astype(float))
        np.testing.assert_allclose(reading.log.outputs[0, :, 0], plain["y"], rtol=1e-12)
        np.testing.assert_allclose(reading.log.inputs[0, :, 0], plain["u"], rtol=1e-12)

    return check
