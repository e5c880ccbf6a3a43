"""Narrows a scene to what the settings score: subsets, one merged class, LVIS's federation."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from detval._kernels.lookup import KeyTable
from detval._kernels.order import group_rows
from detval._kernels.table import LISTS_NEGATIVE, LISTS_NOT_EXHAUSTIVE
from detval.core.annotations import Categories, GroundTruth
from detval.core.dataset import Dataset, Instances
from detval.core.ids import Id, Ids
from detval.core.ranking import rank
from detval.errors import Findings, InputError, counted, more_like_it, show
from detval.io.loading import refuse_faults
from detval.join.classes import UNKNOWN
from detval.settings import Settings
from detval.utils import parallel

AnyInstances = TypeVar("AnyInstances", bound=Instances)

_MERGED_CLASS = Categories(Ids.of([-1]), ("all",), ("",))
_LISTS = {LISTS_NEGATIVE: "neg_category_ids", LISTS_NOT_EXHAUSTIVE: "not_exhaustive_category_ids"}


def narrow(
    dataset: Dataset,
    ground_truth: GroundTruth,
    settings: Settings,
    threads: int,
    findings: Findings,
) -> Dataset:
    if settings.protocol.federated:
        dataset = _federate(dataset, ground_truth, settings.max_dets[-1], threads, findings)
    if settings.image_ids is not None:
        dataset = keep_images(
            dataset, indices_of("image_ids", settings.image_ids, dataset.images.ids)
        )
    if settings.category_ids is not None:
        listed = dataset.categories.ids
        dataset = keep_classes(dataset, indices_of("category_ids", settings.category_ids, listed))
    if settings.class_agnostic:
        dataset = merge_classes(dataset, with_unknown=settings.category_ids is None)
    return dataset


def indices_of(option: str, wanted: tuple[Id, ...], listed: Ids) -> np.ndarray:
    """The ascending, distinct places of the ids that an option names."""
    indices = listed.find(Ids.of(wanted))
    if len(unknown := np.flatnonzero(indices < 0)):
        raise InputError(
            f"{option} has {show(wanted[unknown[0]])}{more_like_it(len(unknown))}, which is "
            f"not among those that can be scored: {show(listed.tolist())}"
        )
    return np.flatnonzero(np.bincount(indices))


def _renumber(instances: AnyInstances, column: str, kept: np.ndarray, count: int) -> AnyInstances:
    new_indices = np.full(count + 1, -1, np.int32)
    new_indices[kept] = np.arange(len(kept))
    changes: dict[str, Any] = {column: new_indices[np.maximum(getattr(instances, column), -1)]}
    return replace(instances, **changes)


def keep_images(dataset: Dataset, kept: np.ndarray) -> Dataset:
    """The scene with only the images at these places, in this order."""
    return Dataset(
        dataset.images.take(kept),
        dataset.categories,
        _renumber(dataset.objects, "images", kept, dataset.image_count),
        _renumber(dataset.detections, "images", kept, dataset.image_count),
    )


def keep_classes(dataset: Dataset, kept: np.ndarray) -> Dataset:
    """The scene with only the classes at these places, in this order."""
    return Dataset(
        dataset.images,
        dataset.categories.take(kept),
        _renumber(dataset.objects, "classes", kept, dataset.class_count),
        _renumber(dataset.detections, "classes", kept, dataset.class_count),
    )


def merge_classes(dataset: Dataset, with_unknown: bool) -> Dataset:
    """One class for all. Ties within an image still go by class, with unknown ones last."""

    def merge(instances: AnyInstances, with_unknown: bool) -> AnyInstances:
        classes = instances.classes
        if with_unknown:
            classes = np.where(classes == UNKNOWN, np.int32(dataset.class_count), classes)
        order = group_rows(classes, dataset.class_count + 1, instances.order)[0]
        return replace(instances, classes=np.minimum(classes, 0), order=order)

    return Dataset(
        dataset.images,
        _MERGED_CLASS,
        merge(dataset.objects, False),
        merge(dataset.detections, with_unknown),
    )


def _federate(
    dataset: Dataset, ground_truth: GroundTruth, limit: int, threads: int, findings: Findings
) -> Dataset:
    _check_federated_fields(ground_truth, findings)
    objects, detections = dataset.objects, dataset.detections
    objects = replace(objects, images=np.where(objects.areas > 0, objects.images, np.int32(-1)))
    images = _best_of_each_image(dataset, limit, threads, findings)

    # A cell's place in the table is 0 if its detections count in full, 1 if it is not exhaustive.
    def cell_keys(images: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return images.astype(np.int64) << 32 | classes.view(np.uint32)

    listings = (
        np.empty((0, 3), np.int32) if ground_truth.listings is None else ground_truth.listings
    )
    by_id = (
        ground_truth.images.ids.take(listings[:, 0]),
        ground_truth.categories.ids.take(listings[:, 1]),
    )
    objects = replace(objects, listings=(*by_id, listings[:, 2]))
    listed = cell_keys(listings[:, 0], listings[:, 1].copy())
    present = cell_keys(objects.images, objects.classes)[objects.in_scope()]
    cells = np.concatenate([present, listed[listings[:, 2] == LISTS_NEGATIVE]])
    partial = np.isin(cells, listed[listings[:, 2] == LISTS_NOT_EXHAUSTIVE])
    table, exempt = KeyTable(cells, partial.astype(np.int32)), np.empty(len(images), bool)

    def look_up(rows: slice) -> None:
        indices = np.empty(len(images[rows]), np.int32)
        table.find(cell_keys(images[rows], detections.classes[rows]), indices[:0], indices)
        exempt[rows] = indices == 1
        images[rows] |= -((indices < 0) | ~(detections.areas[rows] > 0)).view(np.int8)

    parallel.over_rows(look_up, len(images), threads)
    return replace(
        dataset, objects=objects, detections=replace(detections, images=images, exempt=exempt)
    )


def _best_of_each_image(
    dataset: Dataset, limit: int, threads: int, findings: Findings
) -> np.ndarray:
    """The detections' images, with -1 for all but each image's best."""
    detections = dataset.detections
    rows, starts = detections.by_image(dataset.image_count)
    images, overfull = detections.images.copy(), np.diff(starts) > limit
    if overfull.any():
        ranking = rank(rows, starts, detections.scores, images, None, threads)
        images[ranking.rows[ranking.ranks >= limit]] = -1
        objects = np.diff(dataset.objects.by_image(dataset.image_count)[1])
        if len(crowded := np.flatnonzero(overfull & (objects > limit))):
            findings.warn(
                "cap",
                f"image {show(dataset.images.ids.at(crowded[0]))} has {objects[crowded[0]]:,} objects, but "
                f"only its best {limit} detections count ({counted(len(crowded), 'image')}); raise "
                "max_dets to score them all",
            )
    return images


def _check_federated_fields(ground_truth: GroundTruth, findings: Findings) -> None:
    refuse_faults(ground_truth, _LISTS.values(), findings)
    for flag, name in _LISTS.items():
        if len(rows := np.flatnonzero(ground_truth.images.flags & flag == 0)):
            findings.refuse(
                "lvis fields",
                f"{ground_truth.source}: image {show(ground_truth.images.ids.at(rows[0]))}"
                f"{more_like_it(len(rows))} has no {name}, which protocol='lvis' needs; add the "
                "list, or use protocol='coco'",
            )
    frequencies = ground_truth.categories.frequencies
    if odd := [index for index, letter in enumerate(frequencies) if letter not in ("r", "c", "f")]:
        findings.warn(
            "lvis fields",
            f"{ground_truth.source}: category {show(ground_truth.categories.ids.at(odd[0]))}"
            f"{more_like_it(len(odd))} has frequency {show(frequencies[odd[0]])}, not 'r', 'c' or "
            "'f', so it is left out of APr, APc and APf",
        )
