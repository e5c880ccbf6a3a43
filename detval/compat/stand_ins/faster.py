"""faster-coco-eval's `COCO` and `COCOeval_faster`."""

import copy
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from detval.compat import coco, params
from detval.compat.catalogue import stored_in
from detval.compat.params import as_list, to_settings
from detval.compat.stand_ins.common import (
    Named,
    OwnRules,
    alias,
    by_frequency,
    frequency_remark,
    refuse,
    refuse_own,
)
from detval.compat.stored import StoredGroundTruth
from detval.compat.summary import Line
from detval.core.dataset import Dataset
from detval.errors import emit_warnings
from detval.io.catalogues import IMAGE_LISTS
from detval.io.columns import GroundTruth
from detval.io.json_text import parse_json
from detval.io.sources import Source, opened
from detval.protocols import federated
from detval.protocols.coco import COCO as COCO_RULES
from detval.protocols.rules import Selection
from detval.settings import Settings

__all__ = ["COCO", "COCOeval", "COCOeval_faster", "Params", "init_as_pycocotools"]

_PACKAGE = "faster-coco-eval"
_logger = logging.getLogger("faster_coco_eval")
_RECALLS = ("AR_all", "AR_second", "AR_third")


def init_as_pycocotools() -> None:
    """Does nothing: pycocotools is detval's already, with pycocotools' interface."""


def _listed(ids: Any) -> list[Any]:
    return [] if ids is None else as_list(ids)


class COCO(Named, coco.COCO):
    _package = _PACKAGE
    img_ann_map, cat_img_map = alias("imgToAnns"), alias("catToImgs")

    def __init__(
        self, annotation_file: Any = None, use_deepcopy: bool = False,
        print_function: Callable[..., Any] = _logger.debug,
    ) -> None:  # fmt: skip
        self.annotation_file, self.use_deepcopy = annotation_file, use_deepcopy
        self.print_function = print_function
        if isinstance(annotation_file, dict):
            self._index(copy.deepcopy(annotation_file) if use_deepcopy else annotation_file.copy())
        else:
            super().__init__(annotation_file)

    def loadRes(self, resFile: Any, min_score: float = 0.0) -> "COCO":
        if min_score:
            with opened(resFile, "resFile") as given:
                given = parse_json(given) if isinstance(given, Source) else given
            given = self.loadNumpyAnnotations(given) if isinstance(given, np.ndarray) else given
            resFile = [record for record in given if record.get("score", 1) >= min_score]
        results = coco.COCO.loadRes(self, resFile)
        results.__class__ = COCO
        return results  # type: ignore[return-value]

    def to_dict(self, separate_fn: bool = False) -> dict[str, Any]:
        if separate_fn:
            refuse(_PACKAGE, "separate_fn")
        lists = {"categories": self.cats, "images": self.imgs, "annotations": self.anns}
        own = {key: list(index.values()) for key, index in lists.items()}
        return {"info": self.dataset.get("info", {})} | own

    def __iter__(self) -> Any:
        return iter(self.to_dict().items())

    def getAnns(self, imgIds: Any = None, catIds: Any = None) -> list[Any]:
        return self.loadAnns(self.getAnnIds(_listed(imgIds), _listed(catIds)))

    def get_ann_ids(
        self, img_ids: Any = None, cat_ids: Any = None, area_rng: Any = None, iscrowd: Any = None
    ) -> list[Any]:
        return self.getAnnIds(_listed(img_ids), _listed(cat_ids), _listed(area_rng), iscrowd)

    def get_cat_ids(self, cat_names: Any = None, sup_names: Any = None, cat_ids: Any = None) -> Any:
        return self.getCatIds(_listed(cat_names), _listed(sup_names), _listed(cat_ids))

    def get_img_ids(self, img_ids: Any = None, cat_ids: Any = None) -> list[Any]:
        return self.getImgIds(_listed(img_ids), _listed(cat_ids))

    def load_anns(self, ids: Any) -> list[Any]:
        return self.loadAnns(ids)

    def load_cats(self, ids: Any) -> list[Any]:
        return self.loadCats(ids)

    def load_imgs(self, ids: Any) -> list[Any]:
        return self.loadImgs(ids)


class Params(params.Params):
    iou_type, img_ids, cat_ids = alias("iouType"), alias("imgIds"), alias("catIds")
    iou_thrs, rec_thrs, max_dets = alias("iouThrs"), alias("recThrs"), alias("maxDets")
    area_rng, area_rng_lbl, use_cats = alias("areaRng"), alias("areaRngLbl"), alias("useCats")
    imgCountLbl = img_count_lbl = ("r", "c", "f")

    @property  # type: ignore[override]
    def useSegm(self) -> None:
        return None

    @useSegm.setter
    def useSegm(self, value: Any) -> None:
        if value is not None and self.iouType != ("segm" if value == 1 else "bbox"):
            refuse(_PACKAGE, "useSegm as a way to change iouType")

    def __init__(self, iouType: str = "segm", kpt_sigmas: Any = None, ranges: Any = None) -> None:
        if iouType == "keypoints_crowd":
            refuse(_PACKAGE, "iouType='keypoints_crowd'; that for xtcocotools does")
        super().__init__(iouType)
        if iouType == "keypoints" and kpt_sigmas is not None:
            self.kpt_oks_sigmas = np.array(kpt_sigmas)
        if iouType != "keypoints" and ranges is not None:
            self.areaRng[1:], self.areaRngLbl[1:] = ranges.values(), ranges


def _keep_checked(
    dataset: Dataset, objects: GroundTruth, _: Settings, threads: int, *__: Any
) -> Dataset:
    dataset = replace(dataset, listings=objects.listings)
    return federated.keep_checked(dataset, (federated.NEGATIVE,), threads, keeps_empty=True)


# Not LVIS's protocol: crowds and the limits stay COCO's.
_LVIS_STYLE = replace(
    COCO_RULES, name="lvis_style", image_lists=IMAGE_LISTS,
    selections=(Selection(federated.WORDS, _keep_checked),),
)  # fmt: skip


class COCOeval_faster(OwnRules):
    _package = _PACKAGE
    _evalImgs_cpp = alias("evalImgs")

    def __init__(
        self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm", ranges: Any = None,
        print_function: Callable[..., Any] | None = None, extra_calc: bool = False,
        kpt_oks_sigmas: Any = None, use_area: bool | None = True, lvis_style: bool = False,
        separate_eval: bool = False, boundary_dilation_ratio: float = 0.02,
        boundary_cpu_count: int | None = None, rle_iou_max_workers: int | None = None,
    ) -> None:  # fmt: skip
        """The last two change no result, and detval chooses its own threads."""
        self.extra_calc, self.use_area, self.separate_eval = extra_calc, use_area, separate_eval
        self.lvis_style = lvis_style and iouType != "keypoints"
        self.boundary_dilation_ratio = boundary_dilation_ratio
        self.print_function = print_function or self._default_print
        self._first_params = Params(iouType, kpt_oks_sigmas, ranges)
        super().__init__(cocoGt, cocoDt, iouType)
        self._refuse_what_is_lacking()
        if cocoGt is not None and iouType == "keypoints":
            stored = stored_in(cocoGt)
            is_stored = isinstance(stored, StoredGroundTruth)
            used = (
                stored.catalogue.category_ids.unique().tolist() if is_stored else cocoGt.catToImgs
            )
            self.params.catIds = params.ascending(used)

    _default_print: Any = staticmethod(_logger.info)

    def _refuse_what_is_lacking(self) -> None:
        if self.extra_calc:
            refuse(_PACKAGE, "extra_calc; detval.evaluate(...).matches() lists the matches")
        if not self.use_area and self.params.iouType == "keypoints":
            refuse(_PACKAGE, "use_area=False; that for xtcocotools does")

    def _new_params(self, iou_type: str) -> Params:
        return self._first_params

    def _settings(self) -> Settings:
        is_boundary = self.params.iouType == "boundary"
        options = {"dilation_ratio": self.boundary_dilation_ratio} if is_boundary else {}
        settings = to_settings(self.params, self.params.iouType, **options)
        return replace(settings, protocol=_LVIS_STYLE) if self.lvis_style else settings

    def _key(self) -> Any:
        return super()._key(), self.lvis_style

    def evaluate(self) -> None:
        self._refuse_what_is_lacking()
        refuse_own(self, "_summarize", "_prepare_freq_group")
        super().evaluate()
        if not self.separate_eval:
            super().accumulate()

    def accumulate(self) -> None:  # type: ignore[override]
        if self.separate_eval:
            super().accumulate(self._paramsEval or None)

    def _lines(self) -> list[tuple[str, Line]]:
        """With their names in `stats_as_dict`. All are at the largest limit, unless they say."""
        limits, sizes = list(self.params.maxDets), self.params.areaRngLbl[1:]
        ap, ar = Line("precision", limits[-1]), Line("recall", limits[-1])

        def at_thresholds(name: str, line: Line) -> list[tuple[str, Line]]:
            return [(f"{name}_{n}", replace(line, threshold=n / 100)) for n in (50, 75)]

        def by_size(name: str, line: Line) -> list[tuple[str, Line]]:
            return [(f"{name}_{size}", replace(line, size=size)) for size in sizes]

        lines = [("AP_all", ap), *at_thresholds("AP", ap), *by_size("AP", ap)]
        if self.params.iouType == "keypoints":
            return [*lines, ("AR_all", ar), *at_thresholds("AR", ar), *by_size("AR", ar)]
        names = [*_RECALLS] * (self.lvis_style or limits == [1, 10, 100])
        if len(names) > len(limits):
            refuse(_PACKAGE, "lvis_style with fewer than three maxDets")
        names += [f"AR_{limit}" for limit in limits[len(names) :]]
        lines += [(name, replace(ar, limit=n)) for name, n in zip(names, limits, strict=True)]
        lines += by_size("AR", ar) + at_thresholds("AR", ar)
        groups = by_frequency(self.cocoGt, self.params.catIds) if self.lvis_style else {}
        return lines + [(f"AP{key}", replace(ap, classes=own)) for key, own in groups.items()]

    def summarize(self) -> None:
        names, lines = zip(*self._lines(), strict=True)
        self.all_stats = self._values(list(lines), self._findings)
        extra = 0 if self.params.iouType == "keypoints" else 2 + 3 * bool(self.lvis_style)
        self.stats = self.all_stats[: len(lines) - extra]
        self.stats_as_dict = dict(zip(names, self.all_stats.tolist(), strict=True))
        rows = list(zip(names, lines, self.all_stats, strict=True))
        for name, line, value in sorted(rows, key=lambda row: row[1].measure):
            remark = frequency_remark(name, line) * self.lvis_style
            self.print_function(line.text(self.params.iouThrs, value, remark))
        emit_warnings(self._findings.take())

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()


class COCOeval(COCOeval_faster):
    _default_print = staticmethod(print)
