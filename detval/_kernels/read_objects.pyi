from typing import Any

import numpy as np

from detval._kernels.table import Table

MISSING: str
NOT_FINITE: str
NOT_A_BOX: str

class BadValue(Exception): ...

def to_id(value: object) -> int | str: ...
def read_records(table: Table, records: list[Any]) -> dict[tuple[str, str], list[Any]]: ...
def read_masks(
    segmentations: list[Any],
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray], list[tuple[int, str]]]: ...
