from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

def stack(
    records: list[dict[str, Any]],
    field: Any,
    counts: list[Any],
    torch_types: tuple[Any, ...],
    conform: Callable[[Any, int], np.ndarray],
) -> np.ndarray: ...
def concatenate_into(arrays: Sequence[np.ndarray], joined: np.ndarray) -> None: ...
def repeat_keys(keys: np.ndarray, counts: list[int]) -> np.ndarray: ...
