"""What a file may leave in doubt, and a user can settle."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo, available_timezones

from gpmpc.errors import InputError, suggest


@dataclass(frozen=True)
class Spelling:
    dates: str | None = None
    """`dmy`, `mdy` or `ymd`: the order of day, month and year in 01/02/25."""
    decimal: str | None = None
    """The decimal mark, `.` or `,`."""
    timezone: str | None = None
    """The site's time zone, such as `Europe/Zurich`."""
    encoding: str | None = None
    """Of a text file that is not UTF-8."""
    implausible: str | None = None
    """`drop`, the default, or `keep`: what becomes of readings that look like a sensor's error codes."""

    def __post_init__(self) -> None:
        for option, given, known in (
            ("dates", self.dates, ("dmy", "mdy", "ymd")),
            ("decimal", self.decimal, (".", ",")),
            ("implausible", self.implausible, ("drop", "keep")),
        ):
            if given not in (None, *known):
                raise InputError(f"--{option} must be {' or '.join(map(repr, known))}, not '{given}'.")
        if self.timezone is not None:
            try:
                ZoneInfo(self.timezone)
            except (LookupError, ValueError, OSError):
                nearest = suggest(self.timezone, sorted(available_timezones()))
                hint = "Name one as in Europe/Zurich." if nearest.startswith("Known") else nearest
                raise InputError(f"--timezone: there is no zone '{self.timezone}'. {hint}") from None
