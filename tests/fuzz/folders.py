"""The target that reads the other formats: one file of a small data set is damaged."""

import contextlib
import io
import random
import re
import tempfile
from pathlib import Path

from detval.cli import main

from ..support import layouts
from .mutations import few, mutate_bytes

_TOKENS = ["", "nan", "-1", "1e308", "1e-400", "0", "x", '"', "[]", "{}", "null", "9" * 30, "\x1b"]


def _table(gt, records, path):
    layouts.frame(gt, records).to_csv(layouts.put(path, ""))
    return path


_GROUND_TRUTH = (
    layouts.yolo, layouts.darknet, layouts.voc, layouts.cvat, layouts.labelme,
    lambda gt, root: _table(gt, gt["annotations"], root / "gt.csv"),
)  # fmt: skip
_DETECTIONS = (
    layouts.yolo_files,
    lambda gt, dt, root: layouts.yolo_files(gt, dt, root, as_polygons=True),
    lambda gt, dt, root: layouts.class_files(dt, root, "Task1_", layouts.quad),
    lambda gt, dt, root: _table(gt, dt, root / "dt.csv"),
)


def make_files(rng):
    return {"seed": rng.random()}


def _damaged(rng, content):
    if rng.random() < 0.4:
        return mutate_bytes(rng, content)
    pieces = re.split(rb"([-\w.]+)", content)
    if len(pieces) > 2:
        pieces[rng.randrange(1, len(pieces), 2)] = rng.choice(_TOKENS).encode()
    return b"".join(pieces)


def check_files(case):
    rng, (gt, detections) = random.Random(case["seed"]), layouts.data_set(images=3)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        inputs = (
            rng.choice(_GROUND_TRUTH)(gt, root / "gt"),
            rng.choice(_DETECTIONS)(gt, detections, root / "dt"),
        )
        path = rng.choice(sorted(one for one in root.rglob("*") if one.is_file()))
        for _ in few(rng):
            path.write_bytes(_damaged(rng, path.read_bytes()))
        words = [
            rng.choice(["eval", "check"]),
            *map(str, inputs),
            "--names",
            ",".join(layouts.NAMES),
        ]
        words += rng.choice(
            [[], [], ["--iou-type=rotated"], ["--iou-type=segm"], ["--protocol=ultralytics"]]
        )
        if rng.random() < 0.2:
            words = ["convert", str(inputs[0]), "-o", str(root / "out.json")]
        with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
            status = main(words)
    text = said.getvalue()
    assert "fault in detval" not in text and "\x1b" not in text, (words, path, text)
    return "refused" if status else "scored"
