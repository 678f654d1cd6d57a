"""The base of every group of settings, and the random streams that a seed gives."""

from zlib import crc32

import numpy as np
from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen, typed settings that refuse unknown keys. The string under a field is its documentation."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator of its own for each purpose, so that no draw depends on what else was drawn, or in which order."""
    return np.random.default_rng([seed, crc32(purpose.encode())])
