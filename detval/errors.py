"""What detval raises and warns with."""

import warnings
from collections.abc import Iterable
from dataclasses import field
from typing import Any, Literal

from detval.utils.light_classes import dataclass

Advice = tuple[str, Any]  # an option, and the value to give it or None if that is the user's call


class InputError(ValueError):
    """The input is broken or ambiguous. The message names the place, the cause and the way out."""

    def __init__(self, message: str, advice: Advice | None = None) -> None:
        super().__init__(message)
        self.advice = advice


class MissingFileError(InputError, FileNotFoundError):
    """There is no file at an input's path."""


class InputWarning(UserWarning):
    """The numbers are right, but something in the input may make them surprising."""


@dataclass(frozen=True)
class Finding:
    level: Literal["error", "warning", "note"]
    kind: str
    message: str
    advice: Advice | None = None


@dataclass()
class Findings:
    """Where the checks report to, and what happens when they do."""

    keep_going: bool = False  # collect errors instead of raising the first
    trusting: bool = False  # a diagnosed mistake is only a warning
    found: list[Finding] = field(default_factory=list)
    is_heard: bool = True  # if nobody will read them, the diagnoses are not worth their time

    def refuse(self, kind: str, message: str, advice: Advice | None = None) -> None:
        """If this returns, the caller leaves out the records at fault and carries on."""
        if not self.keep_going:
            raise InputError(message, advice)
        self.found.append(Finding("error", kind, message, advice))

    def suspect(self, kind: str, message: str, advice: Advice | None = None) -> None:
        (self.warn if self.trusting else self.refuse)(kind, message, advice)

    def warn(self, kind: str, message: str, advice: Advice | None = None) -> None:
        self.found.append(Finding("warning", kind, message, advice))

    def note(self, kind: str, message: str) -> None:
        self.found.append(Finding("note", kind, message))

    def has(self, *kinds: str) -> bool:
        return any(finding.kind in kinds for finding in self.found)

    def forget(self, *kinds: str) -> None:
        self.found[:] = [finding for finding in self.found if finding.kind not in kinds]

    def of_level(self, level: str) -> list[Finding]:
        return [finding for finding in self.found if finding.level == level]

    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.of_level("warning")]


def emit_warnings(messages: Iterable[str]) -> None:
    """For a public function to call: the warnings point at that function's caller."""
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=3)
