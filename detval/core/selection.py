"""Narrows a dataset to some of its images or classes, or merges its classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels.order import group_rows
from detval.core.annotations import Categories
from detval.core.dataset import UNKNOWN, Dataset
from detval.core.ids import Id, Ids
from detval.errors import InputError
from detval.settings import Settings
from detval.utils.text import more_like_it, show

_MERGED_CLASS = Categories(Ids.of([-1]), {"name": np.array(["all"], object)})


def narrow(dataset: Dataset, settings: Settings) -> Dataset:
    if (image_ids := settings.image_ids) is not None:
        dataset = keep_images(dataset, indices_of("image_ids", image_ids, dataset.images.ids))
    if (ids := settings.category_ids) is not None:
        dataset = keep_classes(dataset, indices_of("category_ids", ids, dataset.categories.ids))
    return merge_classes(dataset, with_unknown=ids is None) if settings.class_agnostic else dataset


def indices_of(option: str, wanted: tuple[Id, ...], listed: Ids) -> np.ndarray:
    """The ascending, distinct indices of the ids that an option names."""
    indices = listed.find(Ids.of(wanted))
    if len(unknown := np.flatnonzero(indices < 0)):
        raise InputError(
            f"{option} has {show(wanted[unknown[0]])}{more_like_it(len(unknown))}, which is "
            f"not among those that can be scored: {show(listed.tolist())}"
        )
    return np.flatnonzero(np.bincount(indices))


def keep_images(dataset: Dataset, kept: np.ndarray) -> Dataset:
    """The dataset with only the images at these indices, in this order."""
    sides = _renumbered(dataset, "images", kept, dataset.image_count)
    return replace(dataset, images=dataset.images.take(kept), **sides)


def keep_classes(dataset: Dataset, kept: np.ndarray) -> Dataset:
    """The dataset with only the classes at these indices, in this order."""
    sides = _renumbered(dataset, "classes", kept, dataset.class_count)
    return replace(dataset, categories=dataset.categories.take(kept), **sides)


def _renumbered(dataset: Dataset, column: str, kept: np.ndarray, count: int) -> dict[str, Any]:
    new_indices = np.full(count + 1, -1, np.int32)
    new_indices[kept] = np.arange(len(kept))
    sides: dict[str, Any] = {"objects": dataset.objects, "detections": dataset.detections}
    return {
        name: replace(side, **{column: new_indices[np.maximum(getattr(side, column), -1)]})
        for name, side in sides.items()
    }


def merge_classes(dataset: Dataset, with_unknown: bool) -> Dataset:
    """One class for all. Ties within an image still go by class, with unknown ones last."""

    def merged(instances: Any, with_unknown: bool) -> Any:
        classes = instances.classes
        if with_unknown:
            classes = np.where(classes == UNKNOWN, np.int32(dataset.class_count), classes)
        order = group_rows(classes, dataset.class_count + 1, instances.order)[0]
        return replace(instances, classes=np.minimum(classes, 0), order=order)

    objects, detections = merged(dataset.objects, False), merged(dataset.detections, with_unknown)
    return replace(dataset, categories=_MERGED_CLASS, objects=objects, detections=detections)
