"""A good model never looks dead: each mistake is named, through every interface."""

import json
import random
import re
import warnings

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from support import scenes
from support.batching import bitmap, computed, fed, per_image
from support.mistakes import FRAMES, moved, stretch
from support.oracles import (
    assert_mentions,
    assert_same_result,
    assert_warns_once,
    quietly,
    refusal,
)

import detval
from detval.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

SIZES = [(1920, 1080), (1280, 960), (600, 900), (500, 375)]
SEEDS = range(3)


def scene(seed=0, iou_type="bbox", images=16, sizes=SIZES, **shape):
    """A good model on images of several sizes."""
    gt, detections = scenes.detector_scene(seed, images=images, noise=0.03, **shape)
    gt["annotations"].pop()
    detections.pop()
    for index, image in enumerate(gt["images"]):
        image["width"], image["height"] = sizes[index % len(sizes)]

    def enlarge(box, width, height):
        return np.multiply(box, [width / scenes.WIDTH, height / scenes.HEIGHT] * 2)

    gt["annotations"] = with_areas(moved(gt, gt["annotations"], enlarge))
    detections = moved(gt, detections, enlarge)
    if iou_type != "bbox":
        scenes.add_geometry(gt, detections, iou_type, random.Random(seed))
    return gt, detections


def with_areas(records):
    return [record | {"area": record["bbox"][2] * record["bbox"][3]} for record in records]


def changed(records, key, function):
    return [record | {key: function(record[key])} for record in records]


@pytest.mark.parametrize("name", FRAMES)
def test_detections_in_another_frame(name):
    move, words = FRAMES[name]
    for seed in SEEDS:
        gt, detections = scene(seed)
        with refusal(words) as caught:
            quietly(gt, moved(gt, detections, move))
        assert "ground truth" not in str(caught.value)


@pytest.mark.parametrize("name", ["stretch", "letterbox", "padded square", "shortest side"])
def test_ground_truth_in_another_frame(name):
    move, words = FRAMES[name]
    gt, detections = scene()
    with refusal("the ground truth is taken", words):
        quietly(gt | {"annotations": with_areas(moved(gt, gt["annotations"], move))}, detections)


def test_the_side_at_fault_when_all_images_have_one_size():
    gt, detections = scene(sizes=SIZES[:1])
    with refusal("if they are taken", "1920 x 1080 becomes 300 x 300"):
        quietly(gt, moved(gt, detections, stretch(300, 300)))
    gt["annotations"] = with_areas(moved(gt, gt["annotations"], stretch(300, 300)))
    with refusal("the ground truth is taken", "1920 x 1080 becomes 300 x 300"):
        quietly(gt, detections)


def test_a_frame_that_leaves_most_images_alone():
    gt, detections = scene(images=60, sizes=[(1024, 768), (1024, 576), (768, 1024), (500, 375)])
    with refusal("1024 / longest side"):
        quietly(gt, moved(gt, detections, FRAMES["padded square"][0]))


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
@pytest.mark.parametrize("name", ["half", "mirror"])
def test_masks_and_poses_in_another_frame(iou_type, name):
    gt, detections = scene()
    detections = moved(gt, detections, FRAMES[name][0])
    scenes.add_geometry(gt, detections, iou_type, random.Random(0))
    with refusal(FRAMES[name][1]):
        quietly(gt, detections, iou_type=iou_type)


def test_a_stated_format_leaves_a_frame_to_a_warning():
    gt, detections = scene()
    misread = moved(gt, detections, FRAMES["corners in a letterbox"][0])
    assert_warns_once(quietly(gt, misread, box_format="xyxy"), "letterbox of 640 x 640")


@pytest.mark.parametrize("class_count", [2, 3, 4, 6, 20])
def test_any_permutation_of_the_labels_gets_the_whole_map(class_count):
    ids = list(range(1, class_count + 1))
    for seed in range(8):
        gt, detections = scene(seed, images=16 + 2 * class_count, category_ids=ids)
        labels = dict(zip(ids, random.Random(seed).sample(ids, class_count), strict=True))
        misread = changed(detections, "category_id", labels.get)
        if misread != detections:
            with refusal("label_map=") as caught:
                quietly(gt, misread)
            option, value = caught.value.advice
            assert_same_result(quietly(gt, misread, **{option: value}), quietly(gt, detections))


@pytest.mark.parametrize("share", [0.6, 0.8, 0.9, 1])
@pytest.mark.parametrize("lists_cats", [True, False])
def test_a_model_that_calls_dogs_cats_is_scored(share, lists_cats):
    for seed in range(10):
        gt, detections = scene(seed, images=3 + 4 * seed, category_ids=[18])
        gt["categories"] += [{"id": 17, "name": "cat"}] * lists_cats
        draws = random.Random(seed)
        detections = [r | {"category_id": 18 - (draws.random() < share)} for r in detections]
        dogs = [record for record in detections if record["category_id"] == 18]
        assert quietly(gt, detections).map == quietly(gt, dogs).map


def test_a_map_that_drops_a_runner_ups_true_positives_is_only_offered():
    gt, detections = scene(category_ids=[8, 18])
    runners_up = changed(detections[::12], "score", lambda score: score / 2)
    confused = changed(detections, "category_id", {8: 3, 18: 17}.get)
    assert_warns_once(quietly(gt, confused + runners_up), "unless the model confuses")


def test_a_bias_of_a_few_pixels_is_the_models_own():
    gt, detections = scene(sizes=[(64, 48)], images=40)
    assert quietly(gt, moved(gt, detections, lambda box, *_: np.add(box, [4, 4, 0, 0]))).map < 0.3


@pytest.mark.parametrize("factor", [1e-300, 1e-17, 1e17, 1e150, 1e300])
def test_absurd_scales_end_no_training_run(factor):
    gt, detections = scene()
    predictions = per_image(gt, moved(gt, detections, lambda box, *_: np.multiply(box, factor)))[0]
    assert computed(fed(predictions, gt=gt)).warnings


@pytest.mark.parametrize("spell", [str, str.upper, " {} ".format])
def test_labels_that_are_names_just_work(spell, score):
    gt, detections = scene()
    result = score(gt, changed(detections, "category_id", lambda id_: spell(f"class {id_}")))
    assert_same_result(result, score(gt, detections))
    assert not result.warnings


def test_a_label_that_names_two_categories(score):
    gt, detections = scene()
    gt["categories"][1]["name"] = "class 1"
    with refusal("'class 1'", "label_map"):
        score(gt, changed(detections, "category_id", "class {}".format))


@pytest.mark.parametrize(
    "form", ["photo_{}", "photo_{}.jpg", "val/photo_{}.jpg", "d:\\photo_{}.jpg"]
)
def test_image_ids_that_are_file_names_just_work(form, score):
    gt, detections = scene()
    result = score(gt, changed(detections, "image_id", form.format))
    assert_same_result(result, score(gt, detections))
    assert not result.warnings


def test_image_ids_that_are_numeric_stems(score):
    gt, detections = scene()

    def with_stems(offset):
        images = [image | {"file_name": f"{image['id'] + offset:06}.png"} for image in gt["images"]]
        return gt | {"images": images}, changed(detections, "image_id", lambda id_: id_ + offset)

    assert_same_result(score(*with_stems(1001)), score(gt, detections))
    with refusal("image_id", "file_name", "another image's id"):
        score(*with_stems(10))
    with refusal("image_id 1011"):  # one stray among ids
        score(with_stems(1001)[0], [detections[0] | {"image_id": 1011}, *detections])


def test_a_stem_that_two_images_have(score):
    gt, detections = scene()
    gt["images"][1]["file_name"] = "photo_10.png"
    with refusal("'photo_10'", "several"):
        score(gt, [detections[0] | {"image_id": "photo_10"}])


def renumbered(seed):
    """The ids run from 0, and the list, the names and the ids each have their own order."""
    gt, detections = scene(seed)
    draws = random.Random(seed)
    ids = dict(zip(range(10, 170, 10), draws.sample(range(16), 16), strict=True))
    for image, number in zip(gt["images"], draws.sample(range(16), 16), strict=True):
        image.update(id=ids[image["id"]], file_name=f"cam2_{number}.jpg")
    gt["annotations"] = changed(gt["annotations"], "image_id", ids.get)
    return gt, changed(detections, "image_id", ids.get)


IMAGE_IDS = {
    "number in the file_name": lambda images: [int(i["file_name"][5:-4]) for i in images],
    "position in the ground truth's list": lambda images: range(16),
    "in order of file_name": lambda images: np.argsort(
        np.argsort([i["file_name"] for i in images])
    ),
    "have image_id 3": lambda images: [3] * 16,
}


@pytest.mark.parametrize("words", IMAGE_IDS)
def test_detections_that_fit_other_images(words):
    for seed in SEEDS:
        gt, detections = renumbered(seed)
        ids = zip(gt["images"], IMAGE_IDS[words](gt["images"]), strict=True)
        wrong = {image["id"]: int(id_) for image, id_ in ids}
        with refusal(words):
            quietly(gt, changed(detections, "image_id", wrong.get))


def test_a_model_that_saw_one_image_is_not_refused():
    gt, detections = scene(objects=20)
    result = quietly(gt, [record for record in detections if record["image_id"] == 30])
    assert_warns_once(result, "image_ids")


@pytest.mark.parametrize("ranks", [2, 4, 8])
def test_a_missing_shard(ranks):
    gt, detections = scene(images=40)
    result = quietly(gt, [record for record in detections if record["image_id"] // 10 % ranks])
    assert_warns_once(result, f"{40 // ranks} of 40", "shard")


def test_images_that_are_bare_by_nature():
    for seed in range(20):
        gt, detections = scene(seed, images=60, objects=1 + seed % 3)
        confident = [record for record in detections if record["score"] > 0.52]
        confident += changed(confident, "category_id", lambda id_: id_ % 3 + 1)[: seed % 2 * 999]
        assert quietly(gt, changed(confident, "score", lambda score: score - 0.5)).warnings == []


def test_ground_truth_that_is_listed_twice():
    gt, detections = scene()
    assert_warns_once(quietly(gt | {"annotations": gt["annotations"] * 2}, detections), "twice")
    gt["images"] += changed(gt["images"], "id", lambda id_: id_ + 1)
    gt["annotations"] += changed(gt["annotations"], "image_id", lambda id_: id_ + 1)
    assert_warns_once(quietly(gt, detections), "twice", "file_name")


def redrawn(records, function):
    def redraw(segmentation):
        pixels = function(bitmap(segmentation, scenes.HEIGHT, scenes.WIDTH))
        rle = coco_mask.encode(np.asfortranarray(pixels))
        return {"size": [scenes.HEIGHT, scenes.WIDTH], "counts": rle["counts"].decode()}

    return changed(records, "segmentation", redraw)


RUNS = {"along rows": np.transpose, "inverted": lambda pixels: 1 - pixels}


@pytest.mark.parametrize("words", RUNS)
def test_runs_that_are_written_wrongly(words):
    gt, detections = scenes.detector_scene(0, "segm", noise=0.03)
    with refusal("their masks", words):
        quietly(gt, redrawn(detections, RUNS[words]), iou_type="segm")
    as_runs = gt | {"annotations": redrawn(gt["annotations"], np.asarray)}
    with refusal("their masks", words):
        quietly(as_runs, redrawn(detections, RUNS[words]), iou_type="segm")
    wrong = redrawn(gt["annotations"], RUNS[words])
    with refusal("annotations[0]", "bbox", words):
        quietly(gt | {"annotations": wrong}, detections, iou_type="segm")
    gt["annotations"][::6] = wrong[::6]
    assert_warns_once(quietly(gt, detections, iou_type="segm"), "bbox", words)


@pytest.mark.parametrize(
    ("counts", "words"),
    [("b'0000'", "counts.decode()"), ("5 3 245 3", "start"), ([5, 3, 245, 3, 485, 2], "start")],
)
def test_runs_in_another_encoding(counts, words, score):
    gt, detections = scenes.detector_scene(0, "segm")
    detections[2]["segmentation"]["counts"] = counts
    with refusal("results[2]", words):
        score(gt, detections, iou_type="segm")


def test_outlines_that_cover_nothing():
    gt, detections = scenes.detector_scene(0, "segm")
    for record in gt["annotations"]:
        record["segmentation"] = [[-value for value in scenes.outline(record["bbox"])]]
    with refusal("segmentation covers nothing"):
        quietly(gt, detections, iou_type="segm")


def test_keypoints_in_another_order_get_the_order_that_mends_them():
    for seed in SEEDS:
        gt, detections = scene(seed, "keypoints")

        def reordered(records, order):
            return changed(records, "keypoints", lambda p: np.reshape(p, (17, 3))[order].tolist())

        misread = reordered(detections, random.Random(seed).sample(range(17), 17))
        with refusal("another order") as caught:
            quietly(gt, misread, iou_type="keypoints")
        mended = reordered(misread, json.loads(re.search(r"\[.*\]$", str(caught.value))[0]))
        results = (quietly(gt, own, iou_type="keypoints") for own in (mended, detections))
        assert_same_result(*results)


def test_poses_with_a_placeholder_area():
    gt, detections = scene(0, "keypoints")
    placeholders = changed(gt["annotations"], "area", lambda _: 1)
    with refusal("area 1", "similarity"):
        quietly(gt | {"annotations": placeholders}, detections, iou_type="keypoints")
    gt["annotations"][::5] = placeholders[::5]
    assert_warns_once(quietly(gt, detections, iou_type="keypoints"), "area 1", "similarity")


def test_what_nothing_explains_is_said_to_be_chance():
    gt, detections = scene()
    others = dict(
        zip(range(10, 170, 10), random.Random(0).sample(range(10, 170, 10), 16), strict=True)
    )
    result = quietly(gt, changed(detections, "image_id", others.get))
    assert_warns_once(result, "chance", "tried", "letterbox")


def test_scores_that_stop_abruptly():
    gt, detections = scene(images=40)
    for threshold in (0.5, 0.7):
        confident = [record for record in detections if record["score"] >= threshold]
        assert_warns_once(quietly(gt, confident), "scores stop", f"at {threshold}")
    draws = random.Random(0)
    tapering = changed(detections, "score", lambda _: 0.5 + draws.betavariate(5, 2) / 2)
    assert quietly(gt, tapering).warnings == []
    assert quietly(gt, changed(detections, "score", lambda _: 1)).warnings == []


MISTAKES = {
    "letterbox": lambda gt, detections: moved(gt, detections, FRAMES["letterbox"][0]),
    "label_map": lambda gt, detections: changed(detections, "category_id", {1: 2, 2: 1, 3: 3}.get),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_check_lists_it_and_training_code_and_the_drop_in_warn(words, write, capsys):
    gt, detections = scene()
    detections = MISTAKES[words](gt, detections)
    files = str(write("gt.json", gt)), str(write("dt.json", detections))
    assert main(["check", *files]) == 2
    assert_mentions(capsys.readouterr().out.splitlines()[0], "error", words)
    assert_warns_once(computed(fed(per_image(gt, detections)[0], gt=gt)), words)
    coco = detval.compat.COCO(files[0])
    with pytest.warns(detval.InputWarning, match=words):
        detval.compat.COCOeval(coco, coco.loadRes(files[1]), "bbox").evaluate()


def test_training_code_and_the_drop_in_take_file_names_for_ids(write):
    gt, detections = scene()
    expected = quietly(gt, detections)
    predictions = changed(per_image(gt, detections)[0], "image_id", "photo_{}".format)
    assert_same_result(computed(fed(predictions, gt=gt)), expected)
    coco = detval.compat.COCO(write("gt.json", gt))
    named = changed(detections, "image_id", "photo_{}".format)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        results = coco.loadRes(changed(named, "category_id", "class {}".format))
        run = detval.compat.COCOeval(coco, results, "bbox")
        run.evaluate()
        run.accumulate()
        run.summarize()
    assert run.stats[0] == expected.map
