"""What a format has read, before it is ground truth or detections."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from detval._kernels.table import FIRST_NAME
from detval.core.annotations import Categories, Images
from detval.core.box_formats import to_xywh
from detval.core.conventions import Conventions
from detval.core.ids import Id, Ids, loosely
from detval.core.names import distinct_stems
from detval.errors import Findings, InputError
from detval.io.catalogues import to_attribute
from detval.io.class_names import Names, to_categories
from detval.io.columns import Detections, GroundTruth, Locator
from detval.io.records import SWAPPED
from detval.utils.caching import cached_property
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

    @cached_property
    def ids(self) -> Ids:
        if self.image_ids is not None:
            return Ids.of(self.image_ids)
        return Ids.of(distinct_stems(self.file_names or []))

    def to_ground_truth(self) -> GroundTruth:
        conventions, boxes = self.conventions, self.columns["bbox"]
        columns = {key: column for key, column in self.columns.items() if key != "score"}
        columns["bbox"] = to_xywh(boxes, conventions.box_layout or "xywh", None)
        categories, order = self._categories(), self.ids.distinct()[1]
        if self.names is None and categories.ids.names:
            conventions = conventions._replace(classes="names")
        ground_truth = GroundTruth.from_columns(
            **self._common(), **columns, images=self._images().take(order), categories=categories
        )
        return replace(
            ground_truth,
            conventions=conventions._replace(has_areas="area" in columns),
            given_boxes=boxes if conventions.is_normalised else None,
        )

    def to_detections(self) -> Detections:
        if "score" not in self.columns and len(self.images):
            raise InputError(f"{self.source} has no scores; if it is ground truth, {SWAPPED}")
        columns = {key: column for key, column in self.columns.items() if key not in _OF_OBJECTS}
        columns.setdefault("score", [])
        is_described = self.file_names is not None or self.sizes is not None
        detections = Detections.from_columns(
            **self._common(), **columns, images=self._images() if is_described else None,
            categories=None if self.names is None else self._categories(),
        )  # fmt: skip
        return replace(detections, conventions=self.conventions)

    def _images(self) -> Images:
        attributes = {name: to_attribute(own) for name, own in self.image_attributes.items()}
        images = replace(Images.of(self.ids, self.sizes), attributes=attributes)
        return images if self.file_names is None else images.named(self.file_names)

    def _common(self) -> dict[str, Any]:
        return {
            "image_id": self.ids.take(self.images), "category_id": self.labels,
            "source": self.source, "locate": self.locate, "copy": False,
        }  # fmt: skip

    def _categories(self) -> Categories:
        if self.names is not None:
            return to_categories(self.names, self.source)
        labels = self.labels.unique().tolist()
        names = {label: label if isinstance(label, str) else "" for label in labels}
        return to_categories(names, self.source)


def kept_fields(records: list[Mapping[str, Any]], keys: tuple[str, ...]) -> dict[str, list[Any]]:
    """A column for each of the keys that some record has."""
    columns = {key: [record.get(key) for record in records] for key in keys}
    return {key: own for key, own in columns.items() if own.count(None) < len(own)}


def to_labels(texts: list[Any]) -> Ids:
    """Classes as they are spelled. If all are whole numbers, they are those."""
    labels = Ids.of(list(map(str, texts)))
    numbers = list(map(loosely, labels.names))
    are_numbers = all(isinstance(n, int) for n in numbers) and len(set(numbers)) == len(numbers)
    return Ids.of(numbers).take(labels.keys - FIRST_NAME) if are_numbers else labels


def warn_of_skipped(source: str, skipped: Counter[str], findings: Findings) -> None:
    """`skipped` counts the shapes of each kind."""
    if skipped:
        findings.warn(
            "skipped shapes",
            f"{source} has {counted(skipped.total(), 'shape')} that cannot be scored and so are "
            f"left out: {', '.join(f'{n:,} {show(kind)}' for kind, n in skipped.most_common(12))}",
        )
