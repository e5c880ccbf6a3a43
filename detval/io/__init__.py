"""Whatever users pass -> checked columns."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from detval.core.annotations import Annotations
from detval.core.conventions import Conventions
from detval.errors import InputError
from detval.io.columns import Detections, GroundTruth
from detval.io.files import Probe
from detval.io.formats import find_format
from detval.io.origin import Origin
from detval.io.request import Reading, Request
from detval.utils import parallel, progress
from detval.utils.text import show

_SIDE_BY_SIDE_BYTES = 4 << 20


def read_both(
    gt: Any, dt: Any, request: Request, reading: Reading, light: tuple[str, ...]
) -> tuple[GroundTruth, Detections]:
    """Side by side, unless the detections are few or in memory: both would want the GIL."""
    loaded: list[GroundTruth] = []
    is_loaded, own = threading.Event(), replace(request.findings, found=[])

    def ground_truth() -> GroundTruth:
        try:
            asked = request._replace(optional=request.optional + light)
            loaded.append(read_ground_truth(gt, reading.of_ground_truth(asked)))
            return loaded[0]
        finally:
            is_loaded.set()

    def awaited() -> GroundTruth | None:
        is_loaded.wait()
        return next(iter(loaded), None)

    def detections() -> Detections | InputError:
        try:
            return read_detections(
                dt, reading.of_detections(request._replace(findings=own), awaited)
            )
        except InputError as error:
            return error  # the ground truth's goes first

    probe = Probe(dt)
    jobs: list[Callable[[], Any]] = [ground_truth, detections]
    is_large = probe.is_file and os.path.getsize(probe.path) >= _SIDE_BY_SIDE_BYTES
    if is_large and probe.head.startswith(("{", "[")):
        first, second = parallel.share_threads(jobs, request.threads)
    else:  # the other formats' readers leave cores idle, so they do not wait for a turn
        threads = request.threads if is_large or probe.is_folder else 1
        first, second = parallel.run(lambda job: job(), jobs, threads)
    request.findings.found += own.found
    if isinstance(second, InputError):
        raise second
    require_titles(first.conventions, second.conventions)
    return first, second


def require_titles(*sides: Conventions) -> None:
    """Each that `columns` has must be in one of the tables that share it."""
    lacked = [side.lacked_titles for side in sides if side.lacked_titles is not None]
    if lacked and (titles := frozenset.intersection(*lacked)):
        raise InputError(f"columns has the title {show(min(titles))}, which no input has")


def read_ground_truth(given: Any, request: Request) -> GroundTruth:
    options = request.options
    with progress.shown("Reading the ground truth") as counter:
        request = request._replace(is_ground_truth=True, progress=counter)
        ground_truth = _read(given, GroundTruth, request)
        if options.images is not None:
            from detval.io.image_files import with_images

            ground_truth = with_images(ground_truth, options.images, request)
    if options.names is not None:
        from detval.io.class_names import name_objects

        has_own = any(ground_truth.categories.names) and ground_truth.conventions.classes != "names"
        if not (request.is_shared and has_own):
            ground_truth = name_objects(ground_truth, options.names)
    # Only a path is kept, so that the caller can let go of a parsed document.
    if isinstance(given, str | os.PathLike):
        ground_truth = replace(ground_truth, origin=Origin.of(given, options))
    return ground_truth.in_pixels()


def read_detections(given: Any, request: Request) -> Detections:
    options = request.options
    with progress.shown("Reading the detections") as counter:
        request = request._replace(progress=counter)
        detections = _read(given, Detections, request)
        if options.images is not None:
            from detval.io.image_files import with_sizes

            detections = with_sizes(detections, request)
    if options.names is not None and not (request.is_shared and detections.categories):
        from detval.io.class_names import name_detections

        detections = name_detections(detections, options.names, request.ground_truth())
    return detections


def _read(given: Any, kind: type, request: Request) -> Any:
    role = "ground truth" if request.is_ground_truth else "detections"
    if isinstance(given, Annotations):
        if not isinstance(given, kind):
            raise InputError(f"{given!r} was passed as the {role}; the ground truth comes first")
        return given
    probe = Probe(given)
    loaded = (module := find_format(probe, request)).read(probe, request)
    if not isinstance(loaded, Annotations):
        name = module.__name__.rpartition(".")[2]
        loaded = replace(loaded, conventions=loaded.conventions._replace(format=name))
        loaded = loaded.to_ground_truth() if request.is_ground_truth else loaded.to_detections()
    return loaded


def require_attributes(loaded: Any, request: Request) -> None:
    kept = {*loaded.attributes, *getattr(loaded.images, "attributes", ())}
    if lacking := [key for key in request.attributes if key not in kept]:
        raise InputError(
            f"{loaded.source} has no image and no annotation with {show(lacking[0])} to keep"
        )
