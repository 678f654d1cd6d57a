"""Taking up what the identify stage left. Each call reads anew, because a method may go on learning as it runs."""

from typing import Any, TypedDict

from gpmpc.config.parts import Part, class_of
from gpmpc.models.base import Model
from gpmpc.models.store import load_model
from gpmpc.stages.job import EarlierError, read_outcome
from gpmpc.stages.storage import load_object


class Fit(TypedDict):
    prefix: str
    part: Part


def fitted_model(fit: Fit) -> Model:
    return load_model(_file(fit, "model.npz"), trust_pickle=True)


def fitted_discomfort(fit: Fit) -> Any:
    return load_object(_file(fit, "discomfort.pickle"))


def _file(fit: Fit, ending: str) -> str:
    if (outcome := read_outcome(fit["prefix"])).error:
        raise EarlierError(outcome)
    class_of(fit["part"])  # a plug-in's pickle needs its module
    return f"{fit['prefix']}.{ending}"
