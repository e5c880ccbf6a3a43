"""Matches -> the fate of each detection and object at one IoU threshold."""

from dataclasses import dataclass, replace

import numpy as np

from detval.core.matching import Matches, match_ranked
from detval.metrics.counts import Confusion
from detval.settings import Settings
from detval.utils.caching import cached_property

FALSE_POSITIVE, TRUE_POSITIVE, IGNORED, OVER_MAX_DETS = range(4)
# To judge a class by. Five images all go the same way by luck more often than one time in twenty.
ENOUGH_IMAGES = 6


@dataclass(frozen=True, eq=False)
class Outcomes:
    """In the area range and at the limit that mAP is taken at."""

    matches: Matches
    iou: float
    fates: np.ndarray  # uint8, by position
    claimants: np.ndarray  # int32, ascending: the positions that matched any object
    claimed: np.ndarray  # int32: the object row that each of them matched
    objects: np.ndarray  # int32: the object rows that count, by class
    images: np.ndarray | None = None  # bool [I]: those that count, if not all do

    def on_images(self, images: np.ndarray) -> "Outcomes":
        """As if the detections and objects of the other images were ignored."""
        matches = self.matches
        fates = np.where(images.take(matches.ranked_images), self.fates, np.uint8(IGNORED))
        objects = self.objects[images[matches.dataset.objects.images[self.objects]]]
        return replace(self, fates=fates, objects=objects, images=images)

    @property
    def image_count(self) -> int:
        return self.matches.dataset.image_count if self.images is None else int(self.images.sum())

    @property
    def judged_positions(self) -> tuple[np.ndarray, np.ndarray]:
        return self.true_positives, self.false_positives

    @property
    def scores(self) -> np.ndarray:
        return self.matches.ranked_scores

    @property
    def class_starts(self) -> np.ndarray:
        return self.matches.ranking.class_starts

    @cached_property
    def true_positives(self) -> np.ndarray:
        """Their positions, ascending."""
        return np.flatnonzero(self.fates == TRUE_POSITIVE)

    @cached_property
    def false_positives(self) -> np.ndarray:
        return np.flatnonzero(self.fates == FALSE_POSITIVE)

    @cached_property
    def found_objects(self) -> np.ndarray:
        """The object row of each true positive."""
        return self.claimed[self.fates[self.claimants] == TRUE_POSITIVE]

    @cached_property
    def positives(self) -> np.ndarray:
        """int64 [K]: each class's objects."""
        return self.count_by_class(self.objects)

    def count_by_class(self, object_rows: np.ndarray) -> np.ndarray:
        dataset = self.matches.dataset
        return np.bincount(dataset.objects.classes[object_rows], minlength=dataset.class_count)

    def positives_of(self, index: int | None) -> int:
        """Of one class or of all."""
        return len(self.objects) if index is None else int(self.positives[index])

    def judged(
        self, index: int | None, kept: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the true and false positives of one class or all: which are true, and the scores."""
        span = slice(None) if index is None else slice(*self.class_starts[index : index + 2])
        counts = self.fates[span] <= TRUE_POSITIVE
        if kept is not None:
            counts &= kept[span]
        return self.fates[span][counts] == TRUE_POSITIVE, self.scores[span][counts]

    def kept(self, min_scores: np.ndarray) -> np.ndarray:
        """bool, by position: whether the score reaches its class's threshold."""
        return self.scores >= min_scores.repeat(np.diff(self.class_starts))

    def missed(self, found: np.ndarray) -> np.ndarray:
        """The rows of the objects that are not among the rows `found`."""
        is_found = np.zeros(len(self.matches.dataset.objects.images), bool)
        is_found[found] = True
        return self.objects[~is_found[self.objects]]

    def counts_at(self, min_scores: np.ndarray) -> Confusion:
        """Of each class, at its threshold."""
        classes = np.arange(len(min_scores))
        return self.counts_before(self.first_below(classes, min_scores), classes)

    def counts_before(self, stops: np.ndarray, classes: np.ndarray) -> Confusion:
        """Of each of these classes, up to the position beside it."""
        tp, fp = (
            positions.searchsorted(stops) - positions.searchsorted(self.class_starts)[classes]
            for positions in self.judged_positions
        )
        return Confusion(tp, fp, self.positives[classes] - tp)

    def first_below(self, classes: np.ndarray, min_scores: np.ndarray) -> np.ndarray:
        """Where in the ranking each of these classes' scores fall below its threshold."""
        low, high = self.class_starts[classes], self.class_starts[classes + 1]
        for _ in range(int((high - low).max(initial=0)).bit_length()):
            middle = (low + high) // 2
            reaches = (middle < high) & (self.scores.take(middle, mode="clip") >= min_scores)
            low, high = np.where(reaches, middle + 1, low), np.where(reaches, high, middle)
        return low


def are_counted(matches: Matches, object_rows: np.ndarray) -> np.ndarray:
    """Whether each object is either found or missed, and so not ignored."""
    main = matches.settings.main_range
    lanes = matches.lanes_for(0, main)
    return lanes.regular.take(object_rows) >> lanes.ranges.index(main) & 1 != 0


def cells_with_objects(matches: Matches, bounds: np.ndarray) -> np.ndarray:
    """Whether each cell has an object that counts. `bounds` is a stretch of the cells' starts."""
    counted = are_counted(matches, matches.cells.rows[bounds[0] : bounds[-1]])
    return np.diff(np.append(0, counted.cumsum())[bounds - bounds[0]]) > 0


def images_with_objects(
    matches: Matches, among: np.ndarray | None = None
) -> tuple[int, np.ndarray]:
    """How many there are for any class, and for each. Crowds and ignored objects do not count."""
    cells = matches.cells
    occupied = np.flatnonzero(cells_with_objects(matches, cells.starts))
    if among is not None:
        occupied = occupied[among[cells.images[occupied]]]
    in_all = int(np.count_nonzero(np.bincount(cells.images[occupied])))
    return in_all, np.diff(occupied.searchsorted(cells.class_cells))


def at_one_threshold(settings: Settings, iou: float) -> Settings:
    main = settings.area_ranges[settings.main_range]
    return settings.changed(iou_thresholds=(iou,), area_ranges=(main,))


def matches_at(matches: Matches, iou: float, threads: int) -> tuple[Matches, int]:
    """Matches that have the threshold, and its index. Only a new threshold is matched again."""
    threshold = matches.settings.threshold_index(iou)
    if threshold is not None:
        return matches, threshold
    settings = at_one_threshold(matches.settings, iou)
    return match_ranked(matches.dataset, settings, matches.cells, matches.ranking, threads), 0


def find_outcomes(matches: Matches, iou: float, threads: int) -> Outcomes:
    source, threshold = matches_at(matches, iou, threads)
    main = source.settings.main_range
    lanes = source.lanes_for(threshold, main)
    lane, in_range = lanes.bit(threshold, main), np.uint8(1 << lanes.ranges.index(main))
    claims = lanes.claims.take(np.flatnonzero(lanes.claims["lanes"] & lane))

    fates = (lanes.counted & in_range == 0) * np.uint8(IGNORED)
    fates[matches.ranking.ranks >= matches.settings.max_dets[-1]] = OVER_MAX_DETS
    fates[claims["position"]] = np.where(claims["tps"] & lane, TRUE_POSITIVE, IGNORED)
    objects = matches.cells.rows[are_counted(matches, matches.cells.rows)]
    iou = source.settings.thresholds[threshold]
    return Outcomes(matches, iou, fates, claims["position"].copy(), claims["gt"].copy(), objects)
