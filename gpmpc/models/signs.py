"""What the user knows of the way in which inputs act on outputs."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.errors import require_known
from gpmpc.logs.log import Signals

StatedSigns = dict[str, Literal[-1, 1, "+", "-"]]


def sign_matrix(stated: Mapping[str, int | str], signals: Signals) -> Array:
    """(inputs, outputs) of 1, −1 and 0 for unknown. `INPUT` is for all outputs, but `INPUT:OUTPUT` comes first."""
    signs = np.zeros((len(signals.inputs), len(signals.outputs)))
    places: dict[str, tuple[int, ...]] = {name: (i,) for i, name in enumerate(signals.inputs)}
    places |= {f"{u}:{y}": (i, o) for i, u in enumerate(signals.inputs) for o, y in enumerate(signals.outputs)}
    require_known(stated, places, "signs: there is no INPUT or INPUT:OUTPUT")
    for key in sorted(stated, key=lambda key: len(places[key])):
        signs[places[key]] = 1 if stated[key] in (1, "+") else -1
    return signs
