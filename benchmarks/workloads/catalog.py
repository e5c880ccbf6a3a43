"""The named workloads."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Workload:
    """What to generate. The defaults resemble COCO val2017 under a 100-box detector."""

    images: int = 5_000
    classes: int = 80
    objects: float = 7.4  # an image, on average
    detections: int = 100  # an image
    thresholded: bool = False  # detections follow each image's objects; the count is an average
    packed: bool = False  # small objects side by side, as on shop shelves
    image_side: int = 640
    error: float = 1.08  # scales the detector's localisation error
    polygons: bool = True  # with them come crowds

    iou_type: str = "bbox"
    protocol: str = "coco"
    keypoints: int = 17
    cap: int | None = None

    decimals: int | None = None  # None prints float32 in full
    equal_scores: bool = False
    shuffled: bool = False
    string_ids: bool = False
    extra_fields: bool = False  # also reverses the key order
    indent: int | None = None

    heavy: bool = False  # the slow tools would need many minutes and over 10 GB

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `detval.evaluate` that this workload needs."""
        options: dict[str, Any] = {"iou_type": self.iou_type, "protocol": self.protocol}
        if self.cap:
            options["max_dets"] = [1, 10, self.cap]
        if self.keypoints != Workload.keypoints:
            options["sigmas"] = [(3 + point % 8) / 100 for point in range(self.keypoints)]
        return options


_DENSE = Workload(2_900, 1, 147, 300, packed=True, image_side=3_000, polygons=False, error=1)
_MASKS = Workload(detections=40, iou_type="segm", error=0.85)
_POSES = Workload(
    classes=1, objects=2.2, detections=20, iou_type="keypoints", decimals=2, error=0.6
)
_LVIS = Workload(20_000, 1_203, 12.3, 300, protocol="lvis", error=1.3, heavy=True)

HEADLINE = {
    "small": Workload(images=128),
    "sparse": Workload(detections=9, thresholded=True),
    "coco": Workload(),
    "rounded": Workload(detections=150, decimals=3),
    "dense": _DENSE,
    "large": Workload(80_000, 365, 15, 50, polygons=False, heavy=True),
    "masks": _MASKS,
    "keypoints": _POSES,
    "lvis": _LVIS,
    "rotated": Workload(
        5_300, 15, 12.3, 62, packed=True, image_side=1_024, polygons=False, iou_type="rotated"
    ),
    "boundary": replace(_MASKS, iou_type="boundary"),
}

ODD_SHAPES = {
    "one-image": Workload(images=1),
    "shuffled": Workload(shuffled=True),
    "pretty": Workload(indent=2),
    "extra-fields": Workload(extra_fields=True),
    "string-ids": Workload(string_ids=True),
    "equal-scores": Workload(equal_scores=True),
    "many-classes": Workload(classes=20_000, heavy=True),
    "one-crowded-image": replace(
        _DENSE, images=1, objects=20_000, detections=20_000, cap=20_000, heavy=True
    ),
    "masks-4k": replace(_MASKS, images=500, image_side=3_840),
    "keypoints-133": replace(_POSES, images=2_000, keypoints=133),
    "lvis-small": replace(_LVIS, images=300, heavy=False),
    "coco-x10": Workload(images=50_000, heavy=True),
}

WORKLOADS = HEADLINE | ODD_SHAPES
