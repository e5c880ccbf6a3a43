"""The libraries of the `plot` extra, imported when a picture is first drawn."""

from importlib import import_module
from typing import Any


class MissingExtraError(ImportError):
    """A library of the `plot` extra cannot be imported."""


def require(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as problem:
        raise MissingExtraError(
            f"plots and reports need the plot extra ({problem}); run "
            '`pip install ".[plot]"` in a clone of detval, or `pip install matplotlib Jinja2`'
        ) from problem
