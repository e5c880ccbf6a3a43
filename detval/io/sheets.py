"""What a format has read, before it is ground truth or detections."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from detval.core.annotations import Categories
from detval.core.box_formats import to_xywh
from detval.core.conventions import Conventions
from detval.core.ids import Id, Ids, loosely
from detval.core.names import distinct_stems
from detval.errors import Findings, InputError
from detval.io.class_names import Names, to_categories
from detval.io.columns import Detections, GroundTruth, Locator
from detval.io.records import SWAPPED
from detval.utils.text import counted, show

_OF_OBJECTS = ("area", "iscrowd", "ignore", "difficult")


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet:
    source: str
    locate: Locator
    file_names: list[str] | None  # of the images, or their stems
    image_ids: list[Id] | None = None  # by default the stems
    sizes: np.ndarray | None = None  # [I, 2]: height, width; 0 if unknown
    image_attributes: dict[str, Any] = field(default_factory=dict)
    images: np.ndarray  # each row's index among them
    labels: Ids
    names: Names | None = None  # of all classes, if the format lists them
    columns: dict[str, Any]  # the other arguments of `from_columns`, with boxes as written
    conventions: Conventions

    def ids(self) -> Ids:
        if self.image_ids is not None:
            return Ids.of(self.image_ids)
        return Ids.of(distinct_stems(self.file_names or []))

    def to_ground_truth(self) -> GroundTruth:
        ids, conventions, boxes = self.ids(), self.conventions, self.columns["bbox"]
        images = {"id": ids.tolist(), **self.image_attributes}
        if self.file_names is not None:
            images["file_name"] = self.file_names
        if self.sizes is not None:
            images["height"], images["width"] = self.sizes.T
        columns = {key: column for key, column in self.columns.items() if key != "score"}
        columns["bbox"] = to_xywh(boxes, conventions.box_layout or "xywh", None)
        categories = self._categories()
        if self.names is None and categories.ids.names:
            conventions = conventions._replace(classes="names")
        ground_truth = GroundTruth.from_columns(
            **self._common(ids), **columns, images=images, categories=categories
        )
        return replace(
            ground_truth,
            conventions=conventions._replace(has_areas="area" in columns),
            given_boxes=boxes if conventions.is_normalised else None,
        )

    def to_detections(self) -> Detections:
        if "score" not in self.columns and len(self.images):
            raise InputError(f"{self.source} has no scores; if it is ground truth, {SWAPPED}")
        ids, images, names = self.ids(), None, self.file_names
        if names is not None and self.sizes is not None:
            heights, widths = self.sizes.T
            images = {"id": ids.tolist(), "file_name": names, "height": heights, "width": widths}
        columns = {key: column for key, column in self.columns.items() if key not in _OF_OBJECTS}
        columns.setdefault("score", [])
        detections = Detections.from_columns(
            **self._common(ids), **columns, images=images,
            file_name=None if names is None else Ids.of(names).take(self.images),
            categories=None if self.names is None else self._categories(),
        )  # fmt: skip
        return replace(detections, conventions=self.conventions)

    def _common(self, ids: Ids) -> dict[str, Any]:
        return {
            "image_id": ids.take(self.images), "category_id": self.labels, "source": self.source,
            "locate": self.locate, "copy": False,
        }  # fmt: skip

    def _categories(self) -> Categories:
        if self.names is not None:
            return to_categories(self.names, self.source)
        labels = self.labels.unique().tolist()
        names = {label: label if isinstance(label, str) else "" for label in labels}
        return to_categories(names, self.source)


def to_labels(texts: list[str]) -> Ids:
    """Classes as they are spelled. If all are whole numbers, they are those."""
    labels = {text: loosely(text) for text in set(texts)}
    are_numbers = all(str(label) == text != label for text, label in labels.items())
    return Ids.of(map(labels.__getitem__, texts) if are_numbers else texts)


def warn_of_skipped(source: str, skipped: Counter[str], findings: Findings) -> None:
    """`skipped` counts the shapes of each kind."""
    if skipped:
        findings.warn(
            "skipped shapes",
            f"{source} has {counted(skipped.total(), 'shape')} that cannot be scored and so are "
            f"left out: {', '.join(f'{n:,} {show(kind)}' for kind, n in skipped.most_common(12))}",
        )
