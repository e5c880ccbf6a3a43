"""The images with the most false positives and misses, and what to draw on each."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from detval.core.dataset import Instances
from detval.geometry import Geometry
from detval.plot.canvas import short
from detval.report.thumbnails import ImageFolder, NoThumbnail
from detval.result import Result
from detval.utils.table import Table
from detval.utils.text import format_value, printable

# From the tables' fates to the page's styles, the bottom layer first.
_KINDS = {"hit": "hit", "missed": "miss", "false alarm": "alarm"}
_MOST_OF_A_KIND = 200
_MOST_NAMES = 4
_FARTHEST = 1e6  # a browser may refuse a coordinate that is far beyond this


@dataclass(frozen=True)
class Shape:
    kind: str
    title: str
    box: list[float]  # x, y, width, height
    outline: list[list[float]]  # in its place, if there is one
    points: list[list[float]]


@dataclass
class Picture:
    counts: dict[str, Any]  # its row of `per_image`
    size: tuple[float, float]  # width, height
    shapes: list[Shape] = field(default_factory=list)
    classes: dict[str, str] = field(default_factory=dict)  # by kind
    notes: list[str] = field(default_factory=list)
    url: str | None = None


def worst_images(
    result: Result, min_score: float | None, iou: float, most: int, folder: ImageFolder | None
) -> list[Picture]:
    worst = [row for row in result.per_image(min_score, iou).rows(most) if row["fp"] + row["fn"]]
    if not worst:
        return []
    part = result.subset([row["image_id"] for row in worst])
    dataset = part._matches.dataset
    # A table may spell an integer id as text.
    sizes = dict(zip(map(str, part.image_ids), dataset.images.sizes.tolist(), strict=True))
    records = _by_image_and_fate(part.matches(min_score, iou), part.objects(min_score, iou))
    pictures = []
    for counts in worst:
        height, width = sizes[str(counts["image_id"])]
        picture = Picture(counts, (width, height))
        for fate, kind in _KINDS.items():
            instances = dataset.objects if fate == "missed" else dataset.detections
            rows = records[str(counts["image_id"]), fate]
            picture.classes[kind] = _commonest([row["name"] for row in rows])
            if len(rows) > _MOST_OF_A_KIND:
                picture.notes.append(
                    f"Only {_MOST_OF_A_KIND} of the {len(rows):,} marked {fate} are drawn."
                )
                rows = sorted(rows, key=lambda row: -row["score"])[:_MOST_OF_A_KIND]
            picture.shapes += _shapes(instances, rows, fate, result.settings.geometry)
        if folder is not None:
            _add_thumbnail(picture, folder, (width, height))
        if min(picture.size) <= 0:
            boxes = np.array([[0, 0, 1, 1], *(shape.box for shape in picture.shapes)])
            picture.size = tuple(((boxes[:, :2] + boxes[:, 2:]).max(axis=0) * 1.05).tolist())
        pictures.append(picture)
    return pictures


def _by_image_and_fate(*tables: Table) -> dict[tuple[str, str], list[dict[str, Any]]]:
    records = defaultdict(list)
    for table in tables:
        for row in table.rows():
            records[str(row["image_id"]), row["fate"]].append(row)
    return records


def _commonest(names: list[str]) -> str:
    counts = [(short(name), count) for name, count in Counter(names).most_common()]
    parts = [name if count == 1 else f"{name} ({count:,})" for name, count in counts[:_MOST_NAMES]]
    return ", ".join(parts + ["…"] * (len(counts) > _MOST_NAMES))


def _shapes(instances: Instances, records: list[Any], fate: str, geometry: Geometry) -> list[Shape]:
    rows, shapes = np.array([record["row"] for record in records], np.int32), []
    for record, outline in zip(records, geometry.outlines(instances, rows), strict=True):
        points = _bounded(outline)
        corners = (
            points
            if len(points)
            else _bounded(instances.boxes[record["row"]]).reshape(2, 2).cumsum(axis=0)
        )
        box = [*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist()]
        score = "" if fate == "missed" else f", score {format_value(record['score'])}"
        title = f"{fate}: {printable(record['name'])}{score}"
        drawn = (points.tolist() * is_so for is_so in (geometry.is_outlined, geometry.is_dotted))
        shapes.append(Shape(_KINDS[fate], title, box, *drawn))
    return shapes


def _bounded(coordinates: np.ndarray) -> np.ndarray:
    return np.nan_to_num(coordinates).clip(-_FARTHEST, _FARTHEST)


def _add_thumbnail(picture: Picture, folder: ImageFolder, listed: tuple[int, int]) -> None:
    try:
        thumbnail = folder.thumbnail(picture.counts["file_name"], listed)
    except NoThumbnail as reason:
        picture.notes.append(str(reason))
        return
    picture.url = thumbnail.url
    if min(listed) <= 0:
        picture.size = thumbnail.size
    elif thumbnail.size != listed:
        detections, expected = ("{} by {}".format(*size) for size in (thumbnail.size, listed))
        picture.notes.append(
            f"The file is {detections} pixels, but the ground truth says {expected}."
        )
