"""A protocol as a value of independent parts. The defaults are COCO's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from detval.core.accumulate import AP_RULES, APRule
from detval.core.dataset import Dataset
from detval.core.summary import Row, precision_rows, recall_rows, rows_by_size
from detval.errors import Findings
from detval.io.columns import GroundTruth
from detval.settings import Settings

ALL = ("all", 0.0, 1e10)
SMALL, MEDIUM = ("small", 0.0, 32.0**2), ("medium", 32.0**2, 96.0**2)
LARGE = ("large", 96.0**2, 1e10)


def _usual_rows(settings: Settings) -> list[Row]:
    return precision_rows(settings) + recall_rows(settings) + rows_by_size(settings, "AR")


def _everything(dataset: Dataset, *_: object) -> Dataset:
    return dataset


def _any_settings(settings: Settings) -> None:
    pass


@dataclass(frozen=True)
class Protocol:
    name: str
    family: str = "regions"  # of the geometries that it scores
    iou_thresholds: tuple[float, ...] = tuple(np.linspace(0.5, 0.95, 10).tolist())
    max_dets: tuple[int, ...] = (1, 10, 100)
    area_ranges: tuple[tuple[str, float, float], ...] = (ALL, SMALL, MEDIUM, LARGE)
    best_only: bool = False  # a detection sees only its best object; ignored ones are reusable
    ap: APRule = AP_RULES["101-point"]
    ignored_fields: tuple[str, ...] = ("iscrowd",)
    crowds: bool = True  # a crowd absorbs any number of the detections that lie within it
    counts_pixels: bool = False  # boxes include both ends, in the formats that say so
    image_lists: tuple[str, ...] = ()  # the lists of classes that each image must have
    select: Callable[[Dataset, GroundTruth, Settings, int, Findings], Dataset] = _everything
    rows: Callable[[Settings], list[Row]] = _usual_rows  # of the summary
    check: Callable[[Settings], None] = _any_settings  # refuses options that make no sense
