import numpy as np
from numpy.typing import DTypeLike

class Buffer:
    @property
    def size(self) -> int: ...
    def to_array(self, dtype: DTypeLike) -> np.ndarray: ...
