from collections.abc import Callable

import numpy as np

FIRST_WORD: int

def read_rows(
    contents: list[bytes], starts_with_word: bool, number_word: Callable[[bytes], int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
