"""An evaluation's settings in words."""

from collections.abc import Iterable

from detval.errors import show
from detval.protocols import NO_LIMIT, PROTOCOLS
from detval.settings import Settings


def _listed(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)


def list_settings(settings: Settings) -> dict[str, str]:
    """Those that every evaluation has, and then the options that were given."""
    protocol = settings.protocol
    ranges = (f"{name} {low:g} to {high:g}" for name, low, high in settings.area_ranges)
    words = {
        "Geometry": settings.iou_type,
        "Protocol": protocol.name,
        "Thresholds": _listed(settings.thresholds),
        "Caps": ", ".join(
            str(limit) if limit < NO_LIMIT else "none" for limit in settings.max_dets
        ),
        "Areas": ", ".join(ranges),
        "Sigmas": settings.iou_type == "keypoints" and _listed(settings.sigmas),
        "Only images": settings.image_ids and show(list(settings.image_ids)),
        "Only classes": settings.category_ids and show(list(settings.category_ids)),
        "Class-agnostic": settings.class_agnostic and "yes",
        "Box format": settings.box_format,
        "Label map": settings.label_map is not None and show(settings.label_map),
        "Ignore flag": protocol.ignored_flags != PROTOCOLS[protocol.name].ignored_flags and "used",
        "Inclusive pixels": settings.inclusive_pixels and "yes",
    }
    return {name: text for name, text in words.items() if text}
