"""A table's values in the unit that a plant counts in."""

import re
import unicodedata
from typing import TYPE_CHECKING, TypeVar

from gpmpc.errors import InputError

if TYPE_CHECKING:  # a simulator's process converts too, and starts faster without NumPy
    from gpmpc._jit.arrays import Array

Values = TypeVar("Values", "Array", float)

SHARE = "a share"
PRICE = "a price for one unit of the input"
PER_KWH = "a price for a kWh"
_SHARES = dict.fromkeys(["%", "percent", "pct"], 0.01)
_SHARES |= dict.fromkeys(["1", "-", "0-1", "fraction", "share", "ashare"], 1.0)
_DEGREES = {"c": 1.0, "celsius": 1.0, "f": 1 / 1.8, "fahrenheit": 1 / 1.8, "k": 1.0, "kelvin": 1.0}
_FREEZING = {"f": 32.0, "fahrenheit": 32.0, "k": 273.15, "kelvin": 273.15}
_WATTS = {"w": 1.0, "kw": 1e3, "btu/h": 0.293071}
_JOULES = {"j": 1.0, "kj": 1e3, "mj": 1e6, "wh": 3600.0, "kwh": 3.6e6}
_PRICED = _JOULES | {"mwh": 3.6e9, "gj": 1e9}
_AREAS = {"m": 1.0, "cm": 1e-4, "ft": 0.3048**2}


def convert(name: str, values: Values, stated: str, wanted: str, step_seconds: float) -> Values:
    """From the unit in the column's header, if both are known. An energy is spread over the row's step."""
    source, target = _spelling(stated), _spelling(wanted)
    if not stated or not wanted or source == target or (wanted == PRICE and not re.search(r"/|\bper\b", stated)):
        return values
    if wanted == PER_KWH:
        energy = re.search(r"(?:/|per)(mwh|k?wh|[kmg]j)$", source)
        if energy or not re.search(r"/|\bper\b", stated):
            return values * (_JOULES["kwh"] / _PRICED[energy[1]] if energy else 1.0)
    powers = _WATTS | {energy: joules / step_seconds for energy, joules in _JOULES.items()}
    fluxes = {f"{power}/{side}2": powers[power] / area for power in powers for side, area in _AREAS.items()}
    for scales in (_SHARES, _DEGREES, powers, fluxes):
        if source in scales and target in scales:
            return (values - _FREEZING.get(source, 0.0)) * scales[source] / scales[target] + _FREEZING.get(target, 0.0)
    raise InputError(
        f"{name} is in '{stated}', which cannot be converted to {wanted}. Convert it, or state its `unit`."
    )


def _spelling(unit: str) -> str:
    unit = re.sub(r"^(°|o|deg(rees?)?)|[\s_^*·]", "", unicodedata.normalize("NFKC", unit).casefold())
    return "%" if "%" in unit else re.sub(r"/?(c?m|ft)[-−]2$", r"/\g<1>2", unit)
