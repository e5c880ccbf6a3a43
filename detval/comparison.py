"""Two models on the same images: is the difference more than luck?"""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from detval.analysis.comparability import on_same_images, require_comparable
from detval.analysis.intervals import (
    Intervals,
    Plan,
    estimates,
    estimates_on,
    interval,
    margins,
    tabulate,
)
from detval.result import Result
from detval.utils.parallel import thread_count
from detval.utils.table import Table
from detval.utils.text import printable
from detval.utils.validation import instance

# A pull request's comment has a limit on its length.
_MARKDOWN_CLASSES = 50
_PLAIN_NAME = re.compile(r"[A-Za-z0-9 -]*")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Intervals):
    """The tables have baseline, candidate, difference, low, high and verdict.

    The difference is the candidate's value less the baseline's, and the interval is the
    difference's. The verdict is "better" or "worse" if the interval excludes 0 and there are enough
    resamples (39 for 95%), else "unclear".
    """

    def to_markdown(self) -> str:
        """Text for a pull request: the headline, and folded away the classes that changed most.

        >>> compare(baseline, result).to_markdown().splitlines()[0]
        '| metric | baseline | candidate | difference | interval | verdict |'
        """
        rows = self.per_class.rows()
        rows = sorted(rows, key=lambda row: -abs(row["difference"]))[:_MARKDOWN_CLASSES]
        title = "AP of each class"
        if len(rows) < self.per_class.row_count:
            title = f"AP of the {len(rows)} classes that changed most"
        rows.sort(key=lambda row: row["difference"])
        return "\n\n".join(
            [
                _markdown_table("metric", "metric", self.metrics.rows()),
                self.heading().replace("\n", ". ") + ".",
                f"<details><summary>{title}</summary>",
                _markdown_table("class", "name", rows),
                "</details>",
            ]
        )


def compare(
    baseline: Result,
    candidate: Result,
    resamples: int = 1000,
    seed: int = 0,
    *,
    confidence: float = 0.95,
    threads: int | None = None,
    progress: bool = True,
) -> Comparison:
    """The differences in mAP, AP50, AP75 and each class's AP, with paired confidence intervals.

    Args:
        baseline, candidate: the results of two models.
        resamples: how often a fifth of the images is left out; 0 gives the differences alone.
        seed: of those draws.
        confidence: the share of intervals that hold the true difference.
        threads: by default, the candidate's. The result does not depend on it.
        progress: show a bar if standard error is a terminal.

    Raises:
        InputError: the results are of different ground truth or settings.

    >>> compare(baseline, result).metrics["verdict"]
    ['better', 'unclear', 'better']
    """
    for name, given in (("baseline", baseline), ("candidate", candidate)):
        instance(name, given, Result, "call detval.evaluate first")
    plan = Plan.of(resamples, seed, confidence)
    threads = candidate._threads if threads is None else thread_count(threads)
    first = on_same_images(baseline._matches, candidate._matches)
    require_comparable(first, second := on_same_images(candidate._matches, baseline._matches))
    sides = [
        (matches, np.flatnonzero(side._summary.objects))
        for matches, side in ((first, baseline), (second, candidate))
    ]

    def difference(kept_images: np.ndarray) -> np.ndarray:
        old, new = (estimates_on(matches, classes, kept_images) for matches, classes in sides)
        return new - old

    old, new = estimates(baseline._summary), estimates(candidate._summary)
    reach = margins(difference, second, plan, threads, progress)
    columns = {"baseline": old, "candidate": new, "difference": new - old}
    columns |= interval(new - old, reach, -1)
    metrics, per_class = tabulate(candidate._matches, candidate._summary, columns)
    return Comparison(_judged(metrics, plan), _judged(per_class, plan), plan)


def _judged(table: Table, plan: Plan) -> Table:
    clear = [plan.is_thorough & (table["low"] > 0), plan.is_thorough & (table["high"] < 0)]
    return Table(table, verdict=np.select(clear, ["better", "worse"], "unclear").tolist())


def _markdown_table(title: str, key: str, rows: list[dict[str, Any]]) -> str:
    def figure(value: float, sign: str = "") -> str:
        return "n/a" if math.isnan(value) else f"{value:{sign}.4f}"

    lines = [
        f"| {title} | baseline | candidate | difference | interval | verdict |",
        "|:--|--:|--:|--:|--:|:--|",
    ]
    for row in rows:
        ends = [figure(row[end], "+") for end in ("low", "high")]
        cells = [
            _markdown_text(row[key]),
            figure(row["baseline"]),
            figure(row["candidate"]),
            figure(row["difference"], "+"),
            "n/a" if math.isnan(row["low"]) else " to ".join(ends),
            row["verdict"] if row["verdict"] == "unclear" else f"**{row['verdict']}**",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _markdown_text(name: str) -> str:
    """Entities disarm markup, and within <code> a forge makes no links or mentions."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    text = "".join(c if c.isalnum() or c == " " else f"&#{ord(c)};" for c in printable(name))
    return f"<code>{text}</code>"
