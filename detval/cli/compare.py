"""detval compare"""

import argparse
import math

from detval.cli import analyses, options
from detval.cli.output import GATE_FAILED, complain, print_json, print_warnings
from detval.comparison import compare
from detval.core.summary import list_metrics

# A drop that equals its limit passes, whichever way the subtraction rounded.
_ROUNDING = 1e-12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("gt", metavar="GT", type=options.input_file, help="the ground truth")
    add("baseline", metavar="A", type=options.input_file, help="the baseline's detections")
    add("dt", metavar="B", type=options.input_file, help="the candidate's detections")
    analyses.add_bootstrap(parser)
    add(
        "--max-drop",
        action="append",
        metavar="METRIC=VALUE",
        help="exit with 1 if B is lower than A by more, as in mAP=0.005; may be repeated",
    )
    formats = parser.add_mutually_exclusive_group()
    options.add_json(formats)
    formats.add_argument("--markdown", action="store_true", help="print for a pull request")
    options.add_evaluation_options(parser)


def run(arguments: argparse.Namespace) -> int:
    names = [metric.key for metric in list_metrics(options.settings_from(arguments))]
    gates = options.parse_gates("--max-drop", arguments.max_drop, names)
    candidate, baseline, warnings = analyses.evaluate_with_baseline(arguments)
    assert baseline is not None
    comparison = compare(
        baseline, candidate, arguments.resamples, arguments.seed, confidence=arguments.confidence
    )
    if arguments.json:
        print_json(comparison.document() | {"warnings": warnings})
    else:
        if arguments.markdown:
            print(comparison.to_markdown())
        else:
            analyses.print_intervals(comparison, arguments)
        print_warnings(warnings)

    drops = {name: baseline.to_dict()[name] - candidate.to_dict()[name] for name in gates}
    failed = [name for name, most in gates.items() if not drops[name] <= most + _ROUNDING]
    for name in failed:
        change = "is undefined" if math.isnan(drops[name]) else f"dropped by {drops[name]:.6g}"
        complain("gate failed", f"{name} {change}, and may drop by at most {gates[name]}")
    return GATE_FAILED if failed else 0
