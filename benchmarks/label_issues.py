"""Plants mistakes in real labels, and counts how many head the list of label issues.

python -m benchmarks.label_issues DATA_FOLDER
"""

import argparse
import json
import random
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

import detval
from detval.utils.table import Table

Record = dict[str, Any]

MIN_AREA = 48 * 48
SETS = (
    ("coco-detr", "dt_bbox.json"),
    ("coco-detr", "dt_bbox_256.json"),
    ("voc100", "dt_bbox.json"),
    ("medical-waste", "dt_bbox.json"),
    ("sahi", "dt_bbox.json"),
)
TRIALS = {
    "wrong + deleted": ("wrong", "deleted"),
    "confusable + deleted": ("confusable", "deleted"),
    "loose": ("loose",),
    "duplicate": ("duplicate",),
}


class Mistake(NamedTuple):
    kind: str
    original: Record
    object_ids: tuple[int, ...]  # a row that names one of them finds it


def plant(
    gt: Record, ways: Iterable[str], each: int, seed: int, rivals: dict[int, list[int]]
) -> tuple[Record, list[Mistake]]:
    """So many mistakes of `each` way. `rivals` has the classes that a class is confusable with."""
    chance, records = random.Random(seed), {a["id"]: a for a in gt["annotations"]}
    large = eligible(gt)
    chance.shuffle(large)
    classes, mistakes = sorted({a["category_id"] for a in records.values()}), []
    for way in [way for way in ways for _ in range(each)]:
        record = large.pop()
        id_, own, (x, y, width, height) = record["id"], record["category_id"], record["bbox"]
        if way == "deleted":
            del records[id_]
            mistakes.append(Mistake("missing object", record, ()))
        elif way == "loose":  # an IoU of 0.35 to 0.65 with the right box
            wider, taller = (1 / chance.uniform(0.35, 0.65)) ** np.diff([0, chance.random(), 1])
            x -= chance.random() * width * (wider - 1)
            y -= chance.random() * height * (taller - 1)
            records[id_] = record | {"bbox": [x, y, width * wider, height * taller]}
            mistakes.append(Mistake("loose box", record, (id_,)))
        elif way == "duplicate":  # drawn again, with each side off by about 3%
            left, top, right, bottom = (
                chance.gauss(0, 0.03) * side for side in (width, height) * 2
            )
            box = [x + left, y + top, width + right - left, height + bottom - top]
            copy = max(records) + len(gt["annotations"])
            records[copy] = record | {"id": copy, "bbox": box}
            mistakes.append(Mistake("duplicate", record, (id_, copy)))
        else:
            others = (way == "confusable" and rivals.get(own)) or [k for k in classes if k != own]
            records[id_] = record | {"category_id": chance.choice(others)}
            mistakes.append(Mistake("wrong class", record, (id_,)))
    return gt | {"annotations": list(records.values())}, mistakes


def eligible(gt: Record) -> list[Record]:
    singles = (a for a in gt["annotations"] if not a.get("iscrowd"))
    return [a for a in singles if a["bbox"][2] * a["bbox"][3] > MIN_AREA]


def confusable_classes(gt: Record, detections: list[Record]) -> dict[int, list[int]]:
    """For each class, the class of every detection that takes one of its objects for another."""
    rivals: dict[int, list[int]] = {}
    for record in gt["annotations"]:
        rivals.setdefault(record["category_id"], []).extend(
            d["category_id"]
            for d in detections
            if d["image_id"] == record["image_id"]
            and d["category_id"] != record["category_id"]
            and _iou(d["bbox"], record["bbox"]) >= 0.5
        )
    return rivals


def _iou(one: list[float], other: list[float]) -> float:
    width, height = (
        max(0, min(one[i] + one[i + 2], other[i] + other[i + 2]) - max(one[i], other[i]))
        for i in (0, 1)
    )
    return width * height / (one[2] * one[3] + other[2] * other[3] - width * height)


def count_found(rows: list[Record], mistakes: list[Mistake], strictly: bool) -> int:
    """A row finds a mistake by its object or its place. Strictly, it must also name the kind."""

    def finds(row: Record, mistake: Mistake) -> bool:
        if row["image_id"] != mistake.original["image_id"]:
            return False
        if strictly and row["kind"] != mistake.kind:
            return False
        if strictly and mistake.object_ids:
            return row["object_id"] in mistake.object_ids
        box = [row[name] for name in ("x", "y", "width", "height")]
        return row["object_id"] in mistake.object_ids or _iou(box, mistake.original["bbox"]) >= 0.5

    left = list(mistakes)
    for row in rows:
        if found := next((mistake for mistake in left if finds(row, mistake)), None):
            left.remove(found)
    return len(mistakes) - len(left)


def audited(result: detval.Result, count: int) -> list[Record]:
    return result.label_issues().rows(count)


def confident_false_positives(result: detval.Result, count: int) -> list[Record]:
    rows = [row for row in result.matches().rows() if row["fate"] == "false alarm"]
    return sorted(rows, key=lambda row: -row["score"])[:count]


def mean_found(
    gt: Record,
    detections: list[Record],
    ways: tuple[str, ...],
    seeds: Iterable[int],
    rankers: dict[str, tuple[Callable[[detval.Result, int], list[Record]], bool]],
) -> dict[str, float]:
    """How many were planted, and how many each ranker has in as many rows."""
    each = min(20, len(eligible(gt)) // 8)
    rivals = confusable_classes(gt, detections) if "confusable" in ways else {}
    counts: dict[str, list[int]] = {name: [] for name in rankers}
    for seed in seeds:
        planted, mistakes = plant(gt, ways, each, seed, rivals)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", detval.InputWarning)
            result = detval.evaluate(planted, detections)
        for name, (rank, strictly) in rankers.items():
            counts[name].append(count_found(rank(result, len(mistakes)), mistakes, strictly))
    return {"planted": each * len(ways)} | {name: fmean(own) for name, own in counts.items()}


def load(folder: Path, detections_file: str) -> tuple[Record, list[Record]]:
    gt, own = (json.loads((folder / name).read_text()) for name in ("gt.json", detections_file))
    if isinstance(own, list):
        return gt, own

    def ids(part: str, key: str) -> dict[int, int]:  # a whole data set has its own numbering
        theirs = {entry[key]: entry["id"] for entry in gt[part]}
        return {entry["id"]: theirs[entry[key]] for entry in own[part]}

    images, classes = ids("images", "file_name"), ids("categories", "name")
    return gt, [
        d | {"image_id": images[d["image_id"]], "category_id": classes[d["category_id"]]}
        for d in own["annotations"]
    ]


RANKERS = {
    "found": (audited, False),
    "and named": (audited, True),
    "by score alone": (confident_false_positives, False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--seeds", type=int, default=50, help="how many times to plant")
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    rows = [
        {"data": f"{name}/{file}", "mistakes": title}
        | mean_found(*load(options.data / name, file), ways, seeds, RANKERS)
        for name, file in SETS
        for title, ways in TRIALS.items()
    ]
    print(Table({key: [row[key] for row in rows] for key in rows[0]}))


if __name__ == "__main__":
    main()
