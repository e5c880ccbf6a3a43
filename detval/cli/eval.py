"""detval eval"""

import argparse
import math

from detval.cli import gates, options
from detval.cli.output import GATE_FAILED, Answer, complain, print_answer
from detval.utils.table import Table


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    gates.add_arguments(parser, "--fail-under", "the figure is lower or undefined, as in mAP=0.4")
    options.add_forms(parser)
    options.add_arguments(parser, "gt", "dt", "--per-class")


def run(arguments: argparse.Namespace) -> int:
    settings = options.settings_from(arguments)
    given = gates.parse_gates("--fail-under", arguments.gates, settings)
    tables = gates.tables_of(given, arguments.table)
    result = options.evaluate_files(arguments, settings, gates.fields_of(given))
    values = [gate.measure(result, tables) for gate in given]
    metrics, classes = result.to_dict(), result.per_class()
    answer = Answer(
        [result, classes] if arguments.per_class else [result],
        {"metrics": metrics, "per_class": classes},
        classes if arguments.per_class else Table(metric=[*metrics], value=[*metrics.values()]),
    )
    print_answer(arguments.form, answer, result._findings.of_level("warning"))
    failed = [(gate, v) for gate, v in zip(given, values, strict=True) if not v >= gate.limit]
    for gate, value in failed:
        shown = "undefined" if math.isnan(value) else value
        complain("gate failed", f"{gate.name} is {shown}, and must be at least {gate.limit}")
    return GATE_FAILED if failed else 0
