"""The images and categories that a `COCO` lists, whether it holds columns or dicts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from detval.compat.hooks import is_replaced
from detval.core.ids import Ids
from detval.errors import Findings
from detval.geometry import GEOMETRIES
from detval.io import read_ground_truth
from detval.io.columns import GroundTruth
from detval.io.request import Request
from detval.utils.caching import cached_property
from detval.utils.parallel import thread_count

DICTS = ("dataset", "anns", "imgs", "cats", "imgToAnns", "catToImgs")


def stored_in(coco: Any) -> Any:
    """The columns of a `COCO` whose dicts have been neither read nor assigned, or else None."""
    state = vars(coco)
    stored = state.get("_stored")
    return stored if stored is not None and state.keys().isdisjoint(DICTS) else None


def scorable_columns(coco: Any, kind: type, iou_type: str) -> Any:
    """Like `stored_in`, but None too if a replaced getter stands between them and the scores."""
    stored = stored_in(coco)
    getters = ("getAnnIds", "loadAnns", *["annToRLE"] * (iou_type == "segm"))
    return stored if isinstance(stored, kind) and not is_replaced(coco, *getters) else None


@dataclass(eq=False)
class Catalogue:
    image_ids: list[Any]
    category_ids: list[Any]

    def __deepcopy__(self, memo: Any) -> "Catalogue":
        return self

    @cached_property
    def ground_truth(self) -> GroundTruth:
        return read_lists(map(entry_for, self.image_ids), map(entry_for, self.category_ids))


def request_for(
    iou_type: str, findings: Findings | None = None, fields: tuple[str, ...] = ()
) -> Request:
    field = GEOMETRIES[iou_type].field
    return Request(field, thread_count(), findings or Findings(), optional=fields)


def entry_for(id_: Any) -> dict[str, Any]:
    return {"id": id_}


def read_lists(images: Iterable[Any], categories: Iterable[Any]) -> GroundTruth:
    """Ground truth without annotations."""
    lists = {"images": list(images), "categories": list(categories), "annotations": []}
    return read_ground_truth(lists, request_for("bbox"))


def stray_image_keys(coco: Any, listed: Ids) -> list[Any]:
    """The keys of `imgToAnns` that are not listed as they are spelled."""
    groups, kept = coco.imgToAnns, vars(coco).get("_strays")
    if kept is None or kept[0] is not groups or kept[1] is not listed or kept[2] != len(groups):
        known = set(listed.tolist())
        strays = [key for key in groups if key not in known]
        kept = coco._strays = groups, listed, len(groups), strays
    return kept[3]


def catalogue_of_dicts(coco: Any) -> Catalogue:
    """It is kept while the ids stay the same, since clients evaluate a few images at a time."""
    image_ids = list(coco.imgs)
    category_ids = [category.get("id") for category in coco.dataset.get("categories", ())]
    kept = vars(coco).get("_catalogue")
    if kept is None or (kept.image_ids, kept.category_ids) != (image_ids, category_ids):
        kept = coco._catalogue = Catalogue(image_ids, category_ids)
    return kept
