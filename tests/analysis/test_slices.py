import json
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.picture_cases import odd_results, quietly, with_classes
from support.scenes import annotate, catalogue, detection, detector_scene
from support.simulation import CAUTIOUS, NOISY, Population

import detval
from detval.analysis.bins import group_values
from detval.core import matching

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ODD = odd_results()
QUICK = {"resamples": 3}


def with_cameras(seed=0, cameras="abc"):
    gt, detections = detector_scene(seed, images=30)
    rng = random.Random(seed)
    for image in gt["images"]:
        image["camera"] = rng.choice(cameras)
    for annotation in gt["annotations"]:
        annotation["occluded"] = rng.random() < 0.3
    return gt, detections


def assert_each_row_is_its_subset(result, table, values, score=None):
    name = next(iter(table))
    assert set(table[name]) == set(values.values())
    for row in table.rows():
        part = result.subset([id_ for id_, value in values.items() if value == row[name]])
        at = part.at(score)
        expected = [part.image_count, at.tp + at.fn, part.map, part.ap50, at.precision, at.recall]
        assert list(row.values())[1:7] == pytest.approx(expected, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("case", ODD)
def test_a_slice_of_images_scores_as_their_subset(case):
    result = ODD[case]
    values = {id_: index % 3 for index, id_ in enumerate(result.image_ids)}
    table = result.by("third", 0.3, table=values, intervals=True, **QUICK)
    assert_each_row_is_its_subset(result, table, values, 0.3)
    for name in ("size", "aspect_ratio", "objects_in_image", "folder"):
        assert result.by(name, **QUICK)["objects"].sum() == result.per_class()["objects"].sum()


@pytest.mark.parametrize(
    "options",
    [
        {"iou_thresholds": np.linspace(0.05, 0.95, 91), "max_dets": 2},
        {"protocol": "ultralytics"},
        {"protocol": "openimages"},
        {"image_ids": list(range(30, 200, 10)), "category_ids": [1, 2]},
    ],
)
def test_a_field_is_read_when_it_is_asked_for(options, write, monkeypatch):
    gt, detections = with_cameras()
    del gt["images"][4]["camera"]
    path = write("gt.json", gt)
    sources = [gt, path, path.read_bytes(), detval.load_ground_truth(path)]
    results = [quietly(source, detections, **options) for source in sources]
    results.append(pickle.loads(pickle.dumps(results[1])))
    values = {one["id"]: one.get("camera") for one in gt["images"]}
    values = {id_: values[id_] for id_ in results[0].image_ids}
    for result in results:
        result.at(0.5)
    monkeypatch.delattr(matching, "_match_lanes")
    for result in results:
        assert_each_row_is_its_subset(result, result.by("camera", **QUICK), values)


def test_a_field_that_cannot_be_read_says_why(write):
    gt, detections = with_cameras()
    with pytest.raises(detval.InputError, match="no annotation has the field 'lens'"):
        quietly(gt, detections).by("lens")
    with pytest.raises(detval.InputError, match=r"attributes=\['camera'\]"):
        quietly(detval.load_ground_truth(gt), detections).by("camera")
    kept = detval.load_ground_truth(gt, attributes=["camera"])
    assert quietly(kept, detections).by("camera", **QUICK)["camera"] == ["a", "b", "c"]
    result = quietly(write("gt.json", gt), detections)
    gt["annotations"][0]["bbox"][0] += 1
    write("gt.json", gt)
    with pytest.raises(detval.InputError, match="has changed"):
        result.by("camera")


def test_a_field_of_the_objects_ignores_the_others():
    """Where no two objects overlap, a second matching would change nothing."""
    gt, detections, rng = catalogue(range(20), [1, 2]), [], random.Random(1)
    for image in range(20):
        for x in range(0, 300, 60):
            label, box = rng.choice([1, 2]), [x, 10, 40, 40]
            annotate(gt, image, label, box, attributes={"pose": rng.choice(["left", "right"])})
            moved = [x + rng.uniform(0, 15), 10, 40, 40]
            detections.append(detection(image, label, moved, rng.random()))
    for row in quietly(gt, detections).by("pose", 0.4, **QUICK).rows():
        for one in gt["annotations"]:
            one["ignore"] = int(one["attributes"]["pose"] != row["pose"])
        alone = quietly(gt, detections, use_ignore=True)
        at = alone.at(0.4)
        figures = [row[name] for name in ("mAP", "AP50", "precision", "recall")]
        assert figures == pytest.approx([alone.map, alone.ap50, at.precision, at.recall])


@pytest.mark.parametrize("ranges", [None, {"tiny": (0, 900), "other": (900, 1e9)}])
def test_sizes_are_those_of_the_summary(ranges):
    result = quietly(*with_classes(9, 0.12), area_ranges=ranges)
    table = result.by("size", **QUICK)
    assert table.row_count > 1
    summary = [result.to_dict()[f"AP_{size}"] for size in table["size"]]
    assert table["mAP"] == pytest.approx(summary, abs=1e-12)


def test_built_in_attributes():
    gt = catalogue([1, 2, 3], [1])
    for image, name in zip(gt["images"], ["day/a.jpg", "night\\b.jpg", "c.jpg"], strict=True):
        image |= {"file_name": name, "size": 7}
    for image, box in ((1, [0, 0, 90, 30]), (1, [0, 50, 20, 60]), (2, [0, 0, 40, 40])):
        annotate(gt, image, 1, box)
    found = [detection(1, 1, [0, 0, 90, 30], 0.9), detection(3, 1, [0, 0, 80, 20], 0.8)]
    result = quietly(gt, found)
    assert result.by("folder")["folder"] == [".", "day", "night"]
    with pytest.raises(detval.InputError, match="takes no bins"):
        result.by("folder", bins=2)
    assert result.by("objects in image")["objects in image"] == [0, 1, 2]
    assert result.by("images.size")["images.size"] == [7]
    shapes = result.by("aspect_ratio")
    assert shapes["aspect_ratio"] == ["under 0.5", "0.8 to under 1.25", "2 and over"]
    assert (shapes["recall"].tolist(), shapes["precision"][2]) == ([0, 0, 1], 0.5)


def test_every_kind_of_side_table_joins_alike(write):
    gt, detections = with_cameras()
    result, images = quietly(gt, detections), pd.DataFrame(gt["images"][::-1])
    by_stem = images.assign(image=images.file_name.str[:-4])[["image", "camera"]]
    tables = [
        images[["id", "camera"]],
        dict(zip(images.file_name, images.camera, strict=True)),
        {"image_id": images.id.tolist(), "camera": images.camera.tolist()},
        write("names.csv", images[["camera", "file_name"]].to_csv(sep=";", index=False).encode()),
        write("stems.csv", by_stem.to_csv().encode("utf-8-sig")),
        write("ids.json", images[["id", "camera"]].to_dict("records")),
    ]
    for table in tables:
        assert str(result.by("camera", table=table, **QUICK)) == str(result.by("camera", **QUICK))
    objects = pd.DataFrame(gt["annotations"]).rename(columns={"id": "object_id"})
    joined = result.by("occluded", table=objects[["object_id", "image_id", "occluded"]], **QUICK)
    assert joined["mAP"].tolist() == result.by("occluded", **QUICK)["mAP"].tolist()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"table": {"id": [1], "lens": ["a"]}}, "no column 'camera'"),
        ({"table": {"frame": [1], "camera": ["a"]}}, "needs a column file_name"),
        ({"table": {"id": [999], "camera": ["a"]}}, "none of them"),
        ({"table": {"id": [10, 10], "camera": ["a", "b"]}}, "different values"),
        ({"table": "absent.csv"}, "absent.csv"),
        ({"bins": 3}, "takes no bins"),
        ({"bins": [2, 1]}, "rising edges"),
        ({"bins": [[1], [2, 3]]}, "bins must be numbers"),
    ],
)
def test_bad_arguments(keywords, message):
    with pytest.raises(detval.InputError, match=message):
        quietly(*with_cameras()).by("camera", **keywords)


def named(*file_names):
    gt = catalogue(range(len(file_names)), [1])
    for image, name in zip(gt["images"], file_names, strict=True):
        image["file_name"] = name
        annotate(gt, image["id"], 1, [0, 0, 9, 9])
    return quietly(gt, [])


@pytest.mark.parametrize(
    ("file_names", "listed"),
    [
        (["0001", "0002"], ["0001.jpg", "0002.png"]),  # as YOLO's labels name them
        (["day/1.jpg", "night/1.jpg"], ["/data/day/1.jpg", "C:\\data\\night\\1.jpg"]),
        (["val/1.jpg", "val/2.jpg"], ["val/1.jpg", "val/2.jpg", "train/1.jpg"]),
        (["1.2.dcm", "1.3.dcm"], ["1.2", "1.3"]),
        (["0001.jpg", "-x.jpg"], [1, "'-x.jpg"]),
    ],
)
def test_a_row_goes_to_the_image_that_its_name_fits_best(file_names, listed):
    table = {"file_name": listed, "camera": list("abc")[: len(listed)]}
    for index, camera in enumerate("ab"):
        result = named(*file_names).subset([index])
        assert result.by("camera", table=table, **QUICK)["camera"] == [camera]
    assert named(*file_names).by("camera", table=table, **QUICK)["camera"] == ["a", "b"]


def test_a_table_joins_by_id_where_its_file_names_are_unknown():
    result = named("", "")
    table = pd.DataFrame({"file_name": ["x.jpg", "y.jpg"], "image_id": [1, 0], "lens": ["a", "b"]})
    for form in (table, table.set_index("image_id")["lens"]):
        assert result.subset([0]).by("lens", table=form, **QUICK)["lens"] == ["b"]
    with pytest.raises(detval.InputError, match="only counts its rows"):
        result.by("lens", table=table["lens"])


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, "1", 1.0], ["1"]),
        ([True, False, None], [False, True, None]),
        ([2, np.nan, 0.5], [0.5, 2, None]),
        ([["a"], [], ["a"]], ['["a"]', "[]"]),
        ([{"a": 1}, {"a": 2}, None], ['{"a": 1}', '{"a": 2}', None]),
        (np.array(["2024-03-01", "NaT", "NaT"], "M8[ns]"), ["2024-03-01", None]),
        ([pd.Timestamp("2024-03-01 12:30"), pd.NaT, None], ["2024-03-01 12:30:00", None]),
        (["caf\u00e9", "cafe\u0301", " "], ["caf\u00e9", None]),
        (["10", "none", "9"], ["9", "10", "none"]),
    ],
)
def test_odd_values_are_the_same_in_a_field_and_in_a_table(values, labels):
    gt = catalogue(range(3), [1])
    for image, value in zip(gt["images"], values, strict=True):
        image["v"] = value
    for table in (None, {"image_id": [0, 1, 2], "v": values}):
        assert quietly(gt, []).by("v", table=table, **QUICK)["v"] == labels


@pytest.mark.parametrize("gap", ["NA", "nan", "n/a", "#DIV/0!", ""])
@pytest.mark.parametrize("point", ".,")
def test_spelled_numbers_are_binned_despite_gaps_and_commas(gap, point):
    spelled = group_values(np.array([gap, *(f"{n}{point}5" for n in range(30))]), None, "speed")
    plain = group_values(np.append(np.nan, np.arange(30) + 0.5), None, "speed")
    assert (spelled.labels, spelled.codes.tolist()) == (plain.labels, plain.codes.tolist())


def test_an_image_without_objects_keeps_its_field_in_a_flat_table(write):
    rows = b"image,class,x1,y1,x2,y2,camera\na.jpg,cat,1,1,9,9,rear\nb.jpg,,,,,,rear\n"
    found = [detection(name, "cat", [1, 1, 8, 8], 0.9) for name in "ab"]
    [row] = quietly(write("gt.csv", rows), found).by("camera", **QUICK).rows()
    assert (row["camera"], row["images"], row["precision"]) == ("rear", 2, 0.5)


def test_each_format_gives_its_own_fields(tmp_path):
    corners = "<xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax>"
    shape = {"label": "cat", "shape_type": "rectangle", "points": [[1, 1], [9, 9]]}
    files = {
        "voc/a.xml": "<annotation><camera>rear</camera><object><name>cat</name><pose>Left</pose>"
        f"<bndbox>{corners}</bndbox></object></annotation>",
        "cvat/all.xml": '<annotations><image name="a.jpg" camera="rear"><box label="cat" xtl="1" '
        'ytl="1" xbr="9" ybr="9"><attribute name="pose">Left</attribute></box></image>'
        "</annotations>",
        "labelme/a.json": json.dumps(
            {"shapes": [shape | {"attributes": {"pose": "Left"}}], "flags": {"camera": "rear"}}
        ),
        "table/gt.csv": "image,class,x1,y1,x2,y2,camera,pose\na.jpg,cat,1,1,9,9,rear,Left\n",
    }
    found = [detection("a", "cat", [1, 1, 8, 8], 0.9)]
    for name, text in files.items():
        (path := tmp_path / name).parent.mkdir()
        path.write_text(text)
        result = quietly(path, found)
        assert (result.by("camera")["camera"], result.by("pose")["pose"]) == (["rear"], ["Left"])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.integers(-50, 50) | st.floats(-1e12, 1e12) | st.none(), max_size=60),
    st.none() | st.integers(0, 7),
)
def test_bins_keep_the_order_of_the_numbers(values, bins):
    values = [*values, 1]
    labels, codes = group_values(np.array(values, object), bins, "speed")
    assert len(set(labels)) == len(labels) <= (bins or len(values)) + 1
    assert [labels[code] is None for code in codes] == [value is None for value in values]
    ordered = sorted((v, code) for v, code in zip(values, codes, strict=True) if v is not None)
    assert [code for _, code in ordered] == sorted(code for _, code in ordered)


def test_measurements_are_binned_and_ids_are_not():
    values = np.arange(100)
    fifths = ["under 20", "20 to 39", "40 to 59", "60 to 79", "80 and over", None]
    assert group_values(values, None, "hour").labels == fifths
    assert group_values(values.astype(str), None, "hour").labels == fifths
    assert len(group_values(values, None, "camera_id").labels) == 101
    assert len(group_values(1.7e9 + values, None, "time").labels) == 6


def test_the_expected_score_is_that_of_random_slices():
    [result] = Population(classes=30, images=300).evaluate(0, NOISY)
    rng = np.random.default_rng(0)
    tables = [
        result.by("lot", table=dict(enumerate(rng.permutation(300) // 15)), resamples=20)
        for _ in range(10)
    ]
    actual, expected = (np.mean([t[name] for t in tables]) for name in ("mAP", "expected"))
    assert actual > result.map + 0.02
    assert expected == pytest.approx(actual, abs=0.005)
    [whole] = result.by("lot", table=dict.fromkeys(range(300), 1)).rows()
    assert (whole["expected"], whole["verdict"]) == (pytest.approx(result.map), "unclear")


def test_a_slice_of_hard_classes_is_not_marked_but_a_bad_camera_is():
    gt, detections, rng = catalogue(range(240), [1, 2]), [], random.Random(0)
    for image in gt["images"]:
        image["camera"] = ("easy", "easy too", "hard", "hard too", "dirty", "easy")[image["id"] % 6]
        for x in range(0, 300, 60):
            label = 2 if image["camera"].startswith("hard") else 1
            annotate(gt, image["id"], label, [x, 10, 40, 40])
            if rng.random() < (0.3 if label == 2 else 0.6 if image["camera"] == "dirty" else 0.9):
                detections.append(detection(image["id"], label, [x, 10, 40, 40], rng.random()))
    table = quietly(gt, detections).by("camera")
    verdicts = dict(zip(table["camera"], table["verdict"], strict=True))
    assert [verdicts[name] for name in ("dirty", "hard", "hard too")] == ["worse", *["unclear"] * 2]


@pytest.mark.parametrize(
    ("population", "model", "slices"),
    [(Population(1, 60), CAUTIOUS, 5), (Population(60, 80, herding=0.7), NOISY, 4)],
)
def test_random_slices_are_rarely_marked_and_intervals_hold(population, model, slices):
    lots = {image: image % slices for image in range(population.images)}
    tables = [
        population.evaluate(seed, model)[0].by("lot", 0.5, table=lots, intervals=True, resamples=40)
        for seed in range(40)
    ]
    assert np.mean([set(table["verdict"]) != {"unclear"} for table in tables]) <= 0.1
    for name in ("mAP", "AP50", "precision", "recall"):
        value, low, high = (
            np.array([t[name + end] for t in tables]) for end in ("", "_low", "_high")
        )
        assert np.mean((low <= value.mean()) & (value.mean() <= high)) >= 0.9
        assert np.mean(high - low) < 0.4
