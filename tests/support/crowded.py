"""Scenes for other protocols' oracles: neighbours that overlap, and no two scores alike."""

import math
import random

from support import scenes


def crowded_scene(seed, classes=4, images=10):
    """Records have `bbox`. Detections name the object that they resemble, if any, under `of`."""
    rng = random.Random(seed)
    gt, detections = scenes.catalogue(range(1, images + 1), range(1, classes + 1)), []
    for image in range(2, images + 1):
        for _ in range(rng.randint(1, 4)):
            box, label = scenes.random_box(rng), rng.randint(1, max(classes - 1, 1))
            for _ in range(rng.choice([1, 1, 2, 3])):
                own = scenes.annotate(gt, image, label, box := scenes.jittered(rng, box, 0.12))
                for _ in range(rng.choice([0, 1, 1, 2, 3])):
                    guess = scenes.jittered(rng, box, rng.uniform(0.01, 0.15))
                    detections.append(scenes.detection(image, label, guess, 1) | {"of": own["id"]})
    for _ in range(5 * images):
        place = rng.randint(1, images), rng.randint(1, classes), scenes.random_box(rng)
        detections.append(scenes.detection(*place, 0.4) | {"of": None})
    detections.sort(key=lambda record: record["score"] + rng.gauss(0, 0.5))
    for record, step in zip(
        detections, sorted(rng.sample(range(1, 4096), len(detections))), strict=True
    ):
        record["score"] = step / 4096
    rng.shuffle(detections)
    return gt, detections


def turned(gt, detections, seed):
    """Each record with its centre, size and clockwise radians."""
    rng = random.Random(seed)
    angles = {record["id"]: rng.uniform(-3, 3) for record in gt["annotations"]}
    for record in gt["annotations"] + detections:
        x, y, w, h = record["bbox"]
        angle = angles.get(record.get("id") or record["of"], rng.uniform(-3, 3))
        yield (
            record,
            [x + w / 2, y + h / 2, w, h / 2, angle + rng.gauss(0, 0.06) * ("of" in record)],
        )


def corners(cx, cy, w, h, angle):
    cos, sin = math.cos(angle), math.sin(angle)
    offsets = [(-w / 2, -h / 2), (w / 2, -h / 2), (w / 2, h / 2), (-w / 2, h / 2)]
    return [value for a, b in offsets for value in (cx + a * cos - b * sin, cy + a * sin + b * cos)]


def posed(seed, parts):
    """One class, with so many points under each key. Some poses have none that is visible."""
    rng, (gt, detections), true = random.Random(seed), crowded_scene(seed, classes=1), {}
    for record in gt["annotations"] + detections:
        x, y, w, h = record["bbox"]
        for key, count in parts.items():
            points = [(x + w * rng.random(), y + h * rng.random()) for _ in range(count)]
            is_shown, blur = (
                rng.random() > 0.12,
                rng.uniform(0.002, 0.5 / count**0.8) * math.sqrt(w * h),
            )
            if "id" in record:
                true[record["id"], key], marks = points, rng.choices([0, 1, 2], k=count)
            else:
                points, marks = (
                    true.get((record["of"], key), points),
                    [rng.random() for _ in points],
                )
                points = [(rng.gauss(a, blur), rng.gauss(b, blur)) for a, b in points]
            record[key] = [
                n
                for point, mark in zip(points, marks, strict=True)
                for n in (*point, mark * is_shown)
            ]
        if "id" in record:
            record |= {"num_keypoints": record["keypoints"][2::3].count(2), "area": w * h * 0.6}
            record["iscrowd"] = int(rng.random() < 0.05)
        else:
            del record["bbox"]
    return gt, detections


def on(records, image, **fields):
    wanted = {"image_id": image["id"], **fields}.items()
    return [record for record in records if wanted <= record.items()]
