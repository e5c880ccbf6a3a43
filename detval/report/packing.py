"""Nested values with arrays among them -> the text that the page's `unpack` reads."""

import base64
import json
import struct
import zlib
from typing import Any

import numpy as np

from detval.utils.table import plain

_WHOLE_TYPES = ("<u1", "<u2", "<i2", "<i4")


def pack(document: Any) -> str:
    """Deflated: the length of the JSON, the JSON with a stub for each array, and the arrays.

    An array goes byte by byte, all first bytes and then all second ones, which deflates better.
    """
    planes: list[bytes] = []

    def with_stubs(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: with_stubs(item) for key, item in value.items()}
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return list(map(with_stubs, value))
        if not isinstance(value, np.ndarray):
            return plain(value)
        narrow = np.ascontiguousarray(value, _narrowest(value))
        planes.extend(map(bytes, map(np.ascontiguousarray, narrow[:, None].view(np.uint8).T)))
        return {"packed": narrow.dtype.str[1:], "length": len(narrow)}

    text = json.dumps(with_stubs(document), separators=(",", ":"), allow_nan=False).encode()
    # Searching the numbers for repeats, other than of one byte, takes long and gains nothing.
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    pieces = map(deflater.compress, [struct.pack("<I", len(text)), text, *planes])
    return base64.b64encode(b"".join([*pieces, deflater.flush()])).decode()


def _narrowest(values: np.ndarray) -> str:
    if values.dtype.kind == "f":
        return "<f8"
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    return next(t for t in _WHOLE_TYPES if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
