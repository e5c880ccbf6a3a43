"""From YOLO folders, a VOC devkit, and Parquet and JSON Lines detections to the summary."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.measurement import Case, Measurement, Target, Unsupported
from benchmarks.tools import Tool

DEFAULT_WORKLOADS = ["coco"]
PARQUET_TARGET = 1.5  # times as fast as detval is from JSON
LINES_TARGET = 1.2  # times as long as from a list


def target(workload: str, timing: str) -> Target:
    return Target({"yolo": 3, "voc": 2}.get(timing, 1) if workload == "coco" else 1)


def measure(case: Case) -> Measurement:
    if case.tool not in ("detval", "hotcoco"):
        raise Unsupported("reads none of these formats")
    root = Path(case.truth).with_name("layouts")
    if not all((root / f"detections.{kind}").exists() for kind in ("parquet", "jsonl")):
        command = ["-m", "benchmarks.workloads.layouts", case.truth, case.detections, str(root)]
        subprocess.run([sys.executable, *command], check=True)
    tool, measurement = case.create_tool(), Measurement()
    for library in ("PIL.JpegImagePlugin", "imagesize", "yaml", "pyarrow.parquet", "pandas"):
        import_module(library)
    routes = _detval_routes(case, root) if case.tool == "detval" else {}
    for name in routes or _PEER_ROUTES:
        with measurement.timing(name):
            inputs = routes.get(name) or _PEER_ROUTES[name](tool, root)
            result = tool.evaluate(*inputs)
        if name == "yolo":
            measurement.map = float(tool.stats(result)[0])
    if routes:
        gain = measurement.seconds["json"] / measurement.seconds["parquet"]
        verdict = "met" if gain >= PARQUET_TARGET else "MISSED"
        measurement.notes.append(f"Parquet {gain:.2f}x JSON; target {PARQUET_TARGET}x: {verdict}")
        cost = measurement.seconds["json lines"] / measurement.seconds["json"]
        verdict = "met" if cost <= LINES_TARGET else "MISSED"
        measurement.notes.append(
            f"JSON Lines {cost:.2f}x a list; at most {LINES_TARGET}x: {verdict}"
        )
    return measurement


def _detval_routes(case: Case, root: Path) -> dict[str, tuple[Any, Any]]:
    for name in import_module("detval.io.formats").FORMATS:
        import_module(f"detval.io.formats.{name}")
    return {
        "yolo": (root / "data.yaml", root / "predict/labels"),
        "voc": (root / "VOC", root / "results"),
        "json": (case.truth, case.detections),
        "json lines": (case.truth, root / "detections.jsonl"),
        "parquet": (case.truth, root / "detections.parquet"),
    }


# hotcoco reads only the ground truth, so NumPy makes an (N, 7) array of the detections.
def _from_yolo(tool: Tool, root: Path) -> tuple[Any, Any]:
    np, parts = import_module("numpy"), []
    truth = tool.api.COCO.from_yolo(str(root / "labels/val"), str(root / "images/val"))
    for image in truth.load_imgs(truth.get_img_ids()):
        path = root / "predict/labels" / f"{Path(image['file_name']).stem}.txt"
        rows = np.array(path.read_bytes().split(), float).reshape(-1, 6)
        boxes = rows[:, 1:5] * ([image["width"], image["height"]] * 2)
        boxes[:, :2] -= boxes[:, 2:] / 2
        parts.append(
            np.column_stack([[image["id"]] * len(rows), boxes, rows[:, 5], rows[:, 0] + 1])
        )
    return truth, np.concatenate(parts)


def _from_voc(tool: Tool, root: Path) -> tuple[Any, Any]:
    np, truth, parts = import_module("numpy"), tool.api.COCO.from_voc(str(root / "VOC")), []
    images = truth.load_imgs(truth.get_img_ids())
    ids = np.zeros(1_000_000)
    ids[[int(Path(image["file_name"]).stem) for image in images]] = [
        image["id"] for image in images
    ]
    for category in truth.load_cats(truth.get_cat_ids()):
        rows = np.loadtxt(root / f"results/comp4_det_val_{category['name']}.txt", ndmin=2)
        boxes = np.hstack([rows[:, 2:4] - 1, rows[:, 4:] - rows[:, 2:4] + 1])  # as it reads the XML
        classes = [category["id"]] * len(rows)
        parts.append(np.column_stack([ids[rows[:, 0].astype(int)], boxes, rows[:, 1], classes]))
    return truth, np.concatenate(parts)


_PEER_ROUTES = {"yolo": _from_yolo, "voc": _from_voc}
