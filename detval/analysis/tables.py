"""One row for each image, detection or object."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detval.analysis.outcomes import Outcomes
from detval.analysis.tide import ANY_OVERLAP, KINDS, classify, usual_background
from detval.core.dataset import NOMINAL_SIDE, Dataset, Instances, spans
from detval.geometry.base import Geometry
from detval.metrics.counts import Confusion
from detval.utils import parallel
from detval.utils.table import Table, of_one_type

# Indexed by the fates in `outcomes`, with one more at the end.
_DETECTION_FATES = ("false alarm", "hit", "ignored", "over cap", "below score")
_OBJECT_FATES = ("ignored", "missed", "found")
_BOX_COLUMNS = ("x", "y", "width", "height")


def pick(values: Sequence[Any], indices: np.ndarray) -> list[Any]:
    return np.array(of_one_type(values), object).take(indices).tolist()


def per_image(outcomes: Outcomes, min_scores: np.ndarray) -> Table:
    dataset, kept = outcomes.matches.dataset, outcomes.kept(min_scores)
    tp, fp = (
        np.bincount(outcomes.matches.ranked_images[at[kept[at]]], minlength=dataset.image_count)
        for at in (outcomes.true_positives, outcomes.false_positives)
    )
    objects = np.bincount(dataset.objects.images[outcomes.objects], minlength=dataset.image_count)
    order = np.argsort(tp - objects - fp, kind="stable")
    images = dataset.images.take(order)
    return Table(
        image_id=images.ids.tolist(),
        file_name=images.file_names(),
        objects=objects[order],
        **Confusion(tp[order], fp[order], (objects - tp)[order]).columns(),
    )


def whereabouts(dataset: Dataset, instances: Instances, rows: np.ndarray) -> dict[str, Any]:
    images, classes = instances.images.take(rows), instances.classes.take(rows)
    return {
        "row": rows,
        "image_id": pick(dataset.images.ids.tolist(), images),
        "file_name": pick(dataset.images.file_names(), images),
        "category_id": pick(dataset.categories.ids.tolist(), classes),
        "name": pick(dataset.categories.labels(), classes),
    }


def boxes_of(
    dataset: Dataset, instances: Instances, rows: np.ndarray, geometry: Geometry | None = None
) -> dict[str, np.ndarray]:
    """In pixels, or as fractions where the image's size is not known.

    With its `geometry`, a mask or a pose that was given without a box gets the one around it.
    """
    boxes = instances.boxes.take(rows, axis=0)
    if geometry is not None and (lacking := np.isnan(boxes[:, 0])).any():
        boxes[lacking] = geometry.hulls(instances, rows[lacking].astype(np.int32))
    if dataset.images.any_has("nominal size"):
        boxes[dataset.images.has("nominal size")[instances.images[rows]]] /= NOMINAL_SIDE
    return dict(zip(_BOX_COLUMNS, boxes.T, strict=True))


def object_ids(dataset: Dataset, rows: np.ndarray) -> list[Any]:
    """An id has the same type whichever others are among the rows."""
    if (ids := dataset.objects.ids) is None:
        return [None] * len(rows)
    return pick(ids.tolist(), rows) if ids.names else ids.take(rows).tolist()


def overlaps_of(
    outcomes: Outcomes, rows: np.ndarray, objects: np.ndarray, threads: int
) -> np.ndarray:
    """Of each detection row with the object row beside it."""
    cells = spans(np.arange(len(rows) + 1, dtype=np.int64))

    def measure(part: slice) -> np.ndarray:
        pairs = outcomes.matches.kernel().pairs(objects, cells[part], rows, cells[part], 0)
        return pairs["overlap"]

    return np.concatenate(parallel.over_rows(measure, len(rows), threads))


def detection_table(outcomes: Outcomes, min_scores: np.ndarray, threads: int) -> Table:
    dataset, ranked_rows = outcomes.matches.dataset, outcomes.matches.ranking.rows
    detections, kept = dataset.detections, outcomes.kept(min_scores)
    rows = np.flatnonzero(detections.in_scope())
    fates = np.empty(len(detections.images), np.uint8)
    fates[ranked_rows] = np.where(kept, outcomes.fates, np.uint8(len(_DETECTION_FATES) - 1))

    stands = kept[outcomes.claimants]
    claimants, claimed = ranked_rows[outcomes.claimants[stands]], outcomes.claimed[stands]
    claims = np.full(len(detections.images), -1, np.int32)
    claims[claimants] = np.arange(len(claimants))
    claims = claims.take(rows)

    def words() -> dict[str, Any]:
        return {
            **whereabouts(dataset, detections, rows),
            "score": detections.scores.take(rows),
            "fate": pick(_DETECTION_FATES, fates.take(rows)),
            "object_id": pick([*object_ids(dataset, claimed), None], claims),
        }

    def numbers() -> dict[str, Any]:
        overlaps = np.append(overlaps_of(outcomes, claimants, claimed, threads), np.nan)
        return {"iou": overlaps.take(claims), **boxes_of(dataset, detections, rows)}

    # The lists need the GIL and the arrays do not, so they are built side by side.
    builders = [words, numbers, lambda: _errors(outcomes, kept, rows, threads)]
    parts = parallel.run(lambda build: build(), builders, parallel.threads_for(len(rows), threads))
    table = Table()
    table.update(parts[0] | parts[1] | parts[2])  # without a look at each item: `pick` saw to those
    return table


def _errors(outcomes: Outcomes, kept: np.ndarray, rows: np.ndarray, threads: int) -> dict[str, Any]:
    """For these detection rows. All but the false positives have none."""
    dataset = outcomes.matches.dataset
    false = outcomes.false_positives[kept[outcomes.false_positives]]
    found = classify(outcomes, false, usual_background(outcomes.iou), threads, ANY_OVERLAP)
    indices = np.full(len(dataset.detections.images), -1, np.int32)
    indices[outcomes.matches.ranking.rows[false]] = np.arange(len(false))
    indices = indices.take(rows)
    nearest = np.append(found.nearest, np.int64(-1)).take(indices)
    every_id = object_ids(dataset, np.arange(len(dataset.objects.images)))
    classes = np.append(dataset.objects.classes, np.int64(-1)).take(nearest)
    return {
        "error": pick([*KINDS.values(), None], np.append(found.kinds, np.int64(-1)).take(indices)),
        "nearest_id": pick([*every_id, None], nearest),
        "nearest_name": pick([*dataset.categories.labels(), None], classes),
        "nearest_iou": np.append(found.overlaps, np.nan).take(indices),
    }


def object_table(outcomes: Outcomes, min_scores: np.ndarray) -> Table:
    dataset = outcomes.matches.dataset
    rows = np.flatnonzero(dataset.objects.in_scope())
    stands = outcomes.kept(min_scores)[outcomes.true_positives]
    found_objects = outcomes.found_objects[stands]
    fates = np.zeros(len(dataset.objects.images), np.uint8)
    fates[outcomes.objects] = _OBJECT_FATES.index("missed")
    fates[found_objects] = _OBJECT_FATES.index("found")
    scores = np.full(len(fates), np.nan)
    scores[found_objects] = outcomes.scores[outcomes.true_positives[stands]]
    return Table(
        **whereabouts(dataset, dataset.objects, rows),
        object_id=object_ids(dataset, rows),
        fate=pick(_OBJECT_FATES, fates[rows]),
        score=scores[rows],
        **boxes_of(dataset, dataset.objects, rows),
    )
