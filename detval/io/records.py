"""Lists of dicts -> the compiled readers' columns, with a fault for each bad field."""

from collections.abc import Iterator
from typing import Any

from detval._kernels.read_objects import MISSING, read_records
from detval._kernels.table import DETECTIONS, IMAGES, Table
from detval.core.annotations import Fault, locate_record
from detval.core.ids import Ids
from detval.errors import InputError
from detval.utils.text import more_like_it, show

MAX_ROWS = 500_000_000
SWAPPED = "the ground truth comes first and the detections second"


def check_row_count(count: int, name: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name} has {count:,} rows, more than the limit of {MAX_ROWS:,}")


def read_list(table: Table, records: list[Any], source: str, list_name: str) -> Iterator[Fault]:
    check_row_count(len(records), source)
    if not (faults := read_records(table, records)):
        return
    columns = table.columns()
    ids = None if table.kind == DETECTIONS else Ids(columns["ids"], tuple(columns["names"]))
    for (key, problem), (row, value, count) in faults.items():
        location, others = locate_record(source, list_name, row, ids), more_like_it(count)
        message = f"{location}: {key} is {show(value)}{others}, but it {problem}"
        if problem == MISSING:
            may_be_swapped = key == "score" and list_name == "annotations"
            way_out = f"if this is ground truth, {SWAPPED}" if may_be_swapped else "each needs one"
            message = f"{location} has no {key!r}, only {show(value)}{others}; {way_out}"
        yield Fault(
            "image entry" if key == "id" and table.kind == IMAGES else key, problem, message
        )
