"""What every command prints and returns."""

import ast
import json
import re
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from detval.errors import printable
from detval.utils.table import Table, plain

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
    """The exit status tells of the evaluation, whether or not this can be written."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"detval: {level}: {with_flags(message)}", file=sys.stderr)


def print_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        complain("warning", message)


def print_text(answer: Any) -> None:
    for piece in answer.text_pieces():
        print(piece)


def print_json(document: dict[str, Any]) -> None:
    """A table goes out piece by piece, with a row on each line."""
    for index, (key, value) in enumerate(document.items()):
        print(f"{',' if index else '{'}\n  {json.dumps(key)}: ", end="")
        if isinstance(value, Table) and value.row_count:
            for number, piece in enumerate(value.json_pieces("    ")):
                print("," if number else "[", piece, sep="\n", end="")
            print("\n  ]", end="")
        else:
            text = json.dumps(plain(value), indent=2, allow_nan=False)
            print(text.replace("\n", "\n  "), end="")
    print("\n}")
