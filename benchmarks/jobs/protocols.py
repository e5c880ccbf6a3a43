"""Each protocol for boxes beside COCO's, on the same two files."""

import json
import warnings
from pathlib import Path

from benchmarks.measurement import Case, Measurement, Target, Unsupported

DEFAULT_WORKLOADS = ["coco"]
MOST = 1.3  # times COCO's time
_PROTOCOLS = ("ultralytics", "ultralytics-8.3.253", "dota", "lvis-fixed", "openimages")
_ROUNDS = 5


def target(workload: str, timing: str) -> Target:
    return Target(1)


def _with_every_field(path: Path) -> Path:
    """The ground truth with what LVIS and Open Images read: lists, groups and a hierarchy."""
    if not (own := path.with_name("gt-federated.json")).exists():
        truth = json.loads(path.read_bytes())
        ids = [category["id"] for category in truth["categories"]]
        for at, category in enumerate(truth["categories"]):
            category |= {
                "frequency": "rcf"[at % 3],
                "parents": [ids[-1 - at % 4]] * (at % 5 == 4 and at < len(ids) - 4),
            }
        for at, image in enumerate(truth["images"]):
            image |= {"neg_category_ids": ids[at % 8 :: 8], "not_exhaustive_category_ids": []}
        for record in truth["annotations"]:
            record["is_group_of"] = record["iscrowd"]
        own.write_text(json.dumps(truth, separators=(",", ":")))
    return own


def measure(case: Case) -> Measurement:
    if case.tool != "detval":
        raise Unsupported("is not compared on the protocols")
    tool, truth = case.create_tool(), _with_every_field(Path(case.truth))
    rounds = [Measurement() for _ in range(_ROUNDS)]
    warnings.simplefilter("ignore")  # of the fields that a protocol disregards
    for one in rounds:
        for name in ("coco", *_PROTOCOLS):
            with one.timing(name):
                options = {"protocol": name, "iou_type": "bbox", "threads": case.threads}
                tool.api.evaluate(truth, case.detections, **options)
    measurement = rounds[-1]
    for name in measurement.seconds:
        measurement.seconds[name] = sorted(one.seconds[name] for one in rounds)[_ROUNDS // 2]
    for name in _PROTOCOLS:
        ratio = measurement.seconds[name] / measurement.seconds["coco"]
        verdict = "met" if ratio <= MOST else "MISSED"
        measurement.notes.append(f"{name} {ratio:.2f}x coco; target at most {MOST}x: {verdict}")
    return measurement
