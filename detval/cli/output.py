"""What every command prints and returns."""

import errno
import json
import os
import shlex
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from detval.errors import Advice, Finding
from detval.utils.table import Table, plain
from detval.utils.text import printable

GATE_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130


def with_flag(message: str, advice: Advice | None) -> str:
    """Adds how the advice is spelled on the command line."""
    if advice is None:
        return message
    option, value = advice
    if isinstance(value, Mapping):
        value = printable(",".join(f"{k}={'' if v is None else v}" for k, v in value.items()))
    spelled = "" if value is None or value is True else f"={_quoted(str(value))}"
    return f"{message} (--{option.replace('_', '-')}{spelled})"


def _quoted(word: str) -> str:
    """cmd.exe knows only double quotes."""
    quoted = shlex.quote(word)
    return '"' + word.replace('"', '""') + '"' if os.name == "nt" and quoted != word else quoted


def is_closed_pipe(error: Exception) -> bool:
    """Windows reports a write to one as an invalid argument."""
    if os.name == "nt" and type(error) is OSError and error.filename is None:
        return error.errno == errno.EINVAL
    return isinstance(error, BrokenPipeError)


def complain(level: str, message: str, advice: Advice | None = None) -> None:
    """The exit status tells of the evaluation, whether or not this can be written."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"detval: {level}: {with_flag(message, advice)}", file=sys.stderr)


class Answer(NamedTuple):
    """What a command found, in each form."""

    texts: list[Any]  # printed with a blank line between them
    document: dict[str, Any]
    table: Table


def print_answer(form: str | None, answer: Answer, warnings: Iterable[Finding]) -> None:
    if form == "json":
        print_json(answer.document | {"warnings": [warning.message for warning in warnings]})
        return
    if form == "csv":
        print_csv(answer.table)
    for index, text in enumerate([] if form == "csv" else answer.texts):
        print(end="\n" * (index > 0))
        for piece in text.text_pieces() if hasattr(text, "text_pieces") else [text]:
            print(piece)
    print_warnings(warnings)


def print_warnings(warnings: Iterable[Finding]) -> None:
    for warning in warnings:
        complain("warning", warning.message, warning.advice)


def print_csv(table: Table) -> None:
    """In UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.writelines(piece.encode() for piece in table.csv_pieces())


def print_json(document: dict[str, Any]) -> None:
    """A table goes out piece by piece, with a row on each line."""
    for index, (key, value) in enumerate(document.items()):
        print(f"{',' if index else '{'}\n  {json.dumps(key)}: ", end="")
        if isinstance(value, Table) and value.row_count:
            for number, piece in enumerate(value.json_pieces("    ")):
                print("," if number else "[", piece, sep="\n", end="")
            print("\n  ]", end="")
        else:
            print(json.dumps(plain(value), indent=2, allow_nan=False).replace("\n", "\n  "), end="")
    print("\n}")
