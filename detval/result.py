"""What an evaluation returns."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from detval import analysis
from detval.analysis.methods import Analyses
from detval.core.accumulate import full_arrays
from detval.core.matching import Matches
from detval.core.summary import Summary, summarize
from detval.errors import Findings
from detval.settings import NO_LIMIT, Settings
from detval.utils.caching import cached_property
from detval.utils.table import Table
from detval.utils.text import counted, format_value, printable
from detval.utils.validation import switch

if TYPE_CHECKING:
    from detval.analysis.explanation import Explanation
    from detval.evaluation import KeptInputs


class Result(Analyses):
    """The scores of one evaluation, as `evaluate` returns them. An undefined number is NaN.

    >>> result
    <Result: mAP 0.486, AP50 0.775, AP75 0.558>
    """

    def __init__(
        self,
        matches: Matches,
        threads: int,
        findings: Findings,
        inputs: "KeptInputs",
    ) -> None:
        self._matches = matches
        self._threads = threads
        self._summary: Summary = summarize(matches, threads)
        self._findings, self._inputs = findings, inputs

    @property
    def warnings(self) -> list[str]:
        """The messages of the evaluation's `InputWarning`s."""
        return self._findings.warnings

    @property
    def settings(self) -> Settings:
        return self._matches.settings

    @property
    def map(self) -> float:
        """AP, averaged over the IoU thresholds and the classes, at the largest of max_dets."""
        return self.to_dict()["mAP"]

    @property
    def ap50(self) -> float:
        return self.to_dict()["AP50"]

    @property
    def ap75(self) -> float:
        return self.to_dict()["AP75"]

    @property
    def stats(self) -> np.ndarray:
        """The summary in pycocotools' order: by default 12 numbers, or 10 for keypoints."""
        return np.array(list(self._summary.values.values()))

    def to_dict(self, prefix: str = "", per_class: bool = False) -> dict[str, float]:
        """The summary by name, ready for a logger. Each key starts with `prefix`.

        `per_class` adds each class's AP, AP50, AP75 and AR, under keys such as "AP/cat". Classes
        that share a name have their id appended, as in "AP/cat_3".

        >>> round(result.to_dict("val/")["val/AP50"], 3)
        0.775
        >>> len(result.to_dict(per_class=True)) - len(result.to_dict())
        20
        """
        values = {prefix + metric.key: value for metric, value in self._summary.values.items()}
        if switch("per_class", per_class):
            table = self.per_class()
            names = _distinct_names(self._matches.dataset.categories.labels(), self.category_ids)
            for column in ("AP", "AP50", "AP75", "AR"):
                for name, value in zip(names, table[column], strict=True):
                    values[f"{prefix}{column}/{name}"] = float(value)
        return values

    @property
    def image_count(self) -> int:
        """How many images were scored."""
        return self._matches.dataset.image_count

    @property
    def image_ids(self) -> list[Any]:
        return self._matches.dataset.images.ids.tolist()

    @property
    def category_ids(self) -> list[Any]:
        """The classes along the K axis of the arrays."""
        return self._matches.dataset.categories.ids.tolist()

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return full_arrays(self._matches, self._threads)

    @property
    def precision(self) -> np.ndarray:
        """[T, R, K, A, M]: thresholds, recall grid, classes, area ranges, max_dets."""
        return self._arrays["precision"]

    @property
    def recall(self) -> np.ndarray:
        """[T, K, A, M]"""
        return self._arrays["recall"]

    @property
    def scores(self) -> np.ndarray:
        """[T, R, K, A, M]: the score at which each recall is reached."""
        return self._arrays["scores"]

    def per_class(self) -> Table:
        """A table of each class's id, name, objects, detections, AP, AP50, AP75 and AR.

        >>> result.per_class()["objects"]
        array([55, 42, 26, 13, 22])
        """
        summary, categories = self._summary, self._matches.dataset.categories

        def ap_at(threshold: float) -> np.ndarray:
            index = self.settings.threshold_index(threshold)
            return (
                np.full(len(categories.ids), np.nan) if index is None else summary.ap[index].copy()
            )

        return Table(
            id=categories.ids.tolist(),
            name=categories.labels(),
            objects=summary.objects.copy(),
            detections=np.diff(self._matches.ranking.class_starts),
            AP=summary.ap.mean(axis=0),
            AP50=ap_at(0.5),
            AP75=ap_at(0.75),
            AR=summary.recall.mean(axis=0),
            **{name: column.copy() for name, column in summary.per_class.items()},
        )

    def subset(self, image_ids: Iterable[Any]) -> "Result":
        """The result for the images with these `image_ids`, without matching again.

        >>> result.subset(range(1, 11))
        <Result: mAP 0.427, AP50 0.663, AP75 0.508>
        """
        matches = analysis.subset.subset(self._matches, image_ids)
        return Result(matches, self._threads, self._findings, self._inputs)

    def explain(self, protocol: str | None = None) -> "Explanation":
        """From COCO's mAP to that of a `protocol`, by default this result's, one rule at a time.

        >>> result.explain("voc07").steps["mAP"].round(2)
        array([0.49, 0.78, 0.78, 0.78, 0.78, 0.75, 0.75])
        """
        name = self.settings.protocol.name if protocol is None else protocol
        return analysis.explanation.explain(self.settings, name, self._inputs.map_under)

    def describe(self) -> str:
        """What was scored and how, in one line.

        >>> result.describe()
        'bbox, coco protocol, IoU 0.5 to 0.95, top 100, 40 images, 158 objects, 299 detections'
        """
        settings = self.settings
        low, high, limit = min(settings.thresholds), max(settings.thresholds), settings.max_dets[-1]
        overlap = settings.overlap_name
        parts = [
            settings.iou_type,
            f"{settings.protocol.name} protocol",
            f"{overlap} {low:.3g}" + (f" to {high:.3g}" if high > low else ""),
            *([f"top {limit}"] if limit < NO_LIMIT else []),
            *(["class-agnostic"] if settings.class_agnostic else []),
            counted(self.image_count, "image")
            + " of unknown size" * self._matches.dataset.images.any_has("nominal size"),
            counted(int(self._summary.objects.sum()), "object"),
            counted(len(self._matches.ranking.rows), "detection"),
        ]
        return ", ".join(parts)

    def __str__(self) -> str:
        labels = [printable(metric.label) for metric in self._summary.values]
        width = max(map(len, labels))
        lines = [
            f"{label:<{width}}  {format_value(value):>5}"
            for label, value in zip(labels, self._summary.values.values(), strict=True)
        ]
        return "\n".join([*lines[:3], "", *lines[3:], "", self.describe()])

    def __repr__(self) -> str:
        headline = list(self.to_dict().items())[:3]
        return f"<Result: {', '.join(f'{key} {format_value(value)}' for key, value in headline)}>"

    def _repr_html_(self) -> str:
        values = self._summary.values
        return Table(metric=[m.label for m in values], value=list(values.values()))._repr_html_()


def _distinct_names(names: list[str], ids: list[Any]) -> list[str]:
    uses, taken, distinct = Counter(names), set(names), []
    for name, id_ in zip(names, ids, strict=True):
        own = name
        while uses[name] > 1 and own in taken:
            own += f"_{id_}"
        taken.add(own)
        distinct.append(own)
    return distinct
