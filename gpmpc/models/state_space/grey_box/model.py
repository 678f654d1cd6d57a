"""The grey box: its settings, and what it reports."""

from pydantic import Field

from gpmpc import settings
from gpmpc.logs.log import DAY, Log
from gpmpc.models.signs import StatedSigns, sign_matrix
from gpmpc.models.state_space.curves import are_bent
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.family import Family
from gpmpc.models.state_space.grey_box.figures import figures
from gpmpc.models.state_space.grey_box.fitting import confirmed_delays, fit_network
from gpmpc.models.state_space.grey_box.network import Zone
from gpmpc.models.state_space.grey_box.zones import links_of, outside_of, zones_of
from gpmpc.models.state_space.record import Record, Timing
from gpmpc.models.state_space.search import timings

HARMONICS = 5
LEAST_DAYS = 6


def daily_harmonics(given: int | None, log: Log) -> int:
    step = log.signals.step_seconds
    if given is None:
        given = min(HARMONICS, int(DAY / step / 4)) if len(log) * step >= LEAST_DAYS * DAY else 0
    return given * log.signals.calendar


class GreyBox(Family):
    """Resistances and capacities for the air, mass and emitter of each zone, with a Kalman filter."""

    class Settings(settings.Settings):
        outside: str | None = None
        """The disturbance that is the outdoor temperature. By default, the one that is named like it, if any."""
        acts_on: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
        """By input, the outputs whose zones it heats or cools. By default, inputs act on outputs in their order."""
        signs: StatedSigns = Field(default_factory=dict)
        """By `INPUT` or `INPUT:OUTPUT`: 1 if it heats, and -1 if it cools. Others are taken from the log."""
        harmonics: int | None = Field(None, ge=0, le=12)
        """Of the daily pattern of unmeasured gains. By default 5, if the log has six days of real dates."""

    complexity = 1

    @property
    def affine(self) -> bool:  # type: ignore[override]
        return not are_bent(self.ensemble.curves).any()

    @property
    def physical(self) -> bool:
        """Whether the log is of something that loses heat to the outside, so that its equations are known to apply."""
        return outside_of(self.settings.outside, self.signals) is not None

    def timing(self, log: Log) -> Timing:
        likely = timings(log, {}, harmonics := daily_harmonics(self.settings.harmonics, log))[:2]
        skipped = max(max(each.delays, default=0) for each in likely)
        options = Timing((0,) * len(log.signals.inputs), harmonics), *likely
        prompt, *late = (Record.of(log, 0, each, skipped) for each in options)
        return Timing(confirmed_delays(prompt, late, self._zones(prompt)), harmonics)

    def learn(self, record: Record, device: int) -> tuple[Record, list[Weights]]:
        signals, zones = self.signals, self._zones(record)
        outside = outside_of(self.settings.outside, signals)
        record, balances, slopes, weights = fit_network(record, zones)
        if device == 0:
            self.chosen = {"outside": outside or "none", **figures(record, signals, zones, balances, slopes)}
            self.chosen |= {"harmonics": record.timing.harmonics}
            if any(record.timing.delays):
                self.chosen |= {"delays": dict(zip(signals.inputs, record.timing.delays, strict=True))}
        return record, [weights]

    def _zones(self, record: Record) -> list[Zone]:
        given, signals = self.settings, self.signals
        outside, links = outside_of(given.outside, signals), links_of(given.acts_on, signals)
        return zones_of(record, signals, outside, links, sign_matrix(given.signs, signals))
