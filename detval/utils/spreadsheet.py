"""Cells of a CSV file, in which users' text stays text."""

import re

from detval.utils.text import printable

_MONTHS = "january february march april may june july august september october november december"
_DATE_WORDS = "|".join([*_MONTHS.split(), "sept", *(month[:3] for month in _MONTHS.split())])
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# A spreadsheet would turn these into numbers, dates or truth values.
_VALUE = re.compile(rf"true|false|(?=.*\d)([\d\s.,:/%$()+\-e]|[ap]m|{_DATE_WORDS}){{1,40}}", re.I)
_SHOWN_AS_TYPED = re.compile(r"0|[1-9]\d{0,10}")


def text_cell(text: str) -> str:
    """Quoted, and after an apostrophe if a spreadsheet would run or change it."""
    text = printable(text)
    is_changed = _VALUE.fullmatch(text.strip()) and not _SHOWN_AS_TYPED.fullmatch(text)
    mark = "'" if is_changed or text.lstrip().startswith(_FORMULA_STARTS) else ""
    return '"' + mark + text.replace('"', '""') + '"'
