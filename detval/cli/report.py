"""detval report"""

import argparse
import os
import sys

from detval.cli import options
from detval.cli.output import print_warnings
from detval.comparison import compare
from detval.report import render
from detval.utils.extras import require
from detval.utils.output import check_output, write_whole
from detval.utils.text import printable


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add, output = parser.add_argument, "default: report.html; - for a pipe"
    add("-o", "--output", default="report.html", metavar="FILE", help=output)
    add("--iou", type=float, default=0.5, help="to match at, below the summary (default: 0.5)")
    add("--score", type=float, help="for the matrix and the images (default: the best F1's)")
    add("--worst", type=int, default=12, metavar="N", help="images to show (default: 12)")
    add("--baseline", type=options.input_file, metavar="OLD", help="detections to compare with")
    options.add_arguments(parser, "gt", "dt", "--resamples", "--seed")


def run(arguments: argparse.Namespace) -> int:
    require("jinja2")
    inputs = {
        "Ground truth": arguments.gt,
        "Detections": arguments.dt,
        "Baseline": arguments.baseline,
    }
    inputs, target = {role: given for role, given in inputs.items() if given is not None}, None
    if arguments.output != "-":
        target = check_output(arguments.output, [*inputs.values(), arguments.images], ".html")
    # Sizes may come from a table, which has no pictures to show.
    folder = None if arguments.images and os.path.isfile(arguments.images) else arguments.images
    [result], old, warnings = options.evaluate_with_baseline(
        arguments, options.settings_from(arguments), [arguments.dt], []
    )
    page = render(
        result,
        **{name: vars(arguments)[name] for name in ("iou", "score", "worst")},
        images=folder,
        comparison=compare(old, result, arguments.resamples, arguments.seed) if old else None,
        sources={k: v if isinstance(v, str) else "standard input" for k, v in inputs.items()},
        warnings=[warning.message for warning in warnings],
    )
    print_warnings(warnings)
    if target is None:
        sys.stdout.buffer.write(page.encode())
    else:
        write_whole(target, page)
        print(f"wrote {printable(arguments.output)}")
    return 0
