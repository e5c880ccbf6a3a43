"""Where ground truth came from, so that a field can be read from it when it is first asked for."""

import os
from typing import Any

from detval.io.request import ReadOptions
from detval.utils.light_classes import dataclass


@dataclass(frozen=True, eq=False)
class Origin:
    given: Any  # an absolute path, or the caller's own object
    options: ReadOptions

    @classmethod
    def of(cls, given: Any, options: ReadOptions) -> "Origin | None":
        """A stream has none, since it can be read only once."""
        if hasattr(given, "read"):
            return None
        given = os.path.abspath(given) if isinstance(given, str | os.PathLike) else given
        return cls(given, options._replace(images=None, names=None))

    @property
    def is_path(self) -> bool:
        return isinstance(self.given, str)

    def __reduce__(self) -> tuple[Any, ...]:
        """The caller's object stays out of a pickle."""
        return (Origin, (self.given, self.options)) if self.is_path else (type(None), ())
