"""The base of every group of settings, and the random streams that a seed gives."""

from numbers import Integral
from typing import Any
from zlib import crc32

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from gpmpc.errors import InputError, suggest


class Settings(BaseModel):
    """Frozen, typed settings that refuse unknown keys. The string under a field is its documentation."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


def checked(kind: type[Settings], values: dict[str, Any]) -> Any:
    """Settings of this kind, or an `InputError` that names the first wrong key."""
    try:
        return kind.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            raise InputError(f"There is no setting '{key}'. {suggest(key, kind.model_fields)}") from None
        raise InputError(f"{key or 'settings'}: {error['msg'].removeprefix('Value error, ').rstrip('.')}.") from None


def whole_number(name: str, value: Any, least: int) -> int:
    """`value` as a plain int, be it Python's or NumPy's, or an `InputError` that names it."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator of its own for each purpose, so that no draw depends on what else was drawn, or in which order."""
    return np.random.default_rng([seed, crc32(purpose.encode())])
