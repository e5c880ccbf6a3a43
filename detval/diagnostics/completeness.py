"""Signs that a score is lowered by detections that are missing, or objects that are there twice."""

import numpy as np

from detval.core.annotations import Images
from detval.core.repeats import repeated_rows
from detval.diagnostics.case import Case
from detval.join.sample import LOOSE
from detval.utils.text import counted, show

_GLIMPSE = 64  # rows, which nearly always settle it
_MOST_ROWS = 3_000
_HIGH_SCORE = 0.45  # a lower threshold is common, and costs little


def warn_of_doubled_objects(case: Case) -> None:
    objects, rows = case.dataset.objects, case.matches.cells.rows
    middle = rows[len(rows) // 2 :][:_GLIMPSE]
    if len(set(objects.areas[middle].tolist())) > 0.9 * len(middle) and len(rows) > _GLIMPSE:
        return
    rows = rows[case.counted]
    repeats = repeated_rows(objects, rows[objects.areas[rows] > 0], case.settings.geometry)
    if len(repeats) >= max(4, len(rows) / 10):
        case.findings.warn(
            "duplicate objects",
            f"{case.ground_truth.locate(repeats[0])} is an exact duplicate of an earlier "
            f"annotation ({len(repeats):,} of {counted(len(rows), 'object')}); each has to be "
            "found anew, so remove them if the ground truth is listed twice",
        )


def warn_of_high_scores(case: Case) -> None:
    scores = case.dataset.detections.scores
    if len(scores) < 20 or scores[:: len(scores) // _GLIMPSE + 1].min() < _HIGH_SCORE:
        return
    low, high = scores.min(), scores.max()
    if not _HIGH_SCORE <= low < high <= 1 or len(set(scores[:1000].tolist())) < 10:
        return
    # Scores that are high by nature thin out towards their lowest.
    lowest, next_lowest = np.histogram(scores, 5)[0][:2]
    found, objects = len(case.true_positives(LOOSE)[1]), int(case.counted.sum())
    if lowest >= max(2, next_lowest / 4) and 0.1 * objects < found < 0.95 * objects:
        case.findings.warn(
            "high scores",
            f"{case.detections.source}: the {len(scores):,} scores stop abruptly at {low:.3g}, and "
            f"{objects - found:,} of {counted(objects, 'object')} are missed; results that were "
            "cut at a confidence threshold understate AP, so keep them down to a score of 0.001",
        )


def warn_of_bare_images(case: Case) -> None:
    """Annotated images without any detection: most of them, or more than the model explains."""
    dataset, cells = case.matches.dataset, case.matches.cells
    spans = case.matches.ranking.cell_spans
    is_bare = np.zeros(dataset.image_count, bool)
    is_bare[cells.images] = True
    annotated = int(np.count_nonzero(is_bare))
    least = min(max(3, annotated / 50), (annotated + 1) / 2)
    # Cells that hold detections mostly settle it, without a pass over all the detections.
    is_bare[cells.images[spans[:, 1] > spans[:, 0]]] = False
    if np.count_nonzero(is_bare) < least or case.findings.has("image ids"):
        return
    unfiltered = case.dataset
    counts = np.bincount(unfiltered.detections.images + 1, minlength=unfiltered.image_count + 1)
    counts = counts[1:][unfiltered.images.ids.find(dataset.images.ids)]
    is_bare &= counts == 0
    if (bare := np.count_nonzero(is_bare)) < least:
        return
    if (
        2 * bare > annotated
        or _is_regular(dataset.images, is_bare)
        or _is_missing_shard(case, is_bare)
    ):
        case.findings.warn(
            "images without detections",
            f"{case.detections.source} has no detections for {bare:,} of "
            f"{counted(annotated, 'annotated image')}, such as image "
            f"{show(dataset.images.ids.at(int(is_bare.argmax())))}; their objects count as "
            f"missed, so {_likely_cause(case, is_bare)}, or pass image_ids to score the others",
            ("image_ids", None),
        )


def _is_regular(images: Images, is_bare: np.ndarray) -> bool:
    """Whether the bare images are a block or every nth, in order of id or in the list."""
    listed = is_bare if images.positions is None else is_bare[images.positions.argsort()]
    gaps = [np.diff(np.flatnonzero(marks)) for marks in (is_bare, listed)]
    return any(np.bincount(own).max() >= max(7, 0.8 * len(own)) for own in gaps)


def _is_missing_shard(case: Case, is_bare: np.ndarray) -> bool:
    """An image is bare by nature if all its objects are missed and nothing else is detected."""
    own, rows = case.matches.dataset.objects, case.matches.cells.rows[case.counted]
    objects = np.bincount(own.images[rows[own.areas[rows] > 0]], minlength=len(is_bare))
    miss = max(1 - len(case.true_positives(LOOSE)[1]) / max(objects.sum(), 1), 0.1)
    # Generously, since misses come together, as on a dark image.
    expected = 1.3 * _tidy_share(case) * (miss ** np.sqrt(objects[objects > 0])).sum()
    is_odd = np.count_nonzero(is_bare & (objects > 0)) >= expected + 2 * np.sqrt(expected) + 1
    return bool(is_odd and not case.findings.has("high scores"))


def _tidy_share(case: Case) -> float:
    """Of some images where something is found: those with no detection away from the objects."""
    images = case.dataset.detections.images
    is_sampled = np.zeros(case.dataset.image_count + 1, bool)
    is_sampled[images[case.pairs["detection"]]] = True
    rows = np.flatnonzero(is_sampled[images])
    rows = rows[np.argsort(images[rows], kind="stable")][:_MOST_ROWS].astype(np.int32)
    strays = np.setdiff1d(rows, case.sampler.pairs(rows, floor=0.1)["detection"])
    sampled, untidy = (len(set(images[some].tolist())) for some in (rows, strays))
    return (sampled - untidy + 0.5) / (sampled + 1)


def _likely_cause(case: Case, is_bare: np.ndarray) -> str:
    names = np.array(case.matches.dataset.images.file_names(), object)
    others = set(names[~is_bare]) - {""}
    if 2 * sum(name in others for name in names[is_bare]) > np.count_nonzero(is_bare):
        return (
            "see whether the ground truth is listed twice, since other images have their file_name"
        )
    return "see whether a shard or a rank's results are missing"
