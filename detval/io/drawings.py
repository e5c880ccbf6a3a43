"""Collects the shapes of a labelling tool, one object at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from detval._kernels.table import MASK_LIMITS, are_mask_sizes
from detval.core import mask_columns
from detval.core.annotations import Points
from detval.core.conventions import Conventions
from detval.core.ids import Ids
from detval.errors import InputError
from detval.io.class_names import Names
from detval.io.request import Request
from detval.io.shapes import to_segmentations
from detval.io.sheets import Sheet, kept_fields, to_labels, warn_of_skipped

_NO_POINTS = np.empty((0, 2))
_NO_BOX = (np.nan,) * 4


@dataclass(frozen=True)
class Places:
    places: list[object]

    def __call__(self, row: int) -> str:
        return str(self.places[row])


def rectangle(x1: float, y1: float, x2: float, y2: float) -> np.ndarray:
    return np.array((x1, y1, x2, y1, x2, y2, x1, y2)).reshape(4, 2)


class Drawings:
    def __init__(self, source: str, request: Request) -> None:
        self.source, self.request, self.skipped = source, request, Counter[str]()
        self.file_names: list[str] = []
        self.sizes: list[tuple[int, int]] = []
        self._rows: list[tuple[Any, ...]] = []
        self._fields: tuple[list[Any], list[Any]] = [], []  # of the images and of the objects

    def add_image(self, file_name: str, height: int, width: int, fields: Any) -> None:
        """The objects that follow are on it."""
        self.file_names.append(file_name)
        self.sizes.append((height, width))
        self._fields[0].append(self._kept(fields))

    def _kept(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {key: fields.get(key) for key in self.request.attributes}

    def add(
        self, place: object, label: str, parts: Sequence[Any], box: Any, score: float | None,
        difficult: bool, fields: Any,
    ) -> None:  # fmt: skip
        """A part is an outline [P, 2] or an RLE. By default the box is that around the parts."""
        outlines = [part for part in parts if not isinstance(part, dict)]
        mask: Any = [outline.ravel().tolist() for outline in outlines] if len(parts) > 1 else None
        if len(outlines) < len(parts):
            rles = [part for part in parts if isinstance(part, dict)]
            mask = self._united(rles, outlines)
            masks = to_segmentations([mask], 1)
            [(x, y, width, height)] = mask_columns.bounding_boxes(masks, None, 1)
            box = x, y, x + width, y + height
        elif box is None and len(outlines) > 1:
            box = *(points := np.vstack(outlines)).min(axis=0), *points.max(axis=0)
        polygon = outlines[0] if outlines and mask is None else _NO_POINTS
        image = len(self.file_names) - 1
        self._rows.append((image, place, label, box or _NO_BOX, polygon, mask, score, difficult))
        self._fields[1].append(self._kept(fields))

    def _united(self, rles: list[Any], outlines: list[np.ndarray]) -> Any:
        from detval.mask import from_polygons, merge

        rles += [from_polygons(one.ravel().tolist(), *self.sizes[-1]) for one in outlines]
        return merge(rles)

    def patch(self, pixels: np.ndarray, left: float, top: float, place: object) -> dict[str, Any]:
        """The RLE of the image in which these [H, W] pixels lie."""
        self.require_mask_size(place)
        (height, width), left, top = self.sizes[-1], round(left), round(top)
        pixels = pixels[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
        edges = np.diff(pixels.T != 0, axis=1, prepend=False, append=False)
        columns, rows = np.nonzero(edges)
        ends = (columns + min(max(left, 0), width)) * height + rows + min(max(top, 0), height)
        counts = np.diff(ends, prepend=0, append=height * width)
        return {"size": [height, width], "counts": counts.tolist()}

    def require_mask_size(self, place: object) -> None:
        if not are_mask_sizes(np.array(self.sizes[-1:]))[0]:
            raise InputError(f"{place} is a mask, so its image needs sides that are {MASK_LIMITS}")

    def sheet(self, listed: list[str], conventions: Conventions) -> Sheet:
        """`listed` has the classes in their order, if the tool keeps one."""
        warn_of_skipped(self.source, self.skipped, self.request.findings)
        columns: Any = zip(*self._rows, strict=True) if self._rows else [()] * 8
        images, places, labels, boxes, polygons, masks, scores, difficult = map(list, columns)
        points = Points.of(np.concatenate([_NO_POINTS, *polygons]), list(map(len, polygons)))
        corners = np.array(boxes, np.float64).reshape(-1, 4)
        own = {
            "bbox": np.where(np.isnan(corners), points.corners(), corners),
            "difficult": difficult,
        }
        of_images, own["attributes"] = (
            kept_fields(f, self.request.attributes) for f in self._fields
        )
        own |= {"poly": points} if len(points.points) else {}
        own |= {"segmentation": masks} if any(masks) else {}
        if None not in scores:
            own["score"] = scores
        elif not self.request.is_ground_truth and scores.count(None) < len(scores):
            raise InputError(f"{places[scores.index(None)]} has no score; each detection needs one")
        names: Names | None = None
        ids = to_labels(labels)
        if listed:
            names = dict(enumerate(dict.fromkeys([*listed, *labels])))
            indices = {name: index for index, name in names.items()}
            ids = Ids.of(map(indices.get, labels))
            conventions = conventions._replace(classes="indices")
        return Sheet(
            source=self.source, locate=Places(places), file_names=self.file_names,
            sizes=np.array(self.sizes, np.int32).reshape(-1, 2), images=np.array(images, np.int32),
            labels=ids, names=names, columns=own, image_attributes=of_images,
            conventions=conventions._replace(box_layout="xyxy", states_layout=True),
        )  # fmt: skip
