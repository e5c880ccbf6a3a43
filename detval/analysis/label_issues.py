"""Likely mistakes in the ground truth, as a table."""

from typing import Any

import numpy as np

from detval.analysis.suspects import KINDS, WRONG_CLASS, Suspects, find_suspects
from detval.analysis.tables import boxes_of, object_ids, pick
from detval.core.matching import Matches
from detval.utils.table import Table

_EVIDENCE = (
    "{suggested} is detected where no object is labelled",
    "labelled {labelled}, but detected as {suggested}",
    "the detected {labelled} fits the label at only {measure} {overlap:.2f}",
    "overlaps {other} at {measure} {overlap:.2f}",
)


def label_issues(matches: Matches, threads: int) -> Table:
    return issue_table(matches, find_suspects(matches, threads))


def issue_table(matches: Matches, suspects: Suspects) -> Table:
    dataset = matches.dataset
    objects, detections = dataset.objects, dataset.detections
    is_labelled, is_detected = suspects.objects >= 0, suspects.positions >= 0
    object_rows = suspects.objects[is_labelled]
    detection_rows = matches.ranking.rows[suspects.positions[is_detected]]

    def merged(of_objects: Any, of_detections: Any, neither: Any) -> np.ndarray:
        """The object's value where there is an object, or else the detection's."""
        column = np.full(len(is_labelled), neither)
        column[is_detected] = of_detections
        if of_objects is not None:
            column[is_labelled] = of_objects
        return column

    images = dataset.images.take(
        merged(objects.images[object_rows], detections.images[detection_rows], -1)
    )
    boxes = [
        boxes_of(dataset, side, rows, matches.settings.geometry)
        for side, rows in ((objects, object_rows), (detections, detection_rows))
    ]
    names = [*dataset.categories.labels(), None]
    detected = merged(None, detections.classes[detection_rows], -1)
    labelled = pick(names, merged(objects.classes[object_rows], -1, -1))
    suggested = pick(names, np.where(suspects.kinds <= WRONG_CLASS, detected, -1))
    return Table(
        kind=pick(KINDS, suspects.kinds),
        image_id=images.ids.tolist(),
        file_name=images.file_names(),
        object_id=_ids(matches, suspects.objects),
        **{name: merged(boxes[0][name], boxes[1][name], np.nan) for name in boxes[0]},
        **{"class": labelled},
        suggested_class=suggested,
        suspicion=suspects.suspicion,
        score=merged(None, detections.scores[detection_rows], np.nan),
        iou=suspects.overlaps,
        evidence=_sentences(matches, suspects, labelled, suggested),
    )


def _ids(matches: Matches, rows: np.ndarray) -> list[Any]:
    ids = object_ids(matches.dataset, rows[rows >= 0])
    return pick([*ids, None], np.where(rows >= 0, np.cumsum(rows >= 0) - 1, -1))


def _sentences(
    matches: Matches, suspects: Suspects, labelled: list[Any], suggested: list[Any]
) -> list[str]:
    measure = matches.settings.overlap_name
    rows = zip(
        suspects.kinds.tolist(), labelled, suggested, suspects.overlaps.tolist(),
        _ids(matches, suspects.others), strict=True,
    )  # fmt: skip
    return [
        _EVIDENCE[kind].format(
            labelled=label, suggested=suggestion, measure=measure, overlap=overlap,
            other="another label" if other is None else f"object {other}",
        )
        for kind, label, suggestion, overlap, other in rows
    ]  # fmt: skip
