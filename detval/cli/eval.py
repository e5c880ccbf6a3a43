"""detval eval"""

import argparse
import math

from detval.cli import options
from detval.cli.output import GATE_FAILED, complain, print_json, print_warnings
from detval.core.summary import list_metrics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser)
    parser.add_argument("--per-class", action="store_true", help="add a table of the classes")
    options.add_json(parser)
    parser.add_argument(
        "--fail-under",
        action="append",
        metavar="METRIC=VALUE",
        help="exit with 1 if the metric is lower or undefined, as in mAP=0.4; may be repeated",
    )
    options.add_evaluation_options(parser)


def run(arguments: argparse.Namespace) -> int:
    names = [metric.key for metric in list_metrics(options.settings_from(arguments))]
    gates = options.parse_gates("--fail-under", arguments.fail_under, names)
    result = options.evaluate_files(arguments, arguments.gt, arguments.dt)
    metrics = result.to_dict()
    if arguments.json:
        print_json(
            {"metrics": metrics, "per_class": result.per_class(), "warnings": result.warnings}
        )
    else:
        print(result)
        if arguments.per_class:
            print(f"\n{result.per_class()}")
        print_warnings(result.warnings)
    failed = [name for name, least in gates.items() if not metrics[name] >= least]
    for name in failed:
        value = "undefined" if math.isnan(metrics[name]) else metrics[name]
        complain("gate failed", f"{name} is {value}, and must be at least {gates[name]}")
    return GATE_FAILED if failed else 0
