from typing import Any

import numpy as np

GROUND_TRUTH: int
DETECTIONS: int
IMAGES: int

FIELDS: dict[str, int]
FLAGS: dict[str, int]

NO_KEY: int
FIRST_NAME: int
PLAIN_LIMIT: int
MASK_LIMITS: str

class Table:
    def __init__(self, kind: int, with_masks: bool = ..., with_points: bool = ...) -> None: ...
    @property
    def kind(self) -> int: ...
    @property
    def rows(self) -> int: ...
    def columns(self) -> dict[str, Any]: ...

def are_mask_sizes(sizes: np.ndarray) -> np.ndarray: ...
def spans_of(lengths: np.ndarray) -> np.ndarray: ...
