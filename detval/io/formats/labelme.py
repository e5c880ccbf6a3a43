"""LabelMe's and X-AnyLabeling's JSON, a file for each image."""

import base64
import io
import math
import os
import posixpath
import re
from collections import defaultdict
from typing import Any

import numpy as np

from detval.core.conventions import Conventions
from detval.core.names import IMAGE_SUFFIXES
from detval.errors import InputError
from detval.io.drawings import Drawings, rectangle
from detval.io.files import Probe, read_bytes, suffix_of
from detval.io.json_text import parse_json
from detval.io.request import Request
from detval.io.sheets import Sheet
from detval.io.sources import Source
from detval.io.splits import into_split
from detval.io.xml_files import to_number, to_side
from detval.utils.extras import require
from detval.utils.text import printable, show

_KEYS = re.compile(r'"(shapes|imageData)"\s*:')
_NO_CLASSES = ("__ignore__", "_background_")
_POINTS = {"rectangle": (2, 4), "rotation": (4,), "oriented_rectangle": (4,), "circle": (2,)}
_POINTS |= {"mask": (2,), "polygon": ()}
_CIRCLE = np.exp(np.linspace(0, 2j * math.pi, 64, endpoint=False)).view(np.float64).reshape(-1, 2)


def recognises(probe: Probe, request: Request | None) -> bool:
    return any(head[:1] == "{" and _KEYS.search(head) for head in probe.heads(".json"))


def read(probe: Probe, request: Request) -> Sheet:
    probe.require_path("labelme")
    probe = Probe(into_split(probe.path, request.options.split))
    (folder, members), drawings = probe.members(".json"), Drawings(probe.name, request)
    request.progress.begin("files", len(members))
    for member in members:
        path = os.path.join(folder, member)
        document = parse_json(Source(name := printable(path), read_bytes(path)))
        if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
            continue  # the same objects, converted to COCO
        if not (isinstance(document, dict) and isinstance(document.get("shapes"), list)):
            raise InputError(f"{name} has no list of 'shapes', as LabelMe's files do")
        # The file's own stem is the image's, whatever either was called when it was saved.
        suffix = posixpath.splitext(image := str(document.get("imagePath")))[1]
        name = posixpath.splitext(member)[0] + suffix * (suffix_of(image) in IMAGE_SUFFIXES)
        height, width = (to_side(str(document.get(key))) for key in ("imageHeight", "imageWidth"))
        drawings.add_image(name, height, width, document)
        _add_shapes(document["shapes"], printable(path), drawings)
        request.progress.advance(1)
    return drawings.sheet([], Conventions(lists_all_images=False))


def _add_shapes(shapes: list[Any], source: str, drawings: Drawings) -> None:
    """Those that share a label and a group are one object."""
    objects = defaultdict(list)
    for index, shape in enumerate(shapes):
        place = f"{source}: shapes[{index}]"
        if not (isinstance(shape, dict) and isinstance(shape.get("label"), str | int)):
            raise InputError(f"{place} has no label")
        label, kind = str(shape["label"]), str(shape.get("shape_type") or "polygon")
        if label in _NO_CLASSES or kind not in _POINTS:
            drawings.skipped[label if label in _NO_CLASSES else kind] += 1
            continue
        group = index if shape.get("group_id") is None else str(shape["group_id"])
        objects[label, group].append((place, shape, _part(shape, kind, place, drawings)))
    for (label, _), members in objects.items():
        (place, first, _), parts = members[0], [part for _, _, part in members]
        score = None if drawings.request.is_ground_truth else first.get("score")
        score = None if score is None else to_number(str(score), "score", place)
        drawings.add(place, label, parts, None, score, first.get("difficult") is True, first)


def _part(shape: dict[str, Any], kind: str, place: str, drawings: Drawings) -> Any:
    try:
        points = np.array(shape.get("points"), np.float64)
    except (TypeError, ValueError, OverflowError):
        points = np.empty(0)
    is_sound = points.ndim == 2 and points.shape[1] == 2
    xs, ys = points.T.tolist() if is_sound else ([], [])  # NumPy is slow on so few
    is_sound = is_sound and all(map(math.isfinite, xs + ys))
    if not is_sound or (_POINTS[kind] and len(points) not in _POINTS[kind]):
        raise InputError(f"{place} is no {kind} with the points {show(shape.get('points'))}")
    if kind == "rectangle":
        return rectangle(min(xs), min(ys), max(xs), max(ys))
    if kind == "circle":
        return points[0] + math.dist(*points) * _CIRCLE
    if kind == "mask":
        left, top = points.min(axis=0) // 1
        return drawings.patch(_pixels(shape.get("mask"), place), left, top, place)
    return points


def _pixels(text: Any, place: str) -> np.ndarray:
    pillow = require("PIL.Image", "LabelMe's masks", "plot")
    try:
        with pillow.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as image:
            return np.asarray(image.convert("L"))
    except Exception:  # Pillow's decoder fails in many ways
        raise InputError(f"{place} has a mask that is no PNG in base64") from None
