"""A protocol as a value of independent parts. The defaults are COCO's."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any, Literal, NamedTuple

import numpy as np

from detval.core.accumulate import AP_RULES, APRule
from detval.core.dataset import Dataset
from detval.core.matching import Matches
from detval.core.summary import Extras, Row, precision_rows, recall_rows, rows_by_size
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth
from detval.settings import Option, Settings
from detval.utils.light_classes import dataclass

ALL = ("all", 0.0, 1e10)
SMALL, MEDIUM = ("small", 0.0, 32.0**2), ("medium", 32.0**2, 96.0**2)
LARGE = ("large", 96.0**2, 1e10)
ANY_SIZE = (("all", 0.0, np.inf),)


class Inputs(NamedTuple):
    ground_truth: GroundTruth
    detections: Detections
    settings: Settings


class Preparation(NamedTuple):
    """A rule that changes the inputs before they are joined."""

    words: str | None  # what it does, or None if it only says where the shapes are
    apply: Callable[[Inputs, Findings], Inputs]


class Selection(NamedTuple):
    """A rule that leaves out objects or detections."""

    words: str
    apply: Callable[[Dataset, GroundTruth, Settings, int, Findings], Dataset]


def usual_rows(settings: Settings) -> list[Row]:
    return precision_rows(settings) + recall_rows(settings) + rows_by_size(settings, "AR")


@dataclass(frozen=True)
class Protocol:
    name: str
    family: str = "regions"  # of the geometries that it scores
    only: tuple[str, ...] = ()  # of those, if not all; the first is then its default

    # What counts:
    iou_thresholds: tuple[float, ...] = tuple(np.linspace(0.5, 0.95, 10).tolist())
    max_dets: tuple[int, ...] = (1, 10, 100)
    area_ranges: tuple[tuple[str, float, float], ...] = (ALL, SMALL, MEDIUM, LARGE)
    ignored_fields: tuple[str, ...] = ("iscrowd",)
    counted_fields: tuple[str, ...] = ()  # flags that it disregards by design
    # A crowd absorbs the detections within it. A group does so too, and counts as one object.
    crowds: Literal["absorb", "ordinary", "deleted", "groups"] = "absorb"
    # A pose without labelled points is ignored, by its num_keypoints or its points, or is missed.
    bare_poses: Literal["num_keypoints", "points", "missed"] = "num_keypoints"
    drops_invisible: bool = False  # detections that have no point with a confidence above 0
    preparations: tuple[Preparation, ...] = ()
    selections: tuple[Selection, ...] = ()

    # Overlap and matching:
    counts_pixels: bool = False  # boxes include both ends, in the formats that say so
    float32: bool = False  # upright boxes and the thresholds
    rectangles: bool = False  # four corners stand for the least rectangle around them
    probiou: bool = False  # for those rectangles
    first_wins: bool = False  # among objects that overlap a detection alike
    is_strict: bool = False  # an overlap has to exceed the threshold
    best_only: bool = False  # a detection sees only its best object; ignored ones are reusable
    ap: APRule = AP_RULES["101-point"]

    # What it reads and reports:
    options: tuple[Option, ...] = ()  # its own
    defaults: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for a geometry's
    refused: tuple[str, ...] = ()  # options that make no sense under it
    check: Callable[[Settings], None] | None = None  # refuses values that make none
    fields: tuple[str, ...] = ()  # of the inputs, to keep as attributes where they are there
    image_lists: tuple[str, ...] = ()  # the lists of classes that each image has
    needs_image_lists: bool = True
    score_field: str = "score"  # ranks a detection that has it
    rows: Callable[[Settings], list[Row]] = usual_rows  # of the summary
    extras: Callable[[Matches, int], Extras] | None = None  # fills the rows that are no AP or AR

    def __reduce_ex__(self, version: Any) -> Any:
        """By name if that says it all, so that a stored pickle does not hold on to the parts."""
        from detval.protocols import find_protocol, named

        if self in named(self.name):
            return find_protocol, (self.name, self.family, next(iter(self.only), ""))
        return super().__reduce_ex__(version)

    def prepare(self, inputs: Inputs, findings: Findings) -> Inputs:
        for preparation in self.preparations:
            inputs = preparation.apply(inputs, findings)
        return inputs

    def select(
        self, dataset: Dataset, ground_truth: GroundTruth, settings: Settings, threads: int,
        findings: Findings,
    ) -> Dataset:  # fmt: skip
        for selection in self.selections:
            dataset = selection.apply(dataset, ground_truth, settings, threads, findings)
        return dataset
