"""The arguments and the output that the commands for analyses share."""

import argparse
from collections.abc import Callable
from typing import Any

from detval.analysis.threshold_search import best_f1_threshold
from detval.cli import options
from detval.cli.output import print_json, print_text, print_warnings
from detval.errors import Findings, InputError, show
from detval.evaluation import resolve_threads
from detval.io.loading import read_ground_truth
from detval.result import Result
from detval.utils.table import Table


def add_common(parser: argparse.ArgumentParser, iou: bool = True) -> None:
    options.add_files(parser)
    if iou:
        parser.add_argument("--iou", type=float, default=0.5, help="to match at (default: 0.5)")
    options.add_json(parser)
    options.add_evaluation_options(parser)


def add_category(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--category", help="a name or an id (default: all classes together)")


def add_score(parser: argparse.ArgumentParser, default: str | None = "keep all") -> None:
    parser.add_argument(
        "--score",
        action="append",
        required=default is None,
        metavar="SCORE|CLASS=SCORE",
        help="keep detections that reach it; for a cut in each class, repeat CLASS=SCORE or list "
        "them with commas in the order of the ids" + (f" (default: {default})" if default else ""),
    )


def _min_scores(text: str) -> float | list[float]:
    return list(map(float, text.split(","))) if "," in text else float(text)


def score_from(arguments: argparse.Namespace) -> Any:
    if arguments.score in (None, ["all"]):
        return None
    entries = [word.rpartition("=") for word in arguments.score]
    try:
        min_scores = {name: _min_scores(value) for name, _, value in entries}
    except ValueError:
        min_scores = {}
    if len(min_scores) != len(entries) or ("" in min_scores and len(min_scores) > 1):
        raise InputError(
            "--score takes one number, a list with commas, or CLASS=SCORE once for each class, "
            f"not {show(' '.join(arguments.score))}"
        )
    return min_scores.get("", min_scores)


def add_bootstrap(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--per-class", action="store_true", help="add a table of the classes")
    add("--resamples", type=int, default=1000, metavar="N", help="default: 1000")
    add("--seed", type=int, default=0, help="default: 0")
    add("--confidence", type=float, default=0.95, help="default: 0.95")


def print_intervals(intervals: Any, arguments: argparse.Namespace) -> None:
    print(f"{intervals}\n\n{intervals.per_class}" if arguments.per_class else intervals)


def evaluate_with_baseline(
    arguments: argparse.Namespace,
) -> tuple[Result, Result | None, list[str]]:
    """The results of `dt` and of any `baseline` on one reading of `gt`, and all the warnings."""
    iou_type, findings = options.settings_from(arguments).iou_type, Findings()
    ground_truth = read_ground_truth(
        arguments.gt, iou_type, resolve_threads(arguments.threads), findings
    )
    result = options.evaluate_files(arguments, ground_truth, arguments.dt)
    warnings = list(dict.fromkeys(findings.warnings + result.warnings))
    if arguments.baseline is None:
        return result, None, warnings
    baseline = options.evaluate_files(arguments, ground_truth, arguments.baseline)
    warnings += [f"in the baseline: {one}" for one in baseline.warnings if one not in warnings]
    return result, baseline, warnings


def analyse(
    arguments: argparse.Namespace,
    analysis: Callable[[Result], Any],
    show_text: Callable[[Any], None] = print_text,
) -> int:
    """Evaluates the files and prints an analysis, which is a Table or has `document`."""
    result = options.evaluate_files(arguments, arguments.gt, arguments.dt)
    chosen = {}
    if getattr(arguments, "seeks_best_f1", False) and arguments.score is None:
        chosen["score"] = min_score = best_f1_threshold(result._outcomes(arguments.iou))
        arguments.score = ["all" if min_score is None else repr(min_score)]
    answer = analysis(result)
    if arguments.json:
        document = {"rows": answer} if isinstance(answer, Table) else answer.document()
        print_json(chosen | document | {"warnings": result.warnings})
    else:
        if chosen.get("score") is not None:
            print(f"score {min_score!r}, which has the best F1; --score sets another\n")
        show_text(answer)
        print_warnings(result.warnings)
    return 0
