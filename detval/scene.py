"""Ground truth and detections, joined and ready to match. Rows are still the inputs' rows."""

from dataclasses import dataclass

import numpy as np

from detval._kernels.box_overlap import BoxOverlap
from detval._kernels.geometry import Geometry
from detval._kernels.keypoint_overlap import KeypointOverlap
from detval._kernels.mask_overlap import MaskOverlap
from detval._kernels.order import group_rows
from detval.data import Categories, Images, Masks, Poses
from detval.ids import Ids
from detval.mask_columns import Extents
from detval.settings import Settings


@dataclass(frozen=True, eq=False, kw_only=True)
class Side:
    images: np.ndarray  # int32 [N]: a place in Scene.images, or -1 to leave the row out
    classes: np.ndarray  # int32 [N]: a place in Scene.categories, or -1 to leave the row out
    areas: np.ndarray  # float64 [N]
    boxes: np.ndarray  # float64 [N, 4]: x, y, width, height; may be NaN unless boxes are scored
    masks: Masks | None = None
    poses: Poses | None = None
    order: np.ndarray | None = None  # int32: the order that settles ties, if not the input's

    def by_image(self, image_count: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows in image order, and where each image starts among them."""
        return group_rows(self.images, image_count, self.order)

    def in_scope(self) -> np.ndarray:
        return (self.images >= 0) & (self.classes >= 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class TruthSide(Side):
    crowd: np.ndarray  # bool [N]
    ignored: np.ndarray  # bool [N]: counts neither as found nor as missed
    ids: Ids | None = None
    listings: tuple[Ids, Ids, np.ndarray] | None = None  # LVIS's lists: images, categories, kinds


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectionSide(Side):
    scores: np.ndarray  # float64 [N]
    extents: Extents | None = None  # of the masks
    exempt: np.ndarray | None = None  # bool [N]: no false alarm if it matches nothing


@dataclass(frozen=True, eq=False)
class Scene:
    images: Images
    categories: Categories
    truths: TruthSide
    detections: DetectionSide

    @property
    def image_count(self) -> int:
        return len(self.images.ids)

    @property
    def class_count(self) -> int:
        return len(self.categories.ids)

    def geometry(self, settings: Settings) -> Geometry:
        """A new one for each thread."""
        truths, found = self.truths, self.detections
        crowd = truths.crowd.view(np.uint8)
        if settings.iou_type == "segm":
            assert truths.masks and found.masks and found.extents
            return MaskOverlap(truths.masks, crowd, found.masks, found.extents)
        if settings.iou_type == "keypoints":
            return KeypointOverlap(
                truths.poses, truths.boxes, truths.areas, found.poses, settings.sigmas
            )
        return BoxOverlap(truths.boxes, crowd, found.boxes, float(settings.inclusive_pixels))


def spans(starts: np.ndarray) -> np.ndarray:
    """[G, 2]: the start and stop of each group."""
    return np.stack([starts[:-1], starts[1:]], axis=1)
