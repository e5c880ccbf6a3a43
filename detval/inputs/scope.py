"""Narrows a scene to what the settings score: subsets, one merged class, LVIS's federation."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from detval import parallel
from detval._kernels.lookup import KeyTable
from detval._kernels.order import group_rows
from detval._kernels.table import LISTS_NEGATIVE, LISTS_NOT_EXHAUSTIVE
from detval.data import Categories, GroundTruth
from detval.errors import Findings, InputError, counted, more_like_it, show
from detval.ids import Id, Ids
from detval.inputs.linking import UNKNOWN
from detval.inputs.loading import refuse_faults
from detval.ranking import rank
from detval.scene import Scene, Side
from detval.settings import Settings

AnySide = TypeVar("AnySide", bound=Side)

_MERGED_CLASS = Categories(Ids.of([-1]), ("all",), ("",))
_LISTS = {LISTS_NEGATIVE: "neg_category_ids", LISTS_NOT_EXHAUSTIVE: "not_exhaustive_category_ids"}


def narrow(
    scene: Scene, truth: GroundTruth, settings: Settings, threads: int, findings: Findings
) -> Scene:
    if settings.protocol.federated:
        scene = _federate(scene, truth, settings.caps[-1], threads, findings)
    if settings.image_ids is not None:
        scene = keep_images(scene, places_of("image_ids", settings.image_ids, scene.images.ids))
    if settings.category_ids is not None:
        listed = scene.categories.ids
        scene = keep_classes(scene, places_of("category_ids", settings.category_ids, listed))
    if settings.class_agnostic:
        scene = merge_classes(scene, with_unknown=settings.category_ids is None)
    return scene


def places_of(option: str, wanted: tuple[Id, ...], listed: Ids) -> np.ndarray:
    """The ascending, distinct places of the ids that an option names."""
    places = listed.find(Ids.of(wanted))
    if len(unknown := np.flatnonzero(places < 0)):
        raise InputError(
            f"{option} has {show(wanted[unknown[0]])}{more_like_it(len(unknown))}, which is "
            f"not among those that can be scored: {show(listed.tolist())}"
        )
    return np.flatnonzero(np.bincount(places))


def _renumber(side: AnySide, column: str, kept: np.ndarray, count: int) -> AnySide:
    new_places = np.full(count + 1, -1, np.int32)
    new_places[kept] = np.arange(len(kept))
    changes: dict[str, Any] = {column: new_places[np.maximum(getattr(side, column), -1)]}
    return replace(side, **changes)


def keep_images(scene: Scene, kept: np.ndarray) -> Scene:
    """The scene with only the images at these places, in this order."""
    return Scene(
        scene.images.take(kept),
        scene.categories,
        _renumber(scene.truths, "images", kept, scene.image_count),
        _renumber(scene.detections, "images", kept, scene.image_count),
    )


def keep_classes(scene: Scene, kept: np.ndarray) -> Scene:
    """The scene with only the classes at these places, in this order."""
    return Scene(
        scene.images,
        scene.categories.take(kept),
        _renumber(scene.truths, "classes", kept, scene.class_count),
        _renumber(scene.detections, "classes", kept, scene.class_count),
    )


def merge_classes(scene: Scene, with_unknown: bool) -> Scene:
    """One class for all. Ties within an image still go by class, with unknown ones last."""

    def merge(side: AnySide, with_unknown: bool) -> AnySide:
        classes = side.classes
        if with_unknown:
            classes = np.where(classes == UNKNOWN, np.int32(scene.class_count), classes)
        order = group_rows(classes, scene.class_count + 1, side.order)[0]
        return replace(side, classes=np.minimum(classes, 0), order=order)

    return Scene(
        scene.images,
        _MERGED_CLASS,
        merge(scene.truths, False),
        merge(scene.detections, with_unknown),
    )


def _federate(
    scene: Scene, truth: GroundTruth, cap: int, threads: int, findings: Findings
) -> Scene:
    _check_federated_fields(truth, findings)
    truths, found = scene.truths, scene.detections
    truths = replace(truths, images=np.where(truths.areas > 0, truths.images, np.int32(-1)))
    images = _cap_images(scene, cap, threads, findings)

    # A cell's place in the table is 0 if its detections count in full, 1 if it is not exhaustive.
    def cell_keys(images: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return images.astype(np.int64) << 32 | classes.view(np.uint32)

    listings = np.empty((0, 3), np.int32) if truth.listings is None else truth.listings
    by_id = (truth.images.ids.take(listings[:, 0]), truth.categories.ids.take(listings[:, 1]))
    truths = replace(truths, listings=(*by_id, listings[:, 2]))
    listed = cell_keys(listings[:, 0], listings[:, 1].copy())
    present = cell_keys(truths.images, truths.classes)[truths.in_scope()]
    cells = np.concatenate([present, listed[listings[:, 2] == LISTS_NEGATIVE]])
    partial = np.isin(cells, listed[listings[:, 2] == LISTS_NOT_EXHAUSTIVE])
    table, exempt = KeyTable(cells, partial.astype(np.int32)), np.empty(len(images), bool)

    def look_up(rows: slice) -> None:
        places = np.empty(len(images[rows]), np.int32)
        table.find(cell_keys(images[rows], found.classes[rows]), places[:0], places)
        exempt[rows] = places == 1
        images[rows] |= -((places < 0) | ~(found.areas[rows] > 0)).view(np.int8)

    parallel.over_rows(look_up, len(images), threads)
    return replace(scene, truths=truths, detections=replace(found, images=images, exempt=exempt))


def _cap_images(scene: Scene, cap: int, threads: int, findings: Findings) -> np.ndarray:
    """The detections' images, with -1 for all but each image's best."""
    found = scene.detections
    rows, starts = found.by_image(scene.image_count)
    images, overfull = found.images.copy(), np.diff(starts) > cap
    if overfull.any():
        ranking = rank(rows, starts, found.scores, images, None, threads)
        images[ranking.rows[ranking.ranks >= cap]] = -1
        objects = np.diff(scene.truths.by_image(scene.image_count)[1])
        if len(cut := np.flatnonzero(overfull & (objects > cap))):
            findings.warn(
                "cap",
                f"image {show(scene.images.ids.at(cut[0]))} has {objects[cut[0]]:,} objects, but "
                f"only its best {cap} detections count ({counted(len(cut), 'image')}); raise "
                "max_dets to score them all",
            )
    return images


def _check_federated_fields(truth: GroundTruth, findings: Findings) -> None:
    refuse_faults(truth, _LISTS.values(), findings)
    for flag, name in _LISTS.items():
        if len(rows := np.flatnonzero(truth.images.flags & flag == 0)):
            findings.refuse(
                "lvis fields",
                f"{truth.source}: image {show(truth.images.ids.at(rows[0]))}"
                f"{more_like_it(len(rows))} has no {name}, which protocol='lvis' needs; add the "
                "list, or use protocol='coco'",
            )
    frequencies = truth.categories.frequencies
    if odd := [index for index, letter in enumerate(frequencies) if letter not in ("r", "c", "f")]:
        findings.warn(
            "lvis fields",
            f"{truth.source}: category {show(truth.categories.ids.at(odd[0]))}"
            f"{more_like_it(len(odd))} has frequency {show(frequencies[odd[0]])}, not 'r', 'c' or "
            "'f', so it is left out of APr, APc and APf",
        )
