"""`pycocotools.cocoeval`."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from detval._kernels.entry_handles import Steps
from detval.compat import cells, summary
from detval.compat import mask as maskUtils  # noqa: F401 (clients take it from here)
from detval.compat.accumulation import accumulate_entries, without_repeated_images
from detval.compat.batches import Plan, Snapshot, score_rearranged, take_snapshot
from detval.compat.hooks import hook, is_replaced
from detval.compat.params import (
    Layout,
    Params,
    ascending,
    copy_params,
    key_of,
    put_in_order,
    recall_grid,
    to_settings,
)
from detval.compat.run import Run, Scored, match_and_diagnose
from detval.compat.run_warnings import RunWarnings
from detval.compat.selection import Selection
from detval.core.accumulate import full_arrays
from detval.core.matching import Matches
from detval.errors import InputError, emit_warnings
from detval.geometry import GEOMETRIES
from detval.settings import Settings
from detval.utils import collector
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
    _snapshot: Snapshot | None = None  # if that is a batch
    _steps: Steps | None = None
    _plan: Plan | None = None
    _is_batched = False  # it was made without detections, which then come batch by batch
    _accumulated: tuple[Matches, dict[str, Any]] | None = None  # `eval` without its arrays

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        self.cocoGt, self.cocoDt = cocoGt, cocoDt
        self.params: Any = self._new_params(iouType)
        self._is_batched = cocoDt is None
        self._paramsEval: Any = {}
        self.stats: Any = []
        self._start_over(None)
        if cocoGt is not None:
            self.params.imgIds = ascending(cocoGt.getImgIds())
            self.params.catIds = ascending(cocoGt.getCatIds())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_steps": None}

    # Stand-ins for other packages replace these three.
    def _new_params(self, iou_type: str) -> Any:
        return Params(iouType=iou_type)

    def _settings(self) -> Settings:
        return to_settings(self.params, self.params.iouType)

    def _key(self) -> Any:
        """Changes with whatever changes `_settings`."""
        return key_of(self.params)

    def _start_over(self, run: Run | None, snapshot: Snapshot | None = None) -> None:
        self._run, self._snapshot, self._steps, self._accumulated = run, snapshot, None, None
        self._inputs = self.cocoGt, self.cocoDt
        for name in ("evalImgs", "ious", "_cells", "_gts", "_dts", "eval"):
            vars(self).pop(name, None)

    def _take_snapshot(self) -> Snapshot | None:
        coco, params = self.cocoGt, self.params
        if not self._is_batched or coco is None or self.cocoDt is None:
            return None
        if type(params.imgIds) is not list or params.iouType not in ("bbox", "segm", "keypoints"):
            return None
        if self._plan is None or self._plan.key != self._key() or self._inputs[0] is not coco:
            self._plan = Plan(self._key(), params, self._settings(), coco)
        return take_snapshot(self._plan, coco, self.cocoDt, params, self._findings)

    @cached_property
    def _findings(self) -> RunWarnings:
        return RunWarnings()

    @cached_property
    def evalImgs(self) -> Any:
        if self._run is None:
            return defaultdict(list)
        return (self._snapshot.grid if self._snapshot else self._run.grid()).entries()

    @cached_property
    def ious(self) -> dict[tuple[Any, Any], Any]:
        return self._run.overlaps() if self._run else {}

    @cached_property
    def _cells(self) -> tuple[cells.Cells, cells.Cells]:
        if (run := self._run) is None:
            return defaultdict(list), defaultdict(list)
        with collector.paused():
            return cells.fill_cells(
                Selection(*self._inputs, run.params, run.settings, RunWarnings(), from_dicts=True)
            )

    @cached_property
    def _gts(self) -> cells.Cells:
        return self._cells[0]

    @cached_property
    def _dts(self) -> cells.Cells:
        return self._cells[1]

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
        elif snapshot := self._take_snapshot():
            self._start_over(snapshot.batch, snapshot)
        else:
            selection = Selection(
                self.cocoGt, self.cocoDt, params, self._settings(), self._findings
            )
            self._start_over(Run(selection))
        self._paramsEval = copy_params(self.params)
        emit_warnings(self._findings.take())

    def _evaluate_step_by_step(self) -> None:
        self._run = self._snapshot = self._steps = self._accumulated = None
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
        if not is_replaced(self, *_STEPS) and (snapshot := self._take_snapshot()):
            self._start_over(snapshot.batch, snapshot)
            plan = snapshot.batch.plan
            class_at = dict(zip(self.params.catIds, plan.class_at.values(), strict=True))
            image_at = dict(zip(self.params.imgIds, snapshot.image_at.values(), strict=True))
            self._steps = Steps(snapshot.grid, vars(self), image_at, class_at, plan.ranges)
        else:
            self._fill_cells()
        self.evalImgs, self.eval, self._accumulated = defaultdict(list), {}, None
        emit_warnings(self._findings.take())

    def _fill_cells(self) -> None:
        params, self._steps = self.params, None
        step = {"bbox": "computeIoU", "keypoints": "computeOks"}.get(params.iouType)
        is_foreign = is_replaced(self, step) if step else params.iouType not in GEOMETRIES
        settings = to_settings(params, "bbox") if is_foreign else self._settings()
        with collector.paused():
            selection = Selection(
                self.cocoGt, self.cocoDt, params, settings, self._findings,
                from_dicts=True, foreign_geometry=is_foreign,
            )  # fmt: skip
            self._gts, self._dts = cells.fill_cells(selection)
        if not (is_foreign or is_replaced(self, "_prepare", "computeIoU")):
            match_and_diagnose(selection)

    def _overlaps_in_batch(self, cell: int) -> Any:
        assert self._snapshot is not None
        batch, (objects, detections) = self._snapshot.batch, self._snapshot.members(cell)
        field, image = batch.settings.geometry.field, batch.images[cell % len(batch.images)]
        try:
            detections = cells.best_first(detections, self.params.maxDets[-1])
            if field == "keypoints":
                return cells.keypoint_similarities(detections, objects, self.params.kpt_oks_sigmas)
            return cells.region_overlaps(detections, objects, field, image)
        except (InputError, KeyError, TypeError):  # written in a way that only the readers know
            own = self.params.catIds[cell // len(batch.images)]
            return batch.overlaps()[image["id"], own]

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
        return self._overlaps(imgId, catId, False)

    @hook
    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """As `computeIoU`, with keypoint similarities.

        >>> run.computeOks(1, -1)
        []
        """
        return self._overlaps(imgId, catId, True)

    def _overlaps(self, image: Any, class_: Any, of_poses: bool) -> Any:
        params, steps = self.params, self._steps
        if steps is not None and (params.iouType == "keypoints") == of_poses:
            table = steps.overlaps_of(image, class_, self._overlaps_in_batch)
            if table is not False:
                return table
        objects, detections = self._members(image, class_)
        if not (objects and detections):
            return []
        if not of_poses and params.iouType not in ("bbox", "segm"):
            raise InputError(f"computeIoU is for bbox and segm, not {show(params.iouType)}")
        detections = cells.best_first(detections, params.maxDets[-1])
        if of_poses:
            return cells.keypoint_similarities(detections, objects, params.kpt_oks_sigmas)
        return cells.region_overlaps(detections, objects, GEOMETRIES[params.iouType].field, {})

    @hook
    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> Any:
        """An entry of `evalImgs` for the area range `aRng` and `maxDet`, matched on `ious`.

        >>> run.evaluateImg(1, 1, [0, 1e10], 100)["gtIds"]
        [3]
        """
        steps = self._steps
        if steps is not None and (entry := steps.entry(imgId, catId, aRng, maxDet)) is not False:
            return entry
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
        wanted = Layout.of(params)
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
        if wanted == made and (scored := self._score(made)):
            settings = replace(scored.matches.settings, recall_grid=grid)
            self._accumulated = replace(scored.matches, settings=settings), heading
            vars(self).pop("eval", None)
        else:
            self.eval = heading | self._accumulate_entries(params, made, wanted)
            self._accumulated = None
        emit_warnings(self._findings.take())

    def _listed_entries(self) -> list[Any]:
        entries = self.evalImgs.ravel() if hasattr(self.evalImgs, "ravel") else self.evalImgs
        return entries if type(entries) is list else list(entries)

    def _score(self, made: Layout) -> Scored | None:
        """On columns, unless the entries have been edited or are not detval's."""
        if "evalImgs" not in vars(self) and not self._snapshot:
            return self._run.scored if self._run and self._run.layout == made else None
        return score_rearranged(self._listed_entries(), made, self._findings)

    def _accumulate_entries(self, params: Any, made: Layout, wanted: Layout) -> dict[str, Any]:
        entries = self._listed_entries()
        if len(entries) > made.size:
            entries = without_repeated_images(entries, made)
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

    def _values(self, lines: list[summary.Line], findings: RunWarnings) -> Any:
        is_for_all = all(line.classes is None for line in lines)
        if self._accumulated and is_for_all and "eval" not in vars(self):
            values = summary.values_from(self._accumulated[0], self.params, lines, thread_count())
        elif self.eval:
            values = summary.values_in(self.eval)
        else:
            raise InputError("Please run accumulate() first")
        return summary.summarize(self.params, lines, values, findings)

    def _summary(self, findings: RunWarnings) -> tuple[Any, str]:
        stats = self._values(lines := summary.list_lines(self.params, findings), findings)
        thresholds = np.ravel(self.params.iouThrs)
        return stats, "\n".join(
            one.text(thresholds, v) for one, v in zip(lines, stats, strict=True)
        )

    def summarize(self) -> None:
        """Prints the summary and keeps its numbers in `stats`.

        >>> run.summarize()
         Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.486...
        """
        self.stats, text = self._summary(self._findings)
        print(text)
        emit_warnings(self._findings.take())

    def __str__(self) -> str:
        return self._summary(RunWarnings())[1] if self._accumulated or self.eval else repr(self)
