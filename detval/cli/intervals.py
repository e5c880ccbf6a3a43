"""detval intervals"""

import argparse

from detval.cli import analyses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    analyses.add_bootstrap(parser)
    analyses.add_common(parser, iou=False)


def run(arguments: argparse.Namespace) -> int:
    return analyses.analyse(
        arguments,
        lambda result: result.intervals(
            arguments.resamples, arguments.seed, confidence=arguments.confidence
        ),
        lambda intervals: analyses.print_intervals(intervals, arguments),
    )
