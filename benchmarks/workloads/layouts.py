"""Writes a workload of boxes again as YOLO folders, a VOC devkit, JSON Lines and Parquet."""

import io
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

Record = dict[str, Any]

_OBJECT = """\t<object>
\t\t<name>{}</name>
\t\t<pose>Unspecified</pose>
\t\t<truncated>0</truncated>
\t\t<difficult>0</difficult>
\t\t<bndbox>
\t\t\t<xmin>{:g}</xmin>
\t\t\t<ymin>{:g}</ymin>
\t\t\t<xmax>{:g}</xmax>
\t\t\t<ymax>{:g}</ymax>
\t\t</bndbox>
\t</object>
"""
_IMAGE = """<annotation>
\t<folder>images</folder>
\t<filename>{id:06}.jpg</filename>
\t<size>
\t\t<width>{width}</width>
\t\t<height>{height}</height>
\t\t<depth>3</depth>
\t</size>
\t<segmented>0</segmented>
"""


def write_layouts(truth_path: Path, detections_path: Path, root: Path) -> None:
    """Crowds become ordinary objects, since these formats have none."""
    truth, detections = (json.loads(path.read_bytes()) for path in (truth_path, detections_path))
    labels = {category["id"]: at for at, category in enumerate(truth["categories"])}
    _write_yolo(truth, detections, labels, root)
    _write_voc(truth, detections, labels, root)
    _put(root / "detections.jsonl", "".join(f"{json.dumps(one)}\n" for one in detections))
    _write_parquet(detections, root / "detections.parquet")


def _grouped(records: list[Record], key: str) -> dict[Any, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[record[key]].append(record)
    return groups


def _put(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def _write_yolo(truth: Record, detections: list[Record], labels: Record, root: Path) -> None:
    from PIL import Image

    sides = {"labels/val": truth["annotations"], "predict/labels": detections}
    groups = {folder: _grouped(records, "image_id") for folder, records in sides.items()}
    for image in truth["images"]:
        width, height, picture = image["width"], image["height"], io.BytesIO()
        Image.new("L", (width, height)).save(picture, "JPEG")
        _put(root / f"images/val/{image['id']:06}.jpg", picture.getvalue())
        for folder, own in groups.items():
            lines = []
            for record in own[image["id"]]:
                x, y, w, h = record["bbox"]
                fields = [(x + w / 2) / width, (y + h / 2) / height, w / width, h / height]
                fields += [record["score"]] if "score" in record else []
                lines.append(" ".join(f"{n:g}" for n in (labels[record["category_id"]], *fields)))
            _put(root / f"{folder}/{image['id']:06}.txt", "".join(f"{one}\n" for one in lines))
    names = "names:\n" + "".join(f"  {at}: c{at}\n" for at in labels.values())
    _put(root / "data.yaml", f"val: images/val\n{names}")
    _put(root / "labels/val/data.yaml", f"nc: {len(labels)}\n{names}")  # where hotcoco looks


def _corners(record: Record) -> tuple[float, ...]:
    x, y, w, h = record["bbox"]
    return x, y, x + w, y + h


def _write_voc(truth: Record, detections: list[Record], labels: Record, root: Path) -> None:
    objects = _grouped(truth["annotations"], "image_id")
    for image in truth["images"]:
        own = [
            _OBJECT.format(f"c{labels[o['category_id']]}", *_corners(o))
            for o in objects[image["id"]]
        ]
        text = _IMAGE.format(**image) + "".join(own) + "</annotation>\n"
        _put(root / f"VOC/Annotations/{image['id']:06}.xml", text)
    _put(root / "VOC/ImageSets/Main/val.txt", "".join(f"{i['id']:06}\n" for i in truth["images"]))
    for category, own in _grouped(detections, "category_id").items():
        line = "{:06} {:f} {:f} {:f} {:f} {:f}\n"
        text = "".join(line.format(one["image_id"], one["score"], *_corners(one)) for one in own)
        _put(root / f"results/comp4_det_val_c{labels[category]}.txt", text)


def _write_parquet(detections: list[Record], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    columns = {
        key: [one[key] for one in detections] for key in ("image_id", "category_id", "score")
    }
    columns |= {key: [one["bbox"][at] for one in detections] for at, key in enumerate("xywh")}
    for key in ("score", *"xywh"):  # as a model gives them, and as the JSON's digits are
        columns[key] = pyarrow.array(columns[key], pyarrow.float32())
    pyarrow.parquet.write_table(pyarrow.table(columns), path)


if __name__ == "__main__":
    import sys

    write_layouts(*map(Path, sys.argv[1:]))
