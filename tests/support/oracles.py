"""What other implementations say. They take the options of `detval.evaluate` and change nothing."""

import contextlib
import copy
import io
import warnings
from unittest import mock

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import detval


def quietly(gt, detections, **options):
    """`detval.evaluate`, with its warnings only kept in the result."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", detval.InputWarning)
        return detval.evaluate(gt, detections, **options)


@contextlib.contextmanager
def refusal(*words):
    """Expects an InputError of one printable line that holds each of the words."""
    with pytest.raises(detval.InputError) as caught:
        yield caught
    assert_mentions(str(caught.value), *words)


def assert_mentions(message, *words):
    assert message.isprintable()
    for word in words:
        assert word.lower() in message.lower()


def assert_warns_once(result, *words):
    assert len(result.warnings) == 1, result.warnings
    assert_mentions(result.warnings[0], *words)


def assert_same(actual, expected):
    """Equal to the last bit, with NaN equal to NaN."""
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_same_result(actual, expected):
    for name in ("stats", "precision", "recall", "scores"):
        assert_same(getattr(actual, name), getattr(expected, name))


def with_nan(array):
    return np.where(np.asarray(array) == -1, np.nan, array)


def coco_eval(
    gt,
    detections,
    iou_type="bbox",
    *,
    iou_thresholds=None,
    max_dets=None,
    area_ranges=None,
    image_ids=None,
    category_ids=None,
    class_agnostic=False,
    sigmas=None,
):
    """pycocotools' COCOeval, accumulated; summarised too if the caps and ranges are its own."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        if class_agnostic and iou_type == "keypoints":  # where pycocotools matches nothing
            gt, detections = _as_one_class(gt, detections, category_ids)
            class_agnostic, category_ids = False, None
        truth = COCO()
        truth.dataset = copy.deepcopy(gt)
        truth.createIndex()
        run = COCOeval(
            truth, truth.loadRes(copy.deepcopy(detections)) if detections else COCO(), iou_type
        )
        params = run.params
        params.useCats = int(not class_agnostic)
        if iou_thresholds is not None:
            params.iouThrs = np.array(iou_thresholds, float)
        if max_dets is not None:
            params.maxDets = list(max_dets)
        if area_ranges is not None:
            ranges = ({} if "all" in area_ranges else {"all": (0, 1e10)}) | area_ranges
            params.areaRngLbl, params.areaRng = list(ranges), list(map(list, ranges.values()))
        if image_ids is not None:
            params.imgIds = sorted(image_ids)
        if category_ids is not None:
            params.catIds = sorted(set(category_ids))
        if sigmas is not None:
            params.kpt_oks_sigmas = np.array(sigmas)
        run.evaluate()
        run.accumulate()
        if max_dets is None and area_ranges is None:
            run.summarize()
    return run


def _as_one_class(gt, detections, category_ids):
    def merged(records):
        kept = [r for r in records if category_ids is None or r["category_id"] in category_ids]
        return [r | {"category_id": 1} for r in sorted(kept, key=lambda r: r["category_id"])]

    return gt | {"categories": [{"id": 1}], "annotations": merged(gt["annotations"])}, merged(
        detections
    )


def assert_equals_coco(result, run):
    """`run` is from `coco_eval`."""
    undefined = run.eval["precision"] == -1
    assert_same(result.precision, with_nan(run.eval["precision"]))
    assert_same(result.recall, with_nan(run.eval["recall"]))
    assert_same(result.scores, np.where(undefined, np.nan, run.eval["scores"]))
    if len(run.stats):
        assert_same(result.stats, with_nan(run.stats))


def lvis_eval(gt, detections, iou_type="bbox", cap=300):
    """lvis's LVISEval, summarised."""
    from lvis import LVIS, LVISEval, LVISResults

    with (
        mock.patch.object(np, "float", float, create=True),
        mock.patch.object(LVIS, "_load_json", lambda self, document: copy.deepcopy(document)),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", DeprecationWarning)
        truth = LVIS(gt)
        run = LVISEval(truth, LVISResults(truth, copy.deepcopy(detections), cap), iou_type)
        run.params.max_dets = cap
        run.run()
    return run
