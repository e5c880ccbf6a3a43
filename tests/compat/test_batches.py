"""Batches are scored together, unless a client's doings need the entries themselves."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from support.compat_support import assert_alike, finish, indexed, on_both, piece_by_piece, quietly
from support.scenes import detector_scene

import detval
from detval import compat

BATCHES = [[10, 20], [30], [40, 50, 60], [70, 80]]
STEPS = pytest.mark.parametrize("step", [lambda run: run.evaluate(), piece_by_piece])


def gather(api, truth, detections, step, iou_type="bbox", between=None, batches=BATCHES):
    coco = indexed(api, truth)
    run, blocks = api.COCOeval(coco, iouType=iou_type), []
    for number, batch in enumerate(batches):
        records = [dict(one) for one in detections if one["image_id"] in batch]
        run.cocoDt, run.params.imgIds = coco.loadRes(records), batch
        if between:
            between(run, records, number)
        step(run)
        blocks.append(np.asarray(run.evalImgs).reshape(-1, len(run.params.areaRng), len(batch)))
    run.evalImgs = np.concatenate(blocks, 2).ravel().tolist()
    run.params.imgIds = list(dict.fromkeys(id_ for batch in batches for id_ in batch))
    run._paramsEval = copy.deepcopy(run.params)
    return run


@STEPS
@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_no_dict_is_built(step, iou_type, monkeypatch):
    monkeypatch.setattr("detval.compat.run.entries_of", None)
    monkeypatch.setattr("detval.compat.cells.fill_cells", None)
    on_both(
        lambda api, *scene: finish(gather(api, *scene, step, iou_type)),
        *detector_scene(3, iou_type),
    )


def edit_the_objects(run, records, number):
    for record in run.cocoGt.dataset["annotations"]:
        record["iscrowd"] = int((record["id"] + number) % 4 == 0)


def edit_the_results(run, records, number):
    for record in records[:: number + 1]:
        record["score"] = 1 - record["score"]


def change_the_limit(run, records, number):
    run.params.maxDets = [1, 10, 100 if number else 11]


@STEPS
@pytest.mark.parametrize("between", [edit_the_objects, edit_the_results, change_the_limit])
def test_a_batch_counts_as_it_was_when_it_was_evaluated(step, between):
    on_both(
        lambda api, *scene: finish(gather(api, *scene, step, between=between)), *detector_scene(3)
    )


@STEPS
@pytest.mark.parametrize("edit", ["read", "write", "drop", "swap", "pickle"])
def test_what_is_done_to_the_entries_counts(step, edit):
    def client(api, *scene):
        run = gather(api, *scene, step)
        slots = [at for at, one in enumerate(run.evalImgs) if one and one["dtIds"]]
        first = run.evalImgs[slots[0]]
        if edit in ("write", "pickle"):
            first["dtIgnore"][:] = True
        if edit == "drop":
            run.evalImgs[slots[0]] = None
        if edit == "swap":
            run.evalImgs[slots[0]] = run.evalImgs[slots[-1]]
        if edit == "pickle":
            run.evalImgs = pickle.loads(pickle.dumps(run.evalImgs))
        return finish(run), run.evalImgs

    on_both(client, *detector_scene(3))


@pytest.mark.parametrize("in_place", [False, True])
def test_overlaps_that_a_client_alters_are_the_ones_matched(in_place):
    def step(run):
        params = run.params
        run._prepare()
        run.ious = {(i, k): run.computeIoU(i, k) for i in params.imgIds for k in params.catIds}
        for key, table in run.ious.items():
            if len(table):
                run.ious[key] = np.multiply(table, 0.8, out=table if in_place else None)
        cells = [(i, k, a) for k in params.catIds for a in params.areaRng for i in params.imgIds]
        run.evalImgs = [run.evaluateImg(*cell, 100) for cell in cells]

    on_both(lambda api, *scene: finish(gather(api, *scene, step)), *detector_scene(3))


@pytest.mark.parametrize("as_dicts", [False, True])
def test_an_image_that_is_repeated_only_in_the_entries_counts_once(as_dicts):
    def outcome(batches):
        run = gather(compat, *detector_scene(3), compat.COCOeval.evaluate, batches=batches)
        run.evalImgs = [one and dict(one) for one in run.evalImgs] if as_dicts else run.evalImgs
        return finish(run)

    assert_alike(quietly(outcome, [*BATCHES[:2], [10], *BATCHES[2:]]), quietly(outcome, BATCHES))


def test_a_misreading_is_diagnosed_once_on_all_batches():
    truth, detections = detector_scene(3)
    for record in detections:
        record["bbox"] = [side / 4 for side in record["bbox"]]
    with warnings.catch_warnings():
        warnings.simplefilter("error", detval.InputWarning)
        run = gather(compat, truth, detections, compat.COCOeval.evaluate)
    with pytest.warns(detval.InputWarning, match="confident detections"):
        run.accumulate()


def test_an_entry_is_a_dict_in_all_but_its_type(monkeypatch):
    monkeypatch.setattr("detval.compat.run._DETECTIONS_AT_ONCE", 10)

    def client(api, truth, detections):
        coco = indexed(api, truth)
        run = api.COCOeval(coco, coco.loadRes(detections), "bbox")
        run.evaluate()
        one = next(filter(None, run.evalImgs))
        looks = isinstance(one, dict), len(one), "aRng" in one, one.get("none"), list(one.keys())
        return run.evalImgs, looks, {**one}, one | {}, copy.deepcopy(one), one == one.copy()

    on_both(client, *detector_scene(3))
