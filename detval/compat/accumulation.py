"""`evalImgs`, whoever made it -> the claims that the accumulator takes -> the `eval` arrays."""

from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from detval._kernels.entry_handles import plain
from detval._kernels.match import CLAIM
from detval.compat.identifiers import ZERO_MARK
from detval.compat.params import Layout
from detval.compat.run_warnings import ZERO_ID
from detval.core.accumulate import full_arrays
from detval.core.annotations import Categories, Images
from detval.core.dataset import Dataset, DetectionInstances, ObjectInstances
from detval.core.ids import Ids
from detval.core.matching import Lanes, Matches, lane_layout
from detval.core.ranking import find_cells, rank
from detval.errors import Findings, InputError
from detval.settings import NO_LIMIT, Settings


@dataclass(frozen=True, eq=False)
class _Group:
    """The entries of one class and area range, end to end."""

    objects: int
    scores: np.ndarray
    ranks: np.ndarray  # within the entry
    counted: np.ndarray  # bool: a false positive at some threshold
    claiming: np.ndarray  # bool: a true positive at some threshold, or a false one at only some
    excused: np.ndarray  # bool [T, claiming detections]: no false positive
    true_positives: np.ndarray  # bool [T, claiming detections]


def accumulate_entries(
    entries: list[Any],
    made: Layout,
    wanted: Layout,
    settings: Settings,
    threads: int,
    findings: Findings,
) -> dict[str, np.ndarray]:
    """`made` is how the entries are laid out. What they do not cover comes out as -1."""
    classes, ranges, images = (_indices(made[axis], wanted[axis]) for axis in range(3))
    _warn_of_changes(made, wanted, (classes, ranges, images), findings)
    images = [index for index in images if index >= 0]
    every_image = images == list(range(len(made.images)))
    groups = []
    for class_ in classes:
        for area_range in ranges:
            start = (class_ * len(made.ranges) + area_range) * len(made.images)
            row = entries[start : start + len(made.images)] if min(class_, area_range) >= 0 else []
            row = row if every_image or not row else [row[index] for index in images]
            groups.append(
                _gather(
                    list(filter(None, map(plain, filter(None, row)))),
                    len(wanted.thresholds),
                    findings,
                )
            )

    # Each group is accumulated as a class with one area range.
    max_dets = tuple(int(min(limit, NO_LIMIT)) for limit in wanted.max_dets)
    settings = settings.changed(max_dets=max_dets, area_ranges=settings.area_ranges[:1])
    groups = groups or [_gather([], len(wanted.thresholds), findings)]
    arrays = full_arrays(_to_matches(groups, settings, threads), threads, undefined=-1)
    for name, array in arrays.items():
        array[..., np.greater(wanted.max_dets, max(made.max_dets))] = -1
        shape = (*array.shape[:-3], len(classes), len(ranges), len(wanted.max_dets))
        arrays[name] = array[..., : len(classes) * len(ranges), :, :].reshape(shape)
    return arrays


def without_repeated_images(entries: list[Any], made: Layout) -> list[Any]:
    """For more entries than `made` has. They stay as they are unless repeats explain that."""
    if not made.size or len(entries) % made.rows:
        return entries
    table = np.fromiter(entries, object, len(entries)).reshape(made.rows, -1)
    samples = (plain(next(filter(None, column), None)) for column in table.T)
    ids = {column: entry.get("image_id") for column, entry in enumerate(samples) if entry}
    if (columns := made.columns_that_count(ids, table.shape[1])) is None:
        return entries
    kept = np.full((made.rows, len(made.images)), None)
    kept[:, : len(columns)] = table[:, columns]
    return kept.ravel().tolist()


def _indices(made: list[Any], wanted: list[Any]) -> list[int]:
    if made == wanted:
        return list(range(len(made)))
    indices = {key: index for index, key in enumerate(made)}
    return [indices.get(key, -1) for key in wanted]


def _warn_of_changes(made: Layout, wanted: Layout, indices: Any, findings: Findings) -> None:
    indices = (
        *indices,
        [i if limit in made.max_dets else -1 for i, limit in enumerate(wanted.max_dets)],
    )
    if any(axis != list(range(len(axis))) for axis in indices):
        findings.warn(
            "changed params",
            "catIds, areaRng, imgIds or maxDets changed after evaluate(); pycocotools then reads "
            "other entries than those asked for, so its numbers differ from these. What was not "
            "evaluated is left out",
        )
    if made.thresholds != wanted.thresholds:
        findings.warn(
            "changed thresholds",
            "iouThrs changed after evaluate(), but the matches are those at the earlier "
            "thresholds; call evaluate() again",
        )


def _gather(entries: list[Any], thresholds: int, findings: Findings) -> _Group:
    def joined(key: str, start: np.ndarray) -> np.ndarray:
        return np.concatenate([start, *map(itemgetter(key), entries)], axis=-1)

    try:
        entries = [_with_id_zero(e) if 0 in e.get("gtIds", ()) else e for e in entries]
        score_lists = list(map(itemgetter("dtScores"), entries))
        counts = np.fromiter(map(len, score_lists), np.int64, len(entries))
        scores = np.fromiter(chain.from_iterable(score_lists), np.float64, counts.sum())
        scores[np.isnan(scores)] = -np.inf
        marks = joined("dtMatches", np.empty((thresholds, 0)))
        ignored = joined("dtIgnore", np.empty((thresholds, 0), bool)).astype(bool, copy=False)
        gt_ignored = np.concatenate([[], *filter(len, map(itemgetter("gtIgnore"), entries))])
        if not marks.shape == ignored.shape == (thresholds, len(scores)):
            raise ValueError("their lengths differ")
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"each of evalImgs must be None, or a dict with D dtScores, {thresholds} x D dtMatches "
            f"and dtIgnore (a row for each of iouThrs), and gtIgnore ({error!r})"
        ) from None
    matched = marks != 0
    excused, true_positives = matched | ignored, matched & ~ignored
    counted = ~excused.all(axis=0)
    claiming = true_positives.any(axis=0) | (counted & excused.any(axis=0))
    if ((marks[:, claiming] == ZERO_MARK) & true_positives[:, claiming]).any():
        findings.warn("id 0", ZERO_ID)
    ranks = np.arange(len(scores)) - np.repeat(np.cumsum(counts) - counts, counts)
    return _Group(
        int(np.count_nonzero(gt_ignored == 0)), scores, ranks.astype(np.int32),
        counted, claiming, excused[:, claiming], true_positives[:, claiming],
    )  # fmt: skip


def _with_id_zero(entry: dict[str, Any]) -> dict[str, Any]:
    """Other code writes a match with annotation 0 as no match. gtMatches still has it."""
    if "gtMatches" not in entry or "dtIds" not in entry:
        return entry
    marks, ignored = np.array(entry["dtMatches"], np.float64), np.array(entry["dtIgnore"], bool)
    for column in np.flatnonzero(np.asarray(entry["gtIds"]) == 0):
        partners = np.asarray(entry["gtMatches"])[:, column, None]
        lost = (partners == np.asarray(entry["dtIds"])) & (partners != 0) & (marks == 0)
        marks[lost], ignored[lost] = ZERO_MARK, entry["gtIgnore"][column]
    return entry | {"dtMatches": marks, "dtIgnore": ignored}


def _to_matches(groups: list[_Group], settings: Settings, threads: int) -> Matches:
    scores, ranks, counted, claiming, excused, true_positives = (
        np.concatenate([getattr(group, name) for group in groups], axis=-1)
        for name in ("scores", "ranks", "counted", "claiming", "excused", "true_positives")
    )
    dataset = _bare_scene([group.objects for group in groups], scores)
    cells = find_cells(dataset.objects, 1, len(groups))
    starts = np.cumsum([0, *(len(group.scores) for group in groups)], dtype=np.int64)
    rows = np.arange(len(scores), dtype=np.int32)
    ranking = rank(rows, starts, scores, dataset.detections.images, None, threads)
    ranking = replace(ranking, ranks=ranks[ranking.rows])
    positions = np.flatnonzero(claiming[ranking.rows])
    columns = np.searchsorted(np.flatnonzero(claiming), ranking.rows[positions])
    passes = []
    for thresholds, ranges in lane_layout(len(settings.thresholds), 1):
        claims = np.zeros(len(positions), CLAIM)
        claims["position"] = positions
        bits = np.uint64(1) << np.arange(len(thresholds), dtype=np.uint64)
        for name, table in (("lanes", excused), ("tps", true_positives)):
            claims[name] = (bits @ table[thresholds.start : thresholds.stop])[columns]
        passes.append(
            Lanes(
                thresholds, ranges, claims, np.searchsorted(positions, starts),
                np.ones(len(cells.rows), np.uint8), counted[ranking.rows].view(np.uint8),
            )
        )  # fmt: skip
    return Matches(dataset, settings, cells, ranking, tuple(passes))


def _bare_scene(objects: list[int], scores: np.ndarray) -> Dataset:
    """All that accumulating reads of a dataset: each class's objects, and the scores."""
    unused = np.empty(0)
    classes = np.repeat(np.arange(len(objects), dtype=np.int32), objects)
    gt_instances = ObjectInstances(
        images=np.zeros_like(classes), classes=classes,
        areas=unused, boxes=unused, crowd=unused, ignored=unused,
    )  # fmt: skip
    detections = DetectionInstances(
        images=np.zeros(len(scores), np.int32), scores=scores,
        classes=unused, areas=unused, boxes=unused,
    )  # fmt: skip
    categories = Categories(Ids(np.arange(len(objects), dtype=np.int64)))
    return Dataset(Images.of(Ids.of([0])), categories, gt_instances, detections)
