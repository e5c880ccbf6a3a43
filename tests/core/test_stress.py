"""Threads, long runs, interruptions, little memory, pipes and forks."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import scenes
from support.oracles import assert_same_result, quietly
from support.processes import measures_memory, needs_posix, output_of

import detval
from detval.io import json_blocks

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_threads_share_one_ground_truth(iou_type, eager_threads, write):
    gt, detections = scenes.detector_scene(0, iou_type, images=30)
    for record in gt["images"] + gt["annotations"] + detections:
        key = "image_id" if "image_id" in record else "id"
        record[key] = f"frame {record[key]}"
    models = [
        write("dt.json", detections),
        detections[::2],
        detval.load_detections(detections[1::2]),
    ]
    expected = [detval.evaluate(gt, model, iou_type=iou_type, threads=1) for model in models]
    truth = detval.load_ground_truth(gt)

    def compare(turn):
        result = detval.evaluate(truth, models[turn % 3], iou_type=iou_type, threads=1 + turn % 4)
        assert_same_result(result, expected[turn % 3])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(compare, range(24)))


@measures_memory
def test_a_thousand_evaluations_do_not_grow_memory(write):
    script = """
        import gc, json, os, pathlib, detval
        from support.processes import memory_in_use

        def evaluate(turn):
            iou_type = ("bbox", "segm", "keypoints")[turn % 3]
            paths = [pathlib.Path(sys.argv[1], f"{iou_type}-{side}") for side in (0, 1)]
            inputs = paths if turn % 2 else [json.loads(path.read_bytes()) for path in paths]
            detval.evaluate(*inputs, iou_type=iou_type).precision
            if turn % 5 == 0:
                try:
                    detval.evaluate(paths[0], b'[{"image_id": "x", "score": [%d]}]' % turn)
                except detval.InputError:
                    pass

        for turns in (100, 1000):
            for turn in range(turns):
                evaluate(turn)
            gc.collect()
            print(memory_in_use()[1], sys.getallocatedblocks(), len(os.listdir("/proc/self/fd")))
    """
    for iou_type in ("bbox", "segm", "keypoints"):
        for side, document in enumerate(scenes.detector_scene(0, iou_type, images=3)):
            folder = write(f"{iou_type}-{side}", document).parent
    before, after = (map(int, line.split()) for line in output_of(script, folder))
    resident, objects, files = (late - early for early, late in zip(before, after, strict=True))
    assert resident < 1 << 20
    assert objects < 900
    assert files == 0


@needs_posix
@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_long_run(threads):
    # Billions of pairs overlap. Time is counted in CPU seconds, which a busy machine leaves alone.
    script = """
        import os, signal, threading, time, numpy as np, detval

        count, threads = 40_000, int(sys.argv[1])
        boxes = np.random.default_rng(0).random((3 * count, 4)) + [0, 0, 50, 50]
        images = np.arange(3 * count) % 3
        truth = detval.load_ground_truth({
            "images": [{"id": k} for k in range(3)],
            "categories": [{"id": 1}],
            "annotations": [
                {"image_id": image, "category_id": 1, "bbox": box}
                for image, box in zip(images.tolist(), boxes.tolist())
            ],
        })
        found = np.column_stack([images, boxes, boxes[:, 0], np.ones(3 * count)])
        sent = []

        def interrupt():
            sent.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.4, interrupt).start()
        try:
            detval.evaluate(truth, found, max_dets=count, threads=threads)
        except KeyboardInterrupt:
            print((time.process_time() - sent[0]) / threads)
    """
    (seconds,) = output_of(script, threads)
    assert float(seconds) < 1


@measures_memory
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_running_out_of_memory_raises_memory_error(iou_type, write):
    script = """
        import os
        from detval.errors import Findings
        from detval.evaluation import read_and_score
        from detval.options import make_settings
        from support.processes import cap_memory

        *paths, iou_type = sys.argv[1:]
        settings = make_settings(iou_type=iou_type)
        # Without the diagnoses: NumPy itself crashes if a broadcast finds no memory for its buffer.
        quiet = Findings(is_heard=False)
        for step in range(18):
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0, step
                continue
            cap_memory(int(1.5**step * 300_000))
            try:
                outcome = read_and_score(*paths, settings, 1 + step % 2, quiet).map
            except MemoryError:
                outcome = "MemoryError"
            cap_memory(None)
            print(outcome, flush=True)
            os._exit(0)
    """
    gt, detections = scenes.detector_scene(0, iou_type, images=40)
    detections = [record | {"image_id": str(record["image_id"])} for record in detections] * 200
    paths = write("gt.json", gt), write("dt.json", detections)
    expected = quietly(*paths, iou_type=iou_type).map
    assert set(output_of(script, *paths, iou_type)) == {"MemoryError", str(expected)}


@needs_posix
def test_named_pipes(tmp_path):
    documents = scenes.detector_scene(images=200)
    pipes = [tmp_path / "gt", tmp_path / "dt"]
    for pipe, document in zip(pipes, documents, strict=True):
        os.mkfifo(pipe)
        threading.Thread(target=pipe.write_text, args=[json.dumps(document)], daemon=True).start()
    assert_same_result(detval.evaluate(*pipes), detval.evaluate(*documents))


@needs_posix
def test_a_forked_child_evaluates_after_its_parent_used_threads(write):
    script = """
        import os, signal, detval

        detval.utils.parallel.ROWS_PER_THREAD = 1
        truth = detval.load_ground_truth(sys.argv[1])
        print(detval.evaluate(truth, sys.argv[2], threads=4).map, flush=True)
        if os.fork() == 0:
            signal.alarm(60)
            print(detval.evaluate(truth, sys.argv[2], threads=4).map, flush=True)
            os._exit(0)
        assert os.wait()[1] == 0
    """
    gt, detections = scenes.detector_scene()
    printed = output_of(script, write("gt.json", gt), write("dt.json", detections))
    assert printed == [str(detval.evaluate(gt, detections).map)] * 2


def test_an_evaluation_imports_numpy_and_nothing_else_heavy(write):
    script = """
        import numpy
        before = set(sys.modules)
        import detval
        str(detval.evaluate(*sys.argv[1:]))
        print(*set(sys.modules) - before, sep="\\n")
    """
    gt, detections = scenes.detector_scene()
    modules = output_of(script, write("gt.json", gt), write("dt.json", detections))
    packages = {name.partition(".")[0] for name in modules if "cython" not in name}
    assert packages - sys.stdlib_module_names - {"numpy"} == {"detval"}
    larger_parts = (
        "detval.training",
        "detval.compat",
        "detval.plot",
        "detval.report",
        "detval.cli",
    )
    assert not [name for name in modules if name.startswith(larger_parts)]


@needs_posix
def test_a_child_forked_while_a_thread_fills_the_arrays_fills_its_own(write):
    script = """
        import os, signal, threading, warnings
        import detval.result

        warnings.simplefilter("ignore")
        fill, entered, done = detval.result.full_arrays, threading.Event(), threading.Event()
        detval.result.full_arrays = lambda *_: (entered.set(), done.wait(), fill(*_))[2]
        first, second = (detval.evaluate(*sys.argv[1:]) for _ in range(2))
        threading.Thread(target=lambda: first.precision).start()
        entered.wait()
        child = os.fork()
        done.set()
        if not child:
            signal.alarm(10)
            os._exit(second.precision.ndim)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    gt, detections = scenes.detector_scene()
    assert output_of(script, write("gt.json", gt), write("dt.json", detections)) == ["5"]


@needs_posix
@pytest.mark.parametrize("fate", ["replaced", "deleted", "rewritten"])
@pytest.mark.parametrize("interface", ["evaluate", "loadRes"])
def test_a_file_that_changes_during_the_read(write, monkeypatch, fate, interface):
    gt, detections = scenes.detector_scene(images=600)
    detections = [record | {"note": 1} for record in detections]
    swapped = [record | {"category_id": record["category_id"] % 3 + 1} for record in detections]
    path, other = write("dt.json", detections), write("other.json", swapped)
    os.utime(path, (0, 0))
    find_cuts = json_blocks.find_cuts

    def meddle(*arguments):
        if fate == "rewritten":
            path.write_bytes(other.read_bytes())
        elif path.exists() and other.exists():
            other.replace(path) if fate == "replaced" else path.unlink()
        return find_cuts(*arguments)

    def read():
        if interface == "evaluate":
            return detval.evaluate(gt, path)
        return detval.evaluate(gt, truth.loadRes(path).dataset["annotations"])

    truth = detval.compat.COCO(write("gt.json", gt))
    monkeypatch.setattr(json_blocks, "find_cuts", meddle)
    if fate == "rewritten":
        with pytest.raises(detval.InputError, match="changed while it was being read"):
            read()
    else:
        assert_same_result(read(), detval.evaluate(gt, detections))


def test_every_public_name_is_there_after_a_bare_import():
    script = "import detval; print(all(hasattr(detval, name) for name in detval.__all__))"
    assert output_of(script + "; detval.report.render") == ["True"]
