"""lvis' `LVIS`, `LVISResults` and `LVISEval`."""

import os
from collections import OrderedDict
from dataclasses import replace
from operator import itemgetter
from typing import Any

from detval.compat import coco, params
from detval.compat.params import ascending, to_settings
from detval.compat.stand_ins.common import (
    Named,
    OwnRules,
    alias,
    by_frequency,
    frequency_remark,
    refuse_own,
)
from detval.compat.summary import Line
from detval.errors import InputError, emit_warnings
from detval.protocols import lvis
from detval.settings import NO_LIMIT, Settings
from detval.utils.caching import cached_property
from detval.utils.validation import choice

__all__ = ["LVIS", "LVISEval", "LVISResults", "Params"]

# pycocotools' name for each of the params.
_NAMES = {
    "img_ids": "imgIds", "cat_ids": "catIds", "iou_thrs": "iouThrs", "rec_thrs": "recThrs",
    "area_rng": "areaRng", "area_rng_lbl": "areaRngLbl", "use_cats": "useCats",
    "iou_type": "iouType",
}  # fmt: skip
_STEPS = (
    "_prepare", "_prepare_freq_group", "compute_iou", "evaluate_img", "_summarize", "eval_imgs",
    "ious", "freq_groups",
)  # fmt: skip


class LVIS(Named, coco.COCO):
    _package = "lvis"
    img_ann_map, cat_img_map = alias("imgToAnns"), alias("catToImgs")
    _create_index = coco.COCO.createIndex
    ann_to_rle, ann_to_mask = coco.COCO.annToRLE, coco.COCO.annToMask

    def __init__(self, annotation_path: Any) -> None:
        super().__init__(annotation_path)

    def get_ann_ids(self, img_ids: Any = None, cat_ids: Any = None, area_rng: Any = None) -> Any:
        """Unlike in pycocotools, an empty list selects nothing."""
        filters = [None if own is None else list(own) for own in (img_ids, cat_ids)]
        if [] in filters:
            return []
        areas = area_rng or ([] if cat_ids is None else [0, float("inf")])
        return self.getAnnIds(filters[0] or [], filters[1] or [], areas)

    def get_cat_ids(self) -> list[Any]:
        return self.getCatIds()

    def get_img_ids(self) -> list[Any]:
        return self.getImgIds()

    def load_anns(self, ids: Any = None) -> list[Any]:
        return list(self.anns.values()) if ids is None else self.loadAnns(ids)

    def load_cats(self, ids: Any) -> list[Any]:
        return list(self.cats.values()) if ids is None else self.loadCats(ids)

    def load_imgs(self, ids: Any) -> list[Any]:
        return list(self.imgs.values()) if ids is None else self.loadImgs(ids)


def _loaded(given: Any) -> Any:
    return LVIS(given) if isinstance(given, str | os.PathLike) else given


class LVISResults(LVIS):
    def __init__(self, lvis_gt: Any, results: Any, max_dets: int = 300) -> None:
        vars(self).update(vars(_loaded(lvis_gt).loadRes(results)))
        self._limit = NO_LIMIT if max_dets < 0 else max_dets

    def _build_dicts(self) -> dict[str, Any]:
        """The columns keep all the results, and are cut when they are scored."""
        is_new = vars(self).get("_stored") is not None
        state = super()._build_dicts()
        if is_new and self._limit != NO_LIMIT:
            groups = [
                sorted(own, key=itemgetter("score"), reverse=True)
                if len(own) > self._limit
                else own
                for own in self.imgToAnns.values()
            ]
            self.dataset["annotations"] = [one for own in groups for one in own[: self._limit]]
            for number, record in enumerate(self.dataset["annotations"], 1):
                record["id"] = number
            self.createIndex()
        return state

    def get_top_results(self, img_id: Any, score_thrs: float) -> list[Any]:
        return [one for one in self.imgToAnns.get(img_id, ()) if one["score"] > score_thrs]


class Params:
    """As in lvis, any other name may be assigned and has no effect."""

    img_ids: list[Any]
    cat_ids: list[Any]
    rec_thrs: Any
    iou_thrs: Any

    def __init__(self, iou_type: str) -> None:
        usual = params.Params(choice("iou_type", iou_type, ("bbox", "segm")))
        vars(self).update({name: getattr(usual, other) for name, other in _NAMES.items()})
        self.max_dets = 300  # names the recalls; it is LVISResults that cuts
        self.img_count_lbl = ["r", "c", "f"]


class _Evaluation(OwnRules):
    _package = "lvis"

    def _settings(self) -> Settings:
        return replace(to_settings(self.params, self.params.iouType), protocol=lvis.LVIS)


class LVISEval(Named):
    _package = "lvis"

    def __init__(self, lvis_gt: Any, lvis_dt: Any, iou_type: str = "segm") -> None:
        self.lvis_gt, self.params = _loaded(lvis_gt), Params(iou_type)
        is_loaded = isinstance(lvis_dt, LVISResults)
        self.lvis_dt = lvis_dt if is_loaded else LVISResults(self.lvis_gt, lvis_dt)
        self.params.img_ids = ascending(self.lvis_gt.get_img_ids())
        self.params.cat_ids = ascending(self.lvis_gt.get_cat_ids())
        self.results: dict[str, Any] = OrderedDict()
        self._run = _Evaluation()

    def evaluate(self) -> None:
        refuse_own(self, *_STEPS)
        run = self._run = _Evaluation(None, self.lvis_dt)
        vars(run.params).update(
            {other: getattr(self.params, name) for name, other in _NAMES.items()}
        )
        run.cocoGt, run.params.maxDets = self.lvis_gt, [self.lvis_dt._limit]
        run.evaluate()
        self.params.img_ids = run.params.imgIds

    def accumulate(self) -> None:
        refuse_own(self, *_STEPS)
        self._run.params.recThrs = self.params.rec_thrs
        self._run.accumulate()
        vars(self).pop("eval", None)

    @cached_property
    def eval(self) -> dict[str, Any]:
        """Without pycocotools' axis of limits."""
        if not (own := self._run.eval):
            return {}
        arrays = {name: own[name][..., 0] for name in ("precision", "recall")}
        return {"params": self.params, "counts": own["counts"][:-1], "date": own["date"], **arrays}

    def _lines(self) -> dict[str, Line]:
        ap, limit = Line("precision", self.lvis_dt._limit), self.params.max_dets
        ar, sizes = replace(ap, measure="recall"), ("small", "medium", "large")
        if not self._run.params.useCats:
            raise InputError("lvis' summary goes by classes, so it needs use_cats")
        members = by_frequency(self.lvis_gt, self._run.params.catIds)
        groups = dict(zip("rcf", map(members.get, self.params.img_count_lbl), strict=True))
        return {
            "AP": ap, "AP50": replace(ap, threshold=0.5), "AP75": replace(ap, threshold=0.75),
            **{f"AP{size[0]}": replace(ap, size=size) for size in sizes},
            **{f"AP{letter}": replace(ap, classes=own) for letter, own in groups.items()},
            f"AR@{limit}": ar,
            **{f"AR{size[0]}@{limit}": replace(ar, size=size) for size in sizes},
        }  # fmt: skip

    def summarize(self) -> None:
        lines, findings = self._lines(), self._run._findings
        self.results.update(zip(lines, self._run._values([*lines.values()], findings), strict=True))
        emit_warnings(findings.take())

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()

    def get_results(self) -> dict[str, Any]:
        return self.results

    def print_results(self) -> None:
        for name, line in self._lines().items() if self.results else ():
            shown = replace(
                line, limit=self.params.max_dets, size=line.size[0] if line.size != "all" else "all"
            )
            remark = frequency_remark(name, line)
            print(shown.text(self.params.iou_thrs, self.results[name], remark))
