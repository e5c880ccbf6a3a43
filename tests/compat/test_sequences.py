"""Seeded random sequences of calls, with every return value compared to pycocotools'."""

import copy
import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from support.compat_support import arrays_of, finish, indexed, on_both, piece_by_piece, score
from support.scenes import detector_scene, hard_scenes


class Session:
    """Each action draws from `rng` in the same way on either library."""

    def __init__(self, api, rng, iou_type, truth, detections, paths):
        self.api, self.rng, self.iou_type = api, rng, iou_type
        self.truth, self.detections, self.paths = truth, detections, paths
        self.gt = api.COCO(paths[0]) if rng.random() < 0.7 else indexed(api, copy.deepcopy(truth))
        self.images = [image["id"] for image in truth["images"]]
        self.classes = [category["id"] for category in truth["categories"]]
        self.load_results()
        self.run = api.COCOeval(self.gt, self.dt, iou_type)

    def some(self, items, least=0):
        return self.rng.sample(items, self.rng.randint(least, len(items)))

    def in_any_form(self, ids):
        return self.rng.choice([ids, tuple(ids), np.array(ids, int), ids[0] if ids else []])

    def either(self):
        return self.rng.choice([self.gt, self.dt])

    def load_results(self):
        forms = [self.paths[1], copy.deepcopy(self.some(self.detections, 1))]
        if self.iou_type == "bbox":
            rows = [
                [r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in self.detections
            ]
            forms.append(np.array(rows))
        self.dt = self.gt.loadRes(self.rng.choice(forms))

    def get_annotations(self):
        coco = self.either()
        crowd = self.rng.choice([None, 0, 1]) if coco is self.gt else None
        ids = coco.getAnnIds(
            self.in_any_form(self.some([*self.images, 999])),
            self.in_any_form(self.some(self.classes)),
            self.rng.choice([[], [0, 1024], [900.5, 1e10]]),
            crowd,
        )
        # pycocotools adds fields to the annotations that it scores, and rewrites their masks.
        fields = ("id", "image_id", "category_id", "bbox", "area", "iscrowd", "score")
        return ids, [[record.get(name) for name in fields] for record in coco.loadAnns(ids)]

    def get_images(self):
        coco = self.either()
        ids = coco.getImgIds(self.some(self.images)[:3], self.some(self.classes)[:2])
        return coco.getImgIds(), ids, coco.loadImgs(self.in_any_form(ids))

    def get_categories(self):
        coco, names = self.either(), [f"class {id_}" for id_ in self.some(self.classes)]
        ids = coco.getCatIds(names, catIds=self.in_any_form(self.some(self.classes)))
        return coco.getCatIds(), ids, coco.loadCats(self.in_any_form(ids))

    def get_lists_alone(self):
        return self.gt.getImgIds(), self.gt.getCatIds()

    def get_masks(self):
        if self.iou_type == "segm":
            coco = self.either()
            record = coco.anns[self.rng.choice(sorted(coco.anns))]
            return coco.annToRLE(record), coco.annToMask(record)

    def edit_in_place(self):
        coco = self.either()
        record = self.rng.choice(coco.dataset["annotations"])
        field, value = self.rng.choice(
            [("area", 2000.0), ("category_id", self.classes[0]), ("score", 0.5)]
            + [("iscrowd", 1)] * (coco is self.gt)
            + [("bbox", [20, 30, 100, 90])] * (self.iou_type == "bbox")
        )
        record[field] = value

    def replace_in_index(self):
        id_ = self.rng.choice(sorted(self.gt.anns))
        self.gt.anns[id_] = self.gt.anns[id_] | {"area": 10_000}

    def filter_and_index(self):
        coco = self.either()
        coco.dataset["annotations"] = self.some(coco.dataset["annotations"], 1)
        coco.createIndex()
        return dict(coco.catToImgs), list(coco.imgToAnns)

    def copy_everything(self):
        duplicate = self.rng.choice([copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
        self.gt, self.dt, self.run = duplicate((self.gt, self.dt, self.run))

    def evaluate(self):
        rng, run, params = self.rng, self.run, self.api.Params(self.iou_type)
        run.cocoGt, run.cocoDt, run.params = self.gt, self.dt, params
        params.imgIds = rng.choice([self.images, [*self.some(self.images), 999], self.images[:2]])
        params.catIds = rng.choice([self.classes, self.some([*self.classes, 77], 1)])
        if self.iou_type != "keypoints":
            params.useCats = int(rng.random() < 0.7)
            params.maxDets = rng.choice([[1, 10, 100], [100, 2, 1], [100, 300, 1000]])
        params.iouThrs = rng.choice(
            [params.iouThrs] * 3 + [np.array([0.75, 0.5, 0.0, 1.0]), np.arange(1, 73) / 72]
        )
        params.recThrs = rng.choice([params.recThrs, np.linspace(0, 1, 11)])
        params.areaRng[-1] = rng.choice([params.areaRng[-1], [500, 4000]])
        piece_by_piece(run) if rng.random() < 0.25 else run.evaluate()
        if rng.random() < 0.2:
            self.copy_everything()
        seen = [self.run.params.imgIds, self.run.params.maxDets]
        for name in self.some(["ious", "evalImgs"]):
            seen.append(getattr(self.run, name))
        if rng.random() < 0.3 and params.useCats:
            key = rng.choice(params.imgIds), rng.choice(params.catIds)
            seen.append(self.run.evaluateImg(*key, [0, 3000], 2))
        if rng.random() < 0.2:
            self.run.evalImgs[rng.randrange(len(self.run.evalImgs))] = None
        seen.append(finish(self.run))
        if rng.random() < 0.2:
            self.run.params.recThrs = np.array([0.1, 0.9])
            self.run.accumulate()
            seen.append(arrays_of(self.run))
        return seen


ACTIONS = [name for name in vars(Session) if name.startswith("get_")] + [
    "load_results", "edit_in_place", "replace_in_index", "filter_and_index", "copy_everything",
    *["evaluate"] * 6,
]  # fmt: skip


def play(api, seed, *inputs):
    rng = random.Random(seed)
    session = Session(api, rng, *inputs)
    names = [*rng.choices(ACTIONS, k=7), "evaluate"]
    return {
        f"{at} {name}": copy.deepcopy(getattr(session, name)()) for at, name in enumerate(names)
    }


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("seed", range(15))
def test_random_calls_match(write, iou_type, seed):
    truth, detections = detector_scene(seed, iou_type, images=4, category_ids=(5, 2, 9))
    rng = random.Random(seed)
    for records in (truth["images"], truth["annotations"], detections):
        rng.shuffle(records)
    for record in detections:
        record["score"] = round(record["score"], 1)
    paths = str(write("gt.json", truth)), str(write("dt.json", detections))
    tolerance = 1e-15 if iou_type == "keypoints" else 0  # exp may differ in the last bit
    on_both(play, seed, iou_type, truth, detections, paths, tolerance=tolerance)


def by_every_route(run):
    on_columns = score(run)
    built = run.ious, run.evalImgs, finish(run)
    piece_by_piece(run)
    return on_columns, built, run.ious, run.evalImgs, finish(run)


@settings(max_examples=25)
@given(hard_scenes())
def test_ties_and_edges_match_by_every_route(scene):
    def client(api, truth, detections):
        coco = indexed(api, truth)
        return by_every_route(api.COCOeval(coco, coco.loadRes(detections), "bbox"))

    on_both(client, *scene)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("empty", ["imgIds", "catIds", "annotations", "results"])
def test_empty_inputs_match_by_every_route(write, iou_type, empty):
    def client(api, path, detections):
        coco = api.COCO(path)
        run = api.COCOeval(coco, coco.loadRes(detections) if detections else api.COCO(), iou_type)
        getattr(run.params, empty, []).clear()
        return by_every_route(run)

    truth, detections = detector_scene(0, iou_type, images=2)
    {"annotations": truth["annotations"], "results": detections}.get(empty, []).clear()
    on_both(client, str(write("gt.json", truth)), detections)
