"""detval report"""

import argparse
import sys
from typing import Any

from detval.cli import analyses, options
from detval.cli.output import BAD_INPUT, complain, print_warnings
from detval.comparison import compare
from detval.errors import printable
from detval.plot.extra import MissingExtraError, require
from detval.report import render
from detval.report.output import check_output, write_whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        default="report.html",
        metavar="FILE",
        help="default: report.html; - for a pipe",
    )
    add("--iou", type=float, default=0.5, help="to match at, below the summary (default: 0.5)")
    add("--score", type=float, help="the cut for the matrix and the images (default: best F1)")
    add("--images", metavar="DIR", help="the folder that file names are relative to")
    add("--worst", type=int, default=12, metavar="N", help="images to show (default: 12)")
    add("--baseline", type=options.input_file, metavar="OLD", help="detections to compare with")
    add("--resamples", type=int, default=1000, metavar="N", help="for --baseline (default: 1000)")
    add("--seed", type=int, default=0, help="for --baseline (default: 0)")
    options.add_evaluation_options(parser)


def run(arguments: argparse.Namespace) -> int:
    try:
        require("jinja2")
        _write_report(arguments)
    except MissingExtraError as error:
        complain("error", str(error))
        return BAD_INPUT
    return 0


def _write_report(arguments: argparse.Namespace) -> None:
    inputs = {"Ground truth": arguments.gt, "Detections": arguments.dt}
    if arguments.baseline is not None:
        inputs["Baseline"] = arguments.baseline
    target = None
    if arguments.output != "-":
        target = check_output(arguments.output, inputs.values(), arguments.images)
    result, baseline, warnings = analyses.evaluate_with_baseline(arguments)
    comparison = None
    if baseline is not None:
        comparison = compare(baseline, result, arguments.resamples, arguments.seed)
    page = render(
        result,
        iou=arguments.iou,
        score=arguments.score,
        images=arguments.images,
        worst=arguments.worst,
        comparison=comparison,
        sources={role: _name(given) for role, given in inputs.items()},
        warnings=warnings,
    )
    print_warnings(warnings)
    if target is None:
        sys.stdout.buffer.write(page.encode())
    else:
        write_whole(target, page)
        print(f"wrote {printable(arguments.output)}")


def _name(given: Any) -> str:
    return given if isinstance(given, str) else "standard input"
