"""Arguments that compiled code unpacks once. Unpacking them on every call would be a third of a small control step."""

from collections.abc import Callable
from functools import cache, partial, reduce
from importlib import import_module
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, TypeVarTuple, cast

import numba
from numba import types
from numba.experimental import structref
from numba.extending import overload_attribute

from gpmpc._jit.compiled import Function, compiled
from gpmpc._jit.numba_internals import borrowed

Values = TypeVarTuple("Values")
Others = ParamSpec("Others")
Result = TypeVar("Result")
_NUMBERS = {int: numba.int64, float: numba.float64}


@structref.register
class _BindingType(types.StructRef):
    def __init__(self, fields: Any, names: tuple[str, ...] = ()) -> None:
        super().__init__(fields)
        self.names, self.name = names, f"{self.name}{names}"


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


@cache
def _expose(name: str) -> None:
    @overload_attribute(_BindingType, name, strict=False, jit_options={"forceinline": True})  # type: ignore[call-arg]
    def attribute(binding: Any) -> Any:
        if name not in binding.names:
            return None
        index = binding.names.index(name)
        return lambda binding: binding.values[index]


def bind(
    function: Callable[Concatenate[Binding[*Values], Others], Result], *values: *Values
) -> Callable[Others, Result]:
    """A compiled `function` whose first argument holds `values`, which may go on changing in place.

    Its other arguments are numbers. Their annotations give their types, so that no call has to look those up.
    """
    return _bind(function, (), values)


def compiled_method(method: Function) -> Function:
    """Compile a method whose arguments are numbers. From its first call, the attributes that it reads stay the same
    objects: they may change in place, but not be replaced."""
    return cast(Function, _Method(compiled(method)))


class _Method:
    def __init__(self, function: Any) -> None:
        self.function = function

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self.function
        own = vars(instance)
        names = tuple(name for name in self.function.__code__.co_names if name in own)
        # Kept with the instance, so that later calls go straight to the machine code.
        own[self.function.__name__] = call = _bind(self.function, names, tuple(own[name] for name in names))
        return call


def _bind(function: Any, names: tuple[str, ...], values: tuple[Any, ...]) -> "_Call":
    binding = _unpack(values)
    binding.values = values
    for name in names:
        _expose(name)
    holder = _BindingType(tuple(numba.typeof(binding).field_dict.items()), names)
    others = function.__code__.co_varnames[1 : function.__code__.co_argcount]
    call = _Call(function.compile((holder, *(_NUMBERS[function.__annotations__[name]] for name in others))), binding)
    call.source = function.__module__, function.__qualname__, names
    return call


class _Call(partial[Any]):
    """Machine code cannot be pickled, so a copy binds the function again, by its name."""

    source: tuple[str, str, tuple[str, ...]]

    def __reduce__(self) -> tuple[Any, ...]:
        return _bind_again, (*self.source, self.args[0].values)


def _bind_again(module: str, path: str, names: tuple[str, ...], values: tuple[Any, ...]) -> _Call:
    return _bind(reduce(getattr, path.split("."), import_module(module)), names, values)
