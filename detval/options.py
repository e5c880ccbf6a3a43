"""Each option of an evaluation, declared once. A geometry declares its own."""

import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval.core.box_formats import BOX_FORMATS, parse_box_format
from detval.core.ids import loosely
from detval.errors import InputError
from detval.geometry import GEOMETRIES, Geometry
from detval.protocols import (
    PROTOCOL_NAMES,
    PROTOCOLS,
    Protocol,
    check_name,
    default_geometry,
    find_protocol,
)
from detval.protocols.coco import COCO_POSES
from detval.protocols.xtcocotools import XTCOCOTOOLS
from detval.settings import NO_LIMIT, Option, Settings
from detval.utils import validation
from detval.utils.text import show
from detval.utils.validation import choice, id_list, numbers, split_pairs, split_words, switch

CONTIGUOUS = ("contiguous", "contiguous-from-0", "contiguous-from-1")
MAX_THRESHOLDS = 1024
MAX_RANGES_OR_LIMITS = 256


def _max_dets(name: str, given: Any) -> int | tuple[int, ...]:
    limits = [min(limit, NO_LIMIT) for limit in numbers(name, given, MAX_RANGES_OR_LIMITS)]
    if not all(limit >= 1 and limit == int(limit) for limit in limits):
        raise InputError(f"{name} must be whole numbers from 1 up, not {show(given)}")
    is_one = np.ndim(given) == 0 and len(limits) == 1
    return int(limits[0]) if is_one else tuple(sorted(map(int, limits)))


def _complete_max_dets(given: Any, protocol: Protocol) -> tuple[int, ...]:
    if isinstance(given, int):
        return (*(limit for limit in protocol.max_dets[:-1] if limit < given), given)
    return given or protocol.max_dets


def _max_dets_from(flag: str, words: list[str]) -> Any:
    return items[0] if len(items := split_words(flag, words)) == 1 else items


def _area_ranges(name: str, given: Any) -> tuple[Any, ...]:
    if not isinstance(given, Mapping):
        example = "{'tiny': (0, 256)}"
        raise InputError(f"{name} must map names to (low, high), like {example}, not {show(given)}")
    validation.require_count(name, given, MAX_RANGES_OR_LIMITS)
    ranges = tuple((key, *numbers(f"{name}[{show(key)}]", given[key], 2)) for key in given)
    for key, *bounds in ranges:
        if not isinstance(key, str) or len(bounds) != 2 or bounds[0] > bounds[1]:
            raise InputError(
                f"{name}[{show(key)}] must have a name and (low, high) in square pixels, "
                f"not {show(given[key])}"
            )
    return ranges


def _complete_area_ranges(given: Any, protocol: Protocol) -> tuple[Any, ...]:
    if given is None:
        return protocol.area_ranges
    has_all = any(name == "all" for name, _, _ in given)
    return given if has_all else (protocol.area_ranges[0], *given)


def _area_ranges_from(flag: str, words: list[str]) -> Any:
    return {key: ends.split(":") for key, ends in split_pairs(flag, words, "NAME=LOW:HIGH").items()}


def _label_map(name: str, given: Any) -> Any:
    if isinstance(given, str) and given in CONTIGUOUS:
        return given
    try:
        if not isinstance(given, Mapping | bool):
            return operator.index(given)
        mapping = {to_id(k): None if v is None else to_id(v) for k, v in dict(given).items()}  # type: ignore[arg-type]
    except (BadValue, TypeError):
        raise InputError(
            f"{name} must be a mapping from labels to category ids, an offset, or one of "
            f"{', '.join(CONTIGUOUS)}; not {show(given)}"
        ) from None
    for label, target in mapping.items():
        if (plain := loosely(label)) != label and mapping.get(plain, target) != target:
            raise InputError(f"{name} gives {show(label)} and {show(plain)} different targets")
    return mapping


def _label_map_from(flag: str, words: list[str]) -> Any:
    try:
        return words[-1] if words[-1] in CONTIGUOUS else int(words[-1])
    except ValueError:
        pairs = split_pairs(flag, words, "an offset, 'contiguous' or LABEL=ID,...")
        return {label: target or None for label, target in pairs.items()}


# fmt: off
_COMMON = (
    Option("iou_type", f"what is compared: {', '.join(GEOMETRIES)}",
           partial(choice, choices=GEOMETRIES), "bbox", "TYPE"),
    Option("protocol", f"whose rules apply: {', '.join(PROTOCOL_NAMES)}",
           check_name, "coco", "NAME"),
    Option("iou_thresholds", "one or several from 0 to 1; by default the protocol's",
           partial(numbers, most=MAX_THRESHOLDS, low=0, high=1), None, "IOU", split_words,
           lambda given, protocol: given or protocol.iou_thresholds),
    Option("max_dets", "the most detections of an image and class that count; mAP is at the "
           "largest, which a single number replaces",
           _max_dets, None, "N", _max_dets_from, _complete_max_dets),
    Option("area_ranges", "size classes by name, from low to high in square pixels",
           _area_ranges, None, "NAME=LOW:HIGH", _area_ranges_from, _complete_area_ranges),
    Option("image_ids", "score only these images",
           id_list, None, "ID", split_words, affects_score=False),
    Option("category_ids", "score only these classes",
           id_list, None, "ID", split_words, affects_score=False),
    Option("class_agnostic", "match across classes", switch, False),
    Option("box_format", f"how the detections' boxes are written: {', '.join(BOX_FORMATS)}",
           parse_box_format, None, "FORMAT", affects_score=False),
    Option("label_map", "how labels become category ids: an offset to add, 'contiguous' for "
           "classes numbered without gaps, or a mapping (LABEL=ID,LABEL=ID,...)",
           _label_map, None, "MAP", _label_map_from, is_one_word=True, affects_score=False),
    Option("use_ignore", "honour the annotations' ignore flag", switch, False,
           complete=lambda given, protocol: given and "ignore" not in protocol.ignored_fields),
)
# fmt: on
_OWN = [
    *((f"iou_type={one.name!r}", one.options) for one in GEOMETRIES.values()),
    *((f"protocol={one.name!r}", one.options) for one in PROTOCOLS),
]
_OWNERS = {option.name: owner for owner, options in _OWN for option in options}
OPTIONS = {option.name: option for option in (*_COMMON, *(o for _, own in _OWN for o in own))}


def make_settings(caller: str = "evaluate", /, **given: Any) -> Settings:
    if unknown := given.keys() - OPTIONS.keys():
        raise TypeError(f"{caller} has no option {min(unknown)!r}; it takes {', '.join(OPTIONS)}")
    checked = {k: OPTIONS[k].check(k, v) for k, v in given.items() if v is not OPTIONS[k].default}
    stated = {key: checked.get(key, value) for key, value in given.items() if value is not None}
    name = checked.get("protocol", "coco")
    geometry = GEOMETRIES[stated.get("iou_type") or default_geometry(name) or "bbox"]
    protocol = find_protocol(name, geometry.family, geometry.name)
    for option, value in stated.items():
        if value != OPTIONS[option].default and option in protocol.refused:
            raise InputError(f"protocol={name!r} takes no {option}")
        if value != OPTIONS[option].default and not _applies(option, geometry, protocol):
            raise InputError(f"{option} belongs to {_OWNERS[option]}")
    if protocol is COCO_POSES and stated.get("use_area") is False:  # which pycocotools lacks
        protocol = replace(XTCOCOTOOLS, name=name)
    return _settings(geometry, protocol, stated)


def _applies(option: str, geometry: Geometry, protocol: Protocol) -> bool:
    return option not in _OWNERS or OPTIONS[option] in (*geometry.options, *protocol.options)


def _settings(geometry: Geometry, protocol: Protocol, stated: dict[str, Any]) -> Settings:
    values = {name: option.default for name, option in OPTIONS.items()}
    values |= {**protocol.defaults, **stated, "iou_type": geometry.name, "protocol": protocol.name}
    for name, option in OPTIONS.items():
        if option.complete and _applies(name, geometry, protocol):
            values[name] = option.complete(values[name], protocol)
    settings = Settings(geometry, protocol, tuple(protocol.ap.grid().tolist()), values, stated)
    geometry.check(settings)
    if protocol.check:
        protocol.check(settings)
    return settings


def resettled(settings: Settings, protocol: str | Protocol) -> Settings:
    """Under another protocol, with the options that were given and that it takes."""
    geometry = settings.geometry
    if isinstance(protocol, str):
        name = check_name("protocol", protocol)
        is_same = name == settings.protocol.name
        protocol = (
            settings.protocol if is_same else find_protocol(name, geometry.family, geometry.name)
        )
    stated = {
        key: value
        for key, value in settings.stated.items()
        if _applies(key, geometry, protocol) and key not in protocol.refused
    }
    if "max_dets" in stated and len(protocol.max_dets) == 1:
        stated["max_dets"] = settings.max_dets[-1:]
    return _settings(geometry, protocol, stated).changed(image_ids=settings.image_ids)
