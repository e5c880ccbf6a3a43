"""LVIS, which is federated: an image counts only for the classes that it was checked for."""

from dataclasses import replace

import numpy as np

from detval._kernels.lookup import KeyTable
from detval.core.dataset import Dataset, cell_keys
from detval.core.ranking import rank
from detval.core.summary import Row, precision_rows, recall_rows, rows_by_size
from detval.errors import Findings, InputError
from detval.io.catalogues import IMAGE_LISTS
from detval.io.columns import GroundTruth
from detval.protocols.rules import Protocol
from detval.settings import Settings
from detval.utils import parallel
from detval.utils.text import counted, more_like_it, show

_NEGATIVE, _NOT_EXHAUSTIVE = IMAGE_LISTS
_FREQUENCIES = {"r": "rare", "c": "common", "f": "frequent"}


def _check(settings: Settings) -> None:
    if settings.class_agnostic:
        raise InputError("protocol='lvis' scores each class apart, so it cannot be class-agnostic")
    if len(limits := list(settings.max_dets)) > 1:
        raise InputError(f"protocol='lvis' takes one max_dets, per image, not {show(limits)}")


def _rows(settings: Settings) -> list[Row]:
    rows = precision_rows(settings)
    rows += [
        rows[0]._replace(key=f"AP{letter}", label=f"AP {word}", among=("frequency", letter))
        for letter, word in _FREQUENCIES.items()
    ]
    return rows + recall_rows(settings) + rows_by_size(settings, "AR")


def _select(
    dataset: Dataset,
    ground_truth: GroundTruth,
    settings: Settings,
    threads: int,
    findings: Findings,
) -> Dataset:
    _check_fields(ground_truth, findings)
    objects, detections = dataset.objects, dataset.detections
    objects = replace(objects, images=np.where(objects.areas > 0, objects.images, np.int32(-1)))
    images = _best_of_each_image(dataset, settings.max_dets[-1], threads, findings)
    dataset = replace(dataset, objects=objects, listings=ground_truth.listings)
    dataset = replace(dataset, negatives=_NEGATIVE)

    # A cell's value in the table is 0 if its detections count in full, 1 if it is not exhaustive.
    present = cell_keys(objects.images, objects.classes)[objects.in_scope()]
    cells = np.concatenate([present, dataset.listed_cells(_NEGATIVE)])
    partial = np.isin(cells, dataset.listed_cells(_NOT_EXHAUSTIVE))
    table, exempt = KeyTable(cells, partial.astype(np.int32)), np.empty(len(images), bool)

    def look_up(rows: slice) -> None:
        values = np.empty(len(images[rows]), np.int32)
        table.find(cell_keys(images[rows], detections.classes[rows]), values[:0], values)
        exempt[rows] = values == 1
        images[rows] |= -((values < 0) | ~(detections.areas[rows] > 0)).view(np.int8)

    parallel.over_rows(look_up, len(images), threads)
    return replace(dataset, detections=replace(detections, images=images, exempt=exempt))


def _best_of_each_image(
    dataset: Dataset, most: int, threads: int, findings: Findings
) -> np.ndarray:
    """The detections' images, with -1 for all but each image's best."""
    rows, starts = dataset.detections.by_image(dataset.image_count)
    images, overfull = dataset.detections.images.copy(), np.diff(starts) > most
    if overfull.any():
        ranking = rank(rows, starts, dataset.detections.scores, images, None, threads)
        images[ranking.rows[ranking.ranks >= most]] = -1
        objects = np.diff(dataset.objects.by_image(dataset.image_count)[1])
        if len(full := np.flatnonzero(overfull & (objects > most))):
            findings.warn(
                "cap",
                f"image {show(dataset.images.ids.at(full[0]))} has {objects[full[0]]:,} objects, "
                f"but only its best {most} detections count ({counted(len(full), 'image')}); raise "
                "max_dets to score them all",
                ("max_dets", None),
            )
    return images


def _check_fields(ground_truth: GroundTruth, findings: Findings) -> None:
    ground_truth.require(IMAGE_LISTS, findings)
    source, images, categories = ground_truth.source, ground_truth.images, ground_truth.categories
    for name in IMAGE_LISTS:
        if len(rows := np.flatnonzero(~images.has(name))):
            findings.refuse(
                "lvis fields",
                f"{source}: image {show(images.ids.at(rows[0]))}{more_like_it(len(rows))} has no "
                f"{name}, which protocol='lvis' needs; add the list, or use protocol='coco'",
            )
    letters = categories.attribute("frequency").tolist()
    if odd := [index for index, letter in enumerate(letters) if letter not in _FREQUENCIES]:
        findings.warn(
            "lvis fields",
            f"{source}: category {show(categories.ids.at(odd[0]))}{more_like_it(len(odd))} has "
            f"frequency {show(letters[odd[0]])}, not 'r', 'c' or 'f', so it is left out of APr, "
            "APc and APf",
        )


LVIS = Protocol(
    "lvis", max_dets=(300,), ignored_fields=("ignore",), crowds=False, image_lists=IMAGE_LISTS,
    select=_select, rows=_rows, check=_check,
)  # fmt: skip
