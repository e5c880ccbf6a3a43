"""The general reader's first step: any JSON or JSON Lines text -> Python objects."""

import json
import re
from typing import Any

from detval.errors import InputError
from detval.io.sources import Source
from detval.utils.text import show

_NEXT_VALUE = re.compile(r"[^ \t\n\r]")
_LAST_TOKEN = re.compile(r"(?:[-.eE][-+]?|t|tru?|f|fa|fals?|n|nul?|u[0-9a-fA-F]{0,4})?\s*")


def parse_json(source: Source) -> Any:
    """The document, or a list of the values if one follows another."""
    name = source.name
    try:
        try:
            return json.loads(source.read_all())
        except json.JSONDecodeError as error:
            is_blank = not error.doc.strip()
            if is_blank and not name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
                raise InputError(f"{name} is empty; it must hold JSON, if only []") from None
            if error.msg != "Extra data" and not is_blank:
                raise
            return _parse_lines(error.doc)
    except json.JSONDecodeError as error:
        location = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{name} is not valid JSON at {location}: {_cause(error)}") from None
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


def _cause(error: json.JSONDecodeError) -> str:
    text, at = error.doc, error.pos
    is_last_token = error.msg != "Extra data" and _LAST_TOKEN.fullmatch(text, at)
    if is_last_token or error.msg.startswith("Unterminated"):
        return "the file ends too early, so it may be truncated"
    if text[at : at + 1] in "]}" and text[max(at - 200, 0) : at].rstrip().endswith(","):
        return "a comma comes before a closing bracket; remove it"
    return f"{error.msg.removesuffix(' at')}, at {show(text[at : at + 30])}; save it as plain JSON"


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
