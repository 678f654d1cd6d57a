import pandas as pd
import pytest

from gpmpc.commands.compare import EXAMPLE
from gpmpc.errors import InputError
from gpmpc.logs.reading import read_log


def test_a_meter(plain, read):
    (note,) = read(plain.assign(u=plain["u"].cumsum() % 3000)).notes
    assert "'u' only counts up" in note


def test_a_stuck_sensor(plain, read):
    plain.loc[100:159, "y"] = 20.5
    (note,) = read(plain).notes
    assert "'y' stays at 20.5 for 60 rows, from line 102 to 161" in note


def test_single_spikes(plain, read):
    plain.loc[[50, 90], "y"] = 85.0, 0.0
    (note,) = read(plain).notes
    assert "2 single spikes, first 85 in line 52" in note


@pytest.mark.parametrize("names", [(["y"], ["u"]), (["value"], [])])
def test_one_row_for_each_sensor(names, plain, read):
    with pytest.raises(InputError, match=r"one row for each sensor.*'sensor' names y, u.*pivot"):
        read(plain.melt("time", var_name="sensor"), *names)


def test_a_sound_log_has_no_faults(read):
    table = pd.read_csv(EXAMPLE).dropna()
    notes = read_log(EXAMPLE, ["room"], ["heater"], ["outside", "sun"]).notes + read(table, ["room"], ["heater"]).notes
    assert all(note.startswith(("Dropped", "The log is split")) for note in notes)
