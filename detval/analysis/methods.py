"""The analyses as methods of `Result`. Each imports its module on first use."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from detval import analysis
from detval.utils.caching import cached_property
from detval.utils.validation import number, switch

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from detval.analysis.class_lookup import ClassLookup
    from detval.analysis.intervals import Intervals
    from detval.analysis.lrp import Lrp
    from detval.analysis.operating import OperatingPoint, Sweep
    from detval.analysis.outcomes import Outcomes
    from detval.analysis.slicing import Slicing
    from detval.analysis.thresholds import Thresholds
    from detval.analysis.tide import Errors
    from detval.core.ids import Id
    from detval.core.matching import Matches
    from detval.core.summary import Summary
    from detval.evaluation import KeptInputs
    from detval.metrics import Calibration, ConfusionMatrix, PRCurve, Roc
    from detval.utils.table import Table


class Analyses:
    """All of them count what mAP counts: objects of every size, at the largest of max_dets.

    `iou` is any threshold from 0 to 1, for keypoints on OKS. `category` is an id or a name, or None
    for all classes. `score` keeps the detections that reach it: a number, a number for each of
    `category_ids`, a mapping from ids or names to numbers, or None to keep all.
    """

    _matches: Matches
    _summary: Summary
    _threads: int
    _inputs: KeptInputs
    _last_outcomes: tuple[float, Outcomes] | None = None

    def _outcomes(self, iou: float) -> Outcomes:
        iou, last = number("iou", iou, 0, 1), self._last_outcomes
        if last is None or last[0] != iou:
            last = self._last_outcomes = (
                iou,
                analysis.outcomes.find_outcomes(self._matches, iou, self._threads),
            )
        return last[1]

    @cached_property
    def _class_lookup(self) -> ClassLookup:
        return analysis.class_lookup.ClassLookup(self._matches.dataset.categories)

    def _index(self, category: Id | None) -> int | None:
        return None if category is None else self._class_lookup.index(category)

    def _min_scores(self, score: Any) -> np.ndarray:
        return self._class_lookup.min_scores(score, np.diff(self._matches.ranking.class_starts) > 0)

    def at(self, score: Any, iou: float = 0.5) -> OperatingPoint:
        """TP, FP, FN, precision, recall, F1 and FP per image: per class, micro and macro.

        >>> round(result.at(0.5).precision, 2), result.at(0.5).per_class["fn"]
        (0.85, array([8, 7, 4, 6, 5]))
        """
        return analysis.operating.operating_point(self._outcomes(iou), self._min_scores(score))

    def sweep(
        self, scores: ArrayLike | None = None, category: Id | None = None, iou: float = 0.5
    ) -> Sweep:
        """What `at` gives, as arrays: for each of `scores`, or else for every distinct score.

        >>> result.sweep([0.25, 0.5, 0.75], "dog").tp
        array([8, 7, 5])
        """
        return analysis.operating.sweep(self._outcomes(iou), self._index(category), scores)

    def thresholds(
        self,
        *,
        beta: float | None = None,
        min_precision: float | None = None,
        max_fp_per_image: float | None = None,
        per_class: bool = True,
        iou: float = 0.5,
    ) -> Thresholds:
        """The confidence thresholds that serve a goal, and the counts and rates at them.

        Args:
            beta: seek the best F-beta. Without any goal, that is the best F1.
            min_precision, max_fp_per_image: seek the most recall within these limits.
            per_class: give a class its own threshold, if it has the evidence for one.

        >>> result.thresholds(min_precision=0.9, per_class=False).score
        0.577
        """
        goal = analysis.threshold_search.Goal.of(beta, min_precision, max_fp_per_image)
        return analysis.thresholds.choose_thresholds(
            self._outcomes(iou), goal, switch("per_class", per_class), self._threads
        )

    def pr_curve(self, category: Id | None = None, iou: float = 0.5) -> PRCurve:
        """Precision against recall, for one class or for all of them in one ranking.

        >>> round(result.pr_curve("dog").ap(), 3)
        0.548
        """
        return analysis.precision.pr_curve(self._outcomes(iou), self._index(category))

    def mean_precision(self) -> np.ndarray:
        """[T, R]: the mean envelope, at the settings' `thresholds` and `recall_grid`.

        >>> result.mean_precision().shape
        (10, 101)
        """
        return analysis.precision.mean_precision(self._matches, self._threads)

    def ap(self, iou: float, category: Id | None = None) -> float:
        """AP at one threshold, of one class or averaged over them.

        >>> round(result.ap(0.3), 3)
        0.775
        """
        iou, index = number("iou", iou, 0, 1), self._index(category)
        return analysis.precision.average_precision(
            self._matches, self._summary, iou, index, self._threads
        )

    def ap_by_iou(self, category: Id | None = None) -> Table:
        """A table of AP and AR at each of the evaluation's thresholds.

        >>> result.ap_by_iou("car")["AP"][:3].round(2)
        array([0.84, 0.84, 0.84])
        """
        return analysis.precision.ap_by_iou(
            self._matches, self._summary, self._index(category), self._threads
        )

    def roc(self, category: Id | None = None) -> Roc:
        """The ROC curve of whether an image has the class, by the class's top score there.

        >>> round(result.roc("dog").auc, 2)
        0.83
        """
        return analysis.image_roc.image_roc(self._matches, self._index(category))

    def froc(self, category: Id | None = None, iou: float = 0.5) -> Sweep:
        """`recall` against `fp_per_image`, at every distinct score.

        >>> round(result.froc().recall_at(fp_per_image=1), 2)
        0.84
        """
        return self.sweep(None, category, iou)

    def confusion_matrix(self, score: Any = None, iou: float = 0.5) -> ConfusionMatrix:
        """True class against detected class, with the background last.

        >>> result.confusion_matrix(0.5).matrix[0]
        array([47,  1,  1,  0,  0,  6])
        """
        return analysis.confusion.confusion_matrix(
            self._outcomes(iou), self._min_scores(score), self._threads
        )

    def errors(self, iou: float = 0.5, background_iou: float = 0.1) -> Errors:
        """TIDE's six kinds of error: how many there are, and the mAP that each costs.

        A false positive that overlaps nothing by more than `background_iou` is background.

        >>> result.errors().table()["count"]
        array([ 13,   8,   9,  32, 103,   9])
        """
        return analysis.tide.find_errors(self._outcomes(iou), background_iou, self._threads)

    def lrp(self, iou: float = 0.5) -> Lrp:
        """Optimal LRP: `olrp`, its parts `loc`, `fp` and `fn`, and each class's best threshold.

        >>> round(result.lrp().olrp, 3), result.lrp().per_class["threshold"][:2]
        (0.561, array([0.557, 0.577]))
        """
        return analysis.lrp.optimal_lrp(self._outcomes(iou), self._threads)

    def calibration(
        self, category: Id | None = None, iou: float = 0.5, *, bins: int = 10, score: Any = None
    ) -> Calibration:
        """ECE, and in each of so many `bins` of score the share of true positives.

        >>> round(result.calibration(bins=5).ece, 2)
        0.14
        """
        from detval.metrics import calibration

        outcomes = self._outcomes(iou)
        kept = np.isfinite(outcomes.scores) & outcomes.kept(self._min_scores(score))
        return calibration(*outcomes.judged(self._index(category), kept), bins)

    def per_image(self, score: Any = None, iou: float = 0.5) -> Table:
        """A table of each image's counts and rates, with the most errors first.

        >>> result.per_image(0.5)["image_id"][:3]
        [1, 7, 18]
        """
        return analysis.tables.per_image(self._outcomes(iou), self._min_scores(score))

    def matches(self, score: Any = None, iou: float = 0.5) -> Table:
        """A table of each scored detection's fate, its matched object and their overlap.

        A false positive also has its kind of `error`, and the object that it overlaps most.

        >>> result.matches(0.5)["fate"][:2]
        ['false alarm', 'hit']
        """
        return analysis.tables.detection_table(
            self._outcomes(iou), self._min_scores(score), self._threads
        )

    def objects(self, score: Any = None, iou: float = 0.5) -> Table:
        """A table of each object's fate, with the score of the detection that found it.

        >>> result.objects(0.5)["fate"][:2]
        ['missed', 'missed']
        """
        return analysis.tables.object_table(self._outcomes(iou), self._min_scores(score))

    def label_issues(self) -> Table:
        """A table of likely mistakes in the ground truth, the most likely first.

        Each `kind` is "missing object", "wrong class", "loose box" or "duplicate".

        >>> list(result.label_issues())[:4]
        ['kind', 'image_id', 'file_name', 'object_id']
        """
        return analysis.label_issues.label_issues(self._matches, self._threads)

    def _slicing(
        self, attribute: str, table: Any = None, bins: Any = None, iou: float = 0.5
    ) -> Slicing:
        read = partial(self._inputs.field, self._matches)
        return analysis.slicing.slice_by(self._outcomes(iou), attribute, table, bins, read)

    def by(
        self, attribute: str, score: Any = None, iou: float = 0.5, *, table: Any = None,
        bins: Any = None, intervals: bool = False, resamples: int = 100, seed: int = 0,
        confidence: float = 0.95, progress: bool = True,
    ) -> Table:  # fmt: skip
        """A table of mAP, AP50, precision and recall for each value of an attribute.

        `expected` is the mAP of random slices with as many images and objects of each class, and
        the `verdict` says whether the slice is "better" or "worse" than those, or "unclear".

        Args:
            attribute: a field of the images or annotations, a column of `table`, or "size",
                "aspect_ratio", "objects_in_image" or "folder".
            score, iou: what precision and recall are counted at.
            table: a file, a data frame or columns by name, with file_name, image_id or object_id
                to join by; or a mapping from the images' ids or file names to their values.
            bins: for numbers, how many bins or their edges; 0 gives each number a row. By default
                there are five bins if there are over twelve numbers.
            intervals: add each figure's confidence interval, as in `mAP_low` and `mAP_high`.
            resamples, seed, confidence, progress: as in `detval.compare`.

        >>> sizes = result.by("size", score=0.5)
        >>> sizes["size"], sizes["objects"]
        (['small', 'medium', 'large'], array([45, 67, 46]))
        """
        plan = analysis.intervals.Plan.of(resamples, seed, confidence)
        slicing = self._slicing(attribute, table, bins, iou)
        return analysis.slices.slice_table(
            self._outcomes(iou), slicing, self._min_scores(score), plan,
            switch("intervals", intervals), self._threads, progress,
        )  # fmt: skip

    def intervals(
        self,
        resamples: int = 1000,
        seed: int = 0,
        *,
        confidence: float = 0.95,
        progress: bool = True,
    ) -> Intervals:
        """Confidence intervals over the images for mAP, AP50, AP75 and each class's AP.

        `resamples`, `seed`, `confidence` and `progress` are as in `detval.compare`.

        >>> result.intervals().metrics["low"].round(1)
        array([0.4, 0.7, 0.5])
        """
        plan = analysis.intervals.Plan.of(resamples, seed, confidence)
        return analysis.intervals.intervals(
            self._matches, self._summary, plan, self._threads, progress
        )
