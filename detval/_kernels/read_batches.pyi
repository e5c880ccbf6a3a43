from collections.abc import Callable
from typing import Any

import numpy as np

def stack(
    records: list[dict[str, Any]],
    field: Any,
    counts: list[Any],
    torch_types: tuple[Any, ...],
    conform: Callable[[Any, int], np.ndarray],
) -> np.ndarray: ...
