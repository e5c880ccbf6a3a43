"""Values and counts as words. Users' text stays text."""

import math
import reprlib
import unicodedata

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


def _is_harmless(c: str) -> bool:
    """Other spaces, and the joiners that Persian, Indic scripts and emoji need, are text too."""
    return c.isprintable() or c in "\u200c\u200d" or unicodedata.category(c) == "Zs"


def format_value(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "n/a"
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))


def counted(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "es" * (noun[-1] in "sx")
    return f"{count:,} {noun if count == 1 else plural + 's' * (plural == noun)}"


def more_like_it(count: int) -> str:
    return f" (and {count - 1:,} more like it)" if count > 1 else ""
