"""The road from two inputs to a Result."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from detval.core.annotations import Detections, GroundTruth
from detval.core.matching import match
from detval.core.selection import narrow
from detval.diagnostics.coordinates import looks_healthy
from detval.diagnostics.diagnose import diagnose
from detval.errors import Findings, emit_warnings
from detval.io.loading import read_detections, read_ground_truth, refuse_faults
from detval.join.diverged import defuse
from detval.join.joining import join
from detval.result import Result
from detval.settings import LabelMap, Settings, check_threads, make_settings
from detval.utils import parallel


def load_ground_truth(source: Any, *, threads: int | None = None) -> GroundTruth:
    """Reads COCO ground truth once, for any number of evaluations of any geometry.

    `source` is a path, an open file, JSON as bytes, or the parsed dictionary.
    """
    return read_ground_truth(source, None, resolve_threads(threads), Findings())


def load_detections(source: Any, *, threads: int | None = None) -> Detections:
    """Reads COCO results once.

    `source` is a path, an open file, JSON as bytes, the parsed list or dictionary, or an (N, 7)
    array of image_id, x, y, width, height, score, category_id.
    """
    findings = Findings()
    detections = read_detections(source, None, resolve_threads(threads), findings)
    refuse_faults(detections, ["bbox"], findings)
    return defuse(detections, False, findings)


def evaluate(
    gt: Any,
    detections: Any,
    *,
    iou_type: str = "bbox",
    protocol: str = "coco",
    iou_thresholds: ArrayLike | None = None,
    max_dets: float | Sequence[int] | None = None,
    area_ranges: Mapping[str, Sequence[float]] | None = None,
    image_ids: Iterable[Any] | None = None,
    category_ids: Iterable[Any] | None = None,
    class_agnostic: bool = False,
    box_format: str | None = None,
    label_map: LabelMap | None = None,
    sigmas: ArrayLike | None = None,
    use_ignore: bool = False,
    inclusive_pixels: bool = False,
    threads: int | None = None,
) -> Result:
    """Scores detections against ground truth.

    Args:
        gt: what `load_ground_truth` takes or returns.
        detections: what `load_detections` takes or returns.
        iou_type: "bbox", "segm" or "keypoints".
        protocol: "coco", "lvis", "voc07" (11-point AP) or "voc" (all-point AP).
        iou_thresholds: one or several, from 0 to 1.
        max_dets: the caps on detections per image and class. One number replaces the largest of
            the protocol's caps. mAP is taken at the largest.
        area_ranges: names mapped to (low, high) in square pixels. "all" is added if it is missing.
        image_ids, category_ids: score only these.
        class_agnostic: match across classes.
        box_format: how the detections' boxes are written: "xywh", "xyxy", "cxcywh" or "yxyx",
            with "-normalised" added for fractions of the image size.
        label_map: how the detections' labels become category ids: a mapping, an offset to add, or
            "contiguous" for classes numbered without gaps.
        sigmas: one for each keypoint, for a skeleton other than COCO's.
        use_ignore: honour the annotations' `ignore` flag under the COCO protocol.
        inclusive_pixels: boxes include both end pixels, as in the VOC devkit.
        threads: by default, the CPUs that the process may use. Results do not depend on it.

    Raises:
        InputError: the input is broken or ambiguous, or its boxes or labels are plainly misread.
    """
    settings = make_settings(
        iou_type=iou_type,
        protocol=protocol,
        iou_thresholds=iou_thresholds,
        max_dets=max_dets,
        area_ranges=area_ranges,
        image_ids=image_ids,
        category_ids=category_ids,
        class_agnostic=class_agnostic,
        box_format=box_format,
        label_map=label_map,
        sigmas=sigmas,
        use_ignore=use_ignore,
        inclusive_pixels=inclusive_pixels,
    )
    result = read_and_score(gt, detections, settings, threads, Findings())
    emit_warnings(result.warnings)
    return result


def resolve_threads(requested: Any) -> int:
    return parallel.thread_count(check_threads(requested))


def read_and_score(
    gt: Any, detections: Any, settings: Settings, threads: int | None, findings: Findings
) -> Result:
    """`evaluate` for callers that have their settings. The warnings are only kept, not issued."""
    threads = resolve_threads(threads)
    ground_truth = read_ground_truth(gt, settings.iou_type, threads, findings)
    dt = read_detections(detections, settings.iou_type, threads, findings)
    unfiltered = join(ground_truth, dt, settings, threads, findings)
    matches = match(
        narrow(unfiltered, ground_truth, settings, threads, findings), settings, threads
    )
    result = Result(matches, threads)
    healthy = looks_healthy(settings, result._summary.recall, result._summary.objects)
    diagnose(unfiltered, matches, ground_truth, dt, healthy, findings)
    result.warnings = findings.warnings
    return result
