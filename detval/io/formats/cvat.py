"""CVAT's XML for images: boxes, polygons and masks."""

import math
import os
from collections import Counter
from xml.etree.ElementTree import Element

import numpy as np

from detval.core.conventions import Conventions
from detval.errors import InputError
from detval.io.drawings import Drawings, rectangle
from detval.io.files import Probe
from detval.io.request import Request
from detval.io.sheets import Sheet
from detval.io.splits import one_of_several
from detval.io.xml_files import Place, fields_of, read_xml, root_tag, to_number, to_side
from detval.utils.text import printable, show

_CORNERS = ("xtl", "ytl", "xbr", "ybr")


def recognises(probe: Probe, request: Request) -> bool:
    return any(root_tag(head) == "annotations" for head in probe.heads(".xml"))


def read(probe: Probe, request: Request) -> Sheet:
    probe.require_path("cvat")
    folder, members = probe.members(".xml")
    if len(members) != 1:
        raise InputError(f"{probe.name} holds {show(members)}; pass one of CVAT's XML files")
    path = os.path.join(folder, members[0])
    root, drawings = read_xml(path, "annotations"), Drawings(printable(path), request)
    if root.find("track") is not None:
        raise InputError(
            f"{Place(path, 'track', 0)} is a track of a video, whose frames have no file names; "
            "export the task as 'CVAT for images'"
        )
    subsets = {image.get("subset", "") for image in root.iterfind("image")} - {""}
    split, seen = one_of_several(path, subsets, request.options.split), Counter[str]()
    names = set[str]()
    for image in root.iterfind("image"):
        is_chosen = split in (None, image.get("subset"))
        if is_chosen:
            if not (name := image.get("name")):
                raise InputError(f"{Place(path, 'image', seen['image'])} has no name")
            if name in names:
                raise InputError(
                    f"{Place(path, 'image', seen['image'])} is the second image called "
                    f"{show(name)}; export the project's tasks one by one"
                )
            names.add(name)
            height, width = (to_side(image.get(side)) for side in ("height", "width"))
            drawings.add_image(name, height, width, image.attrib)
        for shape in image:
            if is_chosen:
                _add(shape, Place(path, shape.tag, seen[shape.tag]), drawings)
            seen.update(element.tag for element in shape.iter())
        seen["image"] += 1
    labels = [one for one in root.iterfind("meta/*/labels/label") if not one.findtext("parent")]
    return drawings.sheet([label.findtext("name", "") for label in labels], Conventions())


def _add(shape: Element, place: Place, drawings: Drawings) -> None:
    if shape.tag not in ("box", "polygon", "mask"):
        drawings.skipped[shape.tag] += 1
        return
    if not (label := shape.get("label")):
        raise InputError(f"{place} has no label")
    attributes = fields_of(shape)
    text = attributes.get("score") if not drawings.request.is_ground_truth else None
    parts, box = list[object](), None
    if shape.tag == "box":
        box = [to_number(shape.get(key), key, place) for key in _CORNERS]
        if degrees := to_number(shape.get("rotation", "0"), "rotation", place):
            parts, box = [_turned(rectangle(*box), math.radians(degrees))], None
    elif shape.tag == "polygon":
        pairs = [pair.partition(",")[::2] for pair in shape.get("points", "").split(";")]
        parts = [np.array([[to_number(n, "point", place) for n in pair] for pair in pairs])]
    else:
        parts = [_mask(shape, place, drawings)]
    is_difficult = str(attributes.get("difficult")).lower() in ("1", "true")
    score = None if text is None else to_number(text, "score", place)
    drawings.add(place, label, parts, box, score, is_difficult, attributes)


def _turned(corners: np.ndarray, angle: float) -> np.ndarray:
    """Clockwise about the centre."""
    centre, cos, sin = corners.mean(axis=0), math.cos(angle), math.sin(angle)
    return centre + (corners - centre) @ np.array([[cos, sin], [-sin, cos]])


def _mask(shape: Element, place: Place, drawings: Drawings) -> dict[str, object]:
    """The runs go row by row through a box."""
    drawings.require_mask_size(place)
    keys = ("left", "top", "width", "height")
    left, top, width, height = (int(to_number(shape.get(key), key, place)) for key in keys)
    runs = [int(to_number(run, "run", place)) for run in shape.get("rle", "").split(",")]
    fits = all(0 < a <= b + 1 for a, b in zip((height, width), drawings.sizes[-1], strict=True))
    if not fits or min(runs) < 0 or sum(runs) != width * height:
        raise InputError(f"{place} has runs that do not fill a box of {width} x {height} pixels")
    pixels = (np.arange(len(runs)) % 2 == 1).repeat(runs).reshape(height, width)
    return drawings.patch(pixels, left, top, place)
