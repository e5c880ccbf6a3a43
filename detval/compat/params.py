"""`Params`, and what they are in detval's terms."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from detval._kernels.copying import deep_copy
from detval.compat.identifiers import to_ids
from detval.errors import InputError
from detval.geometry import GEOMETRIES
from detval.geometry.keypoints import COCO_SIGMAS
from detval.options import make_settings
from detval.protocols import Protocol
from detval.protocols.coco import COCO, COCO_POSES
from detval.settings import Settings
from detval.utils import validation
from detval.utils.validation import choice


class Params:
    """The options of a `COCOeval`, with the defaults for an `iouType`.

    >>> Params("keypoints").maxDets
    [20]
    """

    def __init__(self, iouType: str = "segm") -> None:
        choice("iouType", iouType, GEOMETRIES)
        if iouType == "keypoints":
            self.setKpParams()
        else:
            self.setDetParams()
        self.iouType = iouType
        self.useSegm = None

    def setDetParams(self) -> None:
        """Takes the defaults for boxes and masks.

        >>> Params("bbox").setDetParams()
        """
        self._follow(COCO)

    def setKpParams(self) -> None:
        """Takes the defaults for keypoints.

        >>> Params("keypoints").setKpParams()
        """
        self._follow(COCO_POSES)
        self.kpt_oks_sigmas = np.array(COCO_SIGMAS)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Params":
        """Clients take one for each batch."""
        twin = memo[id(self)] = type(self).__new__(type(self))
        _copy_ids(self, memo)
        for name, value in vars(self).items():
            vars(twin)[name] = value.copy() if type(value) is np.ndarray else deep_copy(value, memo)
        return twin

    def _follow(self, protocol: Protocol) -> None:
        self.imgIds: list[Any] = []
        self.catIds: list[Any] = []
        self.iouThrs = np.array(protocol.iou_thresholds)
        self.recThrs = protocol.ap.grid()
        self.maxDets = list(protocol.max_dets)
        self.areaRng = [
            [int(low), high if high == 1e10 else int(high)] for _, low, high in protocol.area_ranges
        ]
        self.areaRngLbl = [name for name, _, _ in protocol.area_ranges]
        self.useCats = 1


class Layout(NamedTuple):
    """The axes of `evalImgs` and of its entries."""

    classes: list[Any]
    ranges: list[tuple[float, ...]]
    images: list[Any]
    max_dets: list[int]
    thresholds: list[float]

    @classmethod
    def of(cls, params: Any) -> "Layout":
        return cls(
            list(params.catIds) if params.useCats else [-1],
            list(map(tuple, params.areaRng)),
            list(params.imgIds),
            list(params.maxDets),
            np.ravel(params.iouThrs).tolist(),
        )

    @property
    def rows(self) -> int:
        """As a table, `evalImgs` has one for each class and range, and a column for each image."""
        return len(self.classes) * len(self.ranges)

    @property
    def size(self) -> int:
        return self.rows * len(self.images)

    def columns_that_count(self, ids: dict[int, Any], width: int) -> list[int] | None:
        """From the image id of each filled column of `evalImgs`. None if they do not fit.

        Some clients drop a padding sampler's repeats from the ids, but not from the entries.
        """
        firsts: dict[Any, int] = {}
        for column, id_ in ids.items():
            firsts.setdefault(id_, column)
        if width == len(self.images):
            is_sound = len(firsts) == len(ids)
        else:
            is_sound = width > len(self.images) and firsts.keys() <= set(self.images)
        return list(firsts.values()) if is_sound else None


def as_list(given: Any) -> list[Any]:
    """Ids or names, of which one may come alone."""
    if type(given) is list:
        return given
    if isinstance(given, int | str):
        return [] if given == "" else [given]
    return validation.as_list(given)


def put_in_order(params: Any) -> None:
    """What `evaluate` does to its params."""
    if params.useSegm is not None:
        params.iouType = "segm" if params.useSegm == 1 else "bbox"
    params.imgIds = _ascending(params.imgIds, "params.imgIds")
    if params.useCats:
        params.catIds = _ascending(params.catIds, "params.catIds")
    params.maxDets = sorted(as_list(params.maxDets))


def _ascending(given: Any, name: str) -> list[Any]:
    if type(given) is list and {*map(type, given)} == {np.int64}:
        return sorted(set(given))
    ids = to_ids(as_list(given), name)
    return ascending(set(ids.tolist())) if ids.names else list(ids.distinct()[0].keys)


def ascending(ids: Any) -> list[Any]:
    """Ids that are not all numbers sort as text."""
    try:
        return sorted(ids)
    except TypeError:
        return sorted(ids, key=str)


def _copy_ids(params: Any, memo: dict[int, Any]) -> dict[int, Any]:
    """Spares a deep copy the slow work of copying NumPy's integers one by one."""
    for ids in (getattr(params, name, None) for name in ("imgIds", "catIds")):
        if type(ids) is list and id(ids) not in memo:
            memo[id(ids)] = ids.copy()
    return memo


def copy_params(params: Any) -> Any:
    """A deep copy, whatever their class."""
    return copy.deepcopy(params, _copy_ids(params, {}))


def to_settings(params: Any, iou_type: str, **options: Any) -> Settings:
    """The ids are left out. Area ranges are named by their index, since labels may repeat."""
    ranges = {str(index or "all"): bounds for index, bounds in enumerate(params.areaRng)}
    if iou_type == "keypoints":
        options.setdefault("sigmas", getattr(params, "kpt_oks_sigmas", None))
    try:
        settings = make_settings(
            iou_type=iou_type,
            iou_thresholds=params.iouThrs,
            max_dets=as_list(params.maxDets),
            area_ranges=ranges,
            class_agnostic=not params.useCats,
            **options,
        )
    except InputError as error:
        raise InputError(f"COCOeval.params: {error}") from None
    return replace(settings, recall_grid=recall_grid(params))


def key_of(params: Any) -> tuple[Any, ...]:
    """Equal for params that match any one image alike."""
    numbers = params.iouThrs, params.areaRng, params.maxDets, getattr(params, "kpt_oks_sigmas", ())
    texts = [own.tobytes() if type(own) is np.ndarray else repr(own) for own in numbers]
    return params.iouType, params.useCats, list(params.catIds), *texts


def recall_grid(params: Any) -> tuple[float, ...]:
    return validation.numbers("params.recThrs", params.recThrs, 1_000_000)
