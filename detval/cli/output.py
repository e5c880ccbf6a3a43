"""What every command prints and returns."""

import json
import re
import sys
from collections.abc import Iterable
from typing import Any

from detval.table import plain

GATE_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

# The library's advice, such as "pass box_format='xyxy'".
_ADVICE = re.compile(
    r"""\b(?:pass|raise|needs) ([a-z]+(?:_[a-z]+)+|protocol|sigmas)"""
    r"""(?:=('[^']*'|"[^"]*"|True|-?\d+|\{[^}]*\}))?"""
)


def with_flags(message: str) -> str:
    """Adds how the option that a message advises is spelled on the command line."""
    *_, advice = None, *_ADVICE.finditer(message.rpartition("; ")[2])
    if advice is None:
        return message
    value = "" if advice[2] in (None, "True") else re.sub(r"""['"{} ]""", "", advice[2])
    return (
        f"{message} (--{advice[1].replace('_', '-')}{'=' * bool(value)}{value.replace(':', '=')})"
    )


def complain(level: str, message: str) -> None:
    print(f"detval: {level}: {with_flags(message)}", file=sys.stderr)


def print_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        complain("warning", message)


def print_json(document: Any) -> None:
    print(json.dumps(plain(document), indent=2, allow_nan=False))
