import csv
import io
import json
import subprocess
import sys
from itertools import pairwise

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dask.distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from support import layouts
from support.doc_examples import ROOT
from support.layouts import NAMES, put
from support.oracles import assert_same_result, quietly

import detval
from detval._kernels.read_csv import split_cells
from detval.cli import main

CORNERS = ["xmin", "ymin", "xmax", "ymax"]


def refusal(pattern):
    return pytest.raises(detval.InputError, match=pattern)


@pytest.fixture
def frames(data):
    return layouts.frame(data[0], data[0]["annotations"]), layouts.frame(*data)


def with_boxes(frame, **columns):
    x1, y1, x2, y2 = (frame[title] for title in CORNERS)
    own = {"x1": x1, "y1": y1, "x2": x2, "y2": y2, "w": x2 - x1, "h": y2 - y1}
    own |= {"cx": (x1 + x2) / 2, "cy": (y1 + y2) / 2}
    made = {t: np.column_stack([own[n] for n in names.split()]) for t, names in columns.items()}
    made = {
        title: list(map(list, v.tolist())) if v.shape[1] > 1 else v[:, 0]
        for title, v in made.items()
    }
    return frame.drop(columns=CORNERS).assign(**made)


@pytest.mark.parametrize(
    "columns",
    [
        {"bbox": "x1 y1 w h"},
        {"bbox": "x1 y1 x2 y2"},
        {"box": "cx cy w h"},
        {"x": "x1", "y": "y1", "w": "w", "h": "h"},
        {"x": "cx", "y": "cy", "w": "w", "h": "h"},
        {"X Center": "cx", "Y Center": "cy", "box_width": "w", "box_height": "h"},
        {"Left": "x1", "Top": "y1", "Right": "x2", "Bottom": "y2"},
    ],
)
@pytest.mark.parametrize("suffix", ["", ".csv", ".parquet"])
def test_the_boxes_layout_is_worked_out(columns, suffix, frames, expected, tmp_path):
    sides = [with_boxes(frame, **columns) for frame in frames]
    for at, side in enumerate(sides if suffix else ()):
        sides[at] = tmp_path / f"{at}{suffix}"
        getattr(side, f"to_{suffix[1:]}")(sides[at])
    assert detval.evaluate(*sides).stats == expected


def test_a_layout_that_the_boxes_do_not_show_is_asked_for():
    frame = pd.DataFrame({"image": ["a"], "label": ["b"], "bbox": [[10, 10, 30, 40]]})
    with refusal("fit xywh and xyxy alike; pass columns"):
        detval.load_ground_truth(frame)
    for columns in ({"xyxy": "bbox"}, {"bbox": "xyxy"}):
        assert detval.load_ground_truth(frame, columns=columns).boxes.tolist() == [[10, 10, 20, 30]]
    with refusal("no column 'rect'"):
        detval.load_ground_truth(frame, columns={"xyxy": "rect"})


def test_box_format_may_not_contradict_the_titles(frames, expected):
    assert detval.evaluate(*frames, box_format="xyxy").stats == expected
    with refusal("says that its boxes are xyxy"):
        detval.evaluate(*frames, box_format="xywh")


@pytest.mark.parametrize(
    "style",
    [
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16", "index": False},
        {"decimal": ",", "quoting": 1, "compression": "gzip"},
    ],
)
def test_csv_as_spreadsheets_save_it(style, frames, expected, tmp_path):
    for frame, name in zip(frames, ("gt.csv", "dt.csv"), strict=True):
        frame.to_csv(tmp_path / name, **style)
    assert detval.evaluate(tmp_path / "gt.csv", tmp_path / "dt.csv").stats == expected


def test_without_a_header_the_titles_are_asked_for(frames, expected, tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("gt.csv", "dt.csv")]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_csv(path, header=False, index=False)
    assert main(["eval", *paths]) == 2 and "--columns" in capsys.readouterr().err
    assert main(["eval", *paths, "--json", "--columns", ",".join(frames[1].columns)]) == 0
    assert list(json.loads(capsys.readouterr().out)["metrics"].values()) == expected


HEADER = "image_id,class,x1,y1,x2,y2\n"


def test_cells_stay_text_and_empty_rows_are_images(tmp_path):
    text = HEADER + "007,None,1,1,5,5\n08,NA,1,1,5,5\n\n9,,,,,\n10,None,0,0,0,0\n11\n,,,,,\n"
    gt = detval.load_ground_truth(put(tmp_path / "a.csv", text))
    assert gt.images.ids.tolist() == ["007", "08", "9", "10", "11"]
    assert gt.categories.names == ["NA", "None"] and len(gt) == 2
    assert len(detval.load_ground_truth(put(tmp_path / "a.csv", HEADER))) == 0


@pytest.mark.parametrize(
    ("row", "pattern"),
    [
        ("a,b,1,2,x,4", "has the x2 'x'"),
        ('a,b,1,2,"1,234",4', "plain number"),
        ("a,b,1,2,,4", "finite"),
        ("a,,1,2,3,4", "has no class"),
        (",b,1,2,3,4", "has no image_id"),
        ("a,b,1,2,3", "5 cells"),
        ("a,caf\xe9,1,2,3,4", "save it as UTF-8"),
    ],
)
def test_a_bad_row_is_named(row, pattern, tmp_path):
    text = f"{HEADER}a,b,1,2,3,4\n\n{row}\n".encode("cp1252")
    with refusal(rf"a\.csv, line 4.*{pattern}"):
        detval.load_ground_truth(put(tmp_path / "a.csv", text))


def test_classes_by_any_of_their_columns(frames, expected):
    gt, dt = frames
    numbered = dt.assign(name=dt["class"], **{"class": dt["class"].map(NAMES.index)})
    assert detval.evaluate(gt, numbered).stats == expected
    imitation = gt.rename(columns={"class": "ClassName"}).assign(LabelName="/m/0")
    assert detval.evaluate(imitation, dt).stats == expected
    renamed = gt.rename(columns={"class": "species"})
    with refusal("columns={'class': 'species'}"):
        detval.evaluate(renamed, dt)
    assert detval.evaluate(renamed, dt, columns={"class": "species"}).stats == expected
    with refusal("disagree on the class"):
        detval.evaluate(gt.assign(label=np.arange(len(gt)) % 3), dt)
    for sides in ((gt.drop(columns="class"), dt), (gt, dt.drop(columns="class"))):
        with refusal("no column for the class"):
            detval.evaluate(*sides)
        assert detval.evaluate(*sides, class_agnostic=True).map > 0.5
    with refusal("no score"):
        detval.evaluate(dt, gt)


def test_open_images(data, frames, tmp_path):
    def official(frame):
        sides = {title: frame["width" if title[0] == "x" else "height"] for title in CORNERS}
        own = {title: frame[title] / sides[title] for title in CORNERS}
        own |= {"ImageID": frame["filename"].str[:4], "LabelName": "/m/" + frame["class"]}
        return pd.DataFrame(
            own | {"Confidence": 1, "IsGroupOf": -1} | dict(frame.filter(["score"]))
        )

    names = put(tmp_path / "classes.csv", "".join(f"/m/{name},{name.title()}\n" for name in NAMES))
    result = detval.evaluate(*map(official, frames), names=names)
    assert (
        result.map == pytest.approx(quietly(*data).map) and "Person" in result.per_class()["name"]
    )


def test_a_series_is_refused_with_the_way_out(data):
    document, records = pd.Series(data[0]), pd.Series(data[1])
    with refusal(r"Series was passed as the ground truth.*to_dict\(\)"):
        detval.evaluate(document, data[1])
    for options in ({}, {"format": "table"}):
        with refusal(r"Series was passed as the detections.*tolist\(\)"):
            detval.load_detections(records, **options)
    with refusal("images must be a table"):
        detval.load_detections(data[1], images=pd.Series(["a.jpg"]))
    assert_same_result(quietly(document.to_dict(), records.tolist()), quietly(*data))


def test_a_prediction_string(data, frames, expected):
    def packed(own):
        return "".join(layouts.line(d["category_id"], d["score"], *layouts.corners(d)) for d in own)

    rows = [(image["id"], packed(own)) for image, own in layouts.by_image(*data)]
    frame = pd.DataFrame(rows, columns=["image_id", "PredictionString"])
    assert detval.evaluate(frames[0], frame, names=NAMES).stats == expected


@pytest.mark.filterwarnings("error::polars.exceptions.PerformanceWarning")
def test_a_row_for_each_image_with_lists(data, frames, expected):
    grouped = with_boxes(frames[1], boxes="x1 y1 x2 y2").groupby("filename")
    lists = grouped[["boxes", "class", "score"]].agg(list)
    for table in (lists, pl.from_pandas(lists.reset_index()).lazy()):
        assert detval.evaluate(data[0], table).stats == expected


@pytest.mark.parametrize("as_records", [False, True])
def test_hugging_faces_datasets(as_records, data, frames, expected, tmp_path):
    rows = layouts.nested(data[0])
    own = {
        "bbox": datasets.List(datasets.Value("float32")),
        "category": datasets.ClassLabel(names=NAMES),
    }
    objects = datasets.List(own) if as_records else {k: datasets.List(v) for k, v in own.items()}
    for row in rows:
        row["image"] = {"path": row.pop("file_name"), "bytes": b"never decoded"}
        if as_records:
            row["objects"] = pd.DataFrame(row["objects"]).to_dict("records")
    sides = dict.fromkeys(["width", "height"], datasets.Value("int32"))
    features = datasets.Features({"image": datasets.Image(), "objects": objects} | sides)
    whole = datasets.Dataset.from_list(rows, features).shuffle(seed=0)
    for at, split in enumerate(["validation", "validation", "train"]):
        whole.shard(2, at % 2).to_parquet(tmp_path / f"{split}-0000{at % 2}-of-00002.parquet")
    for table in (whole, datasets.DatasetDict(train=whole.select([0]), validation=whole), tmp_path):
        assert detval.evaluate(table, frames[1]).stats == expected


def test_a_split_column_and_attributes(frames, expected):
    gt = pd.concat([frames[0].assign(split="valid"), frames[0][:9].assign(split="train")])
    loaded = detval.load_ground_truth(gt.assign(camera=7), attributes=["camera"])
    assert detval.evaluate(loaded, frames[1]).stats == expected
    assert set(loaded.attributes["camera"]) == {7}
    assert len(detval.load_ground_truth(gt, split="all")) == len(gt)


@pytest.mark.parametrize("has_file", [True, False])
@pytest.mark.parametrize("box_format", ["xyxy", "xywh"])
def test_the_evaluator_takes_tables_cut_anywhere(has_file, box_format, data, frames):
    gt, dt = frames[0], frames[1][frames[1]["filename"] != "0001.jpg"]
    parts = []
    for start in (0, 1, 2, 2):  # the last as a sampler pads
        parts.append(detval.Evaluator(data[0] if has_file else None, box_format=box_format))
        parts[-1].update(pl.from_pandas(dt[start::3]), None if has_file else gt[start::3])
    whole = detval.evaluate(data[0] if has_file else gt, dt)
    assert_same_result(parts[0].merge(*parts[1:]).compute(), whole)
    with refusal("tables and others dicts"):
        parts[0].update(*[[{"image_id": "0001", "boxes": []}]] * 2)


def test_the_evaluator_takes_dicts_beside_a_yolo_set(data, tmp_path):
    evaluator = detval.Evaluator(
        layouts.yolo(data[0], tmp_path, False), box_format="xywh-normalised"
    )
    for image, own in layouts.by_image(*data):
        boxes = np.array([one["bbox"] for one in own]) / ([image["width"], image["height"]] * 2)
        columns = {
            k: [one[v] for one in own] for k, v in (("labels", "category_id"), ("scores", "score"))
        }
        evaluator.update([{"image_id": image["id"], "boxes": boxes} | columns])
    assert evaluator.compute().map == pytest.approx(quietly(*data).map)
    with refusal("pass images"):
        detval.Evaluator(tmp_path, box_format="xyxy")


def test_shards_on_a_dask_cluster_equal_one_process(tmp_path, monkeypatch):
    gt, frame = (
        ROOT / "examples/gt.json",
        pd.read_json(ROOT / "examples/detections.json", precise_float=True),
    )
    shards = [tmp_path / f"part-{start:03}.parquet" for start in range(0, len(frame), 70)]
    for at, shard in enumerate(shards):
        frame[at * 70 :][:70].to_parquet(shard)
    whole = detval.evaluate(gt, ROOT / "examples/detections.json")
    monkeypatch.syspath_prepend(ROOT / "examples")
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        assert_same_result(__import__("dask_shards").score(client, str(gt), shards), whole)
        words = [ROOT / "examples/dask_shards.py", gt, tmp_path, cluster.scheduler_address]
        assert subprocess.check_output([sys.executable, *words], text=True) == f"{whole}\n"
    assert_same_result(detval.evaluate(gt, tmp_path), whole)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text('ab1 ",;\r\né', max_size=30), st.sampled_from(",;"))
def test_cells_are_split_as_by_the_standard_library(text, delimiter):
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    expected = [(row, reader.line_num) for row in reader if any(row)]
    content, starts, rows = split_cells(text.encode(), ord(delimiter))
    cells = [content[start : stop - 1].tobytes().decode() for start, stop in pairwise(starts)]
    assert [(cells[first : first + n], line) for first, n, _, line in rows.tolist()] == expected
