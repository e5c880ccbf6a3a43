"""The rule sets by which detections are scored. A new one is a module and an entry here."""

from typing import Any

from detval.errors import InputError
from detval.protocols import coco, dota, lvis, open_images, ultralytics, voc, xtcocotools
from detval.protocols.rules import Protocol
from detval.utils.validation import choice

PROTOCOLS = (
    coco.COCO, coco.COCO_POSES, lvis.LVIS, lvis.LVIS_FIXED, voc.VOC07, voc.VOC,
    *ultralytics.of_version("ultralytics"), *ultralytics.of_version("ultralytics-8.3.253"),
    dota.DOTA, dota.DOTA_15, open_images.OPEN_IMAGES, xtcocotools.XTCOCOTOOLS,
    xtcocotools.CROWDPOSE, *xtcocotools.WHOLEBODY,
)  # fmt: skip
PROTOCOL_NAMES = tuple(dict.fromkeys(protocol.name for protocol in PROTOCOLS))
FIELDS = tuple(dict.fromkeys(name for protocol in PROTOCOLS for name in protocol.fields))
# These take next to nothing to keep, so that any result can be explained under their protocols.
LIGHT_FIELDS = open_images.OPEN_IMAGES.fields + xtcocotools.CROWDPOSE.fields

__all__ = ["FIELDS", "LIGHT_FIELDS", "PROTOCOLS", "PROTOCOL_NAMES", "Protocol", "find_protocol"]


def named(name: str) -> list[Protocol]:
    return [one for one in PROTOCOLS if one.name == name] or list(ultralytics.of_version(name))


def check_name(option: str, given: Any) -> str:
    if isinstance(given, str) and named(given):
        return given
    if str(given).startswith("ultralytics-"):
        raise InputError(f"{option} takes a whole version, as in 'ultralytics-8.3.253'")
    return choice(option, given, PROTOCOL_NAMES)


def default_geometry(name: str) -> str | None:
    return next(iter(named(name)[0].only), None)


def scores(protocol: Protocol, family: str, iou_type: str) -> bool:
    return protocol.family == family and iou_type in (protocol.only or (iou_type,))


def find_protocol(name: str, family: str, iou_type: str) -> Protocol:
    for protocol in named(name):
        if scores(protocol, family, iou_type):
            return protocol
    names = " or ".join(repr(one.name) for one in PROTOCOLS if scores(one, family, iou_type))
    raise InputError(f"iou_type={iou_type!r} is scored by protocol={names}, not {name!r}")
