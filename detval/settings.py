"""An evaluation's options, checked and with their defaults filled in."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval._kernels.table import IGNORE
from detval.core.box_formats import parse_box_format
from detval.core.ids import Id, loosely
from detval.errors import InputError, show
from detval.protocols import (
    COCO,
    COCO_KEYPOINTS,
    COCO_SIGMAS,
    NO_LIMIT,
    PROTOCOLS,
    AreaRanges,
    Protocol,
)

IOU_TYPES = ("bbox", "segm", "keypoints")
CONTIGUOUS = ("contiguous", "contiguous-from-0", "contiguous-from-1")
MAX_THRESHOLDS = 1024
MAX_RANGES_OR_LIMITS = 256
MAX_KEYPOINTS = 100_000

# Covers thresholds that were summed up in steps or rounded to float32.
_THRESHOLD_TOLERANCE = 1e-6

LabelMap = Mapping[Any, Any] | int | str


@dataclass(frozen=True)
class Settings:
    iou_type: str
    protocol: Protocol
    thresholds: tuple[float, ...]
    max_dets: tuple[int, ...]  # ascending
    area_ranges: AreaRanges
    recall_grid: tuple[float, ...]
    image_ids: tuple[Id, ...] | None
    category_ids: tuple[Id, ...] | None
    class_agnostic: bool
    box_format: str | None
    label_map: LabelMap | None
    sigmas: tuple[float, ...]
    inclusive_pixels: bool

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"max_dets" if key == "caps" else key: state[key] for key in state})

    @property
    def main_range(self) -> int:
        """The index of the area range that mAP is taken over."""
        return [name for name, _, _ in self.area_ranges].index("all")

    def threshold_index(self, threshold: float) -> int | None:
        distance, index = min((abs(own - threshold), i) for i, own in enumerate(self.thresholds))
        return index if distance <= _THRESHOLD_TOLERANCE else None


def make_settings(
    *,
    iou_type: str = "bbox",
    protocol: str = "coco",
    iou_thresholds: Any = None,
    max_dets: Any = None,
    area_ranges: Any = None,
    image_ids: Any = None,
    category_ids: Any = None,
    class_agnostic: bool = False,
    box_format: str | None = None,
    label_map: LabelMap | None = None,
    sigmas: Any = None,
    use_ignore: bool = False,
    inclusive_pixels: bool = False,
) -> Settings:
    """Takes the options of `detval.evaluate`."""
    check_choice("iou_type", iou_type, IOU_TYPES)
    check_choice("protocol", protocol, tuple(PROTOCOLS))
    _check_switches(
        class_agnostic=class_agnostic, use_ignore=use_ignore, inclusive_pixels=inclusive_pixels
    )
    rules = PROTOCOLS[protocol]
    if iou_type == "keypoints":
        if rules is not COCO:
            raise InputError(f"keypoints are scored by protocol='coco', not {protocol!r}")
        rules = COCO_KEYPOINTS
    elif sigmas is not None:
        raise InputError("sigmas belong to iou_type='keypoints'")
    if inclusive_pixels and iou_type != "bbox":
        raise InputError("inclusive_pixels belongs to iou_type='bbox'")
    if class_agnostic and rules.federated:
        raise InputError("protocol='lvis' scores each class apart, so it cannot be class-agnostic")
    if use_ignore:
        rules = replace(rules, ignored_flags=rules.ignored_flags | IGNORE)
    return Settings(
        iou_type=iou_type,
        protocol=rules,
        thresholds=_thresholds(iou_thresholds, rules),
        max_dets=_max_dets(max_dets, rules),
        area_ranges=_area_ranges(area_ranges, rules),
        recall_grid=tuple(np.linspace(0, 1, rules.recall_points).tolist()),
        image_ids=parse_ids("image_ids", image_ids),
        category_ids=parse_ids("category_ids", category_ids),
        class_agnostic=bool(class_agnostic),
        box_format=None if box_format is None else parse_box_format(box_format),
        label_map=_label_map(label_map),
        sigmas=_sigmas(sigmas),
        inclusive_pixels=bool(inclusive_pixels),
    )


def check_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {show(value)}")


def _check_switches(**switches: object) -> None:
    """Any word would count as True, even the "false" of a configuration file."""
    for option, value in switches.items():
        if value is not None and not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
            raise InputError(f"{option} must be True or False, not {show(value)}")


def check_threads(threads: Any) -> int | None:
    if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
        raise InputError(f"threads must be a whole number from 1 up, not {show(threads)}")
    return None if threads is None else int(threads)


def parse_ids(option: str, given: Any) -> tuple[Id, ...] | None:
    if given is None:
        return None
    try:
        ids = tuple(map(to_id, _as_list(given)))
    except BadValue as problem:
        raise InputError(f"each of {option} {problem}, but they are {show(given)}") from None
    if not ids:
        raise InputError(f"{option} is empty, which leaves nothing to score; name at least one")
    return ids


def _as_list(given: Any, most: int | None = None) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given
    is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    return [given] if is_one else list(islice(given, most))


def _numbers(option: str, given: Any, limit: int) -> tuple[float, ...]:
    try:
        items = _as_list(given, limit + 1)
        if isinstance(given, Mapping) or any(isinstance(item, bool | np.bool_) for item in items):
            raise TypeError
        numbers = tuple(map(float, items))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{option} must be numbers, not {show(given)}") from None
    _check_count(option, len(numbers), limit, given)
    return numbers


def _check_count(option: str, count: int, limit: int, given: Any) -> None:
    if not 1 <= count <= limit:
        raise InputError(
            f"{option} must have from 1 to the limit of {limit:,} entries, not {show(given)}"
        )


def _thresholds(given: Any, rules: Protocol) -> tuple[float, ...]:
    given = np.linspace(*rules.thresholds) if given is None else given
    thresholds = _numbers("iou_thresholds", given, MAX_THRESHOLDS)
    if not all(0 <= threshold <= 1 for threshold in thresholds):
        raise InputError(f"iou_thresholds must lie between 0 and 1, not {show(given)}")
    return thresholds


def _max_dets(given: Any, rules: Protocol) -> tuple[int, ...]:
    if given is None:
        return rules.max_dets
    max_dets = [min(limit, NO_LIMIT) for limit in _numbers("max_dets", given, MAX_RANGES_OR_LIMITS)]
    if not all(limit >= 1 and limit == int(limit) for limit in max_dets):
        raise InputError(f"max_dets must be whole numbers from 1 up, not {show(given)}")
    if rules.federated and len(max_dets) > 1:
        raise InputError(f"protocol='lvis' takes one max_dets, per image, not {show(given)}")
    if (
        np.ndim(given) == 0 and len(max_dets) == 1
    ):  # one number replaces the largest of the usual caps
        max_dets += [limit for limit in rules.max_dets[:-1] if limit < max_dets[0]]
    return tuple(sorted(map(int, max_dets)))


def _area_ranges(given: Any, rules: Protocol) -> AreaRanges:
    if given is None:
        return rules.area_ranges
    if not isinstance(given, Mapping):
        raise InputError(
            f"area_ranges must map names to (low, high), like {{'tiny': (0, 256)}}, "
            f"not {show(given)}"
        )
    _check_count("area_ranges", len(given), MAX_RANGES_OR_LIMITS, given)
    ranges = [] if "all" in given else [rules.area_ranges[0]]
    for name, given_bounds in given.items():
        bounds = _numbers(f"area_ranges[{show(name)}]", given_bounds, 2)
        if not isinstance(name, str) or len(bounds) != 2 or not bounds[0] <= bounds[1]:
            raise InputError(
                f"area_ranges[{show(name)}] must have a name and (low, high) in square pixels, "
                f"not {show(given_bounds)}"
            )
        ranges.append((name, bounds[0], bounds[1]))
    return tuple(ranges)


def _sigmas(given: Any) -> tuple[float, ...]:
    if given is None:
        return COCO_SIGMAS
    sigmas = _numbers("sigmas", given, MAX_KEYPOINTS)
    if not all(1e-100 < sigma < 1e100 for sigma in sigmas):
        raise InputError(f"sigmas must be positive numbers, one a keypoint, not {show(given)}")
    return sigmas


def _label_mapping(given: Mapping[Any, Any]) -> dict[Id, Id | None]:
    mapping = {to_id(k): None if v is None else to_id(v) for k, v in given.items()}
    for label, target in mapping.items():
        if (plain := loosely(label)) != label and mapping.get(plain, target) != target:
            raise InputError(f"label_map gives {show(label)} and {show(plain)} different targets")
    return mapping


def _label_map(given: Any) -> LabelMap | None:
    if given is None or (isinstance(given, str) and given in CONTIGUOUS):
        return given
    try:
        if isinstance(given, Mapping):
            return _label_mapping(given)
        if not isinstance(given, bool):
            return operator.index(given)
    except (BadValue, TypeError):
        pass
    raise InputError(
        "label_map must be a mapping from labels to category ids, an offset, or one of "
        f"{', '.join(CONTIGUOUS)}; not {show(given)}"
    )
