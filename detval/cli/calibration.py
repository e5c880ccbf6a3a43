"""detval calibration"""

import argparse

from detval.cli import analyses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bins", type=int, default=10, metavar="N", help="default: 10")
    analyses.add_category(parser)
    analyses.add_score(parser)
    analyses.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    score = analyses.score_from(arguments)
    return analyses.analyse(
        arguments,
        lambda result: result.calibration(
            arguments.category, arguments.iou, bins=arguments.bins, score=score
        ),
    )
