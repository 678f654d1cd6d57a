import runpy
from pathlib import Path

import numpy as np
import pytest

from gpmpc.logs.log import Log, Signals

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def room_table():
    """Makes the example room's table, of any length and seed."""
    return runpy.run_path(str(EXAMPLES / "make_room_log.py"))["room_log"]


@pytest.fixture(scope="session")
def as_log():
    def convert(table, outputs=("room",), inputs=("heater",), disturbances=("outside", "sun")):
        table = table.dropna()
        time = table.index.to_numpy("datetime64[s]").astype(float)
        arrays = (
            np.array(table[list(names)].to_numpy(float)[None], order="C") for names in (outputs, inputs, disturbances)
        )
        return Log(Signals(outputs, inputs, disturbances, float(np.diff(time).min())), time, *arrays)

    return convert


@pytest.fixture(scope="session")
def room(room_table, as_log):
    return as_log(room_table(rows=1400))
