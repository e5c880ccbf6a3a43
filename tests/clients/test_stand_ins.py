"""The stand-ins beside the packages themselves, in what their clients do not reach."""

import copy
import importlib
import json

import numpy as np
import pytest
from support.compat_support import assert_alike, printed, quietly
from support.scenes import detector_scene

from detval.compat.stand_ins import faster as our_faster
from detval.compat.stand_ins import lvis as our_lvis

pytestmark = pytest.mark.clients


def federated(seed, iou_type):
    truth, detections = detector_scene(seed, iou_type)
    for number, image in enumerate(truth["images"]):
        image |= {"neg_category_ids": [1 + number % 3], "not_exhaustive_category_ids": [number % 4]}
    for category, letter in zip(truth["categories"], "rcfff", strict=False):
        category["frequency"] = letter
    return truth, detections


def alike(client, theirs, ours, *scene):
    expected, actual = (quietly(client, api, *copy.deepcopy(scene)) for api in (theirs, ours))
    assert_alike(actual, expected, 1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("iou_type", "options", "limits"),
    [
        ("bbox", {}, None),
        ("bbox", {}, [1, 10, 50]),
        ("bbox", {"ranges": {"tiny": [0, 900], "rest": [900, 1e10]}}, [5, 300]),
        ("bbox", {"lvis_style": True, "separate_eval": True}, None),
        ("segm", {"lvis_style": True}, [2, 5, 7]),
        ("boundary", {"boundary_dilation_ratio": 0.01}, None),
        ("keypoints", {"kpt_oks_sigmas": [0.06] * 17}, [3]),
    ],
)
def test_faster_coco_eval(seed, iou_type, options, limits):
    def client(api, truth, detections):
        coco, lines = api.COCO(truth), []
        results = coco.loadRes(detections, min_score=0.2 * (seed == 2))
        run = api.COCOeval_faster(coco, results, iou_type, print_function=lines.append, **options)
        run.params.maxDets = limits or run.params.maxDets
        run.run()
        named = list(run.stats_as_dict), np.array(list(run.stats_as_dict.values()))
        found = [one["id"] for one in coco.getAnns([10], [1])], coco.get_ann_ids([20], None)
        summary = [line for line in lines if "Average" in line]
        return run.stats, run.all_stats, named, summary, run.eval["precision"], found

    scene = federated(seed, "segm" if iou_type == "boundary" else iou_type)
    alike(client, importlib.import_module("faster_coco_eval"), our_faster, *scene)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize("limit", [300, 4, -1])
@pytest.mark.parametrize("is_touched", [False, True])
def test_lvis(seed, iou_type, limit, is_touched, tmp_path, monkeypatch):
    def client(api, truth, detections):
        (path := tmp_path / "gt.json").write_text(json.dumps(truth))
        objects = api.LVIS(str(path))
        results = api.LVISResults(objects, detections, max_dets=limit)
        found = (
            [(r["id"], r["score"]) for r in results.get_top_results(10, 0.1)] if is_touched else []
        )
        run = api.LVISEval(objects, results, iou_type)
        run.params.img_ids = run.params.img_ids[seed:]
        run.params.maxDets = [1]
        run.run()
        named = list(run.get_results()), np.array(list(run.get_results().values()), float)
        ids = objects.get_ann_ids([10], [1, 2]), objects.get_ann_ids([]), objects.get_cat_ids()
        return (
            named,
            printed(run.print_results),
            run.eval["precision"],
            run.eval["counts"],
            found,
            ids,
        )

    monkeypatch.setattr(np, "float", float, raising=False)
    alike(client, importlib.import_module("lvis"), our_lvis, *federated(seed, iou_type))


def test_an_evaluators_own_preparation_counts():
    def client(module, truth, detections):
        class Strict(module.FasterCocoEvaluator):
            def prepare_for_coco_detection(self, predictions):
                records = super().prepare_for_coco_detection(predictions)
                return [record for record in records if record["score"] > 0.6]

        evaluator = Strict(module.COCO(truth), ["bbox"])
        for image in truth["images"]:
            own = [one for one in detections if one["image_id"] == image["id"]]
            boxes = torch.tensor([one["bbox"] for one in own]).view(-1, 2, 2).cumsum(1).view(-1, 4)
            scores, labels = (torch.tensor([r[k] for r in own]) for k in ("score", "category_id"))
            evaluator.update({image["id"]: {"boxes": boxes, "scores": scores, "labels": labels}})
        evaluator.synchronize_between_processes()
        evaluator.accumulate()
        evaluator.summarize()
        return evaluator.coco_eval["bbox"].stats

    torch = importlib.import_module("torch")
    names = "faster_coco_eval.utils.pytorch.coco_eval", "detval.compat.stand_ins.faster_pytorch"
    alike(client, *map(importlib.import_module, names), *detector_scene(3))
