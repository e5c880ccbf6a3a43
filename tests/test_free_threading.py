"""Calls from several threads at once. These bite hardest on a Python without the GIL."""

import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import layouts, scenes
from support.batching import fed, per_image
from support.oracles import assert_same, quietly
from support.processes import run_python

import detval
from detval import mask
from detval.compat import COCO, COCOeval

THREADS = 4


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_no_kernel_turns_the_gil_back_on():
    script = """if True:
        import importlib, pkgutil, sys, detval._kernels as kernels
        for module in pkgutil.iter_modules(kernels.__path__, "detval._kernels."):
            importlib.import_module(module.name)
        print(sys._is_gil_enabled())
    """
    done = run_python("-c", script, env={"PYTHON_GIL": ""})
    assert (done.stdout.strip(), done.stderr) == (b"False", b"")


def together(job, turns):
    """The answers of all turns of all threads, which start at the same moment."""
    start = threading.Barrier(THREADS)

    def work(_):
        start.wait()
        return [job() for _ in range(turns)]

    with ThreadPoolExecutor(THREADS) as pool:
        return [answer for answers in pool.map(work, range(THREADS)) for answer in answers]


def of_dicts(gt, detections, iou_type):
    return detval.evaluate(gt, detections, iou_type=iou_type, threads=2).precision


def of_an_evaluator(gt, detections, iou_type):
    return fed(*per_image(gt, detections), gt, iou_type=iou_type).compute().precision


def of_the_drop_in(gt, detections, iou_type):
    truth = COCO()
    truth.dataset = gt
    truth.createIndex()
    run = COCOeval(truth, truth.loadRes([dict(record) for record in detections]), iou_type)
    run.evaluate()
    run.accumulate()
    return run.eval["precision"]


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("precision", [of_dicts, of_an_evaluator, of_the_drop_in])
def test_threads_read_the_same_dicts(precision, iou_type):
    scene = scenes.detector_scene(0, iou_type, images=10)
    answers = together(lambda: precision(*scene, iou_type), 3)
    expected = precision(*scene, iou_type)
    for answer in answers:
        assert_same(answer, expected)


@pytest.mark.usefixtures("eager_threads")
def test_threads_read_the_same_folders(tmp_path):
    gt, detections = layouts.data_set()
    inputs = layouts.yolo(gt, tmp_path), layouts.yolo_files(gt, detections, tmp_path / "run")
    answers = together(lambda: detval.evaluate(*inputs, threads=2).map, 3)
    assert set(answers) == {detval.evaluate(*inputs).map}


def test_threads_analyse_the_same_new_result():
    def analyse(result):
        return str(
            [result.precision.tobytes(), result.per_class(), result.errors(), result.at(0.5)]
        )

    scene = scenes.detector_scene(0, "bbox", images=30)
    shared = quietly(*scene)
    assert set(together(lambda: analyse(shared), 1)) == {analyse(quietly(*scene))}


def test_mask_calls_keep_their_scratch_space_apart():
    def area():
        side = threading.get_ident() % 37 + 1
        return mask.area(mask.from_polygons([0, 0, side, 0, side, 2, 0, 2], 40, 40)) / side

    assert set(together(area, 1000)) == {2}
