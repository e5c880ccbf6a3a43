import numpy as np

from detval._kernels.buffer import Buffer
from detval._kernels.table import Table

OUTSIDE: int
IN_ANNOTATIONS: int
IN_IMAGES: int
IN_CATEGORIES: int
BETWEEN_LINES: int
GUESS: int

WHOLE: int
CUT_SHORT: int

class Window:
    def resize(self, length: int) -> np.ndarray: ...

class Block:
    annotations: Table
    images: Table
    categories: Buffer
    start: int
    end: int
    lists: int
    status: int
    wrapped: bool
    is_verbatim: bool
    def __init__(
        self,
        kind: int,
        with_masks: bool,
        with_points: bool,
        wrapped: bool,
        kept: tuple[str, ...] = ...,
    ) -> None: ...
    def parse(self, window: Window, start: int) -> None: ...
    def extend(self, other: Block, growth: float) -> None: ...

def find_cut(window: bytearray) -> int: ...
def spell_numbers(numbers: np.ndarray) -> list[str]: ...
