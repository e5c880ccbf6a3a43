"""detval thresholds"""

import argparse

from detval.cli import analyses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--beta", type=float, help="seek the best F-beta (default: 1)")
    add("--min-precision", type=float, metavar="P", help="seek the most recall at this precision")
    add("--max-fp-per-image", type=float, metavar="N", help="seek the most recall within this rate")
    add("--single", action="store_true", help="one cut for all classes, not one for each")
    analyses.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    return analyses.analyse(
        arguments,
        lambda result: result.thresholds(
            beta=arguments.beta,
            min_precision=arguments.min_precision,
            max_fp_per_image=arguments.max_fp_per_image,
            per_class=not arguments.single,
            iou=arguments.iou,
        ),
    )
