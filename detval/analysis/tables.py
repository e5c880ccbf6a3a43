"""One row for each image, detection or object."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detval import parallel
from detval.analysis.outcomes import Outcomes
from detval.metrics.counts import Confusion
from detval.scene import Scene, Side, spans
from detval.table import Table

# Indexed by the fates in `outcomes`, with one more at the end.
_DETECTION_FATES = ("false alarm", "hit", "ignored", "over cap", "below score")
_OBJECT_FATES = ("ignored", "missed", "found")
_BOX_COLUMNS = ("x", "y", "width", "height")


def _pick(values: Sequence[Any], places: np.ndarray) -> list[Any]:
    return np.array(values, object).take(places).tolist()


def per_image(outcomes: Outcomes, cuts: np.ndarray) -> Table:
    scene, kept = outcomes.matches.scene, outcomes.kept(cuts)
    tp, fp = (
        np.bincount(outcomes.matches.ranked_images[at[kept[at]]], minlength=scene.image_count)
        for at in (outcomes.hits, outcomes.false_alarms)
    )
    objects = np.bincount(scene.truths.images[outcomes.objects], minlength=scene.image_count)
    order = np.argsort(tp - objects - fp, kind="stable")
    images = scene.images.take(order)
    return Table(
        image_id=images.ids.tolist(),
        file_name=images.file_names(),
        objects=objects[order],
        **Confusion(tp[order], fp[order], (objects - tp)[order]).columns(),
    )


def _whereabouts(scene: Scene, side: Side, rows: np.ndarray) -> dict[str, Any]:
    classes = side.classes.take(rows)
    return {
        "row": rows,
        "image_id": _pick(scene.images.ids.tolist(), side.images.take(rows)),
        "category_id": _pick(scene.categories.ids.tolist(), classes),
        "name": _pick(scene.categories.labels(), classes),
    }


def _boxes(side: Side, rows: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(_BOX_COLUMNS, side.boxes.take(rows, axis=0).T, strict=True))


def _object_ids(scene: Scene, rows: np.ndarray) -> list[Any]:
    ids = scene.truths.ids
    return [None] * len(rows) if ids is None else ids.take(rows).tolist()


def _overlaps(outcomes: Outcomes, rows: np.ndarray, truths: np.ndarray, threads: int) -> np.ndarray:
    """Of each detection row with the truth row beside it."""
    scene, settings = outcomes.matches.scene, outcomes.matches.settings
    cells = spans(np.arange(len(rows) + 1, dtype=np.int64))

    def measure(part: slice) -> np.ndarray:
        return scene.geometry(settings).pairs(truths, cells[part], rows, cells[part], 0)["overlap"]

    return np.concatenate(parallel.over_rows(measure, len(rows), threads))


def detection_table(outcomes: Outcomes, cuts: np.ndarray, threads: int) -> Table:
    scene, ranked_rows = outcomes.matches.scene, outcomes.matches.ranking.rows
    found, kept = scene.detections, outcomes.kept(cuts)
    rows = np.flatnonzero(found.in_scope())
    fates = np.empty(len(found.images), np.uint8)
    fates[ranked_rows] = np.where(kept, outcomes.fates, np.uint8(len(_DETECTION_FATES) - 1))

    stands = kept[outcomes.claimants]
    claimants, claimed = ranked_rows[outcomes.claimants[stands]], outcomes.claimed[stands]
    claims = np.full(len(found.images), -1, np.int32)
    claims[claimants] = np.arange(len(claimants))
    claims = claims.take(rows)

    def words() -> dict[str, Any]:
        return {
            **_whereabouts(scene, found, rows),
            "score": found.scores.take(rows),
            "fate": _pick(_DETECTION_FATES, fates.take(rows)),
            "object_id": _pick([*_object_ids(scene, claimed), None], claims),
        }

    def numbers() -> dict[str, Any]:
        overlaps = np.append(_overlaps(outcomes, claimants, claimed, threads), np.nan)
        return {"iou": overlaps.take(claims), **_boxes(found, rows)}

    # The lists need the GIL and the arrays do not, so they are built side by side.
    threads = parallel.threads_for(len(rows), threads)
    first, second = parallel.run(lambda build: build(), [words, numbers], threads)
    return Table(first | second)


def object_table(outcomes: Outcomes, cuts: np.ndarray) -> Table:
    scene = outcomes.matches.scene
    rows, stands = np.flatnonzero(scene.truths.in_scope()), outcomes.kept(cuts)[outcomes.hits]
    found = outcomes.hit_objects[stands]
    fates = np.zeros(len(scene.truths.images), np.uint8)
    fates[outcomes.objects] = _OBJECT_FATES.index("missed")
    fates[found] = _OBJECT_FATES.index("found")
    scores = np.full(len(fates), np.nan)
    scores[found] = outcomes.scores[outcomes.hits[stands]]
    return Table(
        **_whereabouts(scene, scene.truths, rows),
        object_id=_object_ids(scene, rows),
        fate=_pick(_OBJECT_FATES, fates[rows]),
        score=scores[rows],
        **_boxes(scene.truths, rows),
    )
