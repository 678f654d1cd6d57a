"""Whether to believe a reading, by how its signal behaved in the model's log.

Distances outside the log's range are in spans, the range's width, so that nothing here depends on a unit.
"""

import math
from dataclasses import dataclass

from gpmpc._jit.arrays import Array

NEAR = 0.5  # spans within which any reading is believed
ODD = 2.0  # spans within which a first reading is believed, and so is a leap that merely repeats itself
ABSURD = 6.0  # spans beyond which no leap is believed, however long it lasts
CONFIRMATIONS = 2  # readings that must bear a leap out
LEAST_STUCK_STEPS, STUCK_RESTS = 24, 3  # a reading may stand this long, and this many times its longest in the log
UNSEEN_RESOLUTIONS = 20  # a coarse sensor hides a change of one resolution, and the model's bias adds up to many more


@dataclass
class Sensor:
    """One signal's `Habits`, and its latest readings."""

    least: float
    most: float
    largest_change: float
    smallest_change: float
    longest_rest: float
    believed: float = math.nan
    last: float = math.nan
    confirmations: int = 0
    misread: bool = False
    """Whether the readings have gone on without a break from one that cannot be."""
    repeats: int = 0
    unseen: float = 0.0
    """The change that the model expected while the reading stood still."""
    settled: bool = False
    """Whether it came to rest by ever smaller changes, as a simulation does and a failing sensor does not."""
    stuck: bool = False

    def doubt(self, reading: float, expected: float, biased: bool) -> str:
        """Why a finite `reading` is not believed, or nothing. `expected` is the model's prediction, if there is one.

        `biased` says that the model does not correct a lasting error, so that its old errors must fade.
        """
        change, self.last = abs(reading - self.last), reading
        if not self._span > 0:
            return ""
        if change != 0:
            self.repeats, self.unseen, self.stuck, self.settled = 0, 0.0, False, change < 1e-6 * self._span
        elif self._stands_too_long(expected - reading, biased):
            return f"has read {reading:g} for {self.repeats + 1} steps, while the model expected it to move"
        if self._leaps(reading, self.believed) and not abs(reading - expected) <= self._reach:
            borne_out = change <= self._reach and (change > 0 or (reading != 0 and self._within(reading, ODD)))
            self.confirmations = self.confirmations + borne_out if change <= self._reach else 0
            first = math.isnan(self.believed) and self._within(reading, ODD)
            self.misread = self._impossible(reading) or (self.misread and change <= self._span)
            if self.misread or not (first or self.confirmations >= CONFIRMATIONS):
                return f"leapt to {reading:g}, far from the {self.least:g} to {self.most:g} of the model's log"
        self.believed, self.confirmations, self.misread = reading, 0, False
        return ""

    @property
    def frozen(self) -> bool:
        """Whether the reading has stood for much longer than it ever did in the log."""
        return self.repeats >= self._patience and self._span > 0 and not self.settled

    def nearest_usual(self, value: float) -> float:
        """`value`, kept near the log's range. NaN gives the middle of it."""
        if not self._span > 0:
            return value if math.isfinite(value) else self.last
        margin = NEAR * self._span
        usual = min(max(value, self.least - margin), self.most + margin)
        return usual if math.isfinite(usual) else (self.least + self.most) / 2

    def strike_out(self, forecast: Array) -> None:
        """Put NaN in place of the values that this signal cannot take."""
        if self._span > 0 and not (self._within(forecast.min(), ODD) and self._within(forecast.max(), ODD)):
            before = self.believed
            for row, value in enumerate(forecast.tolist()):
                if self._leaps(value, before) and self._impossible(value):
                    forecast[row] = math.nan
                elif math.isfinite(value):
                    before = value

    @property
    def _span(self) -> float:
        return self.most - self.least

    @property
    def _reach(self) -> float:
        return min(2 * self.largest_change, self._span)

    @property
    def _patience(self) -> float:
        return max(LEAST_STUCK_STEPS, STUCK_RESTS * self.longest_rest)

    def _stands_too_long(self, surprise: float, biased: bool) -> bool:
        self.repeats += 1
        if math.isfinite(surprise):
            self.unseen += surprise - biased * self.unseen / self._patience
        noticeable = min(UNSEEN_RESOLUTIONS * self.smallest_change, self._span / 2)
        self.stuck |= self.frozen and abs(self.unseen) > noticeable
        return self.stuck

    def _below_floor(self, value: float) -> bool:
        """Sun, flows and head counts rest at zero, and go no lower than a sensor's offset."""
        return self.least == 0 and self.longest_rest > 2 and value < -self._span / 10

    def _within(self, value: float, spans: float) -> bool:
        margin = spans * self._span
        return self.least - margin <= value <= self.most + margin and not self._below_floor(value)

    def _leaps(self, value: float, before: float) -> bool:
        gradual = abs(value - before) <= self._reach and (before < 0 or not self._below_floor(value))
        return not (gradual or self._within(value, NEAR))

    def _impossible(self, value: float) -> bool:
        """Whether it is out of all proportion, or a usual temperature on another scale."""
        if self._within(value, ODD):
            return False
        # A log under tight control has a narrow range, so the signal's own size sets a second, wider limit.
        limit = max(ABSURD * self._span, abs(self.least), abs(self.most))
        fahrenheit = (value - 32) / 1.8 if value > 50 else 1.8 * value + 32 if self.least > 40 else math.nan
        converted = value - 273.15, value + 273.15, fahrenheit
        return not self.least - limit <= value <= self.most + limit or any(self._within(x, NEAR) for x in converted)
