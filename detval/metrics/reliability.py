"""Whether scores can be read as probabilities."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detval.errors import InputError
from detval.metrics.arguments import flags, require_same_length, score_column
from detval.metrics.counts import ratio
from detval.metrics.display import Displayed
from detval.utils.table import Table
from detval.utils.validation import whole_number

_MAX_BINS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Displayed):
    """Equally wide bins of score. Each includes its upper edge, and the first also 0."""

    edges: np.ndarray  # [B + 1]
    counts: np.ndarray  # int64 [B]
    confidence: np.ndarray  # [B]: the mean score, NaN in an empty bin
    precision: np.ndarray  # [B]: the share of true positives

    @property
    def _gaps(self) -> np.ndarray:
        return np.abs(self.precision - self.confidence)[self.counts > 0]

    @property
    def ece(self) -> float:
        """Expected calibration error: the bins' gaps, weighted by their counts."""
        return ratio((self._gaps * self.counts[self.counts > 0]).sum(), self.counts.sum())

    @property
    def mce(self) -> float:
        """The largest gap."""
        return float(max(self._gaps, default=math.nan))

    def scalars(self) -> dict[str, Any]:
        return {"ece": self.ece, "mce": self.mce}

    def table(self) -> Table:
        return Table(
            low=self.edges[:-1],
            high=self.edges[1:],
            count=self.counts,
            confidence=self.confidence,
            precision=self.precision,
        )


def calibration(hits: ArrayLike, scores: ArrayLike, bins: int = 10) -> Calibration:
    """Compares, in each of so many `bins`, the mean of [N] `scores` with the share of `hits`.

    >>> calibration([1, 1, 0, 1], [0.9, 0.8, 0.2, 0.3], bins=2).precision
    array([0.5, 1. ])
    """
    is_tp, values = flags("hits", hits), score_column(scores)
    require_same_length(hits=is_tp, scores=values)
    bins = whole_number("bins", bins, 1, _MAX_BINS)
    if len(values) and not 0 <= values.min() <= values.max() <= 1:
        raise InputError(
            f"calibration needs scores from 0 to 1, but they run from {values.min()} to "
            f"{values.max()}; turn logits or percentages into probabilities first"
        )
    edges = np.arange(bins + 1) / bins
    indices = edges[1:-1].searchsorted(values)
    counts = np.bincount(indices, minlength=bins)
    return Calibration(
        edges,
        counts,
        ratio(np.bincount(indices, values, bins), counts),
        ratio(np.bincount(indices[is_tp], minlength=bins), counts),
    )
