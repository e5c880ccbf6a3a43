"""Tells whether a client has replaced a method: in a subclass, on the class or on the object."""

from collections.abc import Callable
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])

_originals: set[Any] = set()


def hook(method: Method) -> Method:
    """Marks a method that the fast routes skip unless it has been replaced."""
    _originals.add(method)
    return method


def is_replaced(owner: object, *names: str) -> bool:
    for name in names:
        method: Any = getattr(owner, name)
        if getattr(method, "__func__", None) not in _originals or method.__self__ is not owner:
            return True
    return False
