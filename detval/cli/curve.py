"""detval curve"""

import argparse

from detval.cli import analyses
from detval.errors import InputError
from detval.result import Result

_KINDS = {
    "pr": "precision against recall",
    "roc": "per image, whether the class is present",
    "froc": "recall against false positives per image",
    "sweep": "precision, recall and F1 at the scores 0, 0.05, ... 1",
    "ap": "AP and AR at each IoU threshold",
}
_WITHOUT_IOU = {
    "roc": "it disregards where the detections lie",
    "ap": "it has a row for each of --iou-thresholds",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    purposes = "; ".join(f"{kind}: {purpose}" for kind, purpose in _KINDS.items())
    parser.add_argument("kind", choices=_KINDS, help=purposes)
    analyses.add_category(parser)
    analyses.add_common(parser)
    parser.set_defaults(iou=None)


def run(arguments: argparse.Namespace) -> int:
    if arguments.iou is not None and arguments.kind in _WITHOUT_IOU:
        raise InputError(f"curve {arguments.kind} takes no --iou: {_WITHOUT_IOU[arguments.kind]}")
    category, iou = arguments.category, 0.5 if arguments.iou is None else arguments.iou

    def curve(result: Result) -> object:
        return {
            "pr": lambda: result.pr_curve(category, iou),
            "roc": lambda: result.roc(category),
            "froc": lambda: result.froc(category, iou),
            "sweep": lambda: result.sweep([step / 20 for step in range(21)], category, iou),
            "ap": lambda: result.ap_by_iou(category),
        }[arguments.kind]()

    return analyses.analyse(arguments, curve)
