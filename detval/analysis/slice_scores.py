"""The scores of all slices at once, from the claims that the evaluation made."""

import numpy as np

from detval._kernels.slices import split_ranking
from detval.analysis.outcomes import Outcomes
from detval.analysis.slicing import Slicing
from detval.core.accumulate import ap_of_rankings
from detval.metrics.counts import Confusion, ratio
from detval.utils.caching import cached_property


class SliceScores:
    """A group is the objects of one class in one slice. Groups go by class, and then by slice."""

    def __init__(self, outcomes: Outcomes, slicing: Slicing) -> None:
        self.outcomes, self.slicing, self.matches = outcomes, slicing, outcomes.matches
        self.count, self.rows = len(slicing.labels), outcomes.objects
        objects = self.matches.dataset.objects
        self.row_images = objects.images[self.rows]
        keys = objects.classes[self.rows].astype(np.int64) * self.count + slicing.objects[self.rows]
        self.keys, groups = np.unique(keys, return_inverse=True)
        self.groups = groups.astype(np.int32)  # of `rows`
        self.classes, self.slices = np.divmod(self.keys, self.count)
        self.objects = np.bincount(groups, minlength=len(self.keys))

        # A pool is the detections that count against a group: its own, or all of its class's.
        self.ranked_classes = np.arange(len(outcomes.positives)).repeat(
            np.diff(outcomes.class_starts)
        )
        self.group_pools, own = np.arange(len(self.keys), dtype=np.int32), slicing.detections
        if own is None:
            self.group_pools = self.classes.searchsorted(self.classes).astype(np.int32)
            firsts = np.zeros(len(outcomes.positives), np.int64)
            firsts[self.classes] = self.slices[self.group_pools]
            own = firsts[self.ranked_classes]
        keys = self.ranked_classes * self.count + own
        pools = self.keys.searchsorted(keys)
        self.pools = np.where(np.append(self.keys, np.int64(-1))[pools] == keys, pools, -1).astype(
            np.int32
        )

    @cached_property
    def _counted(self) -> np.ndarray:
        settings = self.matches.settings
        lanes = self.matches.lanes_for(0, settings.main_range)
        in_range = lanes.counted >> lanes.ranges.index(settings.main_range) & 1
        return in_range & (self.matches.ranking.ranks < settings.max_dets[-1])

    def ap(self, groups: np.ndarray, pools: np.ndarray) -> np.ndarray:
        """[G, T], if `rows` and the detections were in these groups and pools, or -1 in none."""
        settings, parts = self.matches.settings, []
        by_row = np.full(len(self.slicing.objects), -1, np.int32)
        by_row[self.rows] = groups
        positives = np.bincount(groups + 1, minlength=len(self.keys) + 1)[1:]
        for lanes in self.matches.passes:
            if settings.main_range in lanes.ranges:
                count = len(lanes.thresholds)
                rankings = split_ranking(
                    lanes.claims, lanes.ranges.index(settings.main_range) * count, count,
                    self._counted, pools, by_row, self.group_pools,
                )  # fmt: skip
                ap = ap_of_rankings(*rankings, positives.repeat(count), settings.protocol.ap)
                parts.append(ap.reshape(-1, count))
        return np.hstack(parts)

    def ap_on(self, kept_images: np.ndarray | None = None) -> np.ndarray:
        """[G, T]: NaN for a group that has no objects on those images."""
        if kept_images is None:
            return self.ap(self.groups, self.pools)
        dropped = kept_images.view(np.int8) - np.int32(1)  # all bits, or none
        images = self.row_images, self.matches.ranked_images
        return self.ap(self.groups | dropped.take(images[0]), self.pools | dropped.take(images[1]))

    def total(self, values: np.ndarray) -> np.ndarray:
        """[S]: of a value for each group."""
        return np.bincount(self.slices, values, self.count)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """[S]: over the classes in which it is defined."""
        return ratio(self.total(np.nan_to_num(values)), self.total(~np.isnan(values)))

    def images_with_objects(self, owners: np.ndarray, count: int) -> np.ndarray:
        """For each of `count` owners, which go by `rows`."""
        pairs = np.unique(self.row_images.astype(np.int64) * count + owners)
        return np.bincount(pairs % max(count, 1), minlength=count)

    def counts(self, kept: np.ndarray, objects: np.ndarray | None = None) -> Confusion:
        """[S], of the `kept` positions and of the marked among `rows`."""
        outcomes, slicing = self.outcomes, self.slicing
        found = outcomes.found_objects[kept[outcomes.true_positives]]
        tp, positives = (
            np.bincount(slicing.objects[rows], minlength=self.count)
            for rows in (found, self.rows if objects is None else self.rows[objects])
        )
        false = outcomes.false_positives[kept[outcomes.false_positives]]
        if slicing.detections is None:
            return Confusion(tp, np.full(self.count, len(false)), positives - tp)
        fp = np.bincount(slicing.detections[false], minlength=self.count)
        return Confusion(tp, fp, positives - tp)


class Shuffler:
    """Deals out the objects anew, so that each slice keeps its number of each class."""

    def __init__(self, scores: SliceScores) -> None:
        self.scores, matches, slicing = scores, scores.matches, scores.slicing
        self.classes = scores.classes[scores.groups]  # of the units that are dealt out
        self.groups, self.units = scores.groups, np.arange(len(scores.rows))
        if slicing.images is None:
            return
        # An image's objects and detections of one class stay together.
        images = matches.dataset.image_count
        cells, firsts, self.units = np.unique(
            self.classes * images + scores.row_images, return_index=True, return_inverse=True
        )
        self.classes, self.groups = self.classes[firsts], self.groups[firsts]
        keys = scores.ranked_classes * images + matches.ranked_images
        is_empty = np.append(cells, np.int64(-1))[at := cells.searchsorted(keys)] != keys
        empty, others = np.unique(keys[is_empty], return_inverse=True)
        at[is_empty] = len(cells) + others
        self.detection_cells = at

        # A cell without objects goes to a slice by how many images that has without the class.
        free = np.bincount(slicing.images, minlength=scores.count)[scores.slices]
        free -= np.bincount(self.groups, minlength=len(free))
        ahead = free.cumsum() - free
        low = scores.classes * images + ahead - ahead[scores.classes.searchsorted(scores.classes)]
        self.bounds = np.column_stack([low, low + free]).ravel()
        self.empty_starts = empty - empty % images
        occupied = np.bincount(self.classes, minlength=matches.dataset.class_count)
        self.empty_choices = images - occupied[empty // images]

    def ap(self, rng: np.random.Generator) -> np.ndarray:
        """[G, T] of one deal."""
        scores, slicing = self.scores, self.scores.slicing
        groups, pools = self.groups[np.argsort(self.classes + rng.random(len(self.classes)))], None
        if slicing.images is not None:
            draws = (rng.random(len(self.empty_starts)) * self.empty_choices).astype(np.int64)
            at = self.bounds.searchsorted(self.empty_starts + draws, "right")
            strays = np.where(at & 1, at >> 1, -1).astype(np.int32)
            pools = np.append(groups, strays).take(self.detection_cells)
        elif slicing.detections is not None:
            # A false positive goes where some object of its class does.
            positives, classes = scores.outcomes.positives, scores.ranked_classes
            draws = (rng.random(len(classes)) * positives[classes]).astype(np.int64)
            starts = np.where(positives > 0, positives.cumsum() - positives, len(groups))
            pools = np.append(groups, np.int32(-1)).take(starts[classes] + draws)
        return scores.ap(groups[self.units], scores.pools if pools is None else pools)
