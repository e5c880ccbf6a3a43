from typing import Any

import numpy as np

GROUND_TRUTH: int
DETECTIONS: int
IMAGES: int

BROKEN: int
HAS_BOX: int
HAS_MASK: int
CROWD: int
IGNORE: int
DIFFICULT: int
COUNTS_NO_POINTS: int
COUNTS_POINTS: int
LISTS_NEGATIVE: int
LISTS_NOT_EXHAUSTIVE: int

NO_KEY: int
FIRST_NAME: int
PLAIN_LIMIT: int
SIDE_LIMIT: int

class Table:
    def __init__(self, kind: int, with_masks: bool = ..., with_points: bool = ...) -> None: ...
    @property
    def kind(self) -> int: ...
    @property
    def rows(self) -> int: ...
    def columns(self) -> dict[str, Any]: ...

def spans_of(lengths: np.ndarray) -> np.ndarray: ...
