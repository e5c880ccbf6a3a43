"""What supervision and Hugging Face's image processors give, as it stands."""

import pickle

import numpy as np
import pytest
from support.batching import changed, computed, corners, fed, per_image
from support.doc_examples import ROOT, blocks
from support.scenes import detector_scene

import detval

pytestmark = pytest.mark.clients
torch = pytest.importorskip("torch")
sv = pytest.importorskip("supervision")
transformers = pytest.importorskip("transformers")

NAMES = {1: "cat", 2: "dog", 3: "eel"}
BOX = np.array([[10.0, 10, 50, 40]])


def scene(iou_type="bbox"):
    gt, detections = detector_scene(0, iou_type)
    gt = gt | {"categories": [{"id": label, "name": name} for label, name in NAMES.items()]}
    sides = [changed(side, boxes=corners) for side in per_image(gt, detections)]
    for image in sides[0]:
        if "boxes" not in image and len(image["labels"]):
            image["boxes"] = sv.mask_to_xyxy(image["masks"].astype(bool))
    return gt, *sides


def as_detections(images, named=False, shift=0):
    def one(image):
        if len(image["labels"]):
            data = {key: image[key] for key in ("area", "iscrowd") if key in image}
            if named:
                data["class_name"] = np.array([NAMES[label] for label in image["labels"]])
            masks = image["masks"].astype(bool) if "masks" in image else None
            labels = None if shift is None else image["labels"] + shift
            item = sv.Detections(image["boxes"], masks, image.get("scores"), labels, data=data)
        else:
            item = sv.Detections.empty()
        item.metadata = {"image_id": image["image_id"]}
        return item

    return list(map(one, images))


def values(evaluator, per_class=False):
    return computed(pickle.loads(pickle.dumps(evaluator))).to_dict(per_class=per_class)


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh-normalised"])
def test_detections_are_corners_whatever_the_format(box_format, iou_type):
    gt, predictions, targets = scene(iou_type)
    options = {"box_format": box_format, "iou_type": iou_type}
    corner_options = options | {"box_format": "xyxy"}
    expected = values(fed(predictions, targets, **corner_options))
    found, wanted = as_detections(predictions), as_detections(targets)
    for evaluator in (
        fed(found, wanted, **options),
        fed(found, None, gt, **options),
        fed(found, targets, **options, target_box_format="xyxy"),
        fed(predictions, wanted, **corner_options, target_box_format=box_format),
    ):
        np.testing.assert_equal(values(evaluator), expected)


def test_class_names_of_detections():
    gt, predictions, targets = scene()
    expected = values(fed(predictions, None, gt, box_format="xyxy"), per_class=True)
    wanted = as_detections(targets, named=True)
    for sides, options in (
        ((as_detections(predictions, True), targets), {}),
        ((predictions, wanted), {}),
        ((as_detections(predictions, True, shift=-1), wanted), {}),
        ((as_detections(predictions, True, shift=None), wanted), {}),
        ((as_detections(predictions, True, shift=-1), None, gt), {}),
        ((as_detections(predictions, True, shift=-1), targets), {"names": NAMES}),
        ((as_detections(predictions, True, shift=-1), wanted), {"label_map": 1}),
    ):
        np.testing.assert_equal(values(fed(*sides, box_format="xyxy", **options), True), expected)


def test_oriented_detections():
    def strip(*points):
        data = {"xyxyxyxy": np.reshape(points, (1, 4, 2))}
        box = np.array([[0.0, 0, 50, 50]])
        return sv.Detections(box, None, np.ones(1), np.zeros(1, int), data=data)

    falling, rising = strip(5, 0, 50, 45, 45, 50, 0, 5), strip(45, 0, 50, 5, 5, 50, 0, 45)
    empty = sv.Detections.empty()
    for found, expected in ((falling, 1), (rising, 0)):
        result = computed(fed([found, empty], [falling, empty], iou_type="rotated"))
        assert result.map == pytest.approx(expected)
    assert "iou_type='rotated'" in computed(fed([rising], [falling])).warnings[0]


def test_refused_detections():
    item = sv.Detections(BOX, None, np.ones(1), np.zeros(1, int))
    image = {"boxes": BOX, "labels": [0], "scores": [1]}
    for words, predictions, batch in (
        ("no confidence", [sv.Detections(BOX, class_id=np.zeros(1, int))], 1),
        ("neither a class_id", [sv.Detections(BOX, confidence=np.ones(1))], 1),
        ("give all in one way", [item, image], 1),
        ("give all in one way", [item, image], 2),
    ):
        with pytest.raises(detval.InputError, match=words):
            fed(predictions, [image] * len(predictions), batch=batch)
    with pytest.raises(detval.InputError, match="put a single image's"):
        fed([]).update(item, item)


def test_the_metric_takes_no_names():
    image = {"boxes": BOX, "labels": ["cat"], "scores": [1]}
    with pytest.raises(detval.InputError, match="must be numbers"):
        detval.training.MeanAveragePrecision().update([image], [image])


@pytest.mark.parametrize("pad_size", [None, {"height": 200, "width": 300}], ids=["plain", "padded"])
def test_an_image_processors_targets_keep_their_size_classes(pad_size):
    sides = [20, 32, 60, 96, 120]  # two lie on the border of a size class
    objects = [
        {"bbox": [8, 8, side, side], "area": side**2, "category_id": label}
        for label, side in enumerate(sides)
    ]
    size = {"height": 100, "width": 150} if pad_size else {"height": 77, "width": 93}
    processor = transformers.DetrImageProcessor(size=size, pad_size=pad_size)
    records = [{"image_id": 7, "annotations": objects}, {"image_id": 8, "annotations": []}]
    images = [torch.zeros(3, 240, 330, dtype=torch.uint8)] * 2
    encoded = processor(images, annotations=records, return_tensors="pt")
    if pad_size:
        page, scope = blocks(ROOT / "docs" / "training.md", "python"), {"torch": torch}
        exec(next(code for code in page if "def count_padding" in code), scope)
        scope["count_padding"](encoded)
    boxes = torch.tensor([[8.0, 8, 8 + side, 8 + side] for side in sides])
    found = {"boxes": boxes, "scores": torch.ones(5), "labels": torch.arange(5)}
    evaluator = detval.Evaluator(box_format="xyxy", target_box_format="cxcywh-normalised")
    evaluator.update([found, {}], encoded["labels"])
    result = computed(evaluator)
    assert (result.map, result.image_ids, result.warnings) == (pytest.approx(1), [7, 8], [])
    is_counted = result.recall[0, :, 1:, -1] >= 0
    assert is_counted.tolist() == [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]]
