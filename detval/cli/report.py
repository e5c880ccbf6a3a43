"""detval report"""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from detval.cli import options
from detval.cli.output import print_warnings
from detval.comparison import compare
from detval.errors import InputError
from detval.report import render
from detval.utils.extras import require
from detval.utils.output import check_output, write_whole
from detval.utils.text import printable


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add, output = parser.add_argument, "default: report.html; - for a pipe"
    add("-o", "--output", default="report.html", metavar="FILE", help=output)
    add("--iou", type=float, default=0.5, help="to match at, below the summary (default: 0.5)")
    add("--score", type=float, help="the threshold to start at (default: the best F1's)")
    add("--worst", type=int, default=12, metavar="N", help="images to list at first (default: 12)")
    add("--link", action="store_true", help="link to all of --images, instead of embedding some")
    add(
        "--by",
        action="append",
        default=[],
        metavar="ATTRIBUTE",
        help="to slice by; may be repeated",
    )
    add("--baseline", type=options.input_file, metavar="OLD", help="detections to compare with")
    options.add_arguments(parser, "gt", "dt", "--table", "--resamples", "--seed")


def run(arguments: argparse.Namespace) -> int:
    require("jinja2")
    inputs = {
        "Ground truth": arguments.gt,
        "Detections": arguments.dt,
        "Baseline": arguments.baseline,
    }
    inputs, target = {role: given for role, given in inputs.items() if given is not None}, None
    if arguments.output != "-":
        target = check_output(
            arguments.output, [*inputs.values(), arguments.images, arguments.table], ".html"
        )
    # Sizes may come from a table, which has no pictures to show.
    folder = None if arguments.images and os.path.isfile(arguments.images) else arguments.images
    if arguments.link and not folder:
        raise InputError("--link needs --images, the folder to link to")
    [result], old, warnings = options.evaluate_with_baseline(
        arguments, options.settings_from(arguments), [arguments.dt], arguments.by
    )
    page = render(
        result,
        **{name: vars(arguments)[name] for name in ("iou", "score", "worst", "by", "table")},
        images=folder,
        link=_seen_from(target, folder) if arguments.link else None,
        comparison=compare(old, result, arguments.resamples, arguments.seed) if old else None,
        sources={role: options.input_name(given) for role, given in inputs.items()},
        warnings=[warning.message for warning in warnings],
    )
    print_warnings(warnings)
    if target is None:
        sys.stdout.buffer.write(page.encode())
    else:
        write_whole(target, page)
        print(f"wrote {printable(arguments.output)}")
    return 0


def _seen_from(page: Path | None, folder: Any) -> str:
    """Relative, so that the page and the folder can move together."""
    with suppress(ValueError):  # they are on different drives
        if page is not None:
            return os.path.relpath(os.path.realpath(folder), page.parent)
    return os.path.abspath(folder)
