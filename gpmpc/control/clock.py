"""The clock of a live controller: from the caller's stamps to the model's steps and the rows of its schedules."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from gpmpc.errors import InputError
from gpmpc.logs.log import DAY

FAR_SECONDS, FAR_STEPS = 100 * DAY, 100  # a stamp further ahead than both must be borne out by the next
RESET_SECONDS = 5 * 365 * DAY  # a lasting leap further ahead is a clock being set, not an outage
ON_TIME = 0.05  # steps by which a call may be off without a say about the rate
WRONG_RATE = 0.3  # steps that calls in a row must gain or lose
EARLY = 0.25  # steps by which a call may precede a schedule's row
_EPOCH = datetime(1970, 1, 1)


class Tick(NamedTuple):
    steps: int
    """The model's steps since the last call: 0 within the same step, and more than 1 if calls were missed."""
    fault: str = ""


@dataclass
class Clock:
    """Times are seconds on the clock of the model's log, and NaN until there is one."""

    step_seconds: float
    calendar: bool
    utc_offset: float | None
    stepped: float = math.nan
    """When the model's present step began."""
    called: float = math.nan
    origin: float = math.nan
    """When the schedules' first row begins, which is at the first call."""
    site_offset: float | None = None
    """For a log that did not tell its own: that of the first stamp that came with a time zone."""
    doubted: float = math.nan
    set_back: float = 0.0
    """Seconds by which the schedules were moved with a clock that went back, until it returns."""
    counts_calls: bool | None = None
    """Whether the stamps have nothing to do with a log that had none. The first two decide."""
    drift: float = 0.0
    missed_before: bool = False

    def row(self, time: float) -> int:
        """The row of the schedules at `time`."""
        return max(math.floor((time - self.origin) / self.step_seconds + EARLY), 0)

    def restart_schedules(self) -> int:
        """Let the next step be the schedules' first row, and give the rows that lie before it."""
        if math.isnan(self.origin):
            return 0
        rows = self.row(self.called + self.step_seconds)
        self.origin += rows * self.step_seconds
        return rows

    def tick(self, time: Any) -> Tick:
        """Move on to a call at `time`, or by one step."""
        following = self.called + self.step_seconds
        if time is None and math.isnan(following) and self.calendar:
            raise InputError("The model may use the time of day, so the first step needs its time.")
        now = following if time is None else self._seconds(time)
        if math.isnan(self.origin):
            return self._start(0.0 if math.isnan(now) else now)
        gap = now - self.called
        if self.counts_calls is None:
            self.counts_calls = self._untimed and not 0.2 <= gap < 10
        if self.counts_calls:
            self._shift(now - following)
            return self._move(now, "The model's log had no times, so each call counts as one step, whatever its time.")
        if abs(now - following - self.set_back) < self.set_back / 2:
            self._shift(self.set_back)
            gap, self.set_back = now - self.called, 0.0
        if gap > self._far or now < min(self.origin, self.called) - self.step_seconds:
            if not abs(now - self.doubted) < self._far:
                self.doubted = now
                return self._move(following, f"The time leapt by {gap:g} s. One step is taken, unless the leap lasts.")
            if gap < 0 or gap > max(RESET_SECONDS, self._far) or not self.calendar:
                self._shift(now - following)
                self.set_back = max(following - now, 0.0)
        self.doubted = math.nan
        return self._move(now, self._judge_rate(now - self.called))

    @property
    def _untimed(self) -> bool:
        return not self.calendar and self.step_seconds == 1

    @property
    def _far(self) -> float:
        return max(FAR_SECONDS, FAR_STEPS * self.step_seconds)

    def _start(self, now: float) -> Tick:
        gap, self.origin = now - self.called, now
        if math.isnan(gap) or self._untimed or not (self.calendar or 0 < gap < self._far):
            self.stepped = now - self.step_seconds
        elif gap < self.step_seconds / 2:
            self.stepped = now - self.step_seconds
            return self._move(now, f"The first step should come {self.step_seconds:g} s after history, not {gap:g} s.")
        return self._move(now, "")

    def _shift(self, seconds: float) -> None:
        self.stepped, self.called, self.origin = self.stepped + seconds, self.called + seconds, self.origin + seconds

    def _move(self, now: float, fault: str) -> Tick:
        elapsed = (now - self.stepped) / self.step_seconds
        steps = math.floor(elapsed + 0.5)
        # The remainder is carried, so that the model keeps its own pace under calls at another.
        on_grid = steps < 0 or abs(elapsed - steps) < ON_TIME
        self.stepped, self.called = now if on_grid else self.stepped + steps * self.step_seconds, now
        return Tick(1 if steps < 0 else steps, fault)

    def _judge_rate(self, gap: float) -> str:
        late = gap / self.step_seconds - 1
        missed, regular = late >= 0.5, abs(late) < ON_TIME
        self.drift = 0.0 if missed or regular else late + (self.drift if late * self.drift > 0 else 0.0)
        wrong, self.missed_before = abs(self.drift) > WRONG_RATE or (missed and self.missed_before), missed
        return f"Steps should be {self.step_seconds:g} s apart, not {gap:g} s." if wrong else ""

    def _seconds(self, time: Any) -> float:
        if isinstance(time, np.datetime64):
            time = time.astype("datetime64[us]").item()
        if isinstance(time, datetime) and time == time:  # pandas' missing time is a datetime too
            if (ahead := time.utcoffset()) is None:
                return (time - _EPOCH).total_seconds()
            if self.utc_offset is None and self.site_offset is None:
                self.site_offset = (ahead - (time.dst() or timedelta())).total_seconds()
            time = time.timestamp()
        elif not isinstance(time, int | float | np.number) or not math.isfinite(time):
            raise InputError(f"time must be a datetime or a number of seconds, not {time!r}.")
        return float(time) + (self.utc_offset or self.site_offset or 0.0)
