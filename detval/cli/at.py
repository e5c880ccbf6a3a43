"""detval at"""

import argparse

from detval.cli import analyses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    analyses.add_score(parser, default=None)
    analyses.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    score = analyses.score_from(arguments)
    return analyses.analyse(arguments, lambda result: result.at(score, arguments.iou))
