"""The collected images -> a Result, by the same road as `detval.evaluate`."""

from dataclasses import replace
from itertools import compress

import numpy as np

from detval.core.annotations import Categories
from detval.core.dataset import UNKNOWN
from detval.core.ids import Id, Ids
from detval.core.names import WORDS, match_names
from detval.errors import Findings
from detval.evaluation import read_and_score
from detval.io.class_names import Names, to_categories
from detval.io.columns import Detections, GroundTruth
from detval.join.classes import mapped_labels
from detval.result import Result
from detval.settings import Settings
from detval.training.batches import Batch
from detval.training.coarse_boxes import warn_of_coarse_boxes
from detval.training.columns import split_formats, to_detections, to_ground_truth
from detval.training.labels import with_own_names
from detval.training.rotated_rows import warn_of_unscored
from detval.utils.text import counted

_FORMAT_FINDINGS = ("box format", "target format", "inverted targets")
_SHARED_FORMAT = (
    " (box_format holds for predictions and targets; where they differ, an Evaluator takes "
    "target_box_format too)"
)


def score(
    batch: Batch, ids: Ids, file: GroundTruth | None, settings: Settings, threads: int | None,
    findings: Findings, names: Names | None = None,
) -> Result:  # fmt: skip
    """`batch` comes from `Collection.distinct_images`. `findings` is trusting."""
    batch, settings = split_formats(batch, settings)
    if file is None and names is None:
        batch, names = with_own_names(batch, settings)
    detections = to_detections(batch.predictions, ids, settings)
    if file is not None and names is not None and not _are_unnumbered(detections, settings):
        detections = replace(detections, categories=to_categories(names, "names"))
    if not len(ids):
        findings.warn("no images", "no images were given to update(), so AP is undefined")
    for name, rows in (("predictions", batch.predictions), ("targets", batch.targets)):
        if rows is not None:
            box_format = rows.box_format or settings.box_format
            warn_of_coarse_boxes(rows.boxes, rows.box_types, name, box_format, findings)
            warn_of_unscored(rows, name, settings, findings)
    # A table has no row for an image in which nothing was found, so all of the file's count.
    if batch.is_partial and file is not None:
        return read_and_score(file, detections, settings, threads, findings)
    if settings.image_ids is not None or (file is not None and _is_part(ids, file)):
        settings = settings.changed(image_ids=_images_to_score(ids, file, settings))
    if file is None:
        result = _score_on_targets(batch, ids, detections, settings, threads, findings, names)
    else:
        result = read_and_score(file, detections, settings, threads, findings)
    # The model did see the images that have no detections.
    findings.forget("images without detections")
    if not len(ids):
        findings.forget("no objects")
    return result


def _are_unnumbered(detections: Detections, settings: Settings) -> bool:
    """For a label_map's sake, labels that are names have been left so."""
    return settings.label_map is not None and bool(detections.category_ids.names)


def _is_part(ids: Ids, file: GroundTruth) -> bool:
    return int(np.count_nonzero(file.images.ids.find(ids) >= 0)) < len(file.images.ids)


def _images_to_score(ids: Ids, file: GroundTruth | None, settings: Settings) -> tuple[Id, ...]:
    if settings.image_ids is None:
        return tuple(ids.tolist())
    wanted = Ids.of(settings.image_ids)
    if file is not None:
        wanted = file.images.ids.take(file.images.ids.find(wanted))
    return tuple(wanted.take(ids.find(wanted) >= 0).tolist())


def _score_on_targets(
    batch: Batch, ids: Ids, detections: Detections, settings: Settings, threads: int | None,
    findings: Findings, names: Names | None,
) -> Result:  # fmt: skip
    """The classes are those of the names, the targets and the predictions."""
    assert batch.targets is not None
    known = list(dict.fromkeys([*batch.targets.category_ids.unique().tolist(), *(names or ())]))
    predicted = _predicted_classes(detections, len(known), settings, findings)
    words = [label for label in known if isinstance(label, str)]
    if words:  # which the join finds in any case
        is_new = match_names(list(map(str, predicted)), np.full(len(predicted), -1), words, WORDS)
        predicted = list(compress(predicted, is_new == UNKNOWN))
    classes, *_ = Ids.of([*known, *(settings.category_ids or ()), *predicted]).distinct()
    texts = {}
    if names or words:
        called = [names.get(label, "") if names else str(label) for label in classes.tolist()]
        texts["name"] = np.array(called, object)
    ground_truth = to_ground_truth(batch, ids, Categories(classes, texts), settings, findings)
    result = read_and_score(ground_truth, detections, settings, threads, findings)
    if batch.targets.box_format is None:
        findings.found[:] = [
            replace(one, message=one.message + _SHARED_FORMAT)
            if one.kind in _FORMAT_FINDINGS
            else one
            for one in findings.found
        ]
    return result


def _predicted_classes(
    detections: Detections, class_count: int, settings: Settings, findings: Findings
) -> list[Id]:
    labels, label_map = detections.category_ids.unique().tolist(), settings.label_map
    if label_map is None:
        return labels
    if not isinstance(label_map, str):
        return [one for one in mapped_labels(labels, label_map) if isinstance(one, int)]
    if labels and labels[-1] - labels[0] + 1 != class_count:
        findings.warn(
            "label map",
            f"label_map={label_map!r} numbers the {counted(class_count, 'class')} that the targets "
            f"have shown, but the labels run from {labels[0]} to {labels[-1]}; a class without "
            "targets shifts all later ones, so pass a mapping or the ground truth",
        )
    return []
