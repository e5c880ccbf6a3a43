"""torchmetrics' MeanAveragePrecision, on an Evaluator."""

import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torchmetrics import Metric
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from detval.core.ids import Ids
from detval.errors import Findings, InputError, emit_warnings
from detval.geometry import BOXES, GEOMETRIES, MASKS
from detval.options import make_settings
from detval.result import Result
from detval.settings import Settings
from detval.training.batches import Batch
from detval.training.coco_files import read_files, write_files
from detval.training.collection import Collection
from detval.training.evaluator import Evaluator
from detval.training.fields import Records
from detval.training.reading import KEYS
from detval.training.scoring import score
from detval.training.state import from_bytes, to_bytes
from detval.utils.text import show
from detval.utils.validation import choice, numbers, switch

State = list[torch.Tensor]  # a batch each; see `state`

_SHAPE_KEYS = {geometry.name: KEYS[geometry.field] for geometry in (BOXES, MASKS)}
_MOST_POINTS = 1_000_000
_prototype = cache(Evaluator)
Dicts = Iterable[Mapping[str, Any]]


class MeanAveragePrecision(Metric):
    """Takes the arguments of torchmetrics' class and gives its keys, with -1 for undefined.

    Those are `box_format`, `iou_type`, `iou_thresholds`, `rec_thresholds`, `average`,
    `class_metrics`, `max_detection_thresholds`, `extended_summary`, and `backend`, which has no
    effect. The state is `batches`, on the CPU.

    >>> metric = MeanAveragePrecision(class_metrics=True)
    """

    is_differentiable = False
    higher_is_better = True
    full_state_update = True
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0
    if TYPE_CHECKING:  # TorchScript reads the annotations, and in torch 2.0 fails on this one
        batches: State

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
        choice("average", average, ("macro", "micro"))
        choice("backend", backend, ("pycocotools", "faster_coco_eval"))
        self.iou_type = _geometries(iou_type)
        self.box_format, self.average = box_format, average
        self.class_metrics = switch("class_metrics", class_metrics, is_strict=True)
        self.extended_summary = switch("extended_summary", extended_summary, is_strict=True)
        self.iou_thresholds = _grid("iou_thresholds", iou_thresholds, 0.5, 0.95, 10)
        self.rec_thresholds = _grid("rec_thresholds", rec_thresholds, 0, 1, 101)
        max_dets = max_detection_thresholds
        self.max_detection_thresholds = [1, 10, 100] if max_dets is None else max_dets
        self.max_detection_thresholds = list(self._settings().max_dets)
        self.backend, self.warn_on_many_detections = backend, True
        self.add_state("batches", default=[], dist_reduce_fx=None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # 0.1.0 kept the images in an Evaluator, and while synced its own in a second one.
        whole, own = state.pop("_evaluator", None), state.pop("_own_evaluator", None)
        formats_used = state.pop("_formats", None)
        super().__setstate__(state)
        if whole is not None:
            box_format, geometries = formats_used
            formats = {"box_format": box_format, "iou_type": list(geometries)}
            self.add_state("batches", default=[], dist_reduce_fx=None)
            self.batches = _to_state(whole._collection, formats)
            self._cache = own and {"batches": _to_state(own._collection, formats)}

    def _current_formats(self) -> dict[str, Any]:
        return {"box_format": self.box_format, "iou_type": list(_geometries(self.iou_type))}

    def _settings(self, **formats: Any) -> Settings:
        """Scoring follows the attributes, which users assign."""
        choice("box_format", self.box_format, ("xyxy", "xywh", "cxcywh"))
        limits, grid = self.max_detection_thresholds, tuple(map(float, self.rec_thresholds))
        if not isinstance(limits, list | tuple) or len(limits) != 3:
            raise InputError(f"max_detection_thresholds must be three numbers, not {show(limits)}")
        if list(grid) != sorted(grid):
            raise InputError(f"rec_thresholds must ascend, not {show(self.rec_thresholds)}")
        settings = make_settings(iou_thresholds=self.iou_thresholds, max_dets=limits, **formats)
        return replace(settings, recall_grid=grid)

    def update(self, preds: Dicts, target: Dicts) -> None:
        """Keeps a copy of `preds` and `target`, as `Evaluator.update` does.

        >>> metric.update([image], [image])
        """
        formats = self._current_formats()
        if self.batches and _from_state(self.batches[:1])[1] != formats:
            raise InputError("box_format or iou_type changed after update(); call reset()")
        evaluator = _evaluator(formats)
        evaluator.update(self._select("preds", preds), self._select("target", target))
        for batch in evaluator._collection.batches:
            if batch.predictions.label_names or (batch.targets and batch.targets.label_names):
                raise InputError("'labels' must be numbers, not text; detval.Evaluator takes names")
        self.batches += _to_state(evaluator._collection, formats)

    def compute(self) -> dict[str, Any]:
        """The scores of the images so far, as tensors by name.

        >>> metric.compute()["map"]
        tensor(1.)
        """
        values, warnings = self._values(self.batches)
        emit_warnings(warnings)
        return values

    @torch.jit.unused
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Adds a batch, and returns its own scores. The inherited one copies the whole state.

        >>> metric([image], [image])["map_50"]
        tensor(1.)
        """
        if self._is_synced:
            raise TorchMetricsUserError("the metric is synced; call unsync() before forward()")
        earlier = len(self.batches)
        self.update(*args, **kwargs)
        alone = self.batches[earlier:]
        if self.dist_sync_on_step and self.distributed_available_fn():
            alone = self._gathered(alone, self.dist_sync_fn, self.process_group)
        self._forward_cache: Any = self._values(alone, is_heard=False)[0]
        return self._forward_cache

    def merge_state(self, incoming_state: Any) -> None:
        """Adds the images of `incoming_state`: another of these metrics, or its `metric_state`.

        >>> MeanAveragePrecision().merge_state(metric)
        """
        state = getattr(incoming_state, "metric_state", incoming_state)
        if not isinstance(state, dict) or "batches" not in state:
            raise InputError(f"merge_state takes such a metric or its state, not {show(state)}")
        own, formats = self._load(self.batches)
        own.merge(self._load(state["batches"])[0])
        self.batches = _to_state(own._collection, formats)
        self._update_count += getattr(incoming_state, "update_count", 1)
        self._computed = None

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """The figure and axes of `val`, by default of `compute()`, drawn on any `ax`.

        >>> figure, axes = metric.plot()
        """
        return self._plot(val, ax)

    @staticmethod
    def coco_to_tm(
        coco_preds: str, coco_target: str, iou_type: Any = "bbox", backend: str = "pycocotools"
    ) -> tuple[Any, Any]:
        """The arguments of `update`, with xywh boxes, from files: `coco_preds` and `coco_target`.

        >>> len(metric.coco_to_tm("examples/detections.json", "examples/gt.json")[0])
        40
        """
        return read_files(coco_preds, coco_target, _geometries(iou_type))

    def tm_to_coco(self, name: str = "tm_map_input") -> None:
        """Writes the images so far to `name`_preds.json and `name`_target.json.

        >>> metric.tm_to_coco("epoch_1")
        """
        evaluator, formats = self._load(self.batches)
        batch, ids, _ = evaluator._images()
        write_files(name, batch, ids.tolist(), formats["box_format"])

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self.batches, self._computed = list(self.batches), None

    def _sync_dist(self, dist_sync_fn: Any = None, process_group: Any = None) -> None:
        sync = None if dist_sync_fn is gather_all_tensors else dist_sync_fn
        self.batches = self._gathered(self.batches, sync, process_group or self.process_group)

    def _gathered(self, state: State, sync: Any, group: Any) -> State:
        def gather(item: Any) -> list[Any]:
            sent = torch.frombuffer(bytearray(pickle.dumps(item)), dtype=torch.uint8)
            received = sync(sent.to(self.device), group=group)
            return [pickle.loads(part.numpy(force=True).tobytes()) for part in received]

        formats = _from_state(state[:1])[1] or self._current_formats()
        own = _evaluator(formats)
        whole = own._with_other_ranks(group, sync and gather, lambda: _from_state(state)[0])
        return state if whole is own else _to_state(whole._collection, formats)

    def _load(self, state: State) -> tuple[Evaluator, dict[str, Any]]:
        """The images are in the formats of the metric that took them, which may be another."""
        collection, formats = _from_state(state)
        formats = formats or self._current_formats()
        if not set(_geometries(self.iou_type)) <= set(formats["iou_type"]):
            raise InputError(
                f"the images were kept for iou_type {formats['iou_type']}; call reset()"
            )
        evaluator = _evaluator(formats)
        return evaluator._holding(collection), formats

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

    def _values(self, state: State, is_heard: bool = True) -> tuple[dict[str, Any], list[str]]:
        evaluator, formats = self._load(state)
        batch, ids, findings = evaluator._images()
        values: dict[str, Any] = {}
        geometries, warnings = _geometries(self.iou_type), findings.warnings
        for geometry in geometries:
            settings = self._settings(iou_type=geometry, box_format=formats["box_format"])
            result = _score(batch, ids, settings, self.average == "micro", is_heard)
            warnings += result.warnings
            own = dict(zip(map(_key, result.to_dict()), _to_tensor(result.stats), strict=True))
            if self.extended_summary:
                tables = result._matches.overlap_tables(range(len(ids)), result.category_ids)
                own["ious"] = {key: _to_tensor(t) if len(t) else t for key, t in tables.items()}
                for key in ("precision", "recall", "scores"):
                    own[key] = _to_tensor(getattr(result, key), torch.float64)
            ap = recall = np.array([np.nan])
            if self.class_metrics:
                if self.average == "micro":
                    result = _score(batch, ids, settings, merged=False, is_heard=False)
                ap, recall = result._summary.ap.mean(axis=0), result._summary.recall.mean(axis=0)
            top = settings.max_dets[-1]
            own |= {"map_per_class": _to_tensor(ap), f"mar_{top}_per_class": _to_tensor(recall)}
            prefix = f"{geometry}_" if len(geometries) > 1 else ""
            values |= {prefix + key: value for key, value in own.items()}
        sides = filter(None, (batch.predictions, batch.targets))
        classes = {label for rows in sides for label in Ids(rows.labels).unique().tolist()}
        values["classes"] = torch.tensor(sorted(classes), dtype=torch.int32).squeeze()
        return values, list(dict.fromkeys(warnings))


def _evaluator(formats: dict[str, Any]) -> Evaluator:
    """An empty one that reads batches for all of these geometries."""
    iou_type = max(formats["iou_type"], key=lambda name: GEOMETRIES[name].needs_image_sizes)
    return _prototype(box_format=formats["box_format"], iou_type=iou_type)._holding(Collection())


def _to_state(collection: Collection, formats: dict[str, Any]) -> State:
    notes = {"formats": formats, "merged": collection._is_merged, "padding": collection._padding}
    contents = (to_bytes(batch, notes) for batch in collection.batches)
    return [torch.frombuffer(content, dtype=torch.uint8) for content in contents]


def _from_state(state: State) -> tuple[Collection, dict[str, Any] | None]:
    """Also the box_format and iou_type that the images were read with, if there are any."""
    collection, formats = Collection(), None
    for tensor in state:
        # `set_dtype` turns even bytes into floats, which hold them exactly.
        batch, notes = from_bytes(tensor.to("cpu", torch.uint8).numpy())
        formats = formats or notes["formats"]
        if formats != notes["formats"]:
            raise InputError("the images differ in box_format or iou_type; call reset()")
        collection.add(batch)
        collection._is_merged |= notes["merged"]
        collection._padding = max(collection._padding, notes["padding"])
    return collection, formats


def _geometries(given: Any) -> tuple[str, ...]:
    geometries = tuple(given) if isinstance(given, list | tuple) else (given,)
    for geometry in geometries or [given]:
        choice("iou_type", geometry, tuple(_SHAPE_KEYS))
    return geometries


def _key(ours: str) -> str:
    """AP50 is map_50, and AR_small is mar_small."""
    name = ours.removeprefix("m").lower()
    return f"m{name[:2]}_{name[2:].lstrip('_')}".rstrip("_")


def _score(batch: Batch, ids: Ids, settings: Settings, merged: bool, is_heard: bool) -> Result:
    predictions, objects = batch.predictions, batch.targets
    assert objects is not None
    # As in torchmetrics, area 0 means none, and a predicted mask is sized by its own pixels.
    objects = objects._replace(values=np.where(objects.values > 0, objects.values, np.nan))
    if settings.geometry is MASKS:
        predictions = predictions._replace(
            boxes=np.where(np.isinf(predictions.boxes), np.inf, np.nan), all_boxed=False
        )
    if merged:
        predictions, objects = (
            r._replace(labels=np.zeros_like(r.labels)) for r in (predictions, objects)
        )
    batch = batch._replace(predictions=predictions, targets=objects)
    return score(batch, ids, None, settings, None, Findings(trusting=True, is_heard=is_heard))


def _grid(option: str, given: Any, first: float, last: float, count: int) -> list[float]:
    if given is not None and not isinstance(given, list | tuple):
        raise InputError(f"{option} must be a list of numbers, not {show(given)}")
    if not given:
        # torchmetrics' grids are rounded to float32, which shows in the fourth decimal.
        return torch.linspace(first, last, count, dtype=torch.float32, device="cpu").tolist()
    return list(numbers(option, given, _MOST_POINTS, 0, 1))


def _to_tensor(array: np.ndarray, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    tensor = torch.tensor(np.nan_to_num(array, nan=-1), dtype=dtype)
    return tensor.squeeze() if tensor.numel() == 1 else tensor
