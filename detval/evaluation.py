"""The road from two inputs to a Result."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from detval.core.matching import Matches, match
from detval.core.selection import narrow
from detval.diagnostics import diagnose
from detval.errors import Findings, emit_warnings
from detval.io import read_both, read_detections, read_ground_truth, require_attributes
from detval.io.columns import Detections, GroundTruth
from detval.io.origin import Origin
from detval.io.request import PLAINLY, READ_HELP, Reading, ReadOptions, Request
from detval.join import join
from detval.join.alignment import align
from detval.join.diverged import defuse
from detval.options import OPTIONS, make_settings
from detval.protocols import FIELDS, LIGHT_FIELDS
from detval.protocols.rules import Inputs
from detval.result import Result
from detval.settings import Settings
from detval.utils.parallel import thread_count
from detval.utils.validation import as_list

if TYPE_CHECKING:
    from detval.io.fields import Field


def read_and_score(
    gt: Any, dt: Any, settings: Settings, threads: int | None, findings: Findings,
    reading: Reading = PLAINLY,
) -> Result:  # fmt: skip
    """`evaluate` for callers that have their settings. The warnings are only kept, not issued."""
    threads = thread_count(threads)
    request = request_for(settings, threads, findings)
    inputs = Inputs(*read_both(gt, dt, request, reading, LIGHT_FIELDS), settings)
    ground_truth, detections, settings = align(
        *settings.protocol.prepare(inputs, findings), findings
    )
    unfiltered = join(ground_truth, detections, settings, threads, findings)
    dataset = settings.protocol.select(unfiltered, ground_truth, settings, threads, findings)
    matches = match(narrow(dataset, settings), settings, threads)
    # A result may be pickled, which a caller's `locate` need not be fit for.
    kept = replace(inputs.ground_truth, locator=None), replace(inputs.detections, locator=None)
    origin = kept[0].origin if isinstance(gt, GroundTruth) else Origin.of(gt, reading.shared)
    result = Result(matches, threads, findings, KeptInputs(*kept, origin, threads))
    diagnose(unfiltered, matches, ground_truth, detections, findings)
    return result


def request_for(settings: Settings, threads: int, findings: Findings) -> Request:
    return Request(settings.geometry.field, threads, findings, optional=settings.protocol.fields)


class KeptInputs(NamedTuple):
    """What a result goes back to, for the questions that its matches cannot answer."""

    ground_truth: GroundTruth
    detections: Detections
    origin: Origin | None
    threads: int

    def map_under(self, settings: Settings) -> float:
        quiet = Findings(trusting=True, is_heard=False)
        return read_and_score(self.ground_truth, self.detections, settings, self.threads, quiet).map

    def field(self, matches: Matches, name: str) -> "Field | None":
        """For each image or object of the dataset."""
        from detval.io import fields

        loaded = fields.with_field(self.ground_truth, self.origin, name, self.threads)
        # A protocol may repeat or drop objects, and the detections may add images.
        settings, quiet = matches.settings, Findings(trusting=True)
        inputs = settings.protocol.prepare(Inputs(loaded, self.detections, settings), quiet)
        return fields.field_for(matches.dataset, align(*inputs, quiet)[0], name)


def evaluate(gt: Any, detections: Any, *, threads: int | None = None, **options: Any) -> Result:
    """Scores detections against ground truth under the options below, and returns the `Result`.

    Args:
        gt: what `load_ground_truth` takes or returns.
        detections: what `load_detections` takes or returns.
        threads: by default, the CPUs that the process may use. Results do not depend on it.
        format, split, images, names, columns: as in `load_ground_truth`. The detections take
            `split`, `names` and `columns` too, where they need them.
        {options}

    Raises:
        InputError: the input is broken or ambiguous, or its boxes or labels are plainly misread.

    >>> round(evaluate("examples/gt.json", "examples/detections.json", max_dets=300).map, 3)
    0.486
    """
    reading = Reading(ReadOptions.of(**{key: options.pop(key, None) for key in READ_HELP}))
    result = read_and_score(gt, detections, make_settings(**options), threads, Findings(), reading)
    emit_warnings(result.warnings)
    return result


_HELP = "\n        ".join(f"{option.name}: {option.help}." for option in OPTIONS.values())
evaluate.__doc__ = evaluate.__doc__ and evaluate.__doc__.replace("{options}", _HELP)


def load_ground_truth(
    source: Any, *, format: str | None = None, split: str | None = None, images: Any = None,
    names: Any = None, columns: Any = None, attributes: Iterable[str] = (),
    threads: int | None = None,
) -> GroundTruth:  # fmt: skip
    """Reads ground truth once, into a `GroundTruth` for any evaluations of any geometry.

    Args:
        source: the path of a file or a folder in any format, or a data frame. COCO's may also be
            an open file, JSON as bytes, or the parsed dictionary.
        format: "coco", "yolo", "voc", "table", "cvat", "labelme" or "dota", if it is not to be
            recognised.
        split: which part of a data set to read; by default "val".
        images: the folder of the images, or a table of their file_name, width and height.
        names: the classes in order: a list, a mapping from labels, a names file or a data.yaml.
        columns: a title for each column where there is no header, or a mapping from roles to
            titles.
        attributes: other fields to keep, in the `attributes` of the result or of its `images`.
        threads: as in `evaluate`.

    >>> load_ground_truth("examples/gt.json", attributes=["width"]).images.attributes["width"][:2]
    array([640, 640])
    """
    request = _request(ReadOptions.of(format, split, images, names, columns), attributes, threads)
    ground_truth = read_ground_truth(source, request)
    require_attributes(ground_truth, request)
    emit_warnings(request.findings.warnings)
    return ground_truth


def load_detections(
    source: Any, *, format: str | None = None, split: str | None = None, images: Any = None,
    names: Any = None, columns: Any = None, attributes: Iterable[str] = (),
    threads: int | None = None,
) -> Detections:  # fmt: skip
    """Reads a model's results once, into `Detections`.

    Args:
        source: as in `load_ground_truth`, or a list of COCO's records, or an (N, 7) array of
            image_id, x, y, width, height, score, category_id.
        format, split, images, names, columns, attributes, threads: as in `load_ground_truth`.

    >>> load_detections([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 4, 3], "score": 0.9}])
    <Detections: 1 detection>
    """
    request = _request(ReadOptions.of(format, split, images, names, columns), attributes, threads)
    detections = read_detections(source, request)
    require_attributes(detections, request)
    detections.require(["bbox"], request.findings)
    emit_warnings(request.findings.warnings)
    return defuse(detections, "bbox", request.findings)


def _request(options: ReadOptions, attributes: Iterable[str], threads: int | None) -> Request:
    kept = tuple(map(str, as_list(attributes)))
    return Request(None, thread_count(threads), Findings(), kept, options, FIELDS)
