"""`pycocotools.cocoeval`."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Any

from detval.compat import cells, collector, summary
from detval.compat import mask as maskUtils
from detval.compat.accumulation import accumulate_entries
from detval.compat.hooks import hook, is_replaced
from detval.compat.params import (
    Layout,
    Params,
    ascending,
    copy_params,
    put_in_order,
    recall_grid,
    to_settings,
)
from detval.compat.run import Run, match_and_diagnose
from detval.compat.run_warnings import RunWarnings
from detval.compat.selection import Selection
from detval.core.accumulate import full_arrays
from detval.core.matching import Matches
from detval.errors import InputError, emit_warnings
from detval.geometry import GEOMETRIES
from detval.utils.caching import cached_property
from detval.utils.parallel import thread_count
from detval.utils.text import show

_STEPS = ("_prepare", "computeIoU", "computeOks", "evaluateImg")


class COCOeval:
    """Scores `cocoDt` against `cocoGt`, by `iouType` and `params`.

    It works on columns unless a step is replaced, and builds the dicts and arrays when they are
    touched. `imgId` and `catId` name a cell.

    >>> run = COCOeval(coco, coco.loadRes("examples/detections.json"), "bbox")
    """

    _run: Run | None = None  # the latest evaluation, if it was on columns
    _accumulated: tuple[Matches, dict[str, Any]] | None = None  # `eval` without its arrays

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        self.cocoGt, self.cocoDt = cocoGt, cocoDt
        self.params: Any = Params(iouType=iouType)
        self._paramsEval: Any = {}
        self.stats: Any = []
        self._start_over(None)
        if cocoGt is not None:
            self.params.imgIds = ascending(cocoGt.getImgIds())
            self.params.catIds = ascending(cocoGt.getCatIds())

    def _start_over(self, run: Run | None) -> None:
        self._run, self._accumulated = run, None
        for name in ("evalImgs", "ious", "_gts", "_dts", "eval"):
            vars(self).pop(name, None)

    @cached_property
    def _findings(self) -> RunWarnings:
        return RunWarnings()

    @cached_property
    def evalImgs(self) -> Any:
        return self._run.entries() if self._run else defaultdict(list)

    @cached_property
    def ious(self) -> dict[tuple[Any, Any], Any]:
        return self._run.overlaps() if self._run else {}

    @cached_property
    def _gts(self) -> cells.Cells:
        return self._run.cells[0] if self._run else defaultdict(list)

    @cached_property
    def _dts(self) -> cells.Cells:
        return self._run.cells[1] if self._run else defaultdict(list)

    @cached_property
    def eval(self) -> dict[str, Any]:
        if self._accumulated is None:
            return {}
        matches, heading = self._accumulated
        return heading | full_arrays(matches, thread_count(), undefined=-1)

    def evaluate(self) -> None:
        """Matches the detections, which gives `ious` and `evalImgs`.

        >>> run.evaluate()
        """
        params = self.params
        put_in_order(params)
        if is_replaced(self, *_STEPS):
            self._evaluate_step_by_step()
        else:
            settings = to_settings(params, params.iouType)
            selection = Selection(self.cocoGt, self.cocoDt, params, settings, self._findings)
            self._start_over(Run(self.cocoGt, self.cocoDt, selection))
        self._paramsEval = copy_params(self.params)
        emit_warnings(self._findings.take())

    def _evaluate_step_by_step(self) -> None:
        self._run = self._accumulated = None
        self._prepare()
        params, layout = self.params, Layout.of(self.params)
        overlaps = self.computeOks if params.iouType == "keypoints" else self.computeIoU
        self.ious = {
            (image, class_): overlaps(image, class_)
            for image in layout.images
            for class_ in layout.classes
        }
        self.evalImgs = [
            self.evaluateImg(image, class_, bounds, layout.max_dets[-1])
            for class_ in layout.classes
            for bounds in params.areaRng
            for image in layout.images
        ]

    @hook
    def _prepare(self) -> None:
        params = self.params
        step = {"bbox": "computeIoU", "keypoints": "computeOks"}.get(params.iouType)
        is_foreign = is_replaced(self, step) if step else params.iouType not in GEOMETRIES
        settings = to_settings(params, "bbox" if is_foreign else params.iouType)
        with collector.paused():
            selection = Selection(
                self.cocoGt, self.cocoDt, params, settings, self._findings,
                from_dicts=True, foreign_geometry=is_foreign,
            )  # fmt: skip
            self._gts, self._dts = cells.fill_cells(selection)
        if not (is_foreign or is_replaced(self, "_prepare", "computeIoU")):
            match_and_diagnose(selection)
        self.evalImgs, self.eval, self._accumulated = defaultdict(list), {}, None
        emit_warnings(self._findings.take())

    def _members(self, imgId: Any, catId: Any) -> tuple[Any, Any]:
        if self.params.useCats:
            return self._gts.get((imgId, catId), ()), self._dts.get((imgId, catId), ())
        objects = cells.across_classes(self._gts, imgId, self.params.catIds)
        return objects, cells.across_classes(self._dts, imgId, self.params.catIds)

    @hook
    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        """[detections, best first; objects], or [] if there are none of either.

        >>> run.computeIoU(1, 1).shape
        (1, 1)
        """
        objects, detections = self._members(imgId, catId)
        if not (objects and detections):
            return []
        if self.params.iouType not in ("bbox", "segm"):
            raise InputError(f"computeIoU is for bbox and segm, not {show(self.params.iouType)}")
        field = GEOMETRIES[self.params.iouType].field
        return maskUtils.iou(
            [record[field] for record in cells.best_first(detections, self.params.maxDets[-1])],
            [record[field] for record in objects],
            [bool(record.get("iscrowd")) for record in objects],
        )

    @hook
    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """As `computeIoU`, with keypoint similarities.

        >>> run.computeOks(1, -1)
        []
        """
        objects, detections = self._members(imgId, catId)
        if not (objects and detections):
            return []
        detections = cells.best_first(detections, self.params.maxDets[-1])
        return cells.keypoint_similarities(detections, objects, self.params.kpt_oks_sigmas)

    @hook
    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> Any:
        """An entry of `evalImgs` for the area range `aRng` and `maxDet`, matched on `ious`.

        >>> run.evaluateImg(1, 1, [0, 1e10], 100)["gtIds"]
        [3]
        """
        key = imgId, catId
        if self.params.useCats and key not in self._dts and key not in self._gts:
            return None
        objects, detections = self._members(imgId, catId)
        if not (objects or detections):
            return None
        overlaps = self.ious[key] if objects and detections else ()
        findings, thresholds = self._findings, self.params.iouThrs
        entry = cells.evaluate_cell(
            key, objects, detections, overlaps, aRng, maxDet, thresholds, findings
        )
        if findings.found:
            emit_warnings(findings.take())
        return entry

    def accumulate(self, p: Any = None) -> None:
        """Gives `eval` its precision, recall and scores, by `params` or else by `p`.

        >>> run.accumulate()
        >>> run.eval["recall"].shape
        (10, 5, 4, 3)
        """
        params = self.params if p is None else p
        if not params.useCats:
            params.catIds = [-1]
        wanted, run = Layout.of(params), self._run
        made = Layout.of(self._paramsEval) if self._paramsEval else wanted
        grid = recall_grid(params)
        if list(grid) != sorted(grid):
            self._findings.warn(
                "recall order",
                "recThrs do not ascend; pycocotools gives 0 for all that follow a recall which is "
                "not reached, so its numbers differ from these, which take each on its own",
            )
        sizes = (wanted.thresholds, grid, wanted.classes, wanted.ranges, wanted.max_dets)
        heading = {
            "params": params,
            "counts": list(map(len, sizes)),
            "date": datetime.now().isoformat(" ", "seconds"),
        }
        if run and "evalImgs" not in vars(self) and wanted == made == run.layout:
            settings = replace(run.matches.settings, recall_grid=grid)
            self._accumulated = replace(run.matches, settings=settings), heading
            vars(self).pop("eval", None)
        else:
            self.eval = heading | self._accumulate_entries(params, made, wanted)
            self._accumulated = None
        emit_warnings(self._findings.take())

    def _accumulate_entries(self, params: Any, made: Layout, wanted: Layout) -> dict[str, Any]:
        entries = self.evalImgs
        entries = list(entries.ravel() if hasattr(entries, "ravel") else entries)
        if len(entries) != made.size:
            if not entries:
                raise InputError("Please run evaluate() first")
            if len(entries) != wanted.size:
                raise InputError(
                    f"evalImgs has {len(entries):,} entries, but the categories, area ranges and "
                    f"images of _paramsEval make {made.size:,}; assign the two together"
                )
            made = wanted  # the client assigned evalImgs and params, but not _paramsEval
        settings, threads = to_settings(params, "bbox"), thread_count()
        with collector.paused():
            return accumulate_entries(entries, made, wanted, settings, threads, self._findings)

    def _summary(self, findings: RunWarnings) -> tuple[Any, str] | None:
        if self._accumulated and "eval" not in vars(self):
            values = summary.values_from(self._accumulated[0], thread_count())
        elif self.eval:
            values = summary.values_in(self.eval)
        else:
            return None
        return summary.summarize(self.params, values, findings)

    def summarize(self) -> None:
        """Prints the summary and keeps its numbers in `stats`.

        >>> run.summarize()
         Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.486...
        """
        if (outcome := self._summary(self._findings)) is None:
            raise InputError("Please run accumulate() first")
        self.stats, text = outcome
        print(text)
        emit_warnings(self._findings.take())

    def __str__(self) -> str:
        outcome = self._summary(RunWarnings())
        return repr(self) if outcome is None else outcome[1]
