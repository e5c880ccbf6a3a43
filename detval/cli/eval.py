"""detval eval"""

import argparse
import math

from detval.cli import options
from detval.cli.output import GATE_FAILED, complain, print_answer


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    options.add_gate(parser, "--fail-under", "the metric is lower or undefined, as in mAP=0.4")
    options.add_arguments(parser, "gt", "dt", "--per-class", "--json")


def run(arguments: argparse.Namespace) -> int:
    settings = options.settings_from(arguments)
    gates = options.parse_gates("--fail-under", arguments.gates, settings)
    result = options.evaluate_files(arguments, settings)
    metrics, classes = result.to_dict(), result.per_class()
    texts = [result, classes] if arguments.per_class else [result]
    document = {"metrics": metrics, "per_class": classes}
    print_answer(arguments.json, document, texts, result._findings.found)
    failed = [name for name, least in gates.items() if not metrics[name] >= least]
    for name in failed:
        value = "undefined" if math.isnan(metrics[name]) else metrics[name]
        complain("gate failed", f"{name} is {value}, and must be at least {gates[name]}")
    return GATE_FAILED if failed else 0
