"""What to draw for an object or a detection. The report uses this too."""

from typing import Any

import numpy as np

from detval.core.dataset import Instances
from detval.core.matching import Matches
from detval.utils import parallel

_FARTHEST = 1e9
# Over COCO's 17 points: the nose, and then left and right eye, ear, shoulder and so on down.
_LEFT_SIDE = [(0, 1), (1, 3), (3, 5), (5, 7), (7, 9), (5, 11), (11, 13), (13, 15)]
_BODY = [*_LEFT_SIDE, *((a + (a > 0), b + 1) for a, b in _LEFT_SIDE), (5, 6), (11, 12)]
_STARTS_WITH_BODY = (17, 133)  # COCO and COCO-WholeBody


def bounded(coordinates: np.ndarray) -> np.ndarray:
    return coordinates.clip(-_FARTHEST, _FARTHEST)


def frames(matches: Matches, instances: Instances, rows: np.ndarray, threads: int) -> np.ndarray:
    """The xywh box around each row's shape, or its own box if the shape is empty."""
    hulls = matches.settings.geometry.hulls
    boxes = np.concatenate(
        parallel.over_rows(lambda p: hulls(instances, rows[p]), len(rows), threads)
    )
    empty = np.flatnonzero(boxes[:, 2] == 0)
    boxes[empty] = instances.boxes[rows[empty]]
    return bounded(np.nan_to_num(boxes, copy=False))


def skeletons(matches: Matches) -> tuple[list[Any], dict[int, list[Any]]]:
    """The pairs of points to join: usually, and for the classes that list their own."""
    count = matches.settings.geometry.point_count(matches.settings)
    listed = matches.dataset.categories.attributes.get("skeleton", ())
    own = {index: _links(one, count) for index, one in enumerate(listed)}
    return _BODY * (count in _STARTS_WITH_BODY), {k: links for k, links in own.items() if links}


def _links(listed: Any, count: int) -> list[Any]:
    """COCO numbers the points from 1, and some tools from 0."""
    try:
        links = np.array(listed, np.int64).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        return []
    links -= links.min(initial=1) > 0
    return links[((links >= 0) & (links < count)).all(axis=1)].tolist()
