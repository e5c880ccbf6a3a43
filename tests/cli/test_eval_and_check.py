"""`detval eval` and `detval check`."""

import gzip
import json
import math
import os
import shlex
import subprocess
import sys

import pytest
from support import scenes
from support.oracles import assert_mentions, quietly
from support.processes import run_python

import detval
from detval.cli import main
from detval.utils.table import plain

pytestmark = pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:pycocotools")


@pytest.fixture
def scene():
    return scenes.detector_scene()


@pytest.fixture
def run(capsys, write):
    """run(command, documents, flags) -> exit status, standard output, standard error."""

    def run_command(command, documents, flags=""):
        paths = [
            str(write(name, d)) for name, d in zip(("gt.json", "dt.json"), documents, strict=False)
        ]
        try:
            status = main([command, *paths, *shlex.split(flags)])
        except SystemExit as usage:
            status = usage.code
        return status, *capsys.readouterr()

    return run_command


def as_json(result):
    return plain({"metrics": result.to_dict(), "per_class": result.per_class()})


def test_eval_prints_the_summary_and_the_classes(run, scene):
    result = detval.evaluate(*scene)
    assert run("eval", scene) == (0, f"{result}\n", "")
    assert run("eval", scene, "--per-class") == (0, f"{result}\n\n{result.per_class()}\n", "")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--iou-thresholds 0.3,0.5 0.6", {"iou_thresholds": [0.3, 0.5, 0.6]}),
        ("--max-dets 300", {"max_dets": 300}),
        ("--max-dets inf", {"max_dets": math.inf}),
        ("--max-dets 2 --max-dets 5", {"max_dets": [2, 5]}),
        (
            "--area-ranges tiny=0:400 rest=400:inf",
            {"area_ranges": {"tiny": (0, 400), "rest": (400, math.inf)}},
        ),
        ("--image-ids 10,30 --category-ids 2 3", {"image_ids": [10, 30], "category_ids": [2, 3]}),
        ("--class-agnostic --threads 2", {"class_agnostic": True}),
        ("--protocol voc07 --inclusive-pixels", {"protocol": "voc07", "inclusive_pixels": True}),
        ("--use-ignore", {"use_ignore": True}),
        ("--box-format xywh --label-map -1", {"label_map": -1}),
        ("--label-map 1=2,2=1,3=", {"label_map": {1: 2, 2: 1, 3: None}}),
        ("--iou-type segm", {"iou_type": "segm"}),
        (
            "--iou-type keypoints --sigmas " + "0.2," * 17,
            {"iou_type": "keypoints", "sigmas": [0.2] * 17},
        ),
    ],
)
def test_each_flag_is_its_option(run, flags, options):
    scene = scenes.detector_scene(0, options.get("iou_type", "bbox"))
    scene[0]["categories"].append({"id": 4, "name": "unused"})
    scene[0]["annotations"][0]["ignore"] = 1
    status, out, err = run("eval", scene, f"--json {flags}")
    document, result = json.loads(out, parse_constant=pytest.fail), quietly(*scene, **options)
    assert len(document.pop("warnings")) == len(result.warnings)
    assert (status, document, err) == (0, as_json(result), "")


def test_warnings_go_to_standard_error_or_into_the_json(run, scene):
    scene[0]["annotations"][0]["ignore"] = 1
    status, out, err = run("eval", scene)
    assert (status, "ignore" in out) == (0, False)
    assert_mentions(err.rstrip("\n"), "detval: warning:", "gt.json", "(--use-ignore)")
    assert_mentions(*json.loads(run("eval", scene, "--json")[1])["warnings"], "use_ignore")


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--fail-under mAP={map}", 0),
        ("--fail-under mAP={above}", 1),
        ("--fail-under map=0.1,AP@50=0.1 --fail-under AR100=0.1", 0),
        ("--fail-under AP50=0.99 --fail-under mAP=0.1", 1),
        ("--fail-under AP75=0 --iou-thresholds 0.5", 1),
        ("--fail-under mAP=0.99 --fail-under mAP=0.1", 2),
        ("--fail-under mAP=0.99,map=0.1", 2),
        *((f"--fail-under '{gate}'", 2) for gate in ("", "0.4", "mAP=40", "mAP=nan", "F1=0.5")),
    ],
)
def test_gates(run, scene, flags, status):
    value = detval.evaluate(*scene).map
    flags = flags.format(map=value, above=math.nextafter(value, 1))
    code, out, err = run("eval", scene, f"--json {flags}")
    assert (code, err.count("\n"), "gate failed" in err) == (status, status > 0, status == 1)
    assert out == "" if status == 2 else json.loads(out)["metrics"]


@pytest.mark.parametrize(
    "flags",
    [
        *("--nonsense", "--iou-type box", "--threads 0", "--max-dets many", "--image-ids 11"),
        *(
            "--area-ranges tiny",
            "--area-ranges a=0:1 a=1:2",
            "--label-map x",
            "--label-map 1=2,1=3",
        ),
    ],
)
def test_bad_usage(run, scene, flags):
    status, out, err = run("eval", scene, flags)
    assert (status, out) == (2, "")
    assert "error" in err


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b'[{"image_id": 1', "truncated"), (b"<html>", "JSON")]
)
@pytest.mark.parametrize("side", [0, 1])
def test_a_bad_file_gets_one_line(run, scene, content, cause, side):
    status, out, err = run("eval", [content if k == side else d for k, d in enumerate(scene)])
    assert (status, out) == (2, "")
    assert_mentions(err.removesuffix("\n"), ("gt.json", "dt.json")[side], cause)


def test_missing_and_swapped_files(run, scene):
    for documents, flags, cause in (
        (scene[:1], "absent.json", "no such"),
        (scene[::-1], "", "first"),
    ):
        status, out, err = run("eval", documents, flags)
        assert (status, out) == (2, "")
        assert_mentions(err.removesuffix("\n"), ".json", cause)


@pytest.mark.parametrize(
    "misread",
    [
        lambda r: {
            "bbox": [
                *r["bbox"][:2],
                *(a + b for a, b in zip(r["bbox"], r["bbox"][2:], strict=False)),
            ]
        },
        lambda r: {"category_id": r["category_id"] + 1},
        lambda r: {"category_id": r["category_id"] * 10},
        lambda r: {"category_id": f"kind {r['category_id']}"},
        lambda r: {"category_id": f"it's; {{a:{r['category_id']}}}"},
    ],
    ids=["corners", "offset", "mapping", "names", "punctuation"],
)
def test_advice_can_be_pasted_into_a_shell(run, scene, misread):
    gt, detections = scene
    documents = gt, [record | misread(record) for record in detections]
    status, _, err = run("eval", documents)
    assert status == 2
    assert run("eval", documents, err[err.rindex("(--") + 1 : -2]) == run("eval", scene)


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"detval {detval.__version__}\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_process_reads_a_pipe_and_writes_plain_text(scene, write, pack):
    gt, detections = scene
    gt["categories"][0]["name"] = "鴎 \x1b[31m"
    done = run_python(
        *("-m", "detval", "eval", write("gt.json", gt), "-", "--per-class"),
        input=pack(json.dumps(detections).encode()),
        env={"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert (
        done.stdout.decode().splitlines()[:3]
        == str(detval.evaluate(gt, detections)).splitlines()[:3]
    )
    assert b"\x1b" not in done.stdout


def test_a_reader_that_has_left_causes_no_traceback(scene, write):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "detval", "eval", write("gt", scene[0]), write("dt", scene[1])]
    assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)


def test_published_values(data_dir, capsys):
    folder = data_dir / "coco-val2014-fake"
    assert main(["eval", str(folder / "gt.json"), str(folder / "dt_bbox.json")]) == 0
    assert capsys.readouterr().out.split()[:6] == [
        "mAP",
        "0.505",
        "AP@50",
        "0.697",
        "AP@75",
        "0.573",
    ]


def findings(run, documents, flags=""):
    """The (level, kind) of each finding, once the text and the JSON are seen to agree."""
    status, out, err = run("check", documents, f"--json {flags}")
    report = json.loads(out)
    text_status, text, _ = run("check", documents, flags)
    assert (status, err) == (text_status, "") == (2 if report["counts"]["error"] else 0, "")
    for line, finding in zip(text.splitlines()[:-1], report["findings"], strict=True):
        assert line.startswith(f"{finding['level']}: {finding['message']}")
    return sorted((finding["level"], finding["kind"]) for finding in report["findings"])


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("files", [1, 2])
def test_check_finds_nothing_in_clean_files(run, iou_type, files):
    documents = scenes.detector_scene(0, iou_type)[:files]
    assert run("check", documents, f"--iou-type {iou_type}") == (
        0,
        "0 errors, 0 warnings, 0 notes\n",
        "",
    )


def test_check_lists_every_finding_once(run, scene):
    gt, detections = scene
    gt["images"].append(gt["images"][0] | {"file_name": "other.jpg"})
    changes = [
        {"bbox": [1, 1, -5, 5]},
        {"bbox": [1, math.nan, 5, 5]},
        {"iscrowd": 7},
        {"ignore": 1},
        {"image_id": 77},
    ]
    for truth, change in zip(gt["annotations"], changes, strict=False):
        truth.update(change)
    changes = [{"score": "high"}, {"image_id": 99}, {"category_id": 58}, {"bbox": [1, 2]}]
    for record, change in zip(detections, changes, strict=False):
        record.update(change)
    errors = ["bbox", "bbox", "iscrowd", "negative size", "score", "shared id", "unknown image"]
    warnings = ["ignore flag", "unknown category", "unlisted image"]
    assert findings(run, scene) == [("error", k) for k in errors] + [
        ("warning", k) for k in warnings
    ]


def test_check_reports_a_damaged_mask_once(run):
    gt, detections = scenes.detector_scene(0, "segm")
    gt["annotations"][0]["segmentation"] = detections[0]["segmentation"] = [[1, 2, 3]]
    detections[1]["segmentation"]["counts"] = "~"
    kinds = ["damaged mask", "segmentation", "segmentation"]
    assert findings(run, (gt, detections), "--iou-type segm") == [("error", kind) for kind in kinds]
    assert findings(run, [gt]) == [("note", "segmentation")]


def test_check_lets_detections_supply_image_sizes(run):
    gt, detections = scenes.detector_scene(0, "segm")
    del gt["images"][1]["width"]
    assert findings(run, (gt, detections), "--iou-type segm") == []
    assert findings(run, [gt], "--iou-type segm") == [("error", "image size")]


def test_check_diagnoses(run, scene):
    gt, detections = scene
    shifted = [record | {"category_id": record["category_id"] - 1} for record in detections]
    assert findings(run, (gt, shifted)) == [("error", "labels")]
    assert findings(run, (gt, shifted), "--label-map 1") == []


def test_check_reads_one_file_when_the_other_is_unusable(run, scene):
    gt, detections = scene
    gt["annotations"][0]["bbox"] = detections[0]["bbox"] = [1]
    for documents in ((b"{", detections), (gt, b"[")):
        assert findings(run, documents) == [("error", "bbox"), ("error", "unusable")]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"area": 1e6}, "far area"),
        ({"area": 0.5}, "far area"),
        ({"bbox": [5, 5, 0, 9], "area": 0, "iscrowd": 1}, "degenerate box"),
        ({"bbox": [-5, 5, 9, 9], "area": 81}, "box outside image"),
        ({"bbox": [5, 235, 9, 9], "area": 81}, "box outside image"),
        ({}, "duplicate box"),
        ({"id": 1, "category_id": 2}, "repeated annotation id"),
    ],
)
def test_check_notes_the_health_of_annotations(run, scene, change, kind):
    gt = scene[0]
    gt["annotations"].append(gt["annotations"][0] | {"id": 99} | change)
    assert findings(run, [gt]) == [("note", kind)]


def test_check_notes_unused_classes_and_repeated_names(run, scene):
    gt = scene[0]
    gt["categories"].append({"id": 4, "name": "class 1"})
    gt["images"].append(gt["images"][0] | {"id": 99})
    kinds = ["repeated category name", "repeated file name", "unused category"]
    assert findings(run, [gt]) == [("note", kind) for kind in kinds]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("dt.json >&-", 2),
        ("dt.json >/dev/full", 2),
        ("dt.json --json >/dev/full 2>/dev/full", 2),
        ("- <&-", 2),
        ("absent.json 2>/dev/full", 2),
        ("empty.json 2>&-", 0),
        ("empty.json 2>/dev/full", 0),
        ("empty.json --fail-under mAP=0.5 2>/dev/full", 1),
    ],
)
def test_only_a_gate_exits_with_1(scene, write, tmp_path, words, status):
    write("gt.json", scene[0]), write("dt.json", scene[1]), write("empty.json", [])
    command = f"{shlex.quote(sys.executable)} -m detval eval gt.json {words}"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert "Traceback" not in done.stderr and "warning" not in done.stdout


def test_a_fault_of_its_own_is_no_failed_gate(run, scene, monkeypatch):
    monkeypatch.setattr(detval.Result, "to_dict", None)
    status, _, error = run("eval", scene)
    assert status == 2 and "Traceback" in error


def test_only_check_lists_notes(tmp_path, capsys):
    folders = [tmp_path / "labels", tmp_path / "predictions"]
    for folder, line in zip(folders, ("0 .5 .5 .2 .2", "0 .5 .5 .2 .2 .9"), strict=True):
        folder.mkdir()
        (folder / "a.txt").write_text(line)
    gt, dt = map(str, folders)
    assert main(["check", gt, dt]) == 0
    assert_mentions(capsys.readouterr().out.splitlines()[0], "note:", "gives no size")
    assert detval.evaluate(gt, dt).warnings == []
    for words in (["eval", gt, dt], ["lrp", gt, dt], ["compare", gt, dt, dt]):
        assert main([*words, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["warnings"] == []
