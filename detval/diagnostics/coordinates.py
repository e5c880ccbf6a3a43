"""Spots detections that lie in other coordinates than their objects, by trying the ways back."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from detval.core.box_formats import BOX_FORMATS, LAYOUTS, is_normalised, looks_normalised, to_xywh
from detval.diagnostics.case import Case
from detval.diagnostics.evidence import merit
from detval.diagnostics.frames import fit_frames
from detval.diagnostics.shapes import misread_masks
from detval.diagnostics.trial import Reading, Trial

_CONVINCING = 0.3  # merit for each object within reach, beyond which nothing else is tried
_SPELLED = {"yxhw": " (y, x, height, width)", "yxyx": " (y, x, y, x)"}
# Whether the axes are swapped, and whether x and y then run backwards.
_ORIENTATIONS = {
    (False, True, False): "flipped left to right",
    (False, False, True): "flipped upside down",
    (False, True, True): "rotated by half a turn",
    (True, True, False): "rotated by a quarter turn anticlockwise",
    (True, False, True): "rotated by a quarter turn clockwise",
    (True, False, False): "transposed, with y, x for x, y",
    (True, True, True): "transposed and rotated by half a turn",
}


def check_coordinates(case: Case) -> bool:
    is_boxes, in_use = case.settings.geometry.field == "bbox", case.settings.box_format or "xywh"
    trial = Trial(case, case.rows, as_given=is_boxes)
    if not trial.sizes.any() and looks_normalised(trial.boxes):
        return False
    others = [layout for layout in LAYOUTS if layout != in_use and is_boxes]
    return _judge(
        case,
        trial,
        _formats(case, trial) if is_boxes else _encodings(case, trial),
        chain(_frames(trial), _orientations(trial)),
        chain.from_iterable(_frames_of_layout(case, trial, layout) for layout in others),
    )


def check_idle_boxes(case: Case) -> bool:
    if not len(rows := case.sampler.confident(case.detections.has("bbox"))):
        return False
    trial = Trial(case, rows, as_given=True)
    return _judge(case, trial, _formats(case, trial))


def _judge(case: Case, trial: Trial, *groups: Iterable[Reading]) -> bool:
    """Reports the best reading, if the evidence is enough. The likelier groups come first."""
    best, most, now = None, 0.0, merit(trial.pairs())
    for group in groups:
        for reading in group:
            if (own := merit(trial.pairs(reading)) * reading.favour) > most:
                best, most = reading, own
        if most >= 3 * now + _CONVINCING * min(len(trial.boxes), len(trial.objects)):
            break
    if best is None or (verdict := trial.weigh(best)) is None:
        return False
    # A stated format says that the user knows the coordinates.
    if "box_format" in case.settings.stated or best.is_slight:
        verdict = verdict._replace(is_certain=False)
    kind = "box format" if best.is_expected else "coordinates"
    verdict.report(case.findings, kind, case.detections.source, best.words, best.advice)
    return True


def _formats(case: Case, trial: Trial) -> Iterator[Reading]:
    def likely_formats(boxes: np.ndarray) -> tuple[str, ...]:
        return BOX_FORMATS if np.count_nonzero(boxes < 2) * 2 > boxes.size else LAYOUTS

    given = case.detections.boxes[trial.rows]
    for name in likely_formats(given):
        words = f"as {name}{_SPELLED.get(name, '')}; pass box_format={name!r}"
        if name != (case.settings.box_format or "xywh"):
            boxes = to_xywh(given, name, trial.sizes)
            yield Reading(words, boxes, None, ("box_format", name), is_expected=True, favour=1.2)
    x, y, third, fourth = given.T
    for order, columns in {
        "x, y, height, width": (x, y, fourth, third),
        "x1, x2, y1, y2": (x, third, y - x, fourth - third),
    }.items():
        words = f"as {order}; write them as x, y, width, height"
        yield Reading(words, np.stack(columns, axis=1, dtype=np.float64))
    for name in likely_formats(trial.objects)[1:]:
        words = f"if the ground truth's boxes are {name}; write those as xywh in pixels"
        objects = to_xywh(trial.objects, name, trial.object_sizes)
        yield Reading(words, None, objects, is_expected=True, favour=1.15)


def _encodings(case: Case, trial: Trial) -> Iterator[Reading]:
    for problem, boxes in misread_masks(case.dataset.detections, trial.rows):
        yield Reading(f"if their masks {problem}", boxes, favour=1.1)
    for problem, boxes in misread_masks(case.dataset.objects, trial.object_rows):
        yield Reading(f"if the ground truth's masks {problem}", None, boxes)


def _orientations(trial: Trial) -> Iterator[Reading]:
    edges = trial.sizes[:, ::-1]
    for (swaps, *mirrors), words in _ORIENTATIONS.items():
        boxes = trial.boxes[:, [1, 0, 3, 2]].copy() if swaps else trial.boxes.copy()
        boxes[:, :2] = np.where(mirrors, edges - boxes[:, :2] - boxes[:, 2:], boxes[:, :2])
        yield Reading(f"if they are taken to be {words}; undo that", boxes)
    margins = np.pad(edges.max(axis=1, keepdims=True) - edges, ((0, 0), (0, 2))) / 2
    words = "if the image is taken to be padded to a square, centred and not scaled; undo that"
    yield Reading(words, trial.boxes - margins)
    for x, y, ratios in (("width", "height", edges), ("height", "width", trial.sizes)):
        words = (
            f"if their x is taken to be scaled by {y} / {x} and their y by {x} / {y}; width and "
            "height were swapped where they were scaled"
        )
        yield Reading(words, trial.boxes * np.tile(ratios / ratios[:, ::-1], 2), favour=1.1)


def _frames(trial: Trial) -> Iterator[Reading]:
    """Either side may be the resized one. It is likelier that which fills the images less well."""
    blames_objects = _misfit(trial.objects, trial.object_sizes) > _misfit(trial.boxes, trial.sizes)
    yield from _undone_frames(trial, trial.boxes, "", "", 0.9**blames_objects)
    (ours, theirs), edges = trial.all_pairs, trial.sizes[:, ::-1]
    for frame in fit_frames(trial.boxes[ours], trial.objects[theirs], edges[ours]):
        words = (
            f"if the ground truth is taken to lie in another frame: {frame.describe(edges[0])}; "
            "scale it back to the image's own pixels, unless the detections were scaled twice"
        )
        favour = frame.favour * 0.9 ** (not blames_objects)
        yield Reading(
            words, frame.apply(trial.boxes, edges), favour=favour, is_slight=frame.is_slight
        )


def _frames_of_layout(case: Case, trial: Trial, layout: str) -> Iterator[Reading]:
    given = to_xywh(case.detections.boxes[trial.rows], layout, None)
    if np.count_nonzero(given[:, 2:] < 0) * 10 <= len(given):
        spelled = f"to be {layout}{_SPELLED.get(layout, '')} and "
        yield from _undone_frames(trial, given, spelled, f", and pass box_format={layout!r}", 0.9)


def _undone_frames(
    trial: Trial, boxes: np.ndarray, before: str, after: str, favour: float
) -> Iterator[Reading]:
    (ours, theirs), edges = trial.all_pairs, trial.sizes[:, ::-1]
    for frame in fit_frames(trial.objects[theirs], boxes[ours], edges[ours]):
        words = (
            f"if they are taken {before}to lie in another frame: {frame.describe(edges[0])}; scale "
            f"them back to the image's own pixels{after}"
        )
        undone = frame.undo(boxes, edges)
        yield Reading(words, undone, favour=favour * frame.favour, is_slight=frame.is_slight)


def _misfit(boxes: np.ndarray, sizes: np.ndarray) -> float:
    """How far the boxes' reach is from the edges of their images."""
    if not len(boxes):
        return 0
    reach = np.sort((boxes[:, :2] + boxes[:, 2:]) / sizes[:, ::-1], axis=0)[len(boxes) * 19 // 20]
    return float(np.nan_to_num(abs(np.log(reach / 0.95)).sum()))


def warn_if_normalised(case: Case) -> bool:
    """For what cannot be tried: images without sizes, and outlines that cover next to no pixel."""
    own = case.settings.geometry.hulls(case.dataset.detections, case.rows)
    has_sizes = case.dataset.images.sizes[case.dataset.detections.images[case.rows]].all()
    is_tiny = looks_normalised(own)
    if case.dataset.detections.masks:
        is_tiny = len(own) >= 4 and own.max() <= 2
    if not is_tiny or len(case.pairs) or is_normalised(case.settings.box_format):
        return False
    way_out = "give them in pixels" if has_sizes else "give the images a width and a height"
    case.findings.warn(
        "normalised",
        f"{case.detections.source}: all {len(own)} confident detections span at most a pixel or "
        f"two, and none fits an object; if they are normalised, {way_out}",
    )
    return True
