"""Optional libraries, imported when they are first needed."""

from importlib import import_module
from typing import Any

_LIBRARIES = {"plot": "matplotlib Jinja2", "parquet": "pyarrow"}


class MissingExtraError(ImportError):
    """A library of one of the package's extras cannot be imported."""


def require(module: str, purpose: str = "plots and reports", extra: str = "plot") -> Any:
    try:
        return import_module(module)
    except ImportError as problem:
        raise MissingExtraError(
            f'{purpose} need the {extra} extra ({problem}); run `pip install ".[{extra}]"` in a '
            f"clone of detval, or `pip install {_LIBRARIES[extra]}`"
        ) from problem
