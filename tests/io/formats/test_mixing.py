"""Any format of ground truth with any of detections gives what COCO's files give."""

import json
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import layouts
from support.layouts import NAMES, put
from support.oracles import quietly

import detval
from detval.cli import main


def saved(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path) if path.suffix == ".csv" else frame.to_parquet(path)
    return path


def renumbered(gt, root):
    """With ids that have nothing to do with the files' names or the model's labels."""
    ids = {image["id"]: 23 - at for at, image in enumerate(gt["images"])}
    document = {
        "images": [image | {"id": ids[image["id"]]} for image in gt["images"]],
        "categories": [one | {"id": 2 * one["id"] + 1} for one in gt["categories"]],
        "annotations": [
            one | {"image_id": ids[one["image_id"]], "category_id": 2 * one["category_id"] + 1}
            for one in gt["annotations"]
        ],
    }
    return put(root / "gt.json", json.dumps(document))


def metadata(gt, root):
    return put(
        root / "validation/metadata.jsonl", "\n".join(map(json.dumps, layouts.nested(gt)))
    ).parents[1]


GROUND_TRUTH = {
    "coco": renumbered,
    "yaml": layouts.yolo,
    "yolo root": lambda gt, root: layouts.yolo(gt, root).parent,
    "yolo labels": lambda gt, root: layouts.yolo(gt, root).parent / "labels/val",
    "yolo images": lambda gt, root: layouts.yolo(gt, root).parent / "images/val",
    "darknet": layouts.darknet,
    "voc": layouts.voc,
    "voc folder": lambda gt, root: layouts.voc(gt, root) / "Annotations",
    "cvat": layouts.cvat,
    "labelme": layouts.labelme,
    "csv": lambda gt, root: saved(layouts.frame(gt, gt["annotations"]), root / "gt.csv"),
    "pandas": lambda gt, _: layouts.frame(gt, gt["annotations"]),
    "metadata": metadata,
}
DETECTIONS = {
    "save_txt": lambda gt, dt, root: layouts.yolo_files(gt, dt, root / "labels"),
    "polygons": lambda gt, dt, root: layouts.yolo_files(gt, dt, root / "labels", True).parent,
    "json": lambda gt, dt, root: layouts.ultralytics_json(dt, 1, with_file_names=True),
    "devkit": lambda gt, dt, root: layouts.class_files(dt, root, "comp4_det_val_"),
    "task 1": lambda gt, dt, root: layouts.class_files(dt, root, "Task1_", layouts.quad),
    "task 2": lambda gt, dt, root: layouts.class_files(dt, root, "Task2_"),
    "parquet": lambda gt, dt, root: saved(layouts.frame(gt, dt), root / "dt.parquet"),
    "polars": lambda gt, dt, _: pl.from_pandas(layouts.frame(gt, dt)),
    "arrow": lambda gt, dt, _: pa.Table.from_pandas(layouts.frame(gt, dt)),
}


@pytest.mark.parametrize("detections", DETECTIONS)
@pytest.mark.parametrize("ground_truth", GROUND_TRUTH)
def test_any_two_mix(ground_truth, detections, data, expected, tmp_path):
    source = GROUND_TRUTH[ground_truth](data[0], tmp_path / "gt")
    given = DETECTIONS[detections](*data, tmp_path / "run")
    images = layouts.pictures(data[0], tmp_path / "pictures")
    result = detval.evaluate(source, given, names=NAMES, images=images)
    assert result.stats == expected and result.image_count == 24
    assert sorted(result.per_class()["name"]) == sorted(NAMES)


@pytest.mark.parametrize("ground_truth", GROUND_TRUTH)
def test_images_that_only_the_detections_show_count(ground_truth, data, expected, tmp_path):
    source = GROUND_TRUTH[ground_truth](data[0], tmp_path)
    loaded = detval.load_ground_truth(source, names=NAMES if ground_truth == "metadata" else None)
    result = detval.evaluate(pickle.loads(pickle.dumps(loaded)), layouts.frame(*data))
    assert result.stats == expected and result.image_count == 24


@pytest.mark.parametrize("ground_truth", [name for name in GROUND_TRUTH if name != "pandas"])
def test_pycocotools_scores_a_conversion_alike(ground_truth, data, expected, tmp_path):
    source, target = GROUND_TRUTH[ground_truth](data[0], tmp_path / "gt"), tmp_path / "out.json"
    flags = [
        f"--images={layouts.pictures(data[0], tmp_path / 'all')}",
        f"--names={','.join(NAMES)}",
    ]
    assert (
        main(["convert", str(source), "-o", str(target), *flags[: 2 - (ground_truth == "coco")]])
        == 0
    )
    truth = COCO(str(target))
    images = {image["file_name"][:4]: image["id"] for image in truth.dataset["images"]}
    classes = {one["name"]: one["id"] for one in truth.dataset["categories"]}
    records = [
        one
        | {"image_id": images[one["image_id"]], "category_id": classes[NAMES[one["category_id"]]]}
        for one in data[1]
    ]
    run = COCOeval(truth, truth.loadRes(records), "bbox")
    run.evaluate(), run.accumulate(), run.summarize()
    assert run.stats == expected


def test_a_conversion_is_whole_or_nothing_and_spares_its_source(data, tmp_path, capsys):
    source, old = layouts.labelme(data[0], tmp_path / "gt"), put(tmp_path / "out.json", "old")
    assert main(["convert", str(source), "-o", str(source / "0001.json")]) == 2
    put(source / "0002.json", "{")
    assert main(["convert", str(source), "-o", str(old)]) == 2
    assert old.read_text() == "old" and "0002.json" in capsys.readouterr().err
    unsized = layouts.yolo(data[0], tmp_path / "yolo", with_images=False)
    assert main(["convert", str(unsized), "-o", str(old)]) == 2
    assert "--images" in capsys.readouterr().err


COMMANDS = [
    "eval", "check", "at --score 0.5", "thresholds", "confusion", "errors", "calibration", "images",
    "matches", "intervals --resamples 5",
]  # fmt: skip


@pytest.mark.parametrize("with_images", [True, False])
def test_every_command_takes_them(with_images, data, tmp_path, capsys):
    gt = str(layouts.yolo(data[0], tmp_path, with_images))
    new = str(layouts.yolo_files(*data, tmp_path / "new"))
    old = str(layouts.yolo_files(data[0], data[1][1::2], tmp_path / "old"))
    page = ["report", gt, new, "--baseline", old, "--resamples=5", "-o", str(tmp_path / "r.html")]
    others = [
        ["curve", "pr", gt, new],
        ["compare", gt, old, new, "--resamples=5"],
        page,
        ["check", gt],
    ]
    for words in [[*command.split(), gt, new] for command in COMMANDS] + others:
        assert main(words) == 0, words
    capsys.readouterr()
    main(["eval", gt, new, "--json"])
    assert json.loads(capsys.readouterr().out)["metrics"]["mAP"] == quietly(*data).map


def test_without_sizes_map_stays_and_the_size_classes_are_undefined(data, tmp_path):
    gt, whole = layouts.yolo(data[0], tmp_path, with_images=False), quietly(*data)
    result = detval.evaluate(gt, layouts.yolo_files(*data, tmp_path / "run"))
    sized = [3, 4, 5, 9, 10, 11]
    assert np.isnan(result.stats[sized]).all()
    assert np.delete(result.stats, sized) == pytest.approx(np.delete(whole.stats, sized))
    assert result.matches()["width"].max() < 1 and "unknown size" in result.describe()
    with pytest.raises(detval.InputError, match="in pixels; pass images"):
        detval.evaluate(gt, data[1])
    with pytest.raises(detval.InputError, match="counts pixels"):
        detval.evaluate(gt, tmp_path / "run", inclusive_pixels=True)


def test_sizes_may_come_with_the_detections_or_from_a_table(data, expected, tmp_path):
    gt, frame = layouts.yolo(data[0], tmp_path, with_images=False), layouts.frame(*data)
    assert detval.evaluate(gt, frame).stats == expected
    sizes = saved(frame[["filename", "width", "height"]].drop_duplicates(), tmp_path / "sizes.csv")
    assert detval.evaluate(gt, data[1], images=sizes).stats == expected
    folder = layouts.pictures(data[0], tmp_path / "elsewhere")
    assert detval.evaluate(gt, detval.load_detections(data[1], images=folder)).stats == expected


def test_indices_need_names_where_classes_have_no_order(data, expected, tmp_path):
    gt, run = layouts.voc(data[0], tmp_path), layouts.yolo_files(*data, tmp_path / "runs/labels")
    with pytest.raises(detval.InputError, match="pass names"):
        detval.evaluate(gt, run)
    assert detval.evaluate(gt, detval.load_detections(run, names=NAMES)).stats == expected
    put(run / "classes.txt", "\n".join(NAMES))
    assert detval.evaluate(gt, run).stats == expected


def test_indices_count_cocos_categories_in_order(data, expected, tmp_path):
    run = layouts.yolo_files(*data, tmp_path / "labels")
    assert detval.evaluate(renumbered(data[0], tmp_path), run).stats == expected


def test_many_images_without_labels_draw_a_warning(data):
    few = layouts.frame(data[0], data[0]["annotations"][:20])
    with pytest.warns(detval.InputWarning, match="count as images without objects"):
        detval.evaluate(few, layouts.frame(*data))
    with pytest.raises(detval.InputError, match="not among"):
        detval.evaluate(few.assign(filename="x" + few["filename"]), layouts.frame(*data))


def test_what_is_no_format_is_named(tmp_path):
    put(tmp_path / "notes.md", "")
    with pytest.raises(detval.InputError, match=r"no labels.*notes\.md"):
        detval.load_ground_truth(tmp_path)
    with pytest.raises(detval.InputError, match="format must be one of"):
        detval.load_ground_truth(tmp_path, format="kitti")
