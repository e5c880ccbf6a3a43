"""Whether two evaluations can be compared: the same rules, on the same ground truth."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from detval.core.matching import Matches
from detval.errors import InputError
from detval.io.catalogues import with_more_images
from detval.options import OPTIONS
from detval.utils.text import show


def require_comparable(baseline: Matches, candidate: Matches) -> None:
    for (option, one), (_, other) in zip(_rules(baseline), _rules(candidate), strict=True):
        if one != other:
            raise InputError(
                f"the baseline was scored with {option} {show(one)} and the candidate with "
                f"{show(other)}; evaluate both with the same settings"
            )
    for (part, one), (_, other) in zip(_contents(baseline), _contents(candidate), strict=True):
        is_float = isinstance(one, np.ndarray) and one.dtype.kind == "f"
        if not (one == other if isinstance(one, list) else np.array_equal(one, other, is_float)):
            raise InputError(
                f"the baseline and the candidate differ in their {part}; evaluate both on the "
                "same ground truth, images and classes"
            )


def _rules(matches: Matches) -> Iterator[tuple[str, Any]]:
    settings = matches.settings
    yield from (pair for pair in settings.options.items() if OPTIONS[pair[0]].affects_score)
    yield "the recall grid", settings.recall_grid
    if settings.class_agnostic:  # the merged class no longer shows which went into it
        yield "category_ids", settings.category_ids and set(map(str, settings.category_ids))


def _contents(matches: Matches) -> Iterator[tuple[str, Any]]:
    """Classes without objects have no AP, so they are free to differ."""
    dataset, cells, objects = matches.dataset, matches.cells, matches.dataset.objects
    rows, sizes = cells.rows, np.diff(cells.starts[cells.class_cells])
    yield "images", list(map(str, dataset.images.ids.tolist()))
    yield "classes", list(map(str, dataset.categories.ids.take(sizes > 0).tolist()))
    yield "numbers of objects", sizes[sizes > 0]
    yield "objects' images", objects.images[rows]
    yield "crowds", objects.crowd[rows]
    yield "ignored objects", objects.ignored[rows]
    yield "objects' areas", objects.areas[rows]
    for noun, column in matches.settings.geometry.contents(objects, rows):
        yield f"objects' {noun}", column
    yield "image-level labels", sorted(dataset.listings)
    for name in sorted(dataset.listings):
        yield "classes", list(map(str, dataset.categories.ids.tolist()))
        yield name, np.unique(dataset.listed_cells(name))


def on_same_images(matches: Matches, other: Matches) -> Matches:
    """Each model may have shown images without objects that the other left no trace of."""
    own, theirs = matches.dataset.images, other.dataset.images
    extra = theirs.take(theirs.has("unlabelled") & (own.ids.find(theirs.ids) < 0))
    if not len(extra.ids):
        return matches
    images = with_more_images(own, extra.ids.tolist(), extra.file_names())
    indices = np.append(images.ids.find(own.ids), np.int32(-1))
    sides: dict[str, Any] = {k: getattr(matches.dataset, k) for k in ("objects", "detections")}
    sides = {
        k: replace(side, images=indices[np.maximum(side.images, -1)]) for k, side in sides.items()
    }
    cells = replace(matches.cells, images=indices[matches.cells.images])
    return replace(matches, dataset=replace(matches.dataset, images=images, **sides), cells=cells)
