"""Frameworks' own evaluators, unedited: on the packages they import, and on the stand-ins."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from support.crowded import posed
from support.scenes import detector_scene, federate

pytestmark = pytest.mark.clients

DRIVER = Path(__file__).with_name("client_driver.py")
KINDS = ("bbox", "segm", "keypoints")
# Client, IoU type, scene.
ON_ONE_RANK = [
    *[(c, k, k) for c in ("ultralytics", "rfdetr", "faster-coco-evaluator") for k in KINDS],
    *[(c, k, k) for c in ("torchmetrics", "mmdet") for k in KINDS[:2]],
    *[
        (client, kind, f"lvis-{kind}")
        for client in ("ultralytics-lvis", "faster-coco-evaluator-lvis", "mmdet-lvis")
        for kind in KINDS[:2]
    ],
    ("mmdet-lvis-fixed", "bbox", "lvis-bbox"),
    ("mmpose", "keypoints", "keypoints"),
    ("mmpose", "keypoints_crowd", "crowd"),
    ("mmpose-wholebody", "keypoints", "wholebody"),
]
ON_TWO_RANKS = [(c, k, k) for c in ("rfdetr", "faster-coco-evaluator") for k in KINDS]


def scenes():
    for kind in KINDS:
        categories = (1,) if kind == "keypoints" else (1, 2, 5)
        yield kind, detector_scene(5, kind, images=7, category_ids=categories)
    for kind in KINDS[:2]:
        gt, detections = detector_scene(6, kind, images=9, category_ids=tuple(range(1, 10)))
        federate(gt, random.Random(0))
        yield f"lvis-{kind}", (gt, detections)
    gt, detections = posed(1, {"keypoints": 14})
    for image in gt["images"]:
        image["crowdIndex"] = [0, 0.19, 0.2, 0.79, 0.8][image["id"] % 5]
    yield "crowd", (gt, detections)
    parts = {"foot_kpts": 6, "face_kpts": 68, "lefthand_kpts": 21, "righthand_kpts": 21}
    yield "wholebody", posed(2, {"keypoints": 17} | parts)


def write_scenes(folder):
    for name, sides in scenes():
        for side, content in zip(("gt", "dt"), sides, strict=True):
            (folder / f"{name}-{side}.json").write_text(json.dumps(content))


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Looks up a case. Importing torch is slow, so one launch runs all the cases of a side."""
    folder, launches = tmp_path_factory.mktemp("scenes"), {}
    write_scenes(folder)

    def launch(cases, ranks, stand_ins):
        command = [sys.executable]
        if ranks > 1:
            command += ["-m", "torch.distributed.run", "--nproc-per-node", str(ranks)]
            command += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
            command += ["--local-addr", "127.0.0.1"]
        command += ["-m", "detval.compat"] * stand_ins + [DRIVER]
        for client, kind, scene in cases:
            command += [client, kind, f"{scene}-gt.json", f"{scene}-dt.json"]
            command += ["--batch", "3", "--pad", "+"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)

    def look_up(case, ranks, stand_ins):
        cases = ON_ONE_RANK if ranks == 1 else ON_TWO_RANKS
        if (ranks, stand_ins) not in launches:
            launches[ranks, stand_ins] = launch(cases, ranks, stand_ins)
        done = launches[ranks, stand_ins]
        lines = [line for line in done.stdout.splitlines() if line.startswith('{"stats"')]
        assert cases.index(case) < len(lines), done.stdout[-1000:] + done.stderr[-4000:]
        return json.loads(lines[cases.index(case)])

    return look_up


@pytest.mark.parametrize(
    ("case", "ranks"),
    [(case, 1) for case in ON_ONE_RANK] + [(case, 2) for case in ON_TWO_RANKS],
    ids=lambda value: "-".join(value[:2]) if isinstance(value, tuple) else None,
)
def test_a_client_gets_the_same_from_the_stand_ins(outcome, case, ranks):
    expected = outcome(case, ranks, stand_ins=False)
    assert not expected["module"].startswith("detval")
    assert 0 < expected["stats"][1] < 1
    actual = outcome(case, ranks, stand_ins=True)
    assert actual["module"].startswith("detval")
    assert actual["stats"] == pytest.approx(expected["stats"], abs=1e-12, rel=0, nan_ok=True)
