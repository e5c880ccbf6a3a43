"""Ground truth and detections, joined and ready to match. Rows are still the inputs' rows."""

from collections.abc import Mapping
from dataclasses import field

import numpy as np

from detval._kernels.order import group_rows
from detval.core.annotations import Attributes, Categories, Images, Masks, Points
from detval.core.ids import Ids
from detval.core.mask_columns import Extents
from detval.utils.light_classes import dataclass

UNKNOWN = -1  # as a detection's class: one that the ground truth lacks
NOMINAL_SIDE = 1024  # of an image of unknown size; scaling by it changes no bit of an IoU

# For each list of classes that images have, by its name: the image and the class of each entry.
Listings = Mapping[str, tuple[Ids, Ids]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Instances:
    images: np.ndarray  # int32 [N]: an index in Dataset.images, or negative to leave the row out
    classes: np.ndarray  # int32 [N]: likewise in Dataset.categories
    areas: np.ndarray  # float64 [N]
    boxes: np.ndarray  # float64 [N, 4]: x, y, width, height; may be NaN unless boxes are scored
    masks: Masks | None = None
    extents: Extents | None = None  # of the masks, if they were measured
    poses: Points | None = None
    corners: np.ndarray | None = None  # float64 [N, 4, 2]
    attributes: Attributes = field(default_factory=dict)
    order: np.ndarray | None = None  # int32: the order that settles ties, if not the input's

    def by_image(self, image_count: int, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The rows in image order, and where each image starts among them."""
        return group_rows(self.images, image_count, self.order, threads)

    def by_class(
        self, image_count: int, class_count: int, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows by class and then by image, and where each class starts among them."""
        return group_rows(
            self.classes, class_count, self.by_image(image_count, threads)[0], threads
        )

    def in_scope(self) -> np.ndarray:
        return (self.images >= 0) & (self.classes >= 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class ObjectInstances(Instances):
    crowd: np.ndarray  # bool [N]
    ignored: np.ndarray  # bool [N]: counts neither as found nor as missed
    ids: Ids | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectionInstances(Instances):
    scores: np.ndarray  # float64 [N]
    exempt: np.ndarray | None = None  # bool [N]: no false positive if it matches nothing


@dataclass(frozen=True, eq=False)
class Dataset:
    images: Images
    categories: Categories
    objects: ObjectInstances
    detections: DetectionInstances
    listings: Listings = field(default_factory=dict)  # those that the protocol goes by
    negatives: str | None = None  # the list of absent classes, unless any without objects is absent

    @property
    def image_count(self) -> int:
        return len(self.images.ids)

    @property
    def class_count(self) -> int:
        return len(self.categories.ids)

    def listed_cells(self, name: str, class_index: int | None = None) -> np.ndarray:
        """The `cell_keys` of a list's entries, for one class or for all."""
        image_ids, category_ids = self.listings[name]
        classes = self.categories.ids.find(category_ids)
        rows = np.flatnonzero(classes >= 0 if class_index is None else classes == class_index)
        images = self.images.ids.find(image_ids.take(rows))
        return cell_keys(images, classes[rows])[images >= 0]


def cell_keys(images: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return images.astype(np.int64) << 32 | classes.view(np.uint32)


def spans(starts: np.ndarray) -> np.ndarray:
    """int64 [G, 2]: the start and stop of each group."""
    return np.stack([starts[:-1], starts[1:]], axis=1, dtype=np.int64)
