"""The arguments that every command shares: the two files and the options of `evaluate`."""

import argparse
import math
import sys
from collections.abc import Iterable
from typing import Any

from detval.core.box_formats import BOX_FORMATS
from detval.errors import Findings, InputError, printable, show
from detval.evaluation import read_and_score
from detval.protocols import PROTOCOLS
from detval.result import Result
from detval.settings import CONTIGUOUS, IOU_TYPES, Settings, make_settings


def input_file(path: str) -> Any:
    if path == "-" and sys.stdin is None:
        raise argparse.ArgumentTypeError("standard input is closed")
    return sys.stdin.buffer if path == "-" else path


def add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gt", metavar="GT", type=input_file, help="the ground truth")
    parser.add_argument("dt", metavar="DT", type=input_file, help="the detections; - for a pipe")


def add_json(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print only JSON, at full precision")


def add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("evaluation (lists take spaces or commas)").add_argument

    def add_list(flag: str, item: str, purpose: str) -> None:
        add(flag, nargs="+", action="extend", metavar=item, help=purpose)

    add("--iou-type", choices=IOU_TYPES, default="bbox", help="what is compared (default: bbox)")
    add("--protocol", choices=PROTOCOLS, default="coco", help="whose rules apply (default: coco)")
    add_list("--iou-thresholds", "IOU", "default: 0.5 to 0.95, or 0.5 for VOC")
    add_list("--max-dets", "N", "caps on detections; a single one replaces the largest")
    add_list("--area-ranges", "NAME=LOW:HIGH", "size classes, in square pixels")
    add_list("--image-ids", "ID", "score only these images")
    add_list("--category-ids", "ID", "score only these classes")
    add("--class-agnostic", action="store_true", help="match across classes")
    add("--box-format", metavar="FORMAT", help=f"of the detections: {', '.join(BOX_FORMATS)}")
    add("--label-map", metavar="MAP", help="an offset, 'contiguous', or LABEL=ID,LABEL=ID,...")
    add_list("--sigmas", "SIGMA", "one for each keypoint (default: COCO's 17)")
    add("--use-ignore", action="store_true", help="honour the annotations' ignore flag")
    add("--inclusive-pixels", action="store_true", help="boxes include both end pixels")
    add("--threads", type=int, metavar="N", help="default: the available CPUs")


def split_list(words: Iterable[str] | None) -> list[str] | None:
    return None if words is None else [item for word in words for item in word.split(",") if item]


def _split_pairs(flag: str, words: Iterable[str], form: str) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in split_list(words) or ()]
    if not pairs or not all(name for name, _, _ in pairs):
        raise InputError(f"{flag} takes {form}, not {show(' '.join(words))}")
    values = {name.strip(): value.strip() for name, _, value in pairs}
    if len(values) < len(pairs):
        raise InputError(f"{flag} takes each name once, not {show(' '.join(words))}")
    return values


def _label_map(text: str | None) -> Any:
    if text is None or text in CONTIGUOUS:
        return text
    try:
        return int(text)
    except ValueError:
        pairs = _split_pairs("--label-map", [text], "an offset, 'contiguous' or LABEL=ID,...")
        return {label: target or None for label, target in pairs.items()}


def settings_from(arguments: argparse.Namespace) -> Settings:
    max_dets, ranges = split_list(arguments.max_dets), None
    if arguments.area_ranges:
        pairs = _split_pairs("--area-ranges", arguments.area_ranges, "NAME=LOW:HIGH")
        ranges = {name: bounds.split(":") for name, bounds in pairs.items()}
    return make_settings(
        iou_type=arguments.iou_type,
        protocol=arguments.protocol,
        iou_thresholds=split_list(arguments.iou_thresholds),
        max_dets=max_dets[0] if max_dets and len(max_dets) == 1 else max_dets,
        area_ranges=ranges,
        image_ids=split_list(arguments.image_ids),
        category_ids=split_list(arguments.category_ids),
        class_agnostic=arguments.class_agnostic,
        box_format=arguments.box_format,
        label_map=_label_map(arguments.label_map),
        sigmas=split_list(arguments.sigmas),
        use_ignore=arguments.use_ignore,
        inclusive_pixels=arguments.inclusive_pixels,
    )


def evaluate_files(arguments: argparse.Namespace, gt: Any, dt: Any) -> Result:
    """The command prints the result's warnings, as text or in its JSON."""
    return read_and_score(gt, dt, settings_from(arguments), arguments.threads, Findings())


def parse_gates(flag: str, words: list[str] | None, names: Iterable[str]) -> dict[str, float]:
    """NAME=VALUE words, each of which must name one of the metrics."""
    known, gates = {name.lower(): name for name in names}, {}
    for name, text in _split_pairs(flag, words, "METRIC=VALUE").items() if words else ():
        metric = known.get(name.lower().replace("@", ""))
        if metric is None:
            raise InputError(
                f"{flag}: {show(name)} is not one of {printable(', '.join(known.values()))}"
            )
        if metric in gates:
            raise InputError(f"{flag} takes {printable(metric)} once")
        try:
            gates[metric] = float(text)
        except ValueError:
            gates[metric] = math.nan
        if not 0 <= gates[metric] <= 1:
            raise InputError(f"{flag}: {name} needs a number from 0 to 1, not {show(text)}")
    return gates
