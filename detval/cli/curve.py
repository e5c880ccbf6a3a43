"""detval curve"""

import argparse

from detval.cli import analyses
from detval.result import Result

_KINDS = {
    "pr": "precision against recall",
    "roc": "per image, whether the class is present",
    "froc": "recall against false positives per image",
    "sweep": "precision, recall and F1 at the scores 0, 0.05, ... 1",
    "ap": "AP and AR at each IoU threshold",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    purposes = "; ".join(f"{kind}: {purpose}" for kind, purpose in _KINDS.items())
    parser.add_argument("kind", choices=_KINDS, help=purposes)
    analyses.add_category(parser)
    analyses.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    category, iou = arguments.category, arguments.iou

    def curve(result: Result) -> object:
        return {
            "pr": lambda: result.pr_curve(category, iou),
            "roc": lambda: result.roc(category),
            "froc": lambda: result.froc(category, iou),
            "sweep": lambda: result.sweep([step / 20 for step in range(21)], category, iou),
            "ap": lambda: result.ap_by_iou(category),
        }[arguments.kind]()

    return analyses.analyse(arguments, curve)
