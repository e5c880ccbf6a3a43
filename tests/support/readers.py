"""The two readers' columns for one text, in a form that can be compared."""

import json

import numpy as np

from detval._kernels.table import DETECTIONS, GROUND_TRUTH, Table
from detval.core.ids import Ids
from detval.errors import Findings
from detval.io.formats.coco import _from_objects
from detval.io.json_blocks import read_blocks
from detval.io.json_text import parse_json
from detval.io.request import Request
from detval.io.sources import Source

REQUEST = Request(None, 1, Findings())
KINDS = {"gt": GROUND_TRUTH, "dt": DETECTIONS}


def comparable(columns):
    """Ids by value, since the readers may number their names differently."""
    names = tuple(columns["names"])
    plain = {key: Ids(columns[key], names).tolist() for key in ("ids", "images", "categories")}
    listings = columns["listings"]
    plain["listed"] = Ids(listings["key"], names).tolist()
    arrays = {key: columns[key] for key in ("flags", "boxes", "values", "point_spans", "rotated")}
    points = columns["points"]
    arrays["points"] = np.where(np.isnan(points[:, :1]), np.nan, points)  # y is unused without x
    arrays |= dict(enumerate(columns["masks"])) | {"listings": listings[["row", "flag"]]}
    # Adding 0 makes -0.0 and 0.0 alike: `json.loads` reads -0 as the integer 0.
    return plain | {
        key: repr((array + 0 if array.dtype.kind == "f" else array).tolist())
        for key, array in arrays.items()
    }


def _lists(annotations, images, categories):
    images = comparable(images) if images and len(images["flags"]) else None
    return comparable(annotations), images, repr(categories or [])


def by_blocks(text, side, block_bytes, threads=1, geometry=True):
    """None if the block reader declines."""
    source = Source("text", text)
    block = read_blocks(source, KINDS[side], geometry, geometry, threads, block_bytes)
    if block is None:
        return None
    categories = json.loads(b"[%s]" % block.categories.to_array(np.uint8)[:-1].tobytes())
    return _lists(block.annotations.columns(), block.images.columns(), categories)


def assert_read_as_floats(numbers):
    """Each spelling gives the very double that `float` makes of it."""
    records = ",".join(f'{{"image_id":1,"category_id":1,"score":{one}}}' for one in numbers)
    block = read_blocks(Source("text", f"[{records}]".encode()), DETECTIONS, False, False, 1)
    read = block.annotations.columns()["values"].tolist()
    assert [one for one, x in zip(numbers, read, strict=True) if x.hex() != float(one).hex()] == []


def by_json_loads(text, side, geometry=True):
    """None if the object reader finds a fault."""
    try:
        parsed = json.loads(text)
    except json.JSONDecodeError:
        parsed = parse_json(Source("text", text))  # `json`'s decoder on each line
    parsed = {"annotations": []} | parsed if isinstance(parsed, dict) else {"annotations": parsed}
    document = _from_objects(parsed, "text", Table(KINDS[side], geometry, geometry), REQUEST)
    if document.faults:
        return None
    return _lists(document.annotations, document.images, document.categories)
