"""detval matches"""

import argparse

from detval.cli import analyses
from detval.result import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--objects", action="store_true", help="list the objects instead")
    analyses.add_score(parser)
    analyses.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    score = analyses.score_from(arguments)
    table = Result.objects if arguments.objects else Result.matches
    return analyses.analyse(arguments, lambda result: table(result, score, arguments.iou))
