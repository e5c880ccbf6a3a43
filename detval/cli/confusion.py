"""detval confusion"""

import argparse

from detval.cli import analyses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    analyses.add_score(parser, "the best F1's; 'all' keeps all")
    parser.set_defaults(seeks_best_f1=True)
    analyses.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    return analyses.analyse(
        arguments,
        lambda result: result.confusion_matrix(analyses.score_from(arguments), arguments.iou),
    )
