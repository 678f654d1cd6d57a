"""A table's values in the unit that a plant counts in."""

import re
import unicodedata

from gpmpc.arrays import Array
from gpmpc.errors import InputError

SHARE = "a share"
_PERCENT = dict.fromkeys(["%", "percent", "pct", "%rh", "rh%", "%r.h."], 0.01)
_SHARES = _PERCENT | dict.fromkeys(["1", "-", "0-1", "fraction", "share"], 1.0)
_WATTS = {"w": 1.0, "kw": 1e3, "mw": 1e-3, "btu/h": 0.293071}
_JOULES = {"j": 1.0, "kj": 1e3, "mj": 1e6, "wh": 3600.0, "kwh": 3.6e6}
_AREAS = {"m": 1.0, "cm": 1e-4, "ft": 0.3048**2}


def convert(name: str, values: Array, stated: str, wanted: str, step_seconds: float) -> Array:
    """From the unit in the column's header, if it has one. An energy is spread over the row's step."""
    if not stated:
        return values
    fluxes = _WATTS | {energy: joules / step_seconds for energy, joules in _JOULES.items()}
    scales = {
        "°C": {"c": 1.0, "celsius": 1.0, "f": 1 / 1.8, "fahrenheit": 1 / 1.8, "k": 1.0, "kelvin": 1.0},
        "%": {unit: 100 * share for unit, share in _SHARES.items()},
        SHARE: _SHARES,
        "W/m²": {f"{flux}/{side}2": fluxes[flux] / area for flux in fluxes for side, area in _AREAS.items()},
    }[wanted]
    unit = re.sub(r"^(°|o|deg(rees?)?)|[\s_^*·]", "", unicodedata.normalize("NFKC", stated).casefold())
    unit = re.sub(r"/?(c?m|ft)[-−]2$", r"/\g<1>2", unit)
    if unit not in scales:
        raise InputError(f"{name} is in '{stated}', which cannot be converted to {wanted}.")
    freezing = {"f": 32.0, "k": 273.15}.get(unit[0], 0.0) if wanted == "°C" else 0.0
    return (values - freezing) * scales[unit]
