"""Small clients that use the API as well-known frameworks do, on pycocotools and on the drop-in."""

import copy
import functools
import pickle
from collections import Counter
from unittest import mock

import numpy as np
import pytest
from support.compat_support import arrays_of, finish, indexed, on_both, piece_by_piece, score
from support.scenes import detector_scene

GEOMETRIES = ["bbox", "segm", "keypoints"]


@pytest.fixture
def files(write):
    def write_scene(iou_type="bbox"):
        truth, detections = detector_scene(3, iou_type)
        return str(write("gt.json", truth)), str(write("dt.json", detections)), detections

    return write_scene


def loaded(api, paths, evaluator=None, iou_type="bbox"):
    truth = api.COCO(paths[0])
    return (evaluator or api.COCOeval)(truth, truth.loadRes(paths[1]), iou_type)


@pytest.mark.parametrize("iou_type", GEOMETRIES)
@pytest.mark.parametrize("step", [lambda run: run.evaluate(), piece_by_piece], ids=["tv", "detr"])
def test_batches_gathered_from_two_ranks(files, iou_type, step):
    def client(api, path, detections):
        truth = copy.deepcopy(api.COCO(path))
        run, seen, blocks = api.COCOeval(truth, iouType=iou_type), [], []
        for batch in ([30, 10], [50], [70, 80], [20, 40], [60, 10]):  # 10 pads the second rank
            results = [dict(r) for r in detections if r["image_id"] in batch and batch != [50]]
            run.cocoDt = api.COCO.loadRes(truth, results) if results else api.COCO()
            run.params.imgIds = list(np.unique(batch))
            step(run)
            block = np.asarray(run.evalImgs).reshape(-1, len(run.params.areaRng), len(batch))
            blocks.append(pickle.loads(pickle.dumps(block)))
            seen += run.params.imgIds
        ids, first = np.unique(seen, return_index=True)
        run.evalImgs = list(np.concatenate(blocks, 2)[..., first].flatten())
        run.params.imgIds = list(ids)
        run._paramsEval = copy.deepcopy(run.params)
        outcome = finish(run)
        return outcome, pickle.loads(pickle.dumps(run.eval))["params"].imgIds

    path, _, detections = files(iou_type)
    assert on_both(client, path, detections)[0]["stats"][0] > 0.1


def test_detectron2_rotated_boxes():
    def client(api, truth, detections):
        class Rotated(api.COCOeval):
            def computeIoU(self, imgId, catId):
                truths = self._gts[imgId, catId]
                ranked = sorted(self._dts[imgId, catId], key=lambda record: -record["score"])
                if not truths or not ranked:
                    return []
                upright = [[record["bbox"][:4] for record in side] for side in (ranked, truths)]
                turns = np.subtract.outer(*([r["bbox"][4] for r in s] for s in (ranked, truths)))
                return api.mask.iou(*upright, [0] * len(truths)) * np.cos(turns)

        coco = indexed(api, truth)
        return score(Rotated(coco, coco.loadRes(detections), "bbox"))

    truth, detections = detector_scene(1)
    for row, record in enumerate(truth["annotations"] + detections):
        record["bbox"].append(row % 3 / 4)
    assert on_both(client, truth, detections)["stats"][0] > 0.1


def test_detectron2_own_evaluation_and_summary(files):
    def client(api, paths):
        class Own(api.COCOeval):
            def evaluate(self):
                self._prepare()
                self.table = [
                    [
                        (r["id"], r["area"], r.get("score"), bool(r.get("ignore")))
                        for r in side[i, k]
                    ]
                    for side in (self._gts, self._dts)
                    for i in self.params.imgIds
                    for k in self.params.catIds
                ]

        class Brief(api.COCOeval):
            def summarize(self):
                self.stats = self.eval["precision"][0, :, :, 0, -1].mean(axis=0)

        own = loaded(api, paths, Own)
        own.evaluate()
        return own.table, score(loaded(api, paths, Brief))

    on_both(client, files()[:2])


def test_detectron2_own_skeleton():
    def client(api, truth, detections):
        coco = indexed(api, truth)
        run = api.COCOeval(coco, coco.loadRes(detections), "keypoints")
        run.params.kpt_oks_sigmas = np.full(5, 0.08)
        first = score(run)
        piece_by_piece(run)
        return first, finish(run)

    on_both(client, *detector_scene(2, "keypoints", points=5))


def test_mmdetection(files):
    def client(api, paths):
        class Coco(api.COCO):
            def __init__(self, annotation_file=None):
                super().__init__(annotation_file=annotation_file)
                self.img_ann_map, self.cat_img_map = self.imgToAnns, self.catToImgs

            def createIndex(self):
                self.dataset["annotations"] = self.dataset["annotations"][2:]
                super().createIndex()

        class Lenient(api.COCOeval):
            def _prepare(self):
                super()._prepare()
                for truths in self._gts.values():
                    for truth in truths:
                        truth["ignore"] = truth["id"] % 5 == 0

            def evaluateImg(self, imgId, catId, aRng, maxDet):
                return None if imgId == 20 else super().evaluateImg(imgId, catId, aRng, maxDet)

        truth = Coco(annotation_file=paths[0])
        truth.cats = {id_: {"id": id_} for id_ in truth.getCatIds([], [], [])}
        run = Lenient(truth, truth.loadRes(paths[1]), "bbox")
        run.params.useCats, run.params.maxDets = 0, [100, 300, 1000]
        return (
            score(run),
            truth.cat_img_map,
            truth.getAnnIds([10], [1], [], None),
            truth.loadCats(1),
        )

    on_both(client, files()[:2])


def test_yolox(files):
    def client(api, paths):
        truth = api.COCO(paths[0])
        truth.dataset.pop("info", None)
        for record in truth.dataset["annotations"]:
            del record["segmentation"]
        run = api.COCOeval(truth, truth.loadRes(paths[1]), "bbox")
        return score(run), [truth.cats[id_]["name"] for id_ in sorted(truth.cats)]

    on_both(client, files("segm")[:2])


def test_sahi_error_analysis(files):
    def client(api, paths):
        run = loaded(api, paths)
        truth, detections = pickle.loads(pickle.dumps(copy.deepcopy((run.cocoGt, run.cocoDt))))
        for record in truth.dataset["annotations"]:
            if record["category_id"] == 2:
                record.update(ignore=1, iscrowd=1, category_id=1)
        run = api.COCOeval(truth, detections, "bbox")
        run.params.iouThrs, run.params.maxDets = [0.75, 0.5, 0.1], [500]
        run.params.areaRng = [[0, 1e10], [0, 500], [500, 5000], [5000, 1e10]]
        run.evaluate()
        run.accumulate()
        sizes = Counter()
        for entry in filter(None, run.evalImgs):
            sizes[str(entry["aRng"])] += sum(not flag for flag in entry["gtIgnore"])
        return arrays_of(run), sizes

    on_both(client, files()[:2])


def test_assigned_detections_keep_their_areas_and_may_be_on_other_images():
    def client(api, truth, detections):
        records = [r | {"id": n, "area": 50.0 * n} for n, r in enumerate(detections, 1)]
        del truth["images"][-1], truth["categories"][0]["name"]
        results = indexed(api, {"annotations": records})
        run = api.COCOeval(indexed(api, truth), results, "bbox")
        run.params.iouThrs = run.params.iouThrs.astype(np.float32).astype(float)
        outcomes = []
        for category in (1, 2, 3):
            run.params.catIds = [category]
            outcomes.append(score(run))
        return outcomes

    on_both(client, *detector_scene(4))


@pytest.mark.parametrize("name", ["_prepare", "computeIoU", "computeOks", "evaluateImg"])
@pytest.mark.parametrize("place", ["subclass", "class", "object"])
def test_a_replaced_step_counts_wherever_it_is_put(files, name, place):
    iou_type = "keypoints" if name == "computeOks" else "bbox"

    def client(api, paths):
        original = getattr(api.COCOeval, name)

        @functools.wraps(original)
        def step(self, *arguments):
            value = original(self, *arguments)
            if name == "_prepare":
                return self._dts[10, 1].clear() or self._dts[20, 2].clear()
            if name == "evaluateImg":
                return value if arguments[0] != 30 else None
            return value * 0.8 if len(value) else []

        if place == "class":
            with mock.patch.object(api.COCOeval, name, step):
                changed = score(loaded(api, paths, None, iou_type))
        else:
            subclass = type("Changed", (api.COCOeval,), {name: step} if place == "subclass" else {})
            run = loaded(api, paths, subclass, iou_type)
            if place == "object":
                setattr(run, name, functools.partial(step, run))
            changed = score(run)
        return changed, score(loaded(api, paths, None, iou_type))

    changed, plain = on_both(client, files(iou_type)[:2])
    assert changed["stats"][0] != plain["stats"][0]


@pytest.mark.parametrize("name", ["getAnnIds", "loadAnns", "annToRLE"])
def test_replaced_getters_count(files, name):
    def client(api, paths):
        run = loaded(api, paths, None, "segm")
        plain, truth = score(run), run.cocoGt
        original = getattr(truth, name)

        def getter(*arguments, **options):
            value = original(*arguments, **options)
            return original(truth.anns[1]) if name == "annToRLE" else value[::2]

        setattr(truth, name, getter)
        return score(run), plain

    changed, plain = on_both(client, files("segm")[:2])
    assert changed["stats"][0] != plain["stats"][0]
