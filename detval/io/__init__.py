"""Whatever users pass -> checked columns."""

from typing import Any

from detval.core.annotations import Annotations
from detval.errors import InputError
from detval.io.columns import Detections, GroundTruth
from detval.io.files import Probe
from detval.io.formats import find_format
from detval.io.request import Request
from detval.utils import progress
from detval.utils.text import show


def read_ground_truth(given: Any, request: Request) -> GroundTruth:
    options = request.options
    with progress.shown("Reading the ground truth") as counter:
        request = request._replace(is_ground_truth=True, progress=counter)
        ground_truth = _read(given, GroundTruth, request)
        if options.images is None and options.names is None:
            return ground_truth.in_pixels()
        from detval.io import class_names, image_files

        if options.images is not None:
            ground_truth = image_files.with_images(ground_truth, options.images, request)
    has_own = any(ground_truth.categories.names) and ground_truth.conventions.classes != "names"
    if options.names is not None and not (request.is_shared and has_own):
        ground_truth = class_names.name_objects(ground_truth, options.names)
    return ground_truth.in_pixels()


def read_detections(given: Any, request: Request) -> Detections:
    with progress.shown("Reading the detections") as counter:
        detections = _read(given, Detections, request._replace(progress=counter))
        if request.options.images is None and request.options.names is None:
            return detections
        from detval.io import class_names, image_files

        if request.options.images is not None:
            detections = image_files.with_sizes(detections, request._replace(progress=counter))
    if request.options.names is None or (request.is_shared and detections.categories):
        return detections
    return class_names.name_detections(detections, request.options.names, request.ground_truth)


def _read(given: Any, kind: type, request: Request) -> Any:
    role = "ground truth" if request.is_ground_truth else "detections"
    if isinstance(given, Annotations):
        if not isinstance(given, kind):
            raise InputError(f"{given!r} was passed as the {role}; the ground truth comes first")
        if request.attributes:
            raise InputError(f"{given!r} is already loaded, so it has no other fields to keep")
        return given
    probe = Probe(given)
    loaded = find_format(probe, request).read(probe, request)
    if not isinstance(loaded, Annotations):
        loaded = loaded.to_ground_truth() if request.is_ground_truth else loaded.to_detections()
    kept = {*loaded.attributes, *getattr(loaded.images, "attributes", ())}
    if lacking := [key for key in request.attributes if key not in kept]:
        raise InputError(
            f"{loaded.source} has no image and no annotation with {show(lacking[0])} to keep"
        )
    return loaded
