"""detval report"""

import argparse
import sys

from detval.cli import options
from detval.cli.output import print_answer
from detval.comparison import compare
from detval.errors import InputError
from detval.plot.extra import MissingExtraError, require
from detval.report import render
from detval.report.output import check_output, write_whole
from detval.utils.text import printable


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add, output = parser.add_argument, "default: report.html; - for a pipe"
    add("-o", "--output", default="report.html", metavar="FILE", help=output)
    add("--iou", type=float, default=0.5, help="to match at, below the summary (default: 0.5)")
    add("--score", type=float, help="for the matrix and the images (default: the best F1's)")
    add("--images", metavar="DIR", help="the folder that file names are relative to")
    add("--worst", type=int, default=12, metavar="N", help="images to show (default: 12)")
    add("--baseline", type=options.input_file, metavar="OLD", help="detections to compare with")
    options.add_arguments(parser, "gt", "dt", "--resamples", "--seed")


def run(arguments: argparse.Namespace) -> int:
    try:
        require("jinja2")
        _write_report(arguments)
    except MissingExtraError as error:
        raise InputError(str(error)) from None
    return 0


def _write_report(arguments: argparse.Namespace) -> None:
    inputs = {
        "Ground truth": arguments.gt,
        "Detections": arguments.dt,
        "Baseline": arguments.baseline,
    }
    inputs, target = {role: given for role, given in inputs.items() if given is not None}, None
    if arguments.output != "-":
        target = check_output(arguments.output, inputs.values(), arguments.images)
    result, old, warnings = options.evaluate_with_baseline(
        arguments, options.settings_from(arguments)
    )
    page = render(
        result,
        **{name: vars(arguments)[name] for name in ("iou", "score", "images", "worst")},
        comparison=compare(old, result, arguments.resamples, arguments.seed) if old else None,
        sources={k: v if isinstance(v, str) else "standard input" for k, v in inputs.items()},
        warnings=[warning.message for warning in warnings],
    )
    print_answer(False, {}, [], warnings)
    if target is None:
        sys.stdout.buffer.write(page.encode())
    else:
        write_whole(target, page)
        print(f"wrote {printable(arguments.output)}")
