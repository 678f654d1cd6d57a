"""What a file may leave in doubt, and a user can settle."""

from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import field_validator

from gpmpc.errors import suggest
from gpmpc.settings import Settings


class Spelling(Settings):
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in 01/02/25."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where 1.234 leaves it in doubt."""
    timezone: str | None = None
    """The site's time zone, such as `Europe/Zurich`."""
    encoding: str | None = None
    """Of a text file that is not UTF-8, such as `cp1252`."""
    implausible: Literal["drop", "keep"] | None = None
    """What becomes of readings that look like a sensor's error codes. By default they are dropped."""

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (LookupError, ValueError, OSError):
            nearest = suggest(str(name), sorted(available_timezones()))
            hint = "Name one as in Europe/Zurich." if nearest.startswith("Known") else nearest
            raise ValueError(f"there is no zone '{name}'. {hint}") from None
