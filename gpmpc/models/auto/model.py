"""The model that tries the others, and stands for the one that is best for control."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from gpmpc._jit.arrays import Array, Indices, NamedArrays
from gpmpc.errors import InputError, require_known
from gpmpc.logs.log import Log, Past
from gpmpc.models.arx.models import Arx, BilinearArx, RegimeArx
from gpmpc.models.auto.assessment import Assessment, assess, errors_at, faults, rank, scored_origins
from gpmpc.models.base import Model, Purpose
from gpmpc.models.gp.dynamics import GaussianProcessModel
from gpmpc.models.narx.model import Narx
from gpmpc.models.signs import sign_matrix
from gpmpc.models.store import within
from gpmpc.problem.dynamics import Linearisation
from gpmpc.settings import checked

CANDIDATES: dict[str, type[Model]] = {
    "arx": Arx,
    "bilinear_arx": BilinearArx,
    "regime_arx": RegimeArx,
    "narx": Narx,
    "gp": GaussianProcessModel,
}
_CHOICE = "choice/"
_CANNOT_FIT = ValueError, ArithmeticError  # a refusal, or numerical trouble


class Auto(Model):
    """Whichever of the other models the training log shows to be best for control."""

    class Settings(Arx.Settings):
        """Each goes to the candidates that have it, but `lags`, `ridge` and `adaptation` to the ARX models alone."""

        outside: str | None = None
        """The disturbance that is the outdoor temperature. With it, `grey_box` is a candidate."""
        output_range: dict[str, tuple[float, float]] = Field(default_factory=dict)
        """Least and most of an output, by name, for `narx`."""

    reads_coming_disturbances = False  # it has its choice's forecaster
    assessment: Assessment | None = None
    """Its choice's, unless the log was too short for any."""

    def __init__(self, settings: Any = None, purpose: Purpose | None = None) -> None:
        super().__init__(settings, purpose)
        self._lent: dict[str, tuple[Callable[[], Model], Assessment]] = {}

    @property
    def acting(self) -> Model:
        return self._choice

    def candidates(self) -> dict[str, Model]:
        """Not yet fitted."""
        given, found = self.settings.model_dump(exclude_defaults=True), {}
        for name, kind in CANDIDATES.items():
            withheld = () if issubclass(kind, Arx) else ("lags", "ridge", "adaptation")
            own = {key: given[key] for key in given if key in kind.Settings.model_fields and key not in withheld}
            found[name] = kind(checked(kind.Settings, own), self.purpose)
        return found

    def candidate_like(self, model: Model) -> str | None:
        """The name of the candidate whose fit to a log would be the same as that of `model`."""
        key = type(model), model.settings, model.purpose
        return next(
            (name for name, own in self.candidates().items() if (type(own), own.settings, own.purpose) == key), None
        )

    def take_over(self, name: str, load: Callable[[], Model], assessment: Assessment) -> None:
        """Spare the next fit the work on a candidate that has been fitted to the same log, and assessed."""
        self._lent[name] = load, assessment

    def identify(self, log: Log) -> None:
        signals, candidates, (lent, self._lent) = log.signals, self.candidates(), (self._lent, {})
        require_known(self.settings.output_range, signals.outputs, "output_range: there is no output")
        require_known(filter(None, [self.settings.outside]), signals.disturbances, "outside: there is no disturbance")
        signs = {(i, o): int(s) for (i, o), s in np.ndenumerate(sign_matrix(self.settings.signs, signals)) if s}
        assessed = {
            name: lent[name][1] if name in lent else _assessed(model, log) for name, model in candidates.items()
        }
        scores = {name: np.nan if each is None else each.score for name, each in assessed.items()}

        found: dict[str, list[str]] = {}
        fitted, refusals = {}, []

        def place(name: str) -> tuple[int, float]:
            return rank(scores[name], candidates[name].complexity, found.get(name, ()))

        # Only a fit to the whole log shows a fault, so those are made in turn until one has none.
        for name in sorted(candidates, key=place):
            if fitted and assessed[name] is None:
                break
            try:
                model = lent[name][0]() if name in lent else candidates[name].fit(log)
                found[name], fitted[name] = faults(model, log, signs), model
            except _CANNOT_FIT as error:
                found[name] = ["it cannot be fitted"]
                refusals.append(str(error))
            if not found[name]:
                break
        if not fitted:
            raise InputError(f"No model can be fitted to this log. {refusals[0]}")
        best = min(fitted, key=place)
        self.assessment = assessed[best]
        self._adopt(fitted[best], self._deviation_of(fitted[best], log))
        rounded = {name: float(f"{score:.3g}") for name, score in scores.items() if np.isfinite(score)}
        self.chosen = {"model": best, "why": _reason(best, rounded, found), "scores": rounded, **fitted[best].chosen}

    def pasts(self, log: Log, device: int, origins: Indices) -> Past:
        return self._choice.pasts(log, device, origins)

    def predict(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        return self._choice.predict(device, past, inputs, disturbances)

    def linearise(self, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> None:
        self._choice.linearise(past, plan, disturbances, result)

    def standard_deviation(self, past: Past, plan: Array, disturbances: Array) -> Array | None:
        return self._deviation[:, : plan.shape[1]] if plan.shape[1] <= self.purpose.horizon else None

    def export(self) -> NamedArrays:
        choice = self._choice
        header = json.dumps([choice.settings.model_dump(mode="json"), dict(choice.chosen)])
        learned = {_CHOICE + name: array for name, array in choice.export().items()}
        return learned | {"choice": np.array(header), "deviation": self._deviation}

    def restore(self, arrays: NamedArrays) -> None:
        kind, (settings, chosen) = CANDIDATES[self.chosen["model"]], json.loads(str(arrays["choice"]))
        choice = kind(kind.Settings.model_validate(settings), self.purpose)
        for name in ("signals", "devices", "input_scale", "habits", "forecaster"):
            setattr(choice, name, getattr(self, name))
        choice.chosen = chosen
        choice.restore(within(arrays, _CHOICE))
        self._adopt(choice, arrays["deviation"].reshape(self.devices, self.purpose.horizon, len(self.signals.outputs)))

    def _adopt(self, choice: Model, deviation: Array) -> None:
        self._choice, self._deviation = choice, deviation
        for name in ("forecaster", "history", "affine", "has_modes", "adaptation", "input_range", "complexity"):
            setattr(self, name, getattr(choice, name))

    def _deviation_of(self, choice: Model, log: Log) -> Array:
        """The held-out errors, or a device's errors on its whole log where those are larger."""
        origins = scored_origins(log, self.purpose.horizon)
        seen = np.array([errors_at(choice, log, device, origins) for device in range(log.devices)])
        return seen if self.assessment is None else np.fmax(seen, self.assessment.errors)


def _assessed(model: Model, log: Log) -> Assessment | None:
    try:
        return assess(model, log)
    except _CANNOT_FIT:
        return None


def _reason(best: str, scores: dict[str, float], found: dict[str, list[str]]) -> str:
    others = sorted((name for name in scores if name != best and name not in found), key=scores.__getitem__)
    if best not in scores:
        reason = f"The log is too short to hold rows out, and {best} is the simplest model that can be fitted."
    else:
        reason = f"On held-out rows, {best} has {scores[best]:g} of the error of persistence."
    if best in scores and others:
        score = scores[others[0]]
        close = f"{others[0]} has {score:g}, too little gain for a more complex model."
        reason += f" {close}" if score < scores[best] else f" The next is {others[0]}, with {score:g}."
    if found[best]:
        reason += f" Every model has a fault, and this one's is that {' and '.join(found[best])}."
    passed = (f" {name} is set aside, because {' and '.join(own)}." for name, own in found.items() if name != best)
    return reason + "".join(passed)
