"""The rule sets by which detections are scored. A new one is a module and an entry here."""

from detval.errors import InputError
from detval.protocols import coco, lvis, voc
from detval.protocols.rules import Protocol

PROTOCOLS = (coco.COCO, coco.COCO_POSES, lvis.LVIS, voc.VOC07, voc.VOC)
PROTOCOL_NAMES = tuple(dict.fromkeys(protocol.name for protocol in PROTOCOLS))

__all__ = ["PROTOCOLS", "PROTOCOL_NAMES", "Protocol", "find_protocol"]


def find_protocol(name: str, family: str, iou_type: str) -> Protocol:
    fitting = {protocol.name: protocol for protocol in PROTOCOLS if protocol.family == family}
    if name not in fitting:
        names = " or ".join(map(repr, fitting))
        raise InputError(f"iou_type={iou_type!r} is scored by protocol={names}, not {name!r}")
    return fitting[name]
