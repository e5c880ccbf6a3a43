"""Writes the made-up sample beside this file: ground truth and two simulated detectors' results."""

import json
import math
import random
from pathlib import Path
from typing import Any

WIDTH, HEIGHT, IMAGES = 640, 480, 40
CLASSES = ["person", "car", "bicycle", "dog", "traffic cone"]
SHARES = [8, 6, 3, 2, 2]

Record = dict[str, Any]


def shape(box: list[float]) -> Record:
    """A box and the hexagon inside it."""
    x, y, width, height = box
    corners = [(0.25, 0), (0.75, 0), (1, 0.5), (0.75, 1), (0.25, 1), (0, 0.5)]
    outline = [round(value, 1) for u, v in corners for value in (x + u * width, y + v * height)]
    return {"bbox": [round(value, 1) for value in box], "segmentation": [outline]}


def random_box(rng: random.Random) -> list[float]:
    side, aspect = math.exp(rng.uniform(2.8, 5.3)), rng.uniform(0.7, 1.4)
    width, height = side * aspect, side / aspect
    return [rng.uniform(0, WIDTH - width), rng.uniform(0, HEIGHT - height), width, height]


def ground_truth(rng: random.Random) -> Record:
    images, annotations = [], []
    for image_id in range(1, IMAGES + 1):
        name = f"street_{image_id:02}.jpg"
        images.append({"id": image_id, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for label in rng.choices(range(1, len(CLASSES) + 1), SHARES, k=rng.randint(1, 7)):
            box = random_box(rng)
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": label}
            area = round(0.75 * box[2] * box[3], 1)
            annotations.append({**ids, **shape(box), "area": area, "iscrowd": 0})
    categories = [{"id": label, "name": name} for label, name in enumerate(CLASSES, 1)]
    return {"images": images, "categories": categories, "annotations": annotations}


def detections(truth: Record, sloppiness: float, rng: random.Random) -> list[Record]:
    found = []

    def add(image_id: int, label: int, box: list[float], confidence: float) -> None:
        score = round(1 / (1 + math.exp(-rng.gauss(confidence, 0.9))), 3)
        found.append({"image_id": image_id, "category_id": label, **shape(box), "score": score})

    for target in truth["annotations"]:
        for attempt in range(rng.choices([0, 1, 2], [sloppiness, 8, 2])[0]):
            spread = sloppiness * rng.uniform(0.02, 0.09) * (1 + attempt)
            sides = target["bbox"][2:] * 2
            box = [v + rng.gauss(0, spread * s) for v, s in zip(target["bbox"], sides, strict=True)]
            is_confused = rng.random() < 0.07 * sloppiness
            label = rng.randint(1, len(CLASSES)) if is_confused else target["category_id"]
            add(target["image_id"], label, box, 2.2 - 14 * spread - 1.5 * attempt - is_confused)
    for _ in range(3 * IMAGES):
        add(rng.randint(1, IMAGES), rng.randint(1, len(CLASSES)), random_box(rng), sloppiness - 2.5)
    return found


if __name__ == "__main__":
    generator = random.Random(0)
    sample = ground_truth(generator)
    for file_name, content in {
        "gt.json": sample,
        "detections.json": detections(sample, 1.0, generator),
        "baseline.json": detections(sample, 1.4, generator),
    }.items():
        Path(__file__).with_name(file_name).write_text(json.dumps(content) + "\n")
