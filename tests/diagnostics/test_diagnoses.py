"""Misread boxes and labels are refused with advice that works. Bad models never are."""

import ast
import itertools
import random
import re

import numpy as np
import pytest
from support import scenes
from support.oracles import assert_same, assert_same_result, assert_warns_once, quietly, refusal

import detval
from detval.core.box_formats import BOX_FORMATS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

GAPPED = (1, 2, 3, 5, 6, 9, 10, 13)
MANY = tuple(id_ for id_ in range(1, 91) if id_ % 9)


def written_as(box, box_format):
    x, y, w, h = box
    if box_format.endswith("normalised"):
        x, y, w, h = x / scenes.WIDTH, y / scenes.HEIGHT, w / scenes.WIDTH, h / scenes.HEIGHT
    return {
        "xywh": [x, y, w, h],
        "xyxy": [x, y, x + w, y + h],
        "yxyx": [y, x, y + h, x + w],
        "yxhw": [y, x, h, w],
        "cxcywh": [x + w / 2, y + h / 2, w, h],
    }[box_format.partition("-")[0]]


def rewritten(records, box_format):
    return [record | {"bbox": written_as(record["bbox"], box_format)} for record in records]


def relabelled(records, label_of):
    return [record | {"category_id": label_of(record["category_id"])} for record in records]


def advice(gt, detections, evaluate=quietly, **options):
    """The option that a refusal tells the user to pass."""
    with refusal("confident") as caught:
        evaluate(gt, detections, **options)
    return option_in(str(caught.value))


def hint(gt, detections):
    """The option that a warning suggests."""
    [message] = quietly(gt, detections).warnings
    return option_in(message)


def option_in(message):
    option, value = re.search(r"pass (\w+)=(.*)$", message).groups()
    return {option: ast.literal_eval(value)}


@pytest.mark.parametrize("box_format", BOX_FORMATS[1:])
def test_misread_boxes(box_format, score):
    gt, detections = scenes.detector_scene()
    misread = rewritten(detections, box_format)
    assert advice(gt, misread, score) == {"box_format": box_format}
    result = score(gt, misread, box_format=box_format)
    assert_same_result(result, score(gt, detections))
    assert not result.warnings


@pytest.mark.parametrize("box_format", BOX_FORMATS[1:])
@pytest.mark.parametrize(
    "shape",
    [
        {"images": 4},
        {"images": 1, "objects": 30},
        {"images": 150, "noise": 0.2},
        {"images": 30, "objects": 1},
    ],
    ids=repr,
)
def test_misread_boxes_of_other_models(box_format, shape):
    for seed in range(4):
        gt, detections = scenes.detector_scene(seed, **shape)
        assert advice(gt, rewritten(detections, box_format)) == {"box_format": box_format}


@pytest.mark.parametrize(
    "options",
    [{"protocol": "voc"}, {"class_agnostic": True}, {"iou_thresholds": 0.1}, {"image_ids": [20]}],
    ids=repr,
)
def test_misread_boxes_under_other_options(options):
    gt, detections = scenes.detector_scene()
    assert advice(gt, rewritten(detections, "xyxy"), **options) == {"box_format": "xyxy"}


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
def test_misread_boxes_beside_other_geometry(iou_type):
    gt, detections = scenes.detector_scene(0, iou_type)
    boxed = [a | b for a, b in zip(detections, scenes.detector_scene()[1], strict=True)]
    assert advice(gt, rewritten(boxed, "xyxy"), iou_type=iou_type) == {"box_format": "xyxy"}


def test_misread_boxes_among_many_false_alarms():
    gt, detections = scenes.detector_scene(images=50)
    rng = np.random.default_rng(0)
    rows = [[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in detections]
    junk = rng.random((100_000, 7)) * [50, 200, 150, 100, 90, 0.3, 3]
    junk[:, 0], junk[:, 6] = junk[:, 0] // 1 * 10 + 10, junk[:, 6] // 1 + 1
    array = np.concatenate([rows, junk])
    array[:, 3:5] += array[:, 1:3]
    assert advice(gt, array) == {"box_format": "xyxy"}


@pytest.mark.parametrize("box_format", ["xyxy", "cxcywh", "xywh-normalised", "cxcywh-normalised"])
@pytest.mark.parametrize("with_areas", [True, False])
def test_misread_ground_truth(box_format, with_areas, score):
    gt, detections = scenes.detector_scene()
    gt["annotations"] = rewritten(gt["annotations"], box_format)
    for truth in [] if with_areas else gt["annotations"]:
        del truth["area"]
    with refusal("ground truth", box_format):
        score(gt, detections)


@pytest.mark.parametrize(
    ("box_format", "word"), [("xyxy", "xyxy"), ("xywh-normalised", "normalised")]
)
@pytest.mark.parametrize("with_areas", [True, False])
def test_both_files_in_the_same_wrong_format(box_format, word, with_areas, score):
    gt, detections = scenes.detector_scene()
    gt["annotations"] = rewritten(gt["annotations"], box_format)
    for truth in gt["annotations"]:
        truth["area"] = truth["bbox"][2] * truth["bbox"][3] if with_areas else None
    assert_warns_once(score(gt, rewritten(detections, box_format)), word)


def test_normalised_boxes_without_image_sizes(score):
    gt, detections = scenes.detector_scene()
    gt["images"] = [{"id": image["id"]} for image in gt["images"]]
    misread = rewritten(detections, "xywh-normalised")
    assert_warns_once(score(gt, misread), "normalised", "width")
    with refusal("results[0]", "width and height"):
        score(gt, misread, box_format="xywh-normalised")


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
def test_normalised_outlines_and_keypoints(iou_type, score):
    gt, detections = scenes.detector_scene(0, iou_type)
    for record, boxed in zip(detections, scenes.detector_scene()[1], strict=True):
        box = written_as(boxed["bbox"], "xywh-normalised")
        record.update(segmentation=[scenes.outline(box)], keypoints=scenes.pose(box, [1] * 17))
    if iou_type == "segm":  # which at that size cover nothing that could be tried
        assert_warns_once(score(gt, detections, iou_type=iou_type), "normalised", "pixels")
    else:
        with refusal("scaled by 1 / width"):
            score(gt, detections, iou_type=iou_type)


NUMBERINGS = {
    "one lower": lambda ids: lambda id_: id_ - 1,
    "one higher": lambda ids: lambda id_: id_ + 1,
    "from 0": lambda ids: ids.index,
    "from 1": lambda ids: lambda id_: ids.index(id_) + 1,
    "quoted, from 0": lambda ids: lambda id_: str(ids.index(id_)),
    "other names": lambda ids: "kind {}".format,
}


@pytest.mark.parametrize(
    "ids",
    [(1,), (1, 2, 3), (0, 1), (1, 2, 7), GAPPED, MANY, (101, 205)],
    ids=lambda ids: f"{len(ids)} to {ids[-1]}",
)
@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_misread_labels(ids, numbering):
    for seed in range(3):
        gt, detections = scenes.detector_scene(seed, category_ids=ids, images=max(len(ids) // 2, 8))
        misread, clean = relabelled(detections, NUMBERINGS[numbering](ids)), quietly(gt, detections)
        as_ids = [str(record["category_id"]) for record in detections]
        if [str(record["category_id"]) for record in misread] != as_ids:
            # One class under another label may as well be a model that takes dogs for cats.
            is_certain = len(ids) > 1 or numbering not in ("one higher", "other names")
            result = quietly(gt, misread, **(advice if is_certain else hint)(gt, misread))
            assert_same(result.stats, clean.stats)
            # No rule places a name that never found an object.
            assert not result.warnings or (numbering, ids) == ("other names", MANY)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_shifted_labels_that_all_exist(iou_type, score):
    gt, detections = scenes.detector_scene(0, iou_type, images=16)
    gt["categories"].append({"id": 0, "name": "unused"})
    misread = relabelled(detections, lambda id_: id_ - 1)
    assert advice(gt, misread, score, iou_type=iou_type) == {"label_map": 1}


@pytest.mark.parametrize("numbering", ["one lower", "from 0", "from 1"])
def test_misread_labels_when_one_class_dominates(numbering):
    for seed in range(5):
        gt, detections = scenes.detector_scene(seed, category_ids=(1,) * 60 + GAPPED, images=34)
        gt["categories"] = scenes.catalogue([], (*GAPPED, 14, 15))["categories"]
        gt["categories"] += scenes.catalogue([], range(16, 30))["categories"]
        misread = relabelled(detections, NUMBERINGS[numbering](GAPPED))
        assert_same(
            quietly(gt, misread, **advice(gt, misread)).stats, quietly(gt, detections).stats
        )


def test_shifted_labels_when_each_box_has_every_label():
    ids = (1, 2, 3, 4) * 8 + (5,)
    gt, detections = scenes.detector_scene(category_ids=ids, images=33, noise=0.03)
    gt["categories"].append({"id": 0, "name": "unused"})
    detections += [
        record | {"category_id": label, "score": record["score"] / 10}
        for record in detections
        for label in {1, 2, 3, 4, 5} - {record["category_id"]}
    ]
    assert advice(gt, relabelled(detections, lambda id_: id_ - 1)) == {"label_map": 1}


def test_a_model_of_many_classes_against_ground_truth_of_one():
    gt, detections = scenes.detector_scene(category_ids=(1,))
    others = [scenes.detection(10, label, [label, 0, 9, 9], 0.2) for label in (1, 2, 50)]
    assert advice(gt, relabelled(detections, lambda _: 0) + others) == {"label_map": 1}


def test_evidence_too_thin_to_refuse_on_is_a_warning(score):
    gt, boxes = scenes.catalogue([10], [1]), [[100, 90, 30, 40], [200, 50, 20, 30]]
    detections = [scenes.annotate(gt, 10, 1, box) | {"score": 1} for box in boxes]
    assert_warns_once(score(gt, rewritten(detections, "xyxy")), "box_format='xyxy'")


def test_both_mistakes_at_once():
    gt, detections = scenes.detector_scene()
    misread = relabelled(rewritten(detections, "cxcywh-normalised"), lambda id_: id_ - 1)
    options = advice(gt, misread)
    options |= advice(gt, misread, **options)
    assert_same_result(quietly(gt, misread, **options), quietly(gt, detections))


def test_a_stated_reading_is_never_refused(score):
    gt, detections = scenes.detector_scene()
    result = score(gt, rewritten(detections, "xyxy"), box_format="xywh")
    assert_warns_once(result, "box_format='xyxy'")
    assert result.map < 0.05
    assert score(gt, detections, box_format="cxcywh").map < 0.05
    assert score(gt, relabelled(detections, lambda id_: id_ - 1), label_map=0).map < 0.05
    assert score(gt, detections, label_map={1: 2, 2: 3, 3: 1}).map < 0.05


@pytest.mark.parametrize(
    ("labels", "label_map"),
    [
        ([0, 1, 2], "contiguous"),
        ([1, 2, 3], "contiguous"),
        ([1, 2, 3], "contiguous-from-1"),
        ([11, 12, 17], -10),
        ([11, 12, 17], np.int64(-10)),
        ([7, 2, 1], {7: 1, 1: 7}),
        ([0, 1, 2], {"0": "1", "1": "2", "2": "7"}),
        ([0, 1, 2], {0: "class 1", 1: "class 2", 2: "class 7"}),
        (["cat", "dog", "emu"], {"cat": 1, "dog": 2, "emu": 7, "unseen": 1}),
    ],
    ids=repr,
)
def test_label_maps(labels, label_map, score):
    gt, detections = scenes.detector_scene(category_ids=(1, 2, 7))
    result = score(
        gt,
        relabelled(detections, dict(zip((1, 2, 7), labels, strict=True)).get),
        label_map=label_map,
    )
    assert_same_result(result, score(gt, detections))
    assert not result.warnings


def test_a_label_map_drops_labels_that_it_maps_to_none(score):
    gt, detections = scenes.detector_scene()
    for agnostic in (False, True):
        result = score(gt, detections, label_map={2: None}, class_agnostic=agnostic)
        kept = [record for record in detections if record["category_id"] != 2]
        assert_same_result(result, score(gt, kept, class_agnostic=agnostic))
        assert not result.warnings


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("unused", [[], [0], [0, 4], [4], [99]], ids=str)
@pytest.mark.parametrize("never_predicted", [None, 2, 9])
def test_contiguous_labels_show_their_numbering(score, first, unused, never_predicted):
    ids = [2, 3, 5, 9]
    gt, detections = scenes.detector_scene(category_ids=ids)
    gt["categories"] += [{"id": id_} for id_ in unused]
    detections = [record for record in detections if record["category_id"] != never_predicted]
    expected, listed = score(gt, detections), sorted(ids + unused)
    for known in (ids, listed, [id_ for id_ in listed if id_]):
        renumbered = [
            r | {"category_id": known.index(r["category_id"]) + first} for r in detections
        ]
        assert_same_result(score(gt, renumbered, label_map="contiguous"), expected)


def test_contiguous_labels_that_fit_two_numberings_are_refused(score):
    gt, detections = scenes.detector_scene()
    detections = [record | {"category_id": 1} for record in detections if record["category_id"] < 3]
    with refusal("more than one way", "contiguous-from-1"):
        score(gt, detections, label_map="contiguous")


def around_objects(move):
    return lambda rng, truths: [
        (truth["image_id"], truth["category_id"], move(rng, truth["bbox"])) for truth in truths
    ]


def anywhere(count, make_box):
    return lambda rng, truths: [
        (truth["image_id"], rng.choice(truths)["category_id"], make_box(rng, truths))
        for truth in truths * count
    ]


def labelled(choose):
    return lambda rng, truths: [
        (truth["image_id"], choose(rng, truth, truths), scenes.jittered(rng, truth["bbox"], 0.04))
        for truth in truths
    ]


def neighbours(truth, truths):
    labels = {other["category_id"] for other in truths}
    return [label for label in sorted(labels) if abs(label - truth["category_id"]) <= 1]


def anchor(rng, _):
    side = rng.choice([32, 64, 128])
    return [16 * rng.randrange(16), 16 * rng.randrange(12), side, side]


BAD_MODELS = {
    "random boxes": anywhere(5, lambda rng, _: scenes.random_box(rng)),
    "random numbers": anywhere(5, lambda rng, _: [rng.uniform(0, 300) for _ in range(4)]),
    "raw outputs": anywhere(5, lambda rng, _: [rng.random() for _ in range(4)]),
    "anchors": anywhere(10, anchor),
    "whole image": anywhere(2, lambda rng, _: scenes.jittered(rng, [0, 0, 320, 240], 0.02)),
    "centre": anywhere(2, lambda rng, _: scenes.jittered(rng, [160, 120, 150, 110], 0.05)),
    "prior": anywhere(1, lambda rng, truths: written_as(truths[0]["bbox"], "xyxy")),
    "loose": around_objects(lambda rng, box: scenes.jittered(rng, box, 0.25)),
    "very loose": around_objects(lambda rng, box: scenes.jittered(rng, box, 0.6)),
    "too large": around_objects(
        lambda rng, b: [b[0] - b[2] / 2, b[1] - b[3] / 2, 2 * b[2], 2 * b[3]]
    ),
    "too small": around_objects(
        lambda rng, b: [b[0] + b[2] / 4, b[1] + b[3] / 4, b[2] / 2, b[3] / 2]
    ),
    "biased": around_objects(
        lambda rng, b: scenes.jittered(rng, [b[0] + 0.3 * b[2], b[1] + 0.2 * b[3], *b[2:]], 0.1)
    ),
    "random labels": labelled(lambda rng, _, truths: rng.choice(truths)["category_id"]),
    "one label": labelled(lambda rng, _, truths: truths[-1]["category_id"]),
    "labels of a larger set": labelled(lambda rng, *_: rng.randrange(15)),
    "confuses neighbours": labelled(lambda rng, t, truths: rng.choice(neighbours(t, truths))),
}


def bad_scene(model, seed, images, ids, alike):
    """`alike`: the objects are all in much the same place, as in portraits."""
    rng = random.Random(seed)
    gt, weights = scenes.catalogue(range(images), ids), [rng.random() ** 3 for _ in ids]
    for image in range(images):
        for label in rng.choices(ids, weights, k=1 if alike else rng.randint(1, 6)):
            box = scenes.jittered(rng, [85, 65, 150, 110], 0.1) if alike else scenes.random_box(rng)
            scenes.annotate(gt, image, label, box)
    guesses = BAD_MODELS[model](rng, gt["annotations"])
    return gt, [scenes.detection(*guess, rng.random()) for guess in guesses]


@pytest.mark.parametrize("model", BAD_MODELS)
def test_bad_models_are_never_refused(model):
    shapes = itertools.product([1, 2, 3, 5, 12, 60], [(1,), (1, 2), (1, 2, 7), GAPPED], [0, 1])
    for seed, shape in enumerate(list(shapes) * 2):
        if shape[0] < 60 or seed < 48:
            assert 0 <= quietly(*bad_scene(model, seed, *shape)).map <= 1


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
@pytest.mark.parametrize("model", sorted(BAD_MODELS.keys() - {"random numbers"}))
def test_bad_models_of_other_geometries_are_never_refused(model, iou_type):
    for seed, shape in enumerate(itertools.product([2, 5, 20], [(1,), (1, 2, 7)], [0, 1])):
        gt, detections = bad_scene(model, seed, *shape)
        scenes.add_geometry(gt, detections, iou_type, random.Random(seed))
        assert not quietly(gt, detections, iou_type=iou_type).map > 1


def test_a_diagnosis_is_an_input_error_with_its_evidence():
    gt, detections = scenes.detector_scene()
    pattern = r"\d+ of \d+ confident detections fit an object, but \d+ do as xyxy; pass box_format="
    with pytest.raises(detval.InputError, match=pattern):
        detval.evaluate(gt, rewritten(detections, "xyxy"))
