"""Real clients, each run in a process of its own: once on pycocotools and once after `install()`.

Run as a script, this file is that process.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.clients

BATCH = 3


def load(path):
    return json.loads(Path(path).read_text())


def detr(folder, rank=0, ranks=1):
    import torch
    from coco_eval import CocoEvaluator
    from pycocotools.coco import COCO

    outcomes = {}
    for iou_type in ("bbox", "segm", "keypoints"):
        truth, detections = (
            COCO(f"{folder}/{iou_type}-gt.json"),
            load(f"{folder}/{iou_type}-dt.json"),
        )
        images = sorted(truth.getImgIds())
        images = [*images, images[0]][rank::ranks]  # a sampler pads the last rank with a repeat
        evaluator = CocoEvaluator(truth, [iou_type])
        for at in range(0, len(images), BATCH):
            evaluator.update(
                [dict(r) for r in detections if r["image_id"] in images[at : at + BATCH]]
            )
        evaluator.synchronize_between_processes()
        evaluator.accumulate()
        evaluator.summarize()
        run = evaluator.coco_eval[iou_type]
        torch.save(run.eval, f"{folder}/eval-{rank}.pth")
        saved = torch.load(f"{folder}/eval-{rank}.pth", weights_only=False)
        outcomes[iou_type] = run.stats, saved["precision"], saved["params"].imgIds
    return outcomes


def detr_on_two_ranks(folder, rank):
    import coco_eval.coco_eval
    import torch.distributed as distributed

    def gather(value):
        values = [None, None]
        distributed.all_gather_object(values, value)
        return values

    coco_eval.coco_eval.all_gather = gather  # its own moves the pickles to a GPU
    store = Path(folder, f"store-{sys.argv[1]}").as_uri()
    distributed.init_process_group("gloo", init_method=store, rank=int(rank), world_size=2)
    try:
        return detr(folder, int(rank), 2)
    finally:
        distributed.destroy_process_group()


def torchmetrics(folder):
    import torch
    from pycocotools.coco import COCO
    from torchmetrics.detection import MeanAveragePrecision

    truth = COCO(f"{folder}/segm-gt.json")
    detections = truth.loadRes(f"{folder}/segm-dt.json")

    def tensors(coco, image, **fields):
        records = coco.imgToAnns[image]
        columns = {name: [record[key] for record in records] for name, key in fields.items()}
        columns["boxes"] = [np.float32(record["bbox"]) for record in records]
        columns["masks"] = [coco.annToMask(record) > 0 for record in records]
        return {name: torch.as_tensor(np.array(column)) for name, column in columns.items()}

    predictions = [tensors(detections, i, labels="category_id", scores="score") for i in truth.imgs]
    targets = [tensors(truth, i, labels="category_id", iscrowd="iscrowd") for i in truth.imgs]
    outcomes = []
    for options in (
        {"iou_type": "bbox", "extended_summary": True},
        {"iou_type": "segm", "class_metrics": True},
        {"iou_type": ("bbox", "segm"), "extended_summary": True, "class_metrics": True},
        {"iou_type": "bbox", "average": "micro", "iou_thresholds": [0.3, 0.5]},
    ):
        metric = MeanAveragePrecision(box_format="xywh", backend="pycocotools", **options)
        metric.update(predictions, targets)
        outcomes.append(metric.compute())
    return outcomes


def sahi(folder):
    from sahi.scripts.coco_evaluation import evaluate

    return [
        evaluate(
            f"{folder}/{kind}-gt.json", f"{folder}/{kind}-dt.json", f"{folder}/{sys.argv[1]}",
            type=kind, classwise=True, return_dict=True,
        )["eval_results"]
        for kind in ("bbox", "segm")
    ]  # fmt: skip


def torchvision(folder):
    from PIL import Image
    from torchvision.datasets import CocoDetection, wrap_dataset_for_transforms_v2

    dataset = CocoDetection(f"{folder}/{sys.argv[1]}", f"{folder}/segm-gt.json")
    Path(dataset.root).mkdir(exist_ok=True)
    for image in dataset.coco.imgs.values():
        Image.new("RGB", (image["width"], image["height"])).save(
            Path(dataset.root, image["file_name"])
        )
    dataset = pickle.loads(pickle.dumps(dataset))  # as for a loader's worker
    wrapped = wrap_dataset_for_transforms_v2(dataset, target_keys=["boxes", "masks", "labels"])
    return [(dataset[index][1], wrapped[index][1]) for index in range(len(dataset))]


def plain(value):
    if isinstance(value, dict):
        return [(plain(key), plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from support.scenes import detector_scene

    folder = tmp_path_factory.mktemp("scenes")
    for iou_type in ("bbox", "segm", "keypoints"):
        for name, content in zip(("gt", "dt"), detector_scene(5, iou_type, images=7), strict=True):
            (folder / f"{iou_type}-{name}.json").write_text(json.dumps(content))
    return folder


def run_client(library, client, folder, ranks):
    """What each of the client's processes returned and printed as a summary."""
    paths = [folder / f"{library}-{client}-{rank}.pickle" for rank in range(ranks)]
    command = [sys.executable, __file__, library, client]
    processes = [
        subprocess.Popen(
            [*command, path, folder, *[str(rank)] * (ranks > 1)],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        )
        for rank, path in enumerate(paths)
    ]  # fmt: skip
    outcomes = []
    try:
        for process, path in zip(processes, paths, strict=True):
            output, errors = process.communicate(timeout=120)
            assert process.returncode == 0, errors
            assert "InputWarning" not in errors
            module, value = pickle.loads(path.read_bytes())
            assert module.startswith(library)
            outcomes.append((value, [line for line in output.splitlines() if " Average " in line]))
    finally:
        for process in processes:
            process.kill()
    return outcomes


@pytest.mark.parametrize(
    ("client", "package", "ranks"),
    [
        ("detr", "coco_eval", 1),
        ("detr_on_two_ranks", "coco_eval", 2),
        ("torchmetrics", "torchmetrics", 1),
        ("sahi", "sahi", 1),
        ("torchvision", "torchvision", 1),
    ],
)
def test_a_client_gets_the_same(folder, client, package, ranks):
    pytest.importorskip(package)
    expected = run_client("pycocotools", client, folder, ranks)
    assert expected[0][0]
    assert run_client("detval", client, folder, ranks) == expected


if __name__ == "__main__":
    library, client, output_path, *arguments = sys.argv[1:]
    if library == "detval":
        import detval.compat

        detval.compat.install()
    value = plain(globals()[client](*arguments))
    Path(output_path).write_bytes(pickle.dumps((sys.modules["pycocotools.coco"].__name__, value)))
