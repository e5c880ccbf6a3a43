"""Spots misread boxes and labels by trying the other readings on a sample of confident detections.

A reading is only put forward on evidence that chance does not explain, so a bad model passes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from detval._kernels.box_overlap import BoxOverlap
from detval._kernels.geometry import Geometry
from detval._kernels.order import group_rows
from detval.core.annotations import Detections
from detval.core.box_formats import BOX_FORMATS, NORMALISED, to_xywh
from detval.core.dataset import Dataset, spans
from detval.core.ids import Ids, loosely
from detval.errors import Findings, printable, show
from detval.join.classes import UNKNOWN, map_labels
from detval.settings import LabelMap, Settings

_SAMPLE = 200  # detections in a trial
_POOL = 20_000  # evenly spaced detections that a sample is drawn from
_LOOSE, _TIGHT, _EXACT = 0.5, 0.75, 0.9
_OVERWHELMING = 3  # times the hits of the reading in use
_BY_CHANCE = 1e-5  # a label reading that is less likely than this is no accident

_LABEL_READINGS: tuple[LabelMap, ...] = (1, -1, "contiguous-from-0", "contiguous-from-1")


def looks_healthy(settings: Settings, recall: np.ndarray, objects: np.ndarray) -> bool:
    """Whether nearly all objects are in classes that are found often enough to need no trial."""
    usable = [(t, i) for i, t in enumerate(settings.thresholds) if _LOOSE <= t < _TIGHT + 0.01]
    if not usable:
        return False
    detections = recall[max(usable)[1]]
    # A model that gives each box several labels finds most classes even if its labels are shifted.
    has_lost_class = ((detections == 0) & (objects >= 4)).any()
    return bool(objects[detections < 0.25].sum() * 20 < objects.sum() and not has_lost_class)


@dataclass(eq=False)
class Trial:
    """Tries readings on a scene that has all of the ground truth's images and classes."""

    dataset: Dataset
    detections: Detections
    settings: Settings
    findings: Findings

    def __post_init__(self) -> None:
        objects, images = self.dataset.objects, self.dataset.detections.images
        self.gt_images = np.where(objects.crowd, np.int32(-1), objects.images)
        pool = np.arange(0, len(images), len(images) // _POOL + 1)
        self.pool = pool[images[pool] >= 0]
        self.size = min(_SAMPLE, 2 * int(np.count_nonzero(self.gt_images >= 0)))

    def confident(self, rows: np.ndarray) -> np.ndarray:
        """The best-scoring of `rows`, in image order."""
        if len(rows) > self.size:
            rows = rows[
                np.argpartition(-self.dataset.detections.scores[rows], self.size)[: self.size]
            ]
        return rows[np.argsort(self.dataset.detections.images[rows], kind="stable")].astype(
            np.int32
        )

    def cells(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The truths in the images of `rows`, and each image's span of those and of `rows`."""
        images = self.dataset.detections.images[rows]
        starts = np.flatnonzero(np.diff(images, prepend=-1, append=-1))
        cell_of_image = np.full(self.dataset.image_count + 1, -1, np.int32)
        cell_of_image[images[starts[:-1]]] = np.arange(len(starts) - 1)
        objects, gt_starts = group_rows(cell_of_image[self.gt_images], len(starts) - 1)
        return objects, spans(gt_starts), spans(starts)

    def votes(self, one: np.ndarray, other: np.ndarray) -> tuple[int, int]:
        """The objects found under each of two columns of classes, where those differ."""
        rows = self.confident(self.pool[one[self.pool] != other[self.pool]])
        if not len(rows):
            return 0, 0
        objects, gt_spans, row_spans = self.cells(rows)
        pairs = _all_pairs(self.dataset.geometry(self.settings), objects, gt_spans, rows, row_spans)
        classes = self.dataset.objects.classes[pairs["gt"]]
        first, second = (pairs[own[pairs["detection"]] == classes] for own in (one, other))
        return _distinct_matches(first), _distinct_matches(second)

    def check_boxes(self) -> bool:
        """Returns whether the boxes are plainly misread."""
        rows = self.confident(self.pool[np.isfinite(self.detections.boxes[self.pool, 0])])
        if not len(rows):
            return False
        objects, gt_spans, row_spans = self.cells(rows)
        sizes = self.dataset.images.sizes[self.dataset.detections.images[rows]]
        gt_sizes = self.dataset.images.sizes[self.dataset.objects.images[objects]]
        given, gt_given = self.detections.boxes[rows], self.dataset.objects.boxes[objects]
        in_use = self.settings.box_format or "xywh"

        def matches(box_format: str, gt_format: str = "xywh", shift: int = 0) -> np.ndarray:
            """The objects hit loosely, tightly and exactly. A shift takes other images' objects."""
            gt_boxes = np.nan_to_num(to_xywh(gt_given, gt_format, gt_sizes))
            crowd = np.zeros(len(objects), np.uint8)
            pairs = _all_pairs(
                BoxOverlap(gt_boxes, crowd, to_xywh(given, box_format, sizes)),
                np.arange(len(objects), dtype=np.int32), np.roll(gt_spans, shift, axis=0),
                np.arange(len(rows), dtype=np.int32), row_spans,
            )  # fmt: skip
            levels = (_LOOSE, _TIGHT, _EXACT)
            return np.array(
                [_distinct_matches(pairs[pairs["overlap"] >= level]) for level in levels]
            )

        current = matches(in_use)
        if current[1] * _OVERWHELMING > len(rows):
            return False
        readings = [(name, "xywh") for name in BOX_FORMATS] + [
            (in_use, name) for name in BOX_FORMATS
        ]
        tried = {reading: matches(*reading) for reading in readings}
        reading = max(tried, key=lambda reading: tried[reading].sum())
        best, reachable = tried[reading], min(len(rows), len(objects))
        chance = (
            np.maximum(matches(*reading, 1), matches(*reading, -1)) if len(row_spans) > 1 else None
        )
        leads = (best >= _OVERWHELMING * current + 4) & (best >= reachable / 8)
        leads[0] |= current[0] == 0 and best[1] >= 2
        certain, likely = _weigh(best, chance, leads, reachable)
        if certain or likely:
            level = int(leads.argmax())
            way_out = f"do as {reading[0]}; pass box_format={reading[0]!r}"
            if reading[1] != "xywh":
                way_out = (
                    f"do if the ground truth's boxes are {reading[1]}; write those as x, y, "
                    "width, height in pixels"
                )
            (self.findings.suspect if certain else self.findings.warn)(
                "box format",
                f"{self.detections.source}: {current[level]} of {len(rows)} confident boxes hit an "
                f"object{' closely' * (level > 0)} as {in_use}, {best[level]} {way_out}",
            )
            return certain
        if not (sizes.all() or in_use.endswith(NORMALISED) or current[0]) and abs(given).max() < 2:
            self.findings.warn(
                "box format",
                f"{self.detections.source}: all {len(rows)} confident boxes are under 2 pixels, like "
                f"{given[0].tolist()}, and none hits an object; if they are normalised, give the "
                "images a width and a height and pass box_format",
            )
        return False

    def check_labels(self) -> bool:
        """Returns whether a finding was made."""
        labels, _, label_of_row = self.detections.category_ids.take(self.pool).distinct()
        current = self.dataset.detections.classes[self.pool]
        for label_map, indices in self._label_readings(labels):
            proposed = np.full(len(self.detections), UNKNOWN, np.int32)
            proposed[self.pool] = indices[label_of_row]
            rows = self.confident(self.pool[proposed[self.pool] != current])
            if not len(rows):
                continue
            objects, gt_spans, row_spans = self.cells(rows)
            pairs = _all_pairs(
                self.dataset.geometry(self.settings), objects, gt_spans, rows, row_spans
            )
            classes = self.dataset.objects.classes[pairs["gt"]]
            now = _distinct_matches(
                pairs[self.dataset.detections.classes[pairs["detection"]] == classes]
            )
            agreeing = pairs[proposed[pairs["detection"]] == classes]
            then, placed = _distinct_matches(agreeing), _distinct_matches(pairs)
            if then < _OVERWHELMING * now + 2 or then < 0.5 * placed:
                continue
            # Labels that the ground truth lacks, and that the reading explains, are evidence too.
            lacking = self.dataset.detections.classes[agreeing["detection"]] == UNKNOWN
            enough = 4 if isinstance(label_map, dict) else 2
            explains_all = (current == UNKNOWN).any() and indices.min() >= 0 and then >= enough
            explains = explains_all or _distinct_matches(agreeing[lacking]) >= 8
            chance = self._agreement_by_chance(proposed[rows], len(pairs) / placed)
            if (explains and then >= 0.75 * placed) or _tail(then, placed, chance) < _BY_CHANCE:
                row = rows[np.argmax(proposed[rows] >= 0)]
                self.findings.suspect(
                    "labels",
                    f"{self.detections.source}: {now} of {len(rows)} confident detections hit an object "
                    f"of their category as labelled ({show(labels.tolist())}), {then} do if labels "
                    f"are renumbered so that {show(self.detections.category_ids.at(row))} is category "
                    f"{show(self.dataset.categories.ids.at(proposed[row]))} and so on; pass "
                    f"label_map={self._advice(label_map, labels)}",
                )
                return True
        return False

    def _label_readings(self, labels: Ids) -> Iterator[tuple[LabelMap, np.ndarray]]:
        values, categories = labels.tolist(), self.dataset.categories
        readings: list[tuple[LabelMap, np.ndarray]] = []
        if all(isinstance(loosely(value), int) for value in values):
            stated = (0,) * (self.settings.label_map is not None)
            readings = [
                (label_map, map_labels(values, label_map, categories, Findings()))
                for label_map in stated + _LABEL_READINGS
            ]
        ids = dict(zip(categories.names, categories.ids.tolist(), strict=True))
        if named := {value: ids[value] for value in values if value in ids}:
            readings.append((named, categories.ids.find(Ids.of(named.get(v, v) for v in values))))
        elif len(values) == self.dataset.class_count:
            in_order = dict(zip(values, categories.ids.tolist(), strict=True))
            readings.append((in_order, np.arange(len(values), dtype=np.int32)))
        # An offset and a numbering without gaps agree up to the first gap, so try the fuller.
        yield from sorted(readings, key=lambda reading: np.count_nonzero(reading[1] < 0))

    def _advice(self, label_map: LabelMap, labels: Ids) -> str:
        if label_map == "contiguous-from-0" and 0 in map(loosely, labels.tolist()):
            return "'contiguous'"
        return show(label_map) if len(labels) > 100 else printable(repr(label_map))

    def _agreement_by_chance(self, proposed: np.ndarray, tries: float) -> float:
        """How often a label unrelated to the object would fit, with so many pairs for each hit."""
        objects = self.dataset.objects.classes[self.gt_images >= 0]
        shares = np.append(
            np.bincount(objects, minlength=self.dataset.class_count) / len(objects), 0
        )
        return float(1 - (1 - shares[np.maximum(proposed, -1)].mean()) ** tries)


def _weigh(
    best: np.ndarray, chance: np.ndarray | None, leads: np.ndarray, reachable: int
) -> tuple[bool, bool]:
    """Whether a reading's hits at each overlap make it certain, and whether likely.

    `chance` has its hits on the wrong images, if there are several images. `leads` says at which
    overlaps it is far ahead of the reading in use.
    """
    if not leads.any():
        return False, False
    margin = 0 if chance is None else (best - _OVERWHELMING * chance)[leads].max()
    # Where all objects lie in much the same place, one fixed box hits most of them tightly.
    is_specific = chance is None or best[0] > 1.5 * chance[0]
    mostly_tight, mostly_exact = best[1:] >= np.maximum([4, 3], reachable / 2)
    certain = margin >= 8 or mostly_exact or (mostly_tight and is_specific)
    likely = mostly_tight or (is_specific and best[0] >= reachable / 2 and best[1] >= 2)
    return bool(certain), bool(likely or (margin >= 5 and best[0] >= reachable / 3))


def _all_pairs(geometry: Geometry, *cells: np.ndarray) -> np.ndarray:
    return geometry.pairs(cells[0], cells[1], cells[2], cells[3], _LOOSE)


def _distinct_matches(pairs: np.ndarray) -> int:
    """Many boxes on one object count once, and so does one box on many."""
    return min(len(set(pairs["gt"].tolist())), len(set(pairs["detection"].tolist())))


def _tail(successes: int, trials: int, chance: float) -> float:
    return sum(
        math.comb(trials, count) * chance**count * (1 - chance) ** (trials - count)
        for count in range(successes, trials + 1)
    )
