"""A batch as plain bytes, for checkpoints that have to load without running any code.

The stored format: an 8-byte length, that much JSON, and the arrays that the JSON lists. Each part
is padded to 8 bytes, and all are little-endian.
"""

import json
import math
from typing import Any

import numpy as np

from detval.core.annotations import Masks
from detval.errors import InputError
from detval.io.tensors import type_name
from detval.training.batches import Batch, Rows

_VERSION = 1


def to_bytes(batch: Batch, notes: dict[str, Any]) -> bytearray:
    """`notes` come back with the batch."""
    parts: list[bytes] = []

    def describe(value: Any) -> Any:
        if isinstance(value, Masks):
            return vars(value)
        if not isinstance(value, np.ndarray):
            return type_name(value)
        parts.extend((value.tobytes(), bytes(-value.nbytes % 8)))
        return {"dtype": value.dtype.str, "shape": value.shape}

    assert batch.targets is not None
    sides = {"predictions": batch.predictions._asdict(), "targets": batch.targets._asdict()}
    header = {"version": _VERSION, "notes": notes, "batch": batch._asdict() | sides}
    text = json.dumps(header, default=describe).encode()
    text += b" " * (-len(text) % 8)
    return bytearray().join([len(text).to_bytes(8, "little"), text, *parts])


def from_bytes(content: np.ndarray) -> tuple[Batch, dict[str, Any]]:
    """The arrays are views of `content`."""
    offset = 8 + int.from_bytes(content[:8].tobytes(), "little")

    def restore(value: dict[str, Any]) -> Any:
        nonlocal offset
        if "dtype" in value:
            array = np.frombuffer(content, value["dtype"], math.prod(value["shape"]), offset)
            offset += array.nbytes + -array.nbytes % 8
            return array.reshape(value["shape"])
        return Masks(**value) if "payload" in value else value

    try:
        header = json.loads(content[8:offset].tobytes(), object_hook=restore)
        if header["version"] == _VERSION:
            sides = {side: Rows(**header["batch"][side]) for side in ("predictions", "targets")}
            return Batch(**header["batch"] | sides), header["notes"]
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError("the metric's state is damaged, or is from a later detval; call reset()")
