"""Loaded inputs, as immutable columns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Masks:
    """One mask a row, still in the form it came in. csrc/mask_layout.pxd has the encodings."""

    kinds: np.ndarray  # uint8 [N]
    sizes: np.ndarray  # int32 [N, 2]: height, width
    spans: np.ndarray  # int64 [N, 2]: where each mask starts and stops in the payload
    payload: np.ndarray  # uint8
