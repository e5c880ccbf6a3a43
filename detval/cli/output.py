"""What every command prints and returns."""

import ast
import json
import re
import shlex
import sys
from collections.abc import Iterable
from typing import Any

from detval.errors import printable
from detval.table import plain

GATE_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

# The library's advice, such as "pass box_format='xyxy'", comes in a message's last clause.
_ADVICE = re.compile(
    r"""\b(?:pass|raise|needs) ([a-z]+(?:_[a-z]+)+|protocol|sigmas)(?:=['"]?([-\w]+))?"""
)
_MAPPING = re.compile(r"; pass label_map=(\{.*\})$")


def with_flags(message: str) -> str:
    """Adds how the option that a message advises is spelled on the command line."""
    advice = _ADVICE.search(message.rpartition("; ")[2])
    if mapping := _MAPPING.search(message):
        option, value = "label_map", _as_pairs(mapping[1])
    elif advice:
        option, value = advice[1], "" if advice[2] in (None, "True") else advice[2]
    else:
        return message
    return f"{message} (--{option.replace('_', '-')}{value and '=' + shlex.quote(value)})"


def _as_pairs(mapping: str) -> str:
    try:
        return printable(",".join(f"{k}={v}" for k, v in ast.literal_eval(mapping).items()))
    except (SyntaxError, ValueError):  # a long mapping is shown in part
        return ""


def complain(level: str, message: str) -> None:
    print(f"detval: {level}: {with_flags(message)}", file=sys.stderr)


def print_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        complain("warning", message)


def print_json(document: Any) -> None:
    print(json.dumps(plain(document), indent=2, allow_nan=False))
