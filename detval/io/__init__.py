"""Whatever users pass -> checked columns.

A format is a module in FORMATS with `recognises(given)`, and with `read_ground_truth(given,
request)`, `read_detections(given, request)` or both.
"""

from typing import Any

from detval.core.annotations import Annotations
from detval.errors import InputError
from detval.io import arrays, coco
from detval.io.columns import Detections, GroundTruth, Request

FORMATS = (arrays, coco)  # the first that recognises an input reads it


def read_ground_truth(given: Any, request: Request) -> GroundTruth:
    return _read("read_ground_truth", GroundTruth, given, request)


def read_detections(given: Any, request: Request) -> Detections:
    return _read("read_detections", Detections, given, request)


def _read(job: str, kind: type, given: Any, request: Request) -> Any:
    if not isinstance(given, Annotations):
        reader = next(one for one in FORMATS if hasattr(one, job) and one.recognises(given))
        return getattr(reader, job)(given, request)
    if not isinstance(given, kind):
        role = job.removeprefix("read_").replace("_", " ")
        raise InputError(f"{given!r} was passed as the {role}; the ground truth comes first")
    if request.attributes:
        raise InputError(f"{given!r} is already loaded, so it has no other fields to keep")
    return given
