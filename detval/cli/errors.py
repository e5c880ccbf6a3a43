"""detval errors"""

import argparse

from detval.cli import analyses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--background-iou",
        type=float,
        default=0.1,
        metavar="IOU",
        help="a detection that overlaps nothing by more is background (default: 0.1)",
    )
    analyses.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    return analyses.analyse(
        arguments, lambda result: result.errors(arguments.iou, arguments.background_iou)
    )
