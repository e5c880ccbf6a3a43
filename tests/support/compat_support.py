"""Runs the same client code on pycocotools and on the drop-in, and compares what comes back."""

import contextlib
import copy
import io
import warnings
from types import SimpleNamespace

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval
import pycocotools.mask

from detval import InputWarning, compat

ORIGINAL = SimpleNamespace(
    COCO=pycocotools.coco.COCO,
    COCOeval=pycocotools.cocoeval.COCOeval,
    Params=pycocotools.cocoeval.Params,
    mask=pycocotools.mask,
)


def on_both(client, *arguments, tolerance=0):
    """Asserts that `client(api, *arguments)` gives the same on both, and returns the drop-in's."""
    expected, actual = (
        quietly(client, api, *copy.deepcopy(arguments)) for api in (ORIGINAL, compat)
    )
    assert_alike(actual, expected, tolerance)
    return actual


def quietly(function, *arguments):
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")
        return function(*arguments)


def assert_alike(actual, expected, tolerance=0, where="result"):
    """Equal values, with the same containers, key order and array types."""
    if isinstance(expected, dict):
        assert actual.__class__ is type(expected), where
        assert list(actual) == list(expected), where
        for key in expected:
            assert_alike(actual[key], expected[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert (type(actual), len(actual)) == (type(expected), len(expected)), where
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_alike(*pair, tolerance, f"{where}[{index}]")
    elif isinstance(expected, np.ndarray):
        assert type(actual) is np.ndarray, where
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
        assert np.array_equal(actual, expected) or abs(actual - expected).max() <= tolerance, where
    else:
        assert actual == expected, where


def indexed(api, dataset):
    coco = api.COCO()
    coco.dataset = dataset
    coco.createIndex()
    return coco


def printed(function):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        function()
    return output.getvalue()


def finish(run):
    """Accumulates and summarises."""
    run.accumulate()
    text = printed(run.summarize)
    return {"text": text, "stats": run.stats, **arrays_of(run)}


def arrays_of(run):
    return {name: run.eval[name] for name in ("counts", "precision", "recall", "scores")}


def score(run):
    run.evaluate()
    return finish(run)


def piece_by_piece(run):
    """`evaluate`, as clients that never call it spell it out."""
    params = run.params
    params.imgIds, params.catIds = sorted(set(params.imgIds)), sorted(params.catIds)
    params.maxDets = sorted(params.maxDets)
    classes = params.catIds if params.useCats else [-1]
    run._prepare()
    overlaps = run.computeOks if params.iouType == "keypoints" else run.computeIoU
    run.ious = {(i, k): overlaps(i, k) for i in params.imgIds for k in classes}
    run.evalImgs = [
        run.evaluateImg(i, k, bounds, params.maxDets[-1])
        for k in classes
        for bounds in params.areaRng
        for i in params.imgIds
    ]
    run._paramsEval = copy.deepcopy(params)
