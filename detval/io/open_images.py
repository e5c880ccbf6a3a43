"""The Open Images challenge's two side files: its hierarchy, and its image-level labels."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from detval.core.ids import Id, Ids, loosely
from detval.core.names import distinct_stems
from detval.errors import Findings, InputError
from detval.io import cells, roles
from detval.io.files import Probe
from detval.io.formats.table import open_table, required
from detval.io.json_text import parse_json
from detval.io.request import Request
from detval.io.sheets import to_labels
from detval.io.sources import Source, opened
from detval.utils.text import show


def read_hierarchy(name: str, given: Any) -> tuple[tuple[Id, Id], ...]:
    """Each class with each parent. The root is no class, and a Part is no kind of its whole."""
    with opened(given, name) as source:
        root = parse_json(source) if isinstance(source, Source) else source
    pairs, seen, pending = set[tuple[Id, Id]](), set[int](), list[Any]([(root, None)])
    while pending:
        node, parent = pending.pop()
        is_node = isinstance(node, Mapping) and isinstance(node.get("LabelName"), str | int)
        if not (is_node and isinstance(children := node.get("Subcategory", []), list)):
            raise InputError(f"{name} must nest LabelName and Subcategory, not {show(node)}")
        label = None if node is root else loosely(node["LabelName"])
        if label is not None and parent is not None:
            pairs.add((label, parent))
        if id(node) not in seen:
            seen.add(id(node))
            pending += [(child, label) for child in children]
    return tuple(sorted(pairs, key=str))


@dataclass(frozen=True)
class ImageLabels:
    """The image and the class of each. Two are equal if their checksums are."""

    positive: tuple[Ids, Ids] = field(compare=False, repr=False)
    negative: tuple[Ids, Ids] = field(compare=False, repr=False)
    checksum: int


def read_image_labels(name: str, given: Any) -> ImageLabels:
    frame = open_table(Probe(given), name, Request(None, 1, Findings()))
    found = roles.find_roles(list(frame.readers), None, name)
    if not found.keys() >= {"image_id", "class", "score"}:
        titles = show(list(frame.readers))
        raise InputError(
            f"{name} needs the columns ImageID, LabelName and Confidence, not {titles}"
        )
    images, classes = (required(frame, found[role][0]) for role in ("image_id", "class"))
    marks = cells.numbers(frame, found["score"][0])
    if len(odd := np.flatnonzero((marks != 0) & (marks != 1))):
        problem = f"has the Confidence {marks[odd[0]]:g}, but a verified label's is 0 or 1"
        raise InputError(f"{frame.locate(odd[0])} {problem}")
    image_ids = Ids.of(distinct_stems(list(map(str, images.values)))).take(images.codes)
    labels = to_labels(classes.values).take(classes.codes)
    checksum = zlib.crc32(repr((images.values, classes.values)).encode("utf-8", "replace"))
    for column in (image_ids.keys, labels.keys, marks == 1):
        checksum = zlib.crc32(column.tobytes(), checksum)
    positive, negative = (
        (image_ids.take(own), labels.take(own)) for own in (marks == 1, marks == 0)
    )
    return ImageLabels(positive, negative, checksum)
