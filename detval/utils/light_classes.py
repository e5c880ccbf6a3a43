"""Dataclasses for the modules that every evaluation imports.

The standard decorator writes and compiles each class's methods, which would add half to the time
that detval's own modules take to load. These share theirs, and work with `replace` and `fields`.
"""

import dataclasses
from dataclasses import MISSING, FrozenInstanceError
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dataclasses import dataclass
else:

    def dataclass(*, frozen=False, eq=True, repr=True, kw_only=False):
        """A subclass of such a class has to use this decorator too."""

        def decorate(cls):
            cls.__doc__ = cls.__doc__ or cls.__name__  # or one would be made from the signature
            dataclasses.dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
            methods = {"__init__": _initialiser(cls)}
            if repr:
                methods |= {"__repr__": _show}
            if eq:
                methods |= {"__eq__": _equals, "__hash__": _hash if frozen else None}
            if frozen:
                methods |= {"__setattr__": _refuse, "__delattr__": _refuse}
            for name in methods.keys() - vars(cls).keys():
                setattr(cls, name, methods[name])
            return cls

        return decorate


__all__ = ["dataclass"]


def _initialiser(cls: Any) -> Any:
    fields = [field for field in dataclasses.fields(cls) if field.init]
    positional = [field.name for field in fields if not field.kw_only]
    defaults = {field.name: field.default for field in fields}
    factories = {f.name: f.default_factory for f in fields if f.default_factory is not MISSING}
    required = {name for name, value in defaults.items() if value is MISSING} - factories.keys()
    finish = getattr(cls, "__post_init__", None)

    def __init__(self: Any, /, *values: Any, **named: Any) -> None:
        count = len(values) + len(named)
        named.update(zip(positional, values, strict=False))
        state = vars(self)
        state.update(defaults, **named)
        if len(named) != count or len(state) != len(defaults) or not required <= named.keys():
            raise TypeError(f"{cls.__name__} takes {', '.join(defaults)}; got {', '.join(named)}")
        for name, factory in factories.items():
            if name not in named:
                state[name] = factory()
        if finish:
            finish(self)

    return __init__


def _refuse(self: Any, name: str, *_: Any) -> None:
    raise FrozenInstanceError(f"cannot change the field {name!r}")


def _show(self: Any) -> str:
    names = [field.name for field in dataclasses.fields(self) if field.repr]
    values = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
    return f"{type(self).__qualname__}({values})"


def _equals(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    names = [field.name for field in dataclasses.fields(self) if field.compare]
    return [getattr(self, name) for name in names] == [getattr(other, name) for name in names]


def _hash(self: Any) -> int:
    fields = dataclasses.fields(self)
    names = [field.name for field in fields if field.compare and field.hash is not False]
    return hash(tuple(getattr(self, name) for name in names))
