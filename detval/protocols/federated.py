"""Federated data sets, in which an image counts only for the classes that it was checked for."""

from dataclasses import replace

import numpy as np

from detval._kernels.lookup import KeyTable
from detval.core.dataset import Dataset, cell_keys
from detval.io.catalogues import IMAGE_LISTS
from detval.utils import parallel

NEGATIVE, NOT_EXHAUSTIVE = IMAGE_LISTS
WORDS = "An image counts only for the classes that it was checked for"


def keep_checked(
    dataset: Dataset, lists: tuple[str, ...], threads: int, keeps_empty: bool = False
) -> Dataset:
    """The detections that cover something, of classes that their image has objects of or lists."""
    objects, detections = dataset.objects, dataset.detections
    present = cell_keys(objects.images, objects.classes)[objects.in_scope()]
    cells = np.concatenate([present, *map(dataset.listed_cells, lists)])
    # A cell's value in the table is 0 if its detections count in full, 1 if it is not exhaustive.
    partial = np.zeros(len(cells), bool)
    if NOT_EXHAUSTIVE in dataset.listings:
        partial = np.isin(cells, dataset.listed_cells(NOT_EXHAUSTIVE))
    table, images = KeyTable(cells, partial.astype(np.int32)), detections.images.copy()
    exempt = np.empty(len(images), bool)

    def look_up(rows: slice) -> None:
        values = np.empty(len(images[rows]), np.int32)
        table.find(cell_keys(images[rows], detections.classes[rows]), values[:0], values)
        exempt[rows] = values == 1
        is_empty = False if keeps_empty else ~(detections.areas[rows] > 0)
        images[rows] |= -((values < 0) | is_empty).view(np.int8)

    parallel.over_rows(look_up, len(images), threads)
    detections = replace(detections, images=images, exempt=exempt)
    return replace(dataset, detections=detections, negatives=NEGATIVE)
