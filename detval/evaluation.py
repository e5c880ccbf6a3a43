"""The road from two inputs to a Result."""

from collections.abc import Iterable
from typing import Any

from detval.core.matching import match
from detval.core.selection import narrow
from detval.diagnostics import diagnose
from detval.errors import Findings, emit_warnings
from detval.io import read_detections, read_ground_truth
from detval.io.columns import Detections, GroundTruth, Request
from detval.join import join
from detval.join.diverged import defuse
from detval.options import OPTIONS, make_settings
from detval.result import Result
from detval.settings import Settings
from detval.utils.parallel import thread_count
from detval.utils.validation import as_list


def read_and_score(
    gt: Any, dt: Any, settings: Settings, threads: int | None, findings: Findings
) -> Result:
    """`evaluate` for callers that have their settings. The warnings are only kept, not issued."""
    threads = thread_count(threads)
    request = Request(settings.geometry.field, threads, findings)
    ground_truth, detections = read_ground_truth(gt, request), read_detections(dt, request)
    unfiltered = join(ground_truth, detections, settings, threads, findings)
    dataset = settings.protocol.select(unfiltered, ground_truth, settings, threads, findings)
    matches = match(narrow(dataset, settings), settings, threads)
    result = Result(matches, threads, findings)
    diagnose(unfiltered, matches, ground_truth, detections, findings)
    return result


def evaluate(gt: Any, detections: Any, *, threads: int | None = None, **options: Any) -> Result:
    """Scores detections against ground truth under the options below, and returns the `Result`.

    Args:
        gt: what `load_ground_truth` takes or returns.
        detections: what `load_detections` takes or returns.
        threads: by default, the CPUs that the process may use. Results do not depend on it.
        {options}

    Raises:
        InputError: the input is broken or ambiguous, or its boxes or labels are plainly misread.

    >>> round(evaluate("examples/gt.json", "examples/detections.json", max_dets=300).map, 3)
    0.486
    """
    result = read_and_score(gt, detections, make_settings(**options), threads, Findings())
    emit_warnings(result.warnings)
    return result


_HELP = "\n        ".join(f"{option.name}: {option.help}." for option in OPTIONS.values())
evaluate.__doc__ = evaluate.__doc__ and evaluate.__doc__.replace("{options}", _HELP)


def load_ground_truth(
    source: Any, *, attributes: Iterable[str] = (), threads: int | None = None
) -> GroundTruth:
    """Reads COCO ground truth once, into a `GroundTruth` for any evaluations of any geometry.

    Args:
        source: a path, an open file, JSON as bytes, or the parsed dictionary.
        attributes: other fields to keep, in the `attributes` of the result or of its `images`.
        threads: as in `evaluate`.

    >>> load_ground_truth("examples/gt.json", attributes=["width"]).images.attributes["width"][:2]
    array([640, 640])
    """
    request = Request(None, thread_count(threads), Findings(), tuple(map(str, as_list(attributes))))
    return read_ground_truth(source, request)


def load_detections(
    source: Any, *, attributes: Iterable[str] = (), threads: int | None = None
) -> Detections:
    """Reads COCO results once, into `Detections`.

    Args:
        source: a path, an open file, JSON as bytes, the parsed list or dictionary, or an (N, 7)
            array of image_id, x, y, width, height, score, category_id.
        attributes, threads: as in `load_ground_truth`.

    >>> load_detections([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 4, 3], "score": 0.9}])
    <Detections: 1 detection>
    """
    request = Request(None, thread_count(threads), Findings(), tuple(map(str, as_list(attributes))))
    detections = read_detections(source, request)
    detections.require(["bbox"], request.findings)
    return defuse(detections, "bbox", request.findings)
