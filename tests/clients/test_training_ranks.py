"""Real processes under torch.distributed, on loopback."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.batching import per_image
from support.oracles import assert_same_result, assert_warns_once, quietly
from support.scenes import detector_scene

import detval

pytestmark = pytest.mark.clients
pytest.importorskip("torchmetrics")

HERE = Path(__file__).parent
ENVIRONMENT = os.environ | {
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": os.pathsep.join([str(HERE.parent), *sys.path]),
}
GT, FOUND = detector_scene(0, "segm", images=7)
for record, boxed in zip(FOUND, detector_scene(0, images=7)[1], strict=True):
    record["bbox"] = boxed["bbox"]
    record["score"] = round(record["score"], 1)  # ties make the images' order matter
EXPECTED = quietly(GT, FOUND)


@pytest.fixture(scope="module", params=[2, 3])
def outcomes(request, tmp_path_factory):
    """Each trial's outcome on each rank."""
    folder, ranks = tmp_path_factory.mktemp("ranks"), range(request.param)
    (folder / "data").write_bytes(pickle.dumps((GT, *per_image(GT, FOUND))))
    command = [sys.executable, HERE / "training_rank.py", folder]
    workers = [
        subprocess.Popen([*command, str(rank), str(len(ranks))], env=ENVIRONMENT) for rank in ranks
    ]
    try:
        assert [worker.wait(180) for worker in workers] == [0] * len(ranks)
    finally:
        for worker in workers:
            worker.kill()
    by_rank = [pickle.loads((folder / f"rank {rank}").read_bytes()) for rank in ranks]
    return {name: [own[name] for own in by_rank] for name in by_rank[0]}


@pytest.mark.parametrize("trial", ["uneven", "one rank has all", "padded", "ground truth", "masks"])
def test_every_rank_gets_the_result_of_one_process(outcomes, trial):
    expected = quietly(GT, FOUND, iou_type="segm") if trial == "masks" else EXPECTED
    for result in outcomes[trial]:
        assert_same_result(result, expected)
        assert (result.image_ids, result.warnings) == (expected.image_ids, [])


def test_repeats_without_ids(outcomes):
    for result in outcomes["no ids"]:
        assert_same_result(result, EXPECTED)
        assert_warns_once(result, "DistributedSampler", "image_id")
    for result in outcomes["no ids, all on all"]:
        assert_warns_once(result, "repeats", "image_id")


@pytest.mark.parametrize("trial", ["local", "forked"])
def test_staying_local(outcomes, trial):
    counts = [result.image_count for result in outcomes[trial]]
    assert counts == [2, 5, 0][: len(counts)]


def test_a_group(outcomes):
    first, *others, last = outcomes["group"]
    assert first.image_ids == last.image_ids == [10, 10 * len(outcomes["group"])]
    assert all("not in the given group" in str(error) for error in others)


@pytest.mark.parametrize(
    ("trial", "words"), [("conflict", "different targets"), ("other options", "differ in max_dets")]
)
def test_every_rank_refuses_alike(outcomes, trial, words):
    for error in outcomes[trial]:
        assert isinstance(error, detval.InputError) and words in str(error)


def test_a_failure_on_one_rank_reaches_the_others(outcomes):
    first, failed, *rest = outcomes["failure"]
    assert isinstance(failed, MemoryError)
    assert all("rank 1" in str(error) and "MemoryError" in str(error) for error in [first, *rest])


def test_the_torchmetrics_class(outcomes):
    whole = detval.training.MeanAveragePrecision("xywh")(*per_image(GT, FOUND))["map"].item()
    for rank, (own, *alone) in enumerate(outcomes["metric alone"]):
        assert alone == [own, own] and own != whole
        assert outcomes["metric"][rank] == (own, whole, whole)
        assert outcomes["metric without ids"][rank][1:] == (whole, whole)
        assert outcomes["metric on step"][rank] == (whole, whole, whole)


TORCHRUN = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d"
ON_LOOPBACK = "--rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1"


@pytest.mark.parametrize("launcher", ["", f"{TORCHRUN} {ON_LOOPBACK}"], ids=["python", "torchrun"])
def test_the_example_learns(launcher):
    script = HERE.parent.parent / "examples" / "train_shapes.py"
    command = [sys.executable, *launcher.split(), script, "--epochs", "4"]
    run = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    maps = [float(value) for value in re.findall(r"mAP (\S+) on 101 images", run.stdout)]
    assert len(maps) == 4
    assert maps[-1] > maps[0] + 0.15
    assert "InputWarning" not in run.stderr
