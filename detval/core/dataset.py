"""Ground truth and detections, joined and ready to match. Rows are still the inputs' rows."""

from dataclasses import dataclass

import numpy as np

from detval._kernels.box_overlap import BoxOverlap
from detval._kernels.geometry import Geometry
from detval._kernels.keypoint_overlap import KeypointOverlap
from detval._kernels.mask_overlap import MaskOverlap
from detval._kernels.order import group_rows
from detval.core.annotations import Categories, Images, Masks, Poses
from detval.core.ids import Ids
from detval.core.mask_columns import Extents
from detval.settings import Settings


@dataclass(frozen=True, eq=False, kw_only=True)
class Instances:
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
class ObjectInstances(Instances):
    crowd: np.ndarray  # bool [N]
    ignored: np.ndarray  # bool [N]: counts neither as found nor as missed
    ids: Ids | None = None
    listings: tuple[Ids, Ids, np.ndarray] | None = None  # LVIS's lists: images, categories, kinds


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectionInstances(Instances):
    scores: np.ndarray  # float64 [N]
    extents: Extents | None = None  # of the masks
    exempt: np.ndarray | None = None  # bool [N]: no false alarm if it matches nothing


@dataclass(frozen=True, eq=False)
class Dataset:
    images: Images
    categories: Categories
    objects: ObjectInstances
    detections: DetectionInstances

    @property
    def image_count(self) -> int:
        return len(self.images.ids)

    @property
    def class_count(self) -> int:
        return len(self.categories.ids)

    def geometry(self, settings: Settings) -> Geometry:
        """A new one for each thread."""
        objects, detections = self.objects, self.detections
        crowd = objects.crowd.view(np.uint8)
        if settings.iou_type == "segm":
            assert objects.masks and detections.masks and detections.extents
            return MaskOverlap(objects.masks, crowd, detections.masks, detections.extents)
        if settings.iou_type == "keypoints":
            return KeypointOverlap(
                objects.poses, objects.boxes, objects.areas, detections.poses, settings.sigmas
            )
        return BoxOverlap(objects.boxes, crowd, detections.boxes, float(settings.inclusive_pixels))


def spans(starts: np.ndarray) -> np.ndarray:
    """[G, 2]: the start and stop of each group."""
    return np.stack([starts[:-1], starts[1:]], axis=1)
