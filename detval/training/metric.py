"""torchmetrics' MeanAveragePrecision, on an Evaluator."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric
from torchmetrics.utilities.distributed import gather_all_tensors

from detval.errors import Findings, InputError, emit_warnings, show
from detval.ids import Ids
from detval.result import Result
from detval.settings import Settings, check_choice, make_settings
from detval.training.batches import Batch
from detval.training.collection import Collection
from detval.training.columns import distinct_labels
from detval.training.evaluator import Dicts, Evaluator
from detval.training.fields import Records
from detval.training.overlaps import overlap_matrices
from detval.training.scoring import score

_SHAPE_KEYS = {"bbox": "boxes", "segm": "masks"}
_SIZES = ("small", "medium", "large")


class MeanAveragePrecision(Metric):
    """Takes the arguments of torchmetrics' class and gives its keys, with -1 for undefined.

    `backend` is accepted and has no effect. The images are kept on the CPU.
    """

    is_differentiable = False
    higher_is_better = True
    full_state_update = True
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0

    def __init__(
        self,
        box_format: str = "xyxy",
        iou_type: str | Sequence[str] = "bbox",
        iou_thresholds: list[float] | None = None,
        rec_thresholds: list[float] | None = None,
        max_detection_thresholds: list[int] | None = None,
        class_metrics: bool = False,
        extended_summary: bool = False,
        average: str = "macro",
        backend: str = "pycocotools",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("average", average, ("macro", "micro"))
        check_choice("backend", backend, ("pycocotools", "faster_coco_eval"))
        self.iou_type = _geometries(iou_type)
        self.box_format, self.average = box_format, average
        self.class_metrics, self.extended_summary = class_metrics, extended_summary
        for option in ("class_metrics", "extended_summary"):
            if not isinstance(value := getattr(self, option), bool):
                raise InputError(f"{option} must be True or False, not {show(value)}")
        self.iou_thresholds = _grid("iou_thresholds", iou_thresholds, 0.5, 0.95, 10)
        self.rec_thresholds = _grid("rec_thresholds", rec_thresholds, 0, 1, 101)
        caps = max_detection_thresholds
        self.max_detection_thresholds = [1, 10, 100] if caps is None else caps
        self._start_collecting()
        self._own_evaluator: Evaluator | None = None  # while synced
        self.max_detection_thresholds = list(self._settings().caps)

    def _start_collecting(self) -> None:
        """Only the formats are fixed here. Scoring follows the attributes, which users assign."""
        check_choice("box_format", self.box_format, ("xyxy", "xywh", "cxcywh"))
        geometries = _geometries(self.iou_type)
        self._formats = self.box_format, geometries
        self._evaluator = Evaluator(
            box_format=self.box_format, iou_type="segm" if "segm" in geometries else "bbox"
        )

    def _follow_formats(self) -> None:
        if self._formats != (self.box_format, _geometries(self.iou_type)):
            if self._evaluator._collection.batches:
                raise InputError("box_format or iou_type changed after update(); call reset()")
            self._start_collecting()

    def _settings(self) -> Settings:
        caps, grid = self.max_detection_thresholds, tuple(map(float, self.rec_thresholds))
        if not isinstance(caps, list | tuple) or len(caps) != 3:
            raise InputError(f"max_detection_thresholds must be a list of three, not {show(caps)}")
        if list(grid) != sorted(grid):
            raise InputError(f"rec_thresholds must ascend, not {show(self.rec_thresholds)}")
        settings = make_settings(
            box_format=self.box_format, iou_thresholds=self.iou_thresholds, max_dets=caps
        )
        return replace(settings, recall_grid=grid)

    def update(self, preds: Dicts, target: Dicts) -> None:
        self._follow_formats()
        self._evaluator.update(self._select("preds", preds), self._select("target", target))

    def compute(self) -> dict[str, Any]:
        values, warnings = self._values(self._evaluator)
        emit_warnings(warnings)
        return values

    def forward(self, preds: Dicts, target: Dicts) -> dict[str, Any]:
        """Adds a batch, and returns the scores of that batch alone."""
        preds, target = self._select("preds", preds), self._select("target", target)
        self.update(preds, target)
        alone = self._evaluator._holding(Collection())
        alone.update(preds, target)
        if self.dist_sync_on_step and self.distributed_available_fn():
            alone = self._gathered(alone, self.dist_sync_fn, self.process_group)
        self._forward_cache: Any = self._values(alone)[0]
        return self._forward_cache

    def reset(self) -> None:
        super().reset()
        self._evaluator.reset()
        self._own_evaluator = None

    def merge_state(self, incoming_state: Any) -> None:
        """Adds the images of another of these metrics."""
        self._evaluator.merge(getattr(incoming_state, "_evaluator", incoming_state))
        self._update_count += incoming_state.update_count
        self._computed = None

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        return self._plot(val, ax)

    def _sync_dist(self, dist_sync_fn: Any = None, process_group: Any = None) -> None:
        is_custom = dist_sync_fn is not gather_all_tensors
        whole = self._gathered(
            self._evaluator,
            dist_sync_fn if is_custom else None,
            process_group or self.process_group,
        )
        self._own_evaluator, self._evaluator = self._evaluator, whole

    def unsync(self, should_unsync: bool = True) -> None:
        super().unsync(should_unsync)
        if should_unsync and self._own_evaluator is not None:
            self._evaluator, self._own_evaluator = self._own_evaluator, None

    def _gathered(
        self, evaluator: Evaluator, sync: Callable[..., Any] | None, group: Any
    ) -> Evaluator:
        if sync is None:
            return evaluator._with_other_ranks(group)

        def gather(item: Any) -> list[Any]:
            sent = torch.frombuffer(bytearray(pickle.dumps(item)), dtype=torch.uint8)
            received = sync(sent.to(self.device), group=group)
            return [pickle.loads(part.numpy(force=True).tobytes()) for part in received]

        return evaluator._with_other_ranks(group, gather)

    def _select(self, name: str, given: Dicts) -> list[dict[str, Any]]:
        """Without the keys that torchmetrics disregards, since they could move a size class."""
        records = Records(name, given)
        shapes = [_SHAPE_KEYS[geometry] for geometry in _geometries(self.iou_type)]
        keys = records.keys & {"image_id", "labels", "scores", "iscrowd", "area", *shapes}
        for index, record in enumerate(records.dicts):
            for key in ("labels", *shapes):
                if key not in record:
                    raise records.missing(index, key)
        if keys == records.keys:
            return records.dicts
        return [{key: record[key] for key in keys if key in record} for record in records.dicts]

    def _values(self, evaluator: Evaluator) -> tuple[dict[str, Any], list[str]]:
        self._follow_formats()
        batch, ids, findings = evaluator._images()
        assert batch.targets is not None
        values: dict[str, Any] = {}
        geometries, settings = _geometries(self.iou_type), self._settings()
        warnings, top = findings.warnings, settings.caps[-1]
        for geometry in geometries:
            settings = replace(settings, iou_type=geometry)
            result = _score(batch, ids, settings, merged=self.average == "micro")
            warnings += result.warnings
            own = dict(zip(_summary_keys(settings.caps), _to_tensor(result.stats), strict=True))
            if self.extended_summary:
                matrices = overlap_matrices(result._matches)
                own["ious"] = {key: _to_tensor(m) if len(m) else m for key, m in matrices.items()}
                for key in ("precision", "recall", "scores"):
                    own[key] = _to_tensor(getattr(result, key), torch.float64)
            ap = recall = np.array([np.nan])
            if self.class_metrics:
                if self.average == "micro":
                    result = _score(batch, ids, settings, merged=False)
                ap, recall = result._summary.ap.mean(axis=0), result._summary.recall.mean(axis=0)
            own |= {"map_per_class": _to_tensor(ap), f"mar_{top}_per_class": _to_tensor(recall)}
            prefix = f"{geometry}_" if len(geometries) > 1 else ""
            values |= {prefix + key: value for key, value in own.items()}
        classes = {
            *distinct_labels(batch.predictions.labels),
            *distinct_labels(batch.targets.labels),
        }
        values["classes"] = torch.tensor(sorted(classes), dtype=torch.int32).squeeze()
        return values, list(dict.fromkeys(warnings))


def _geometries(given: Any) -> tuple[str, ...]:
    geometries = tuple(given) if isinstance(given, list | tuple) else (given,)
    for geometry in geometries or [given]:
        check_choice("iou_type", geometry, tuple(_SHAPE_KEYS))
    return geometries


def _summary_keys(caps: tuple[int, ...]) -> list[str]:
    precisions = [f"map_{part}" for part in (50, 75, *_SIZES)]
    return ["map", *precisions, *(f"mar_{part}" for part in (*caps, *_SIZES))]


def _score(batch: Batch, ids: Ids, settings: Settings, merged: bool) -> Result:
    found, objects = batch.predictions, batch.targets
    assert objects is not None
    # As in torchmetrics, area 0 means none, and a predicted mask is sized by its own pixels.
    objects = objects._replace(values=np.where(objects.values > 0, objects.values, np.nan))
    if settings.iou_type == "segm":
        found = found._replace(boxes=np.full_like(found.boxes, np.nan), all_boxed=False)
    if merged:
        found, objects = (r._replace(labels=np.zeros_like(r.labels)) for r in (found, objects))
    batch = batch._replace(predictions=found, targets=objects)
    return score(batch, ids, None, settings, None, Findings(trusting=True))


def _grid(option: str, given: Any, first: float, last: float, count: int) -> list[float]:
    if given is not None and not isinstance(given, list | tuple):
        raise InputError(f"{option} must be a list of numbers, not {show(given)}")
    if not given:  # torchmetrics' grids are rounded to float32, which shows in the fourth decimal
        return torch.linspace(first, last, count, dtype=torch.float32, device="cpu").tolist()
    if not all(isinstance(value, Real) and 0 <= float(value) <= 1 for value in given):
        raise InputError(f"{option} must be numbers between 0 and 1, not {show(given)}")
    return list(map(float, given))


def _to_tensor(array: np.ndarray, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    tensor = torch.tensor(np.nan_to_num(array, nan=-1), dtype=dtype)
    return tensor.squeeze() if tensor.numel() == 1 else tensor
