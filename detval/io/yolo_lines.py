"""What the fields of YOLO's lines are: a class, a shape and, for a prediction, a score."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from detval.core.annotations import Points
from detval.core.box_formats import from_xywh, to_xywh
from detval.core.conventions import Conventions
from detval.core.ids import Ids
from detval.errors import InputError
from detval.io import roles
from detval.io.request import Request
from detval.io.sheets import warn_of_skipped
from detval.io.text_rows import TextRows

_MOST_FRACTION = 2  # shapes may reach past the image
_NO_SCORES = "and so no score to rank it by; predict again with save_conf=True"
_ENOUGH_ROWS = 3  # of one length, which polygons seldom are
_FRACTIONS = Conventions(box_layout="cxcywh", states_layout=True, is_normalised=True)


class Skeleton(NamedTuple):
    points: int
    values: int  # for each


class Shapes(NamedTuple):
    labels: Ids
    columns: dict[str, Any]
    conventions: Conventions


def read_objects(
    rows: TextRows, skeleton: Skeleton | None, has_yaml: bool, request: Request
) -> Shapes:
    if skeleton is None and request.options.format != "yolo-polygon":
        skeleton = _skeleton_of_labels(rows, has_yaml, request)
    lengths = rows.counts - 1
    if skeleton is None:
        hint = "; if the last is a score, these are predictions, which come second"
        is_odd = (lengths != 4) & ((lengths < 6) | (lengths % 2 == 1))
        problem = "has {fields}, but a box has 5 and a polygon an odd number from 7 up"
        rows.refuse(is_odd, problem + hint * bool((lengths[is_odd][:1] == 5).all()))
    return Shapes(_classes(rows), *_geometry(rows, lengths, skeleton, is_ground_truth=True))


def _classes(rows: TextRows) -> Ids:
    labels = rows.ids(0)
    rows.refuse(rows.field(0) < 0, "has a negative class")
    return labels


def _skeleton_of_labels(rows: TextRows, has_yaml: bool, request: Request) -> Skeleton | None:
    """Without a kpt_shape, a pose shows by its visibilities."""
    is_stated = request.options.format == "yolo-pose"
    if not len(rows) or ((count := int(rows.counts[0]) - 5) < 2 and not is_stated):
        return None
    is_uniform = bool((rows.counts == count + 5).all())
    if is_uniform and count % 3 == 0:
        thirds = rows.numbers(5, count)[:, 2::3]
        if count % 2 or np.isin(thirds, (0, 1, 2)).all():
            return Skeleton(count // 3, 3)
    if is_stated or (request.field == "keypoints" and count % 2 == 0):
        return Skeleton(max(count // 2, 1), 2)
    is_suspect = is_uniform and len(rows) >= 2 * _ENOUGH_ROWS and not has_yaml
    if is_suspect and count % 2 == 0 and count != 4:
        raise _polygon_or_pose(rows, "pass the data.yaml, or")
    return None


def _polygon_or_pose(rows: TextRows, way: str) -> InputError:
    return InputError(
        f"{rows.locate(0)}, like every line, has {rows.counts[0]} fields, which fit a polygon and "
        f"a pose alike; {way} format='yolo-polygon' or 'yolo-pose'",
        ("format", None),
    )


def _geometry(
    rows: TextRows, lengths: np.ndarray, skeleton: Skeleton | None, is_ground_truth: bool
) -> tuple[dict[str, Any], Conventions]:
    """`lengths` counts the fields of each row's shape."""
    columns: dict[str, Any] = {}
    if skeleton is not None:
        width = 4 + skeleton.points * skeleton.values
        problem = f"has {{fields}}, which do not fit a kpt_shape of {list(skeleton)}"
        rows.refuse(lengths != width, problem)
        points = rows.numbers(5, width - 4).reshape(len(rows), *skeleton)
        if is_ground_truth and skeleton.values == 2:
            points[(points < 0).any(axis=2)] = np.nan
        columns["keypoints"] = points
    boxes = rows.numbers(1, 4)
    is_polygon = (lengths > 4) & (skeleton is None)
    if is_polygon.any():
        columns["poly"] = polygons = rows.points(1, np.where(is_polygon, lengths // 2, 0))
        boxes[is_polygon] = _around(polygons.take(is_polygon))
    if boxes.size and max(boxes.max(), -boxes.min()) > _MOST_FRACTION:
        rows.refuse(
            (abs(boxes) > _MOST_FRACTION).any(axis=1),
            "has coordinates far beyond 1, but YOLO's are fractions of the image; for another "
            "layout, pass columns",
            "columns",
        )
    is_rotated = bool(len(rows) and is_polygon.all() and (lengths == 8).all())
    return columns | {"bbox": boxes}, _FRACTIONS._replace(is_rotated=is_rotated)


def _around(polygons: Points) -> np.ndarray:
    return from_xywh(to_xywh(polygons.corners(), "xyxy", None), "cxcywh")


def without_empty_outlines(rows: TextRows, source: str, request: Request) -> TextRows:
    """Ultralytics writes a line even for a mask of which no outline is left."""
    lengths = (2, 4, 6) if request.field == "segmentation" else (2, 4)
    if rows.counts.max(initial=0) < 8 or not (is_empty := np.isin(rows.counts, lengths)).any():
        return rows
    warn_of_skipped(source, Counter({"empty outline": int(is_empty.sum())}), request.findings)
    return rows.take(~is_empty)


def read_predictions(rows: TextRows, skeleton: Skeleton | None, request: Request) -> Shapes:
    counts = rows.counts
    rows.refuse(counts < 6, f"has {{fields}}, {_NO_SCORES}")
    problem = (
        "has a word in field 2; a class name with a space would be two fields, so use its index"
    )
    rows.refuse(bool(rows.words) and np.isnan(rows.field(1)) & (counts == 7), problem)
    if len(rows) and (counts == 6).all() and (other := _other_layout(rows)):
        return read_by_titles(rows, other, request)
    last = rows.number(counts - 1)
    is_id = (last >= 1) & (last == np.trunc(last))
    # A tracker's id follows the score. Beside other whole numbers, a 1 is no score either.
    is_tracked = is_id & bool((last[is_id] > 1).any())
    if skeleton is None and request.options.format != "yolo-polygon":
        skeleton = _skeleton_of_predictions(rows, counts - is_tracked, request)
    if skeleton is None:
        is_tracked |= is_id & (counts % 2 == 1)
    lengths = counts - 2 - is_tracked
    if skeleton is not None and len(rows):
        # Predicted points have a confidence, even where the labels have no visibility.
        values = 2 if lengths[0] - 4 in (2 * skeleton.points, 2 * skeleton.points - 1) else 3
        skeleton = skeleton._replace(values=values)
        is_short = lengths == 3 + skeleton.points * values
        skeleton = None if (lengths == 4).all() else skeleton
    else:
        is_short = lengths % 2 == 1
    problem = "ends in a whole number above 1, which is a track's id or a percentage, "
    rows.refuse(is_short & is_tracked, f"{problem}{_NO_SCORES}, or write scores from 0 to 1")
    rows.refuse(is_short, f"has {{fields}}, {_NO_SCORES}")
    columns, conventions = _geometry(rows, lengths, skeleton, is_ground_truth=False)
    return Shapes(_classes(rows), columns | {"score": rows.number(lengths + 1)}, conventions)


def _skeleton_of_predictions(
    rows: TextRows, counts: np.ndarray, request: Request
) -> Skeleton | None:
    is_stated = request.options.format == "yolo-pose" or request.field == "keypoints"
    if not len(counts) or (count := int(counts[0]) - 6) <= 0:
        return None
    if not is_stated:
        if (counts != count + 6).any() or count in (1, 3, 4):
            return None
        if count % 2 == 0:
            raise _polygon_or_pose(
                rows, "if save_conf was on, use --dt-format, or load_detections with"
            )
    if count % 3 == 0 or count % 3 == 2:  # the latter lacks its score
        return Skeleton((count + 1) // 3, 3)
    return Skeleton((count + 1) // 2, 2)


def _other_layout(rows: TextRows) -> Sequence[str] | None:
    """Other tools put the score second, or write pixels."""
    numbers = rows.take(np.arange(0, len(rows), len(rows) // 2_000 + 1)).numbers(1, 5)
    is_fraction = (abs(numbers) <= _MOST_FRACTION).mean(axis=0) > 0.9
    if not is_fraction[1:4].all():
        if is_fraction[0] == is_fraction[4]:
            return None
        box = ("bbox",) * 4
        return ("class", "score", *box) if is_fraction[0] else ("class", *box, "score")

    def share_outside(boxes: np.ndarray) -> float:
        return float((abs(boxes[:, :2] - 0.5) + boxes[:, 2:] / 2 > 0.52).any(axis=1).mean())

    as_yolo, score_second = share_outside(numbers[:, :4]), share_outside(numbers[:, 1:])
    if is_fraction.all() and as_yolo > 0.2 and as_yolo * len(numbers) >= 3 and score_second < 0.03:
        return "class", "score", "cx", "cy", "w", "h"
    return None


def read_by_titles(rows: TextRows, titles: Sequence[str], request: Request) -> Shapes:
    """With a title for each field. Four that are called bbox leave its layout open."""
    problem = f"has {{fields}}, but there are {len(titles)} columns"
    rows.refuse(rows.counts != len(titles), problem, "columns")
    found = roles.find_roles(titles, None, "columns")
    fields = {title: at for at, title in enumerate(titles)}
    source = rows.locate(0) if len(rows) else ""
    if "bbox" in titles:
        boxes, layouts = rows.numbers(list(titles).index("bbox"), 4), roles.PACKED
    else:
        box, layouts = roles.box_titles(found, titles, "columns")
        boxes = np.column_stack([rows.number(fields[title]) for title in box])
    columns = {"bbox": boxes}
    if "score" in found:
        columns["score"] = rows.number(fields[found["score"][0]])
    labels = Ids(np.zeros(len(rows), np.int64))
    if "class" in found:
        labels = rows.ids(fields[found["class"][0]])
    return Shapes(labels, columns, roles.box_conventions(boxes, layouts, None, source, request))
