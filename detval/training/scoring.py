"""The collected images -> a Result, by the same road as `detval.evaluate`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from detval.core.annotations import Detections, GroundTruth
from detval.core.ids import Id, Ids
from detval.diagnostics.coordinates import Trial, looks_healthy
from detval.diagnostics.target_format import warn_of_coarse_boxes
from detval.errors import Finding, Findings, counted
from detval.evaluation import read_and_score, resolve_threads
from detval.join.joining import join
from detval.result import Result
from detval.settings import Settings
from detval.training.batches import Batch
from detval.training.columns import distinct_labels, to_categories, to_detections, to_ground_truth


def score(
    batch: Batch,
    ids: Ids,
    ground_truth: GroundTruth | None,
    settings: Settings,
    threads: int | None,
    findings: Findings,
) -> Result:
    """`batch` comes from `Collection.distinct_images`. `findings` is trusting."""
    detections, box_format = to_detections(batch.predictions, ids), str(settings.box_format)
    if not len(ids):
        findings.warn("no images", "no images were given to update(), so AP is undefined")
    warn_of_coarse_boxes(batch.predictions, "predictions", box_format, findings)
    saw_all = ground_truth is None or len(ids) == len(ground_truth.images.ids)
    if settings.image_ids is not None or not saw_all:
        settings = replace(settings, image_ids=_images_to_score(ids, ground_truth, settings))
    if ground_truth is None:
        result = _score_on_targets(batch, ids, detections, settings, threads, findings)
    else:
        result = read_and_score(ground_truth, detections, settings, threads, findings)
    # The model did see the images that have no detections.
    beside_the_point = {"images without detections"} | (set() if len(ids) else {"no objects"})
    findings.found = [item for item in findings.found if item.kind not in beside_the_point]
    result.warnings = findings.warnings
    return result


def _images_to_score(
    ids: Ids, ground_truth: GroundTruth | None, settings: Settings
) -> tuple[Id, ...]:
    if settings.image_ids is None:
        return tuple(ids.tolist())
    wanted = Ids.of(settings.image_ids)
    if ground_truth is not None:
        wanted = ground_truth.images.ids.take(ground_truth.images.ids.find(wanted))
    return tuple(wanted.take(ids.find(wanted) >= 0).tolist())


def _score_on_targets(
    batch: Batch,
    ids: Ids,
    detections: Detections,
    settings: Settings,
    threads: int | None,
    findings: Findings,
) -> Result:
    """The classes are those of the targets and of the predictions."""
    assert batch.targets is not None
    box_format = str(settings.box_format)
    warn_of_coarse_boxes(batch.targets, "targets", box_format, findings)
    annotated = to_categories(distinct_labels(batch.targets.labels))
    known = [*annotated.ids.tolist(), *(settings.category_ids or ())]
    predicted = _predicted_classes(batch, len(annotated.ids), settings, findings)
    categories = to_categories(known + predicted)
    ground_truth = to_ground_truth(batch, ids, categories, box_format, findings)
    earlier = len(findings.found)
    result = read_and_score(ground_truth, detections, settings, threads, findings)
    own, later = findings.found[:earlier], findings.found[earlier:]
    if any(finding.kind == "target format" for finding in own):  # which explains the others
        later = [finding for finding in later if finding.kind != "box format"]
    findings.found = [*own, *map(_for_shared_format, later)]

    # Misnumbered labels show best beside only the classes that the targets have.
    summary, kinds = result._summary, {finding.kind for finding in findings.found}
    if (
        0 < len(annotated.ids) < len(categories.ids)
        and not (settings.class_agnostic or kinds & {"labels", "box format", "target format"})
        and not looks_healthy(settings, summary.recall, summary.objects)
    ):
        ground_truth = replace(ground_truth, categories=annotated)
        dataset = join(
            ground_truth, detections, settings, resolve_threads(threads), Findings(trusting=True)
        )
        Trial(dataset, detections, settings, findings).check_labels()
    return result


def _predicted_classes(
    batch: Batch, class_count: int, settings: Settings, findings: Findings
) -> list[Id]:
    labels, label_map = distinct_labels(batch.predictions.labels), settings.label_map
    if isinstance(label_map, Mapping):
        indices = Ids.of(label_map).find(Ids.of(labels)).tolist()
        mapped = np.array([*label_map.values(), None], object)[indices]
        classes = [
            new if at >= 0 else old for old, new, at in zip(labels, mapped, indices, strict=True)
        ]
        return [label for label in classes if isinstance(label, int)]
    if not isinstance(label_map, str):
        return [label + (label_map or 0) for label in labels]
    if labels and labels[-1] - labels[0] + 1 != class_count:
        findings.warn(
            "label map",
            f"label_map={label_map!r} numbers the {counted(class_count, 'class')} that the targets "
            f"have shown, but the labels run from {labels[0]} to {labels[-1]}; a class without "
            "targets shifts all later ones, so pass a mapping or the ground truth",
        )
    return []


def _for_shared_format(finding: Finding) -> Finding:
    if finding.kind != "box format":
        return finding
    remark = " (here box_format holds for predictions and targets, so write both in one format)"
    return replace(finding, message=finding.message + remark)
