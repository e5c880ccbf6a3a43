"""detval compare"""

import argparse
import math
from typing import Any

from detval.analysis.threshold_search import best_f1_threshold
from detval.cli import gates, options
from detval.cli.output import GATE_FAILED, Answer, complain, print_answer
from detval.comparison import Comparison, Ranking, compare
from detval.errors import InputError
from detval.result import Result
from detval.utils.table import Table
from detval.utils.text import printable

# A drop that equals its limit passes, whichever way the subtraction rounded.
_ROUNDING = 1e-12


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add = parser.add_argument
    add("gt", **options.FLAGS["gt"])
    add("baseline", metavar="A", type=options.input_file, help="the baseline's detections")
    add("dt", metavar="B", nargs="+", type=options.input_file, help="each candidate's detections")
    add("--changes", action="store_true", help="list the objects that only A or only B finds")
    add("--score", type=float, help="for --changes (default: each model's best F1)")
    add("--iou", type=float, help="for --changes (default: 0.5)")
    options.add_forms(parser, markdown="print for a pull request")
    gates.add_arguments(parser, "--max-drop", "a B is lower than A by more, as in mAP=0.005")
    options.add_arguments(parser, "--per-class", "--resamples", "--seed", "--confidence")


def run(arguments: argparse.Namespace) -> int:
    settings = options.settings_from(arguments)
    given = gates.parse_gates("--max-drop", arguments.gates, settings)
    if not arguments.changes and (arguments.score, arguments.iou) != (None, None):
        raise InputError("--score and --iou belong to --changes")
    if arguments.changes and (arguments.per_class or arguments.form == "markdown"):
        raise InputError("--changes takes neither --per-class nor --markdown")
    names = list(map(options.input_name, arguments.dt))
    if len(set(names)) < len(names):
        raise InputError("a candidate is given twice")
    results, old, warnings = options.evaluate_with_baseline(
        arguments, settings, arguments.dt, gates.fields_of(given)
    )
    assert old is not None
    candidates = dict(zip(names, results, strict=True))
    failures = _failures(given, old, candidates, gates.tables_of(given, arguments.table))
    resamples = 0 if arguments.changes else arguments.resamples
    ranking = compare(old, candidates, resamples, arguments.seed, confidence=arguments.confidence)
    answer = _changes(ranking, arguments) if arguments.changes else _scores(ranking, arguments)
    print_answer(arguments.form, answer, warnings)
    for failure in failures:
        complain("gate failed", failure)
    return GATE_FAILED if failures else 0


def _failures(
    given: list[gates.Gate], old: Result, candidates: dict[str, Result], tables: dict[str, Any]
) -> list[str]:
    failures = []
    for gate in given:
        before = gate.measure(old, tables)
        for name, new in candidates.items():
            if not (drop := before - gate.measure(new, tables)) <= gate.limit + _ROUNDING:
                owner = f" of {printable(name)}" * (len(candidates) > 1)
                words = "is undefined" if math.isnan(drop) else f"dropped by {drop:.6g}"
                failures.append(f"{gate.name}{owner} {words}, and may drop by at most {gate.limit}")
    return failures


def _scores(ranking: Ranking, arguments: argparse.Namespace) -> Answer:
    subject: Comparison | Ranking = ranking
    if len(ranking.comparisons) == 1:
        [subject] = ranking.comparisons.values()
    texts: list[Any] = [subject, subject.per_class] if arguments.per_class else [subject]
    return Answer(
        [subject.to_markdown()] if arguments.form == "markdown" else texts,
        subject.document(),
        subject.per_class if arguments.per_class else subject.table(),
    )


def _changes(ranking: Ranking, arguments: argparse.Namespace) -> Answer:
    iou = 0.5 if arguments.iou is None else arguments.iou

    def threshold(result: Result) -> float | None:
        given = arguments.score
        return best_f1_threshold(result._outcomes(iou)) if given is None else given

    tables, scores, old = {}, {}, None
    for name, comparison in ranking.comparisons.items():
        old, scores[name] = map(threshold, comparison.results)
        tables[name] = comparison.changes(scores[name], iou, -math.inf if old is None else old)
    table = Table.stacked("model", tables) if len(tables) > 1 else tables[name]
    listed = ", ".join(f"{printable(name)} {score!r}" for name, score in scores.items())
    heading = f"confidence thresholds: the baseline {old!r}, {listed}"
    return Answer([heading, table], {"baseline_score": old, "scores": scores, "rows": table}, table)
