"""The general reader's first step: any JSON or JSON Lines text -> Python objects."""

import json
import re
from typing import Any

from detval.errors import InputError
from detval.inputs.sources import Source

_NEXT_VALUE = re.compile(r"[^ \t\n\r]")


def parse_json(source: Source) -> Any:
    """The document, or a list of the values if one follows another."""
    name = source.name
    try:
        try:
            return json.loads(source.read_all())
        except json.JSONDecodeError as error:
            is_blank = not error.doc.strip()
            if is_blank and not name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
                raise InputError(f"{name} is empty; results with no detections are []") from None
            if error.msg != "Extra data" and not is_blank:
                raise
            return _parse_lines(error.doc)
    except json.JSONDecodeError as error:
        cut_short = error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip())
        cause = "the file ends too early, so it may be truncated" if cut_short else error.msg
        raise InputError(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: {cause}"
        ) from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not valid {error.encoding.upper()} text at byte {error.start:,}; "
            "save it as UTF-8 JSON"
        ) from None
    except RecursionError:
        raise InputError(f"{name} is nested deeper than the limit that Python sets") from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{name} has an integer with more digits than Python's limit") from None


def _parse_lines(text: str) -> list[Any]:
    """A line may hold one record or a list of them, as when each batch is appended."""
    decoder, position = json.JSONDecoder(), 0
    records: list[Any] = []
    while start := _NEXT_VALUE.search(text, position):
        if position and "\n" not in (gap := text[position : start.start()]) and "\r" not in gap:
            raise json.JSONDecodeError("Extra data", text, start.start())
        value, position = decoder.raw_decode(text, start.start())
        records += value if isinstance(value, list) else [value]
    return records
