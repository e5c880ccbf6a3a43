"""Seeded inputs, each as (ground-truth dictionary, list of detections) of plain JSON values."""

import math
import random

from hypothesis import strategies as st
from pycocotools import mask as coco_mask

HEIGHT, WIDTH = 240, 320


def catalogue(image_ids, category_ids, height=HEIGHT, width=WIDTH):
    """Ground truth with no annotations yet."""
    return {
        "images": [
            {"id": id_, "file_name": f"photo_{id_}.jpg", "height": height, "width": width}
            for id_ in image_ids
        ],
        "categories": [{"id": id_, "name": f"class {id_}"} for id_ in category_ids],
        "annotations": [],
    }


def annotate(gt, image_id, category_id, bbox, **fields):
    record = {
        "id": len(gt["annotations"]) + 1,
        "image_id": image_id,
        "category_id": category_id,
        "bbox": list(bbox),
        "area": bbox[2] * bbox[3],
        "iscrowd": 0,
    }
    gt["annotations"].append(record | fields)
    return gt["annotations"][-1]


def detection(image_id, category_id, bbox, score):
    return {"image_id": image_id, "category_id": category_id, "bbox": list(bbox), "score": score}


def random_box(rng, height=HEIGHT, width=WIDTH):
    """Small, medium or large, and inside the image."""
    side = math.exp(rng.uniform(math.log(14), math.log(0.7 * min(height, width))))
    w, h = side * rng.uniform(0.75, 1.3), side * rng.uniform(0.75, 1.3)
    return [round(v, 2) for v in (rng.uniform(0, width - w), rng.uniform(0, height - h), w, h)]


def jittered(rng, box, noise):
    x, y, w, h = box
    moved = [x + w * rng.gauss(0, noise), y + h * rng.gauss(0, noise)]
    return [round(v, 2) for v in moved + [s * math.exp(rng.gauss(0, noise)) for s in (w, h)]]


def outline(box):
    """An octagon that touches each side of the box."""
    x, y, w, h = box
    corners = [(1, 0), (3, 0), (4, 1), (4, 3), (3, 4), (1, 4), (0, 3), (0, 1)]
    return [round(v, 2) for a, b in corners for v in (x + w * a / 4, y + h * b / 4)]


def compressed(polygons, height=HEIGHT, width=WIDTH):
    rle = coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
    return {"size": [height, width], "counts": rle["counts"].decode()}


def uncompressed(rle):
    pixels = coco_mask.decode(rle).ravel("F").astype(int)
    edges = [0] * int(pixels[0]) + [0, *((pixels[1:] != pixels[:-1]).nonzero()[0] + 1).tolist()]
    runs = [stop - start for start, stop in zip(edges, [*edges[1:], len(pixels)], strict=True)]
    return {"size": list(rle["size"]), "counts": runs}


def pose(box, visibilities):
    """Points at fixed places within the box, with zeros for those that have no label."""
    x, y, w, h = box
    return [
        value if visibility else 0
        for k, visibility in enumerate(visibilities)
        for value in (
            round(x + w * (k * 0.38 % 1), 2), round(y + h * k / len(visibilities), 2), visibility
        )
    ]  # fmt: skip


def detector_scene(
    seed=0, iou_type="bbox", *, images=8, category_ids=(1, 2, 3), objects=4, noise=0.06, points=17
):
    """A fair detector on clean data, which gives no warning. Image ids are 10, 20, 30, ...

    The last annotation is a crowd. Only for "bbox" do the detections have boxes.
    """
    rng = random.Random(seed)
    gt, detections = catalogue(range(10, 10 * images + 1, 10), category_ids), []
    for image in gt["images"]:
        for _ in range(objects):
            category = category_ids[len(gt["annotations"]) % len(category_ids)]
            box = annotate(gt, image["id"], category, random_box(rng))["bbox"]
            for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 2, 2])):
                guess = jittered(rng, box, noise)
                detections.append(detection(image["id"], category, guess, rng.uniform(0.3, 1)))
        for category in rng.choices(category_ids, k=2):
            detections.append(
                detection(image["id"], category, random_box(rng), rng.uniform(0, 0.6))
            )
    crowd = annotate(gt, 10, category_ids[0], [200.0, 10.0, 110.0, 90.0], iscrowd=1)
    detections.append(detection(10, category_ids[0], [230.0, 30.0, 20.0, 30.0], 0.95))
    if iou_type != "bbox":
        add_geometry(gt, detections, iou_type, rng, points)
    if iou_type == "segm":
        crowd["segmentation"] = uncompressed(compressed(crowd["segmentation"]))
    return gt, detections


def scene_with(field, sigmas=(0.07,) * 17):
    """`detector_scene` with the shapes that a geometry reads from this field."""
    shapes = {"bbox": "bbox", "segmentation": "segm", "keypoints": "keypoints", "poly": "bbox"}
    noise = 0.04 if len(sigmas) == 17 else sum(sigmas) / len(sigmas) / 2
    gt, detections = detector_scene(0, shapes[field], noise=noise, points=len(sigmas))
    for record in gt["annotations"] + detections if field == "poly" else ():
        x, y, w, h = record.pop("bbox")
        record["obb"] = [x + w / 2, y + h / 2, w, h, record["category_id"] * 0.4]
    return gt, detections


def add_geometry(gt, detections, iou_type, rng, points=17):
    """Gives each record a mask or a pose that fits its box. Detections lose their boxes."""
    sizes = {image["id"]: (image["height"], image["width"]) for image in gt["images"]}
    for truth in gt["annotations"]:
        if iou_type == "segm":
            truth["segmentation"] = [outline(truth["bbox"])]
            mask = compressed(truth["segmentation"], *sizes[truth["image_id"]])
            truth["area"] = int(coco_mask.area(mask)) or truth["area"]
        else:
            labels = [0] if truth["iscrowd"] or rng.random() < 0.1 else [0, 1, 2, 2]
            visibilities = rng.choices(labels, k=points)
            truth["keypoints"] = pose(truth["bbox"], visibilities)
            truth["num_keypoints"] = sum(map(bool, visibilities))
    for record in detections:
        box = record.pop("bbox")
        if iou_type == "segm":
            record["segmentation"] = compressed([outline(box)], *sizes[record["image_id"]])
        else:
            record["keypoints"] = pose(box, [1] * points)


def federate(gt, rng):
    """Adds LVIS's fields and takes away crowds."""
    category_ids = [category["id"] for category in gt["categories"]]
    for category in gt["categories"]:
        category["frequency"] = rng.choice("rcf")
    for image in gt["images"]:
        present = {a["category_id"] for a in gt["annotations"] if a["image_id"] == image["id"]}
        chosen = [id_ for id_ in category_ids if rng.random() < 0.4]
        image["neg_category_ids"] = [id_ for id_ in chosen if id_ not in present]
        image["not_exhaustive_category_ids"] = [id_ for id_ in chosen if id_ in present]
    for truth in gt["annotations"]:
        truth["ignore"] = truth.pop("iscrowd")


@st.composite
def hard_scenes(draw, iou_type="bbox", most_objects=12):
    """Boxes on a coarse grid with few scores, so that ties and exact edges are common.

    Ids and records are out of order, and some images and classes are empty.
    """
    rng = random.Random(draw(st.integers(0, 2**32)))
    image_ids = draw(st.lists(st.integers(0, 50), min_size=1, max_size=4, unique=True))
    category_ids = draw(st.lists(st.integers(0, 9), min_size=1, max_size=3, unique=True))
    step = draw(st.sampled_from([8, 16, 32, 3.2]))
    gt, detections = catalogue(image_ids, category_ids, 200, 200), []
    spread = draw(st.sampled_from([2, 3, 6]))

    def grid_box():
        return [step * rng.randrange(spread) for _ in "xy"] + [
            step * rng.randint(1, 4) for _ in "wh"
        ]

    def cell():
        return (ids[min(rng.choices(range(len(ids)), k=2))] for ids in (image_ids, category_ids))

    def score():
        return rng.choice([0.25, 0.5, 0.5, 0.75, 1.0, 0.0, -1.5, rng.random()])

    for _ in range(draw(st.integers(1, most_objects))):
        truth = annotate(gt, *cell(), grid_box(), iscrowd=int(rng.random() < 0.15))
        if rng.random() < 0.2:
            truth["area"] = rng.choice([32**2, 96**2])
        for _ in range(rng.randrange(3)):
            box = list(truth["bbox"])
            box[rng.randrange(4)] += rng.choice([0, step, step / 2])
            detections.append(detection(truth["image_id"], truth["category_id"], box, score()))
    for _ in range(draw(st.integers(1, 2 * most_objects))):
        detections.append(detection(*cell(), grid_box(), score()))
    rng.shuffle(detections)
    if iou_type != "bbox":
        add_geometry(gt, detections, iou_type, rng)
    return gt, detections
