"""Models on the same images: is the difference more than luck?"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, overload

import numpy as np

from detval.analysis.changes import changes
from detval.analysis.comparability import on_same_images, require_comparable
from detval.analysis.intervals import (
    HEADLINE,
    Intervals,
    Plan,
    estimates,
    interval,
    margins,
    resampled_estimates,
    tabulate,
)
from detval.errors import InputError
from detval.metrics.display import Displayed
from detval.result import Result
from detval.utils.parallel import thread_count
from detval.utils.table import Table
from detval.utils.text import format_value, printable
from detval.utils.validation import instance

# A pull request's comment has a limit on its length.
_MARKDOWN_CLASSES = 50
_ADVICE = "call detval.evaluate first"
_PLAIN_NAME = re.compile(r"[A-Za-z0-9 -]*")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Intervals):
    """The tables have baseline, candidate, difference, low, high and verdict.

    The difference is the candidate's value less the baseline's, and the interval is the
    difference's. The verdict is "better" or "worse" if the interval excludes 0 and there are enough
    resamples (39 for 95%), else "unclear".
    """

    results: tuple[Result, Result]  # the baseline and the candidate

    def changes(self, score: Any = None, iou: float = 0.5, baseline_score: Any = None) -> Table:
        """A table of the objects that only one model finds: "lost" ones, and then "gained" ones.

        `score` and `iou` are as in `Result.at`. `baseline_score` gives the baseline a threshold of
        its own. Each model's score for the object is listed even where it is below the threshold.

        >>> compare(baseline, result).changes(0.5)["change"].count("lost")
        19
        """
        old, new = self.results
        least = old._min_scores(score if baseline_score is None else baseline_score)
        return changes(old._outcomes(iou), least, new._outcomes(iou), new._min_scores(score))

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


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Displayed):
    """Several candidates against one baseline, with the highest mAP first.

    The table's intervals and verdicts are of mAP, and hold for all candidates together, so they
    are wider than in each one's own comparison, which `ranking[name]` gives.
    """

    candidates: Table  # rank, model, mAP, AP50, AP75, difference, low, high, verdict
    comparisons: dict[Any, Comparison]  # in the same order

    def __getitem__(self, name: Any) -> Comparison:
        return self.comparisons[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.comparisons)

    @property
    def per_class(self) -> Table:
        """The comparisons' tables of classes, after a column `model`."""
        return Table.stacked("model", {k: one.per_class for k, one in self.comparisons.items()})

    @property
    def _best(self) -> Comparison:
        return next(iter(self.comparisons.values()))

    def changes(self, score: Any = None, iou: float = 0.5, baseline_score: Any = None) -> Table:
        """Each comparison's changes at this `score`, `iou` and `baseline_score`, by `model`.

        >>> set(compare(baseline, {"new": result}).changes(0.5)["model"])
        {'new'}
        """
        tables = {k: c.changes(score, iou, baseline_score) for k, c in self.comparisons.items()}
        return Table.stacked("model", tables)

    def heading(self) -> str:
        baseline = format_value(self._best["mAP"]["baseline"])
        return f"Against the baseline's mAP of {baseline}; {self._best.plan}, for all together"

    def table(self) -> Table:
        return self.candidates

    def document(self) -> dict[str, Any]:
        metrics = Table.stacked("model", {k: c.metrics for k, c in self.comparisons.items()})
        tables = {"ranking": self.candidates, "metrics": metrics, "per_class": self.per_class}
        return {**vars(self._best.plan), **tables}

    def to_markdown(self) -> str:
        """Text for a pull request: a row for each candidate's mAP.

        >>> compare(baseline, [result, baseline]).to_markdown().splitlines()[0]
        '| model | baseline | candidate | difference | interval | verdict |'
        """
        baseline = self._best["mAP"]["baseline"]
        rows = [
            row | {"baseline": baseline, "candidate": row["mAP"], "model": str(row["model"])}
            for row in self.candidates.rows()
        ]
        return f"{_markdown_table('model', 'model', rows)}\n\n{self.heading()}."


@overload
def compare(
    baseline: Result, candidate: Result, resamples: int = ..., seed: int = ..., *,
    confidence: float = ..., threads: int | None = ..., progress: bool = ...,
) -> Comparison: ...  # fmt: skip
@overload
def compare(
    baseline: Result, candidate: Sequence[Result] | Mapping[Any, Result], resamples: int = ...,
    seed: int = ..., *, confidence: float = ..., threads: int | None = ..., progress: bool = ...,
) -> Ranking: ...  # fmt: skip
def compare(
    baseline: Result,
    candidate: Any,
    resamples: int = 1000,
    seed: int = 0,
    *,
    confidence: float = 0.95,
    threads: int | None = None,
    progress: bool = True,
) -> Comparison | Ranking:
    """The differences in mAP, AP50, AP75 and each class's AP, with paired confidence intervals.

    Args:
        baseline: the result of one model.
        candidate: that of another, for a `Comparison`. A list of results, or a mapping from names
            to results, gives a `Ranking`.
        resamples: how often a fifth of the images is left out; 0 gives the differences alone.
        seed: of those draws.
        confidence: the share of intervals that hold the true difference.
        threads: by default, the baseline's. The result does not depend on it.
        progress: show a bar if standard error is a terminal.

    Raises:
        InputError: the results are of different ground truth or settings.

    >>> compare(baseline, result).metrics["verdict"]
    ['better', 'unclear', 'better']
    >>> compare(baseline, {"same": baseline, "new": result}).candidates["model"]
    ['new', 'same']
    """
    instance("baseline", baseline, Result, _ADVICE)
    is_one = not isinstance(candidate, list | tuple | Mapping)
    candidates = _by_name([candidate] if is_one else candidate)
    plan = Plan.of(resamples, seed, confidence)
    threads = baseline._threads if threads is None else thread_count(threads)
    first = reduce(on_same_images, [one._matches for one in (baseline, *candidates.values())])
    seconds = {name: on_same_images(one._matches, first) for name, one in candidates.items()}
    for second in seconds.values():
        require_comparable(first, second)

    old, comparisons, joint = estimates(baseline._summary), {}, {}
    old_samples = resampled_estimates(first, baseline._summary, plan, threads, progress)
    for (name, result), second in zip(candidates.items(), seconds.values(), strict=True):
        new = estimates(result._summary)
        samples = resampled_estimates(second, result._summary, plan, threads, progress)
        samples -= old_samples
        reach, wider = margins(samples, second, [plan.confidence, plan.for_each_of(len(seconds))])
        columns = {"baseline": old, "candidate": new, "difference": new - old}
        tables = tabulate(second, result._summary, columns | interval(new - old, reach, -1))
        metrics, per_class = (_judged(table, plan) for table in tables)
        comparisons[name] = Comparison(metrics, per_class, plan, (baseline, result))
        joint[name] = wider[0]
    return comparisons[0] if is_one else _ranked(comparisons, joint, plan)


def _by_name(given: Any) -> dict[Any, Result]:
    """A list's results go by their indices."""
    named = given.items() if isinstance(given, Mapping) else enumerate(given)
    if not given:
        raise InputError("there is no candidate; give at least one result")
    return {name: instance("candidate", one, Result, _ADVICE) for name, one in named}


def _ranked(comparisons: dict[Any, Comparison], reach: dict[Any, float], plan: Plan) -> Ranking:
    names = sorted(comparisons, key=lambda name: -comparisons[name]["mAP"]["candidate"])
    values = np.array([comparisons[name].metrics["candidate"] for name in names])
    differences = np.array([comparisons[name]["mAP"]["difference"] for name in names])
    table = Table(
        rank=1 + np.searchsorted(-values[:, 0], -values[:, 0]),
        model=names,
        **dict(zip(HEADLINE, values.T, strict=True)),
        difference=differences,
        **interval(differences, np.array([reach[name] for name in names]), -1),
    )
    return Ranking(_judged(table, plan), {name: comparisons[name] for name in names})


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
