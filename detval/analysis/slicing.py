"""An attribute -> the slice that each object and each detection belongs to."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from detval.analysis.bins import Groups, bin_numbers, check_bins, group_values
from detval.analysis.outcomes import Outcomes
from detval.core.dataset import Instances
from detval.core.matching import Matches
from detval.errors import InputError
from detval.io.fields import Field
from detval.io.side_table import field_of_table, open_side_table
from detval.protocols.rules import LARGE, MEDIUM, SMALL
from detval.utils.text import show
from detval.utils.validation import instance

_ASPECT_EDGES = (0.5, 0.8, 1.25, 2.0)


@dataclass(frozen=True, eq=False)
class Slicing:
    name: str
    labels: list[Any]
    objects: np.ndarray  # int32, by row: an index among the labels
    detections: np.ndarray | None  # likewise by position; None if each counts in every slice
    images: np.ndarray | None = None  # int32 [I], if the slices are whole images
    area_ranges: tuple[int, ...] = ()  # the evaluation's own, where the slices are those


def slice_by(
    outcomes: Outcomes, name: Any, table: Any, bins: Any, read_field: Callable[[str], Field | None]
) -> Slicing:
    instance("the attribute", name, str, "give the name of one")
    matches, bins = outcomes.matches, check_bins(bins)
    dataset = matches.dataset
    if table is not None:
        field = field_of_table(table, name, dataset.images, dataset.objects.ids)
    elif built_in := find_built_in(name):
        return built_in(outcomes, name, bins)
    elif (own := read_field(name)) is not None:
        field = own
    else:
        raise InputError(
            f"no image and no annotation has the field {show(name)}; give one that they have, a "
            f"table with that column, or one of {', '.join(BUILT_IN)}"
        )
    groups = group_values(field.values, bins, name)
    if field.of_images:
        return _of_images(matches, name, groups)
    return Slicing(name, groups.labels, groups.codes, None)


def tables_for(names: Sequence[str], table: Any) -> dict[str, Any]:
    """One table may serve several attributes: each gets it, read once, or None if it lacks it."""
    if table is None or not names:
        return dict.fromkeys(names)
    names = sorted(names, key=lambda name: find_built_in(name) is not None)
    frame = open_side_table(table, names)
    own = [name for name in names if name in frame.readers]
    if not own and not find_built_in(names[0]):  # it was meant for that one, whose error says so
        own = [names[0]]
    return {name: frame if name in own else None for name in names}


def _of_images(matches: Matches, name: str, groups: Groups) -> Slicing:
    codes = np.append(groups.codes, np.int32(-1))
    objects = codes[np.maximum(matches.dataset.objects.images, -1)]
    return Slicing(name, groups.labels, objects, codes.take(matches.ranked_images), groups.codes)


def _of_shapes(
    outcomes: Outcomes, name: str, measure: Callable[[Instances, np.ndarray], np.ndarray],
    bins: Any,
) -> Slicing:  # fmt: skip
    """A false positive goes by its own shape."""
    matches, dataset = outcomes.matches, outcomes.matches.dataset
    amounts = measure(dataset.objects, outcomes.objects)
    groups = bin_numbers(amounts, bins, measure(dataset.detections, matches.ranking.rows))
    objects = np.full(len(dataset.objects.images), -1, np.int32)
    objects[outcomes.objects] = groups.codes[: len(amounts)]
    return Slicing(name, groups.labels, objects, groups.codes[len(amounts) :])


def _require_pixels(matches: Matches, name: str) -> None:
    if matches.dataset.images.any_has("nominal size"):
        raise InputError(
            f"{name} needs the images' sizes; pass images, the folder that has them",
            ("images", None),
        )


def _size(outcomes: Outcomes, name: str, bins: Any) -> Slicing:
    matches, settings = outcomes.matches, outcomes.matches.settings
    _require_pixels(matches, name)
    if bins:
        return _of_shapes(outcomes, name, lambda side, rows: side.areas[rows], bins)
    own = sorted((one for one in settings.area_ranges if one[0] != "all"), key=lambda r: r[1:])
    are_apart = all(first[2] <= second[1] for first, second in pairwise(own))
    ranges = own if own and are_apart else [SMALL, MEDIUM, LARGE]

    def codes(areas: np.ndarray) -> np.ndarray:
        inside = [(low <= areas) & (areas <= high) for _, low, high in ranges]
        return np.select(inside, range(len(ranges)), len(ranges)).astype(np.int32)

    return Slicing(
        name,
        [*(label for label, _, _ in ranges), None],
        codes(matches.dataset.objects.areas),
        codes(matches.dataset.detections.areas).take(matches.ranking.rows),
        area_ranges=tuple(map(settings.area_ranges.index, ranges)) if ranges is own else (),
    )


def _aspect_ratio(outcomes: Outcomes, name: str, bins: Any) -> Slicing:
    _require_pixels(outcomes.matches, name)

    def measure(side: Instances, rows: np.ndarray) -> np.ndarray:
        boxes = outcomes.matches.settings.geometry.hulls(side, rows)
        with np.errstate(all="ignore"):
            return boxes[:, 2] / boxes[:, 3]

    return _of_shapes(outcomes, name, measure, bins or _ASPECT_EDGES)


def _objects_in_image(outcomes: Outcomes, name: str, bins: Any) -> Slicing:
    dataset = outcomes.matches.dataset
    counts = np.bincount(dataset.objects.images[outcomes.objects], minlength=dataset.image_count)
    return _of_images(outcomes.matches, name, group_values(counts, bins, name))


def _folder(outcomes: Outcomes, name: str, bins: Any) -> Slicing:
    paths = outcomes.matches.dataset.images.file_names()
    folders = [path and (posixpath.dirname(path.replace("\\", "/")) or ".") for path in paths]
    return _of_images(
        outcomes.matches, name, group_values(np.array(folders, object), bins or 0, name)
    )


BUILT_IN = {
    "size": _size,
    "aspect_ratio": _aspect_ratio,
    "objects_in_image": _objects_in_image,
    "folder": _folder,
}


def find_built_in(name: str) -> Callable[[Outcomes, str, Any], Slicing] | None:
    return BUILT_IN.get(name.lower().replace(" ", "_").replace("-", "_").removeprefix("object_"))
