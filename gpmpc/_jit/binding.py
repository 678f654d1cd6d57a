"""Arguments that compiled code unpacks once. Unpacking them on every call would be a third of a small control step."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, TypeVarTuple, cast

import numba
from numba import types
from numba.experimental import structref
from numba.extending import overload_attribute

from gpmpc._jit.compiled import compiled
from gpmpc._jit.numba_internals import borrowed

Values = TypeVarTuple("Values")
Others = ParamSpec("Others")
Result = TypeVar("Result")
_NUMBERS = {int: numba.int64, float: numba.float64}


@structref.register
class _BindingType(types.StructRef):
    pass


class Binding(structref.StructRefProxy, Generic[*Values]):
    """A tuple in the form that compiled code reads. Its arrays are shared with Python, not copied."""

    values: tuple[*Values]


structref.define_proxy(Binding, _BindingType, ["owned"])


@overload_attribute(_BindingType, "values", strict=False, jit_options={"forceinline": True})  # type: ignore[call-arg]
def _values(binding: Any) -> Any:
    return lambda binding: borrowed(binding.owned)  # type: ignore[call-arg]


@compiled
def _unpack(values: Any) -> Any:
    return Binding(values)


def _hold(*values: *Values) -> Binding[*Values]:
    binding = _unpack(values)
    binding.values = values
    return binding


def bind(
    function: Callable[Concatenate[Binding[*Values], Others], Result], *values: *Values
) -> Callable[Others, Result]:
    """A compiled `function` whose first argument holds `values`, which may go on changing in place.

    Its other arguments are numbers. Their annotations give their types, so that no call has to look those up.
    """
    binding, kinds = _hold(*values), [kind for name, kind in function.__annotations__.items() if name != "return"]
    call = _Call(cast(Any, function).compile((numba.typeof(binding), *map(_NUMBERS.get, kinds[1:]))), binding)
    call.source = function.__module__, function.__name__
    return call


class _Call(partial[Any]):
    """Machine code cannot be pickled, so a copy binds the function again, by its name."""

    source: tuple[str, str]

    def __reduce__(self) -> tuple[Any, ...]:
        return _bind_again, (*self.source, self.args[0].values)


def _bind_again(module: str, name: str, values: tuple[Any, ...]) -> Callable[..., Any]:
    return bind(getattr(import_module(module), name), *values)
