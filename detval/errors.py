"""What detval raises and warns with."""

import reprlib
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal


class InputError(ValueError):
    """The input is broken or ambiguous. The message names the place, the cause and the way out."""


class MissingFileError(InputError, FileNotFoundError):
    """There is no file at an input's path."""


class InputWarning(UserWarning):
    """The numbers are right, but something in the input may make them surprising."""


@dataclass(frozen=True)
class Finding:
    level: Literal["error", "warning", "note"]
    kind: str
    message: str


@dataclass
class Findings:
    """Where the checks report to, and what happens when they do."""

    keep_going: bool = False  # collect errors instead of raising the first
    trusting: bool = False  # a diagnosed mistake is only a warning
    found: list[Finding] = field(default_factory=list)

    def refuse(self, kind: str, message: str) -> None:
        """If this returns, the caller leaves out the records at fault and carries on."""
        if not self.keep_going:
            raise InputError(message)
        self.found.append(Finding("error", kind, message))

    def suspect(self, kind: str, message: str) -> None:
        (self.warn if self.trusting else self.refuse)(kind, message)

    def warn(self, kind: str, message: str) -> None:
        self.found.append(Finding("warning", kind, message))

    def note(self, kind: str, message: str) -> None:
        self.found.append(Finding("note", kind, message))

    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.found if finding.level == "warning"]


def emit_warnings(messages: Iterable[str]) -> None:
    """For a public function to call: the warnings point at that function's caller."""
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=3)


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = _brief.maxlong = 80
_brief.maxlevel = 3


def show(value: object) -> str:
    """A user's value, short and on one line."""
    try:
        return printable(_brief.repr(value))
    except ValueError:  # an integer with more digits than Python will print
        return "a huge integer"


def printable(text: str) -> str:
    """Spells out control characters, so that a user's text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if _is_harmless(c) else c.encode("unicode_escape").decode() for c in text)


def _is_harmless(character: str) -> bool:
    """Other spaces, and the joiners that Persian, Indic scripts and emoji need, are text too."""
    return (
        character.isprintable()
        or character in "\u200c\u200d"
        or unicodedata.category(character) == "Zs"
    )


def counted(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "es" * (noun[-1] in "sx")
    return f"{count:,} {noun if count == 1 else plural + 's' * (plural == noun)}"


def more_like_it(count: int) -> str:
    return f" (and {count - 1:,} more like it)" if count > 1 else ""
