"""Files as people really have them give the clean file's result, and no warning."""

import codecs
import copy
import functools
import gzip
import io
import json
import math
import random
import types
import unicodedata
from decimal import Decimal

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from support import scenes
from support.oracles import assert_equals_coco, assert_same_result, coco_eval, quietly

import detval

pytestmark = pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:pycocotools")

GEOMETRIES = ["bbox", "segm", "keypoints"]
GONE = object()


@functools.cache
def clean_run(iou_type):
    return coco_eval(*scenes.detector_scene(0, iou_type), iou_type)


@pytest.fixture
def assert_clean(score):
    def compare(gt, detections, iou_type="bbox"):
        result = score(gt, detections, iou_type=iou_type)
        assert_equals_coco(result, clean_run(iou_type))
        assert not result.warnings
        return result

    return compare


def respell(records, key, spelling):
    for record in records:
        if (value := spelling(record.get(key))) is GONE:
            record.pop(key, None)
        else:
            record[key] = value


def respell_ids(gt, detections, noun, listed, annotated, detected):
    respell(gt["images" if noun == "image" else "categories"], "id", listed)
    respell(gt["annotations"], f"{noun}_id", annotated)
    respell(detections, f"{noun}_id", detected)


@pytest.mark.parametrize("iou_type", GEOMETRIES)
def test_clean(iou_type, assert_clean):
    assert_clean(*scenes.detector_scene(0, iou_type), iou_type)


ANNOTATION_IDS = {
    "from 0": lambda id_: id_ - 1,
    "again in each image": lambda id_: id_ % 4,
    "all alike": lambda id_: 0,
    "missing": lambda id_: GONE,
    "null": lambda id_: None,
    "some missing": lambda id_: GONE if id_ % 2 else id_,
    "negative": lambda id_: -id_,
    "text": lambda id_: f"object-{id_}",
    "huge": lambda id_: 2**127 + id_,
    "fractions": lambda id_: id_ + 0.5,
    "NaN": lambda id_: math.nan,
}


@pytest.mark.parametrize("spelling", ANNOTATION_IDS)
def test_annotation_ids_play_no_part(spelling, assert_clean):
    gt, detections = scenes.detector_scene()
    detections = [record | {"id": row + 1} for row, record in enumerate(detections)]
    respell(gt["annotations"] + detections, "id", ANNOTATION_IDS[spelling])
    assert_clean(gt, detections)


RENUMBERINGS = {
    "from 0": lambda id_: id_ - 10 if id_ >= 10 else id_ - 1,
    "negative": lambda id_: id_ - 45,
    "far apart": lambda id_: id_ * 10**12,
    "above 2**53": lambda id_: 2**53 + id_ // 10 + id_ % 10,
    "around 10**18": lambda id_: 10**18 + id_ - 2 - 30 * (id_ >= 10),
    "around 2**63": lambda id_: 2**63 + id_ - 2 - 30 * (id_ >= 10),
    "above 2**64": lambda id_: 2**100 + id_,
    "below -2**63": lambda id_: -(2**63) + id_ - 2,
    "stems": lambda id_: f"frame_{id_:03}",
    "other scripts": lambda id_: f"画像 é\U0001f600{id_:03}",
    "like JSON": lambda id_: f'"}}, {{\\{id_:03}',
    "quoted": str,
    "padded": lambda id_: f"{id_:012}",
}


@pytest.mark.parametrize("noun", ["image", "category"])
@pytest.mark.parametrize("spelling", RENUMBERINGS)
def test_ids_of_any_kind(noun, spelling, assert_clean):
    gt, detections = scenes.detector_scene()
    respell_ids(gt, detections, noun, *[RENUMBERINGS[spelling]] * 3)
    result = assert_clean(gt, detections)
    assert result.image_ids == [image["id"] for image in gt["images"]]
    assert result.category_ids == [category["id"] for category in gt["categories"]]


SPELLINGS = {
    "quoted": str,
    "float": float,
    "quoted float": lambda id_: f"{id_}.0",
    "padded": lambda id_: f"{id_:06}",
    "mixed": lambda id_, rng=random.Random(0): rng.choice([int, str, float])(id_),  # noqa: B008
}


@pytest.mark.parametrize("noun", ["image", "category"])
@pytest.mark.parametrize("where", [0, 1, 2], ids=["listed", "annotated", "detected"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ids_spelled_differently_in_one_place(noun, where, spelling, assert_clean):
    gt, detections = scenes.detector_scene()
    respell_ids(
        gt, detections, noun, *(SPELLINGS[spelling] if k == where else int for k in range(3))
    )
    assert_clean(gt, detections)


def test_huge_ids_quoted_on_one_side(assert_clean):
    gt, detections = scenes.detector_scene()
    huge = RENUMBERINGS["around 2**63"]
    respell_ids(gt, detections, "image", huge, huge, lambda id_: str(huge(id_)))
    assert_clean(gt, detections)


def test_accents_composed_on_one_side(assert_clean):
    gt, detections = scenes.detector_scene()
    forms = [lambda id_, f=f: unicodedata.normalize(f, f"été{id_}") for f in ("NFC", "NFC", "NFD")]
    respell_ids(gt, detections, "image", *forms)
    assert_clean(gt, detections)


def test_ids_that_only_look_alike_stay_apart(assert_clean):
    gt, detections = scenes.detector_scene()
    names = dict(
        zip(range(10, 90, 10), ["001", "01", "1", "1.0", "A", "a", "a ", "b"], strict=True)
    )
    respell_ids(gt, detections, "image", *[names.get] * 3)
    assert_clean(gt, detections)


def each_number(convert):
    def apply(value):
        if isinstance(value, dict):
            return {key: apply(item) for key, item in value.items()}
        if isinstance(value, list):
            return [apply(item) for item in value]
        return convert(value) if isinstance(value, int | float) else value

    return apply


@pytest.mark.parametrize("iou_type", GEOMETRIES)
@pytest.mark.parametrize("convert", [str, float, " {} ".format], ids=["quoted", "float", "spaced"])
def test_every_number_respelled(iou_type, convert, assert_clean):
    assert_clean(*map(each_number(convert), scenes.detector_scene(0, iou_type)), iou_type)


@pytest.mark.parametrize(
    "pair",
    [(False, True), ("0", "1"), (0.0, 1.0), ("false", "True"), (None, 1), (GONE, 1), ("", 1)],
    ids=lambda pair: "missing" if GONE in pair else repr(pair),
)
def test_flags(pair, assert_clean):
    gt, detections = scenes.detector_scene()
    respell(gt["annotations"], "iscrowd", pair.__getitem__)
    for flag in ("ignore", "difficult"):
        respell(gt["annotations"], flag, lambda _: pair[0])
    assert_clean(gt, detections)


@pytest.mark.parametrize("nothing", [GONE, None], ids=["missing", "null"])
@pytest.mark.parametrize("step", [1, 3])
class TestMissingFields:
    @pytest.mark.parametrize("iou_type", ["bbox", "segm"])
    def test_area(self, iou_type, nothing, step, assert_clean):
        gt, detections = scenes.detector_scene(0, iou_type)
        respell(gt["annotations"][::step], "area", lambda _: nothing)
        assert_clean(gt, detections, iou_type)

    def test_area_comes_from_the_mask_when_boxes_are_scored(self, nothing, step, score):
        gt, detections = scenes.detector_scene(0, "segm")[0], scenes.detector_scene()[1]
        expected = coco_eval(gt, detections)
        respell(gt["annotations"][::step], "area", lambda _: nothing)
        assert_equals_coco(score(gt, detections), expected)

    def test_box_comes_from_the_mask(self, nothing, step, score):
        gt, detections = scenes.detector_scene(0, "segm")[0], scenes.detector_scene()[1]
        for truth in gt["annotations"][:-1:step]:
            truth["bbox"] = coco_mask.toBbox(scenes.compressed(truth["segmentation"])).tolist()
        expected = coco_eval(gt, detections)
        respell(gt["annotations"][:-1:step], "bbox", lambda _: nothing)
        assert_equals_coco(score(gt, detections), expected)

    def test_num_keypoints(self, nothing, step, assert_clean):
        gt, detections = scenes.detector_scene(0, "keypoints")
        assert any(not t["num_keypoints"] and not t["iscrowd"] for t in gt["annotations"])
        respell(gt["annotations"][::step], "num_keypoints", lambda _: nothing)
        assert_clean(gt, detections, "keypoints")

    @pytest.mark.parametrize("iou_type", GEOMETRIES)
    def test_metadata(self, iou_type, nothing, step, assert_clean):
        gt, detections = scenes.detector_scene(0, iou_type)
        for key in ("file_name", "width", "height", "name"):
            respell(gt["images"][::step] + gt["categories"][::step], key, lambda _: nothing)
        assert_clean(gt, detections, iou_type)


@pytest.mark.parametrize("junk", [None, [], [[]], {}, "", "polygon", [math.nan], 7], ids=repr)
def test_geometry_that_is_not_scored_may_hold_anything(junk, assert_clean):
    gt, detections = scenes.detector_scene()
    for record in gt["annotations"] + detections:
        record.update(segmentation=junk, keypoints=junk)
    assert_clean(gt, detections)


@pytest.mark.parametrize(
    "junk", [math.nan, -math.inf, 10**400, "\ud800", {"bbox": [{"id": None}]}], ids=ascii
)
def test_unused_fields_may_hold_anything(junk, assert_clean):
    gt, detections = scenes.detector_scene()
    for record in [gt, *gt["images"], *gt["categories"], *gt["annotations"], *detections]:
        record.update(extra=junk, score_2=junk, bbo=junk)
    respell(detections, "area", lambda _: junk)
    respell(gt["annotations"], "score", lambda _: junk)
    respell(gt["images"], "width", lambda _: junk)
    assert_clean(gt, detections)


@pytest.mark.parametrize("list_name", ["images", "categories"])
@pytest.mark.parametrize(
    "repeat",
    [dict, lambda entry: {"id": entry["id"]}, lambda entry: entry | {"id": str(entry["id"])}],
    ids=["unchanged", "bare", "quoted"],
)
def test_repeated_entries(list_name, repeat, assert_clean):
    gt, detections = scenes.detector_scene(0, "segm")
    gt[list_name] = [repeat(gt[list_name][1]), *gt[list_name], *map(repeat, gt[list_name])]
    result = assert_clean(gt, detections, "segm")
    assert result.per_class()["name"] == ["class 1", "class 2", "class 3"]


def test_names_need_not_be_distinct(assert_clean):
    gt, detections = scenes.detector_scene()
    respell(gt["categories"], "name", lambda _: "thing")
    respell(gt["images"], "file_name", lambda _: "frame.png")
    assert_clean(gt, detections)
    assert_clean(gt, gt | {"annotations": detections})


def test_order_of_lists_and_keys(assert_clean):
    gt, detections = scenes.detector_scene()
    gt = {k: [dict(reversed(entry.items())) for entry in gt[k][::-1]] for k in reversed(gt)}
    assert_clean(gt, [dict(reversed(record.items())) for record in detections[::-1]])


def pairs(numbers, width=2):
    return [numbers[at : at + width] for at in range(0, len(numbers), width)]


OUTLINES = {
    "nested": lambda part: [part],
    "flat": lambda part: part,
    "pairs": pairs,
    "nested pairs": lambda part: [pairs(part)],
    "after two points": lambda part: [[5.0, 5.0, 60.0, 70.0], part],
    "after one point": lambda part: [[5.0, 5.0], part],
    "after an empty part": lambda part: [[], part],
    "closed": lambda part: [part + part[:2]],
}


@pytest.mark.parametrize("spelling", OUTLINES)
def test_outlines_on_both_sides(spelling, assert_clean):
    gt, detections = scenes.detector_scene(0, "segm")
    respell(gt["annotations"][:-1], "segmentation", lambda parts: OUTLINES[spelling](parts[0]))
    for record, boxed in zip(detections, scenes.detector_scene()[1], strict=True):
        record["segmentation"] = OUTLINES[spelling](scenes.outline(boxed["bbox"]))
    assert_clean(gt, detections, "segm")


def test_keypoints_as_triples_with_any_confidence(assert_clean):
    gt, detections = scenes.detector_scene(0, "keypoints")
    respell(gt["annotations"], "keypoints", lambda numbers: pairs(numbers, 3))
    respell(detections, "keypoints", lambda numbers: [[x, y, 0.0] for x, y, _ in pairs(numbers, 3)])
    assert_clean(gt, detections, "keypoints")


def test_unlabelled_keypoints_may_be_nan(assert_clean):
    gt, detections = scenes.detector_scene(0, "keypoints")
    for truth in gt["annotations"]:
        points = pairs(truth["keypoints"], 3)
        truth["keypoints"] = [v for p in points for v in (p if p[2] else [math.nan, None, 0])]
    assert_clean(gt, detections, "keypoints")


def test_boxes_past_the_edge_are_not_clipped_or_doubted(score):
    rng, gt, detections = random.Random(0), scenes.catalogue(range(40), [1]), []
    for image in range(40):
        box = [
            rng.uniform(-9, 20),
            rng.uniform(-9, 20),
            rng.uniform(300, 330),
            rng.uniform(220, 250),
        ]
        scenes.annotate(gt, image, 1, box)
        detections.append(scenes.detection(image, 1, scenes.jittered(rng, box, 0.1), rng.random()))
    result = score(gt, detections)
    assert_equals_coco(result, coco_eval(gt, detections))
    assert not result.warnings


def test_tied_scores_go_by_image_and_then_by_position(score):
    gt, detections = scenes.detector_scene()
    respell(detections, "score", lambda _: 1.0)
    for records in (gt["images"], gt["annotations"], detections):
        random.Random(0).shuffle(records)
    result = score(gt, detections)
    assert_equals_coco(result, coco_eval(gt, detections))
    assert not result.warnings


class TestResultsAsADictionary:
    @pytest.mark.parametrize(
        "lists", [{}, {"images": [], "categories": []}, {"images": None}, {"image_id": 10}]
    )
    def test_without_lists_of_its_own(self, lists, assert_clean):
        gt, detections = scenes.detector_scene()
        assert_clean(gt, {"info": {}, "annotations": detections} | lists)

    @pytest.mark.parametrize(
        "rename", [str, "val/{}".format, "C:\\data\\{}".format, "./{}".format], ids=lambda f: f("x")
    )
    @pytest.mark.parametrize("renumber", [int, lambda id_: 90 - id_, "n{}".format])
    def test_images_join_by_file_name(self, rename, renumber, assert_clean):
        gt, detections = scenes.detector_scene()
        own = copy.deepcopy(gt) | {"annotations": detections}
        respell(own["images"], "file_name", rename)
        respell_ids(own, [], "image", renumber, renumber, None)
        assert_clean(gt, own)

    @pytest.mark.parametrize("rename", [str, str.upper, " {}".format])
    @pytest.mark.parametrize("renumber", [lambda id_: id_ - 1, lambda id_: 4 - id_])
    def test_classes_join_by_name(self, rename, renumber, assert_clean):
        gt, detections = scenes.detector_scene()
        own = copy.deepcopy(gt) | {"annotations": detections}
        respell(own["categories"], "name", rename)
        respell_ids(own, [], "category", renumber, renumber, None)
        own["categories"].append({"id": 77, "name": "never detected"})
        own["images"].append({"id": 77, "file_name": "never detected.jpg"})
        assert_clean(gt, own)

    def test_folders_tell_equal_base_names_apart(self, assert_clean):
        gt, detections = scenes.detector_scene()
        respell(gt["images"], "file_name", lambda name: f"{name[:-4]}/0.jpg")
        own = copy.deepcopy(gt) | {"annotations": detections}
        respell(own["images"], "file_name", lambda name: "D:\\set\\" + name.replace("/", "\\"))
        respell_ids(own, [], "image", *[lambda id_: 90 - id_] * 3)
        assert_clean(gt, own)


SAVINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n\n{text}\n \n".encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16 LE": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 unmarked": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in members": lambda text: b"".join(
        gzip.compress(t.encode()) for t in text.partition(",")
    ),
    "gzip with a BOM": lambda text: gzip.compress(text.encode("utf-8-sig")),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", ["list", "lines", "batches"])
def test_ways_of_saving(saving, layout, write):
    gt, detections = scenes.detector_scene()
    gt["categories"][0]["name"] = "Möwe 鴎"
    values = {"list": [detections], "lines": detections, "batches": pairs(detections, 9)}[layout]
    texts = json.dumps(gt, indent=1, ensure_ascii=False), "\n".join(map(json.dumps, values))
    paths = [write(f"fichier é {k}", SAVINGS[saving](text)) for k, text in enumerate(texts)]
    result = detval.evaluate(*paths)
    assert_equals_coco(result, clean_run("bbox"))
    assert result.per_class()["name"][0] == "Möwe 鴎"


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("name", ["dt.jsonl", "dt.ndjson"])
def test_very_short_json_lines(count, name, write):
    gt, detections = scenes.detector_scene()
    path = write(name, "".join(f"{json.dumps(record)}\n" for record in detections[:count]).encode())
    assert_equals_coco(quietly(gt, path), coco_eval(gt, detections[:count]))


@pytest.mark.parametrize("iou_type", GEOMETRIES)
@pytest.mark.parametrize(
    "wrap",
    [bytes, io.BytesIO, lambda content: io.StringIO(content.decode())],
    ids=["bytes", "binary", "text"],
)
def test_content_and_open_files(iou_type, wrap):
    gt, detections = (
        wrap(json.dumps(side).encode()) for side in scenes.detector_scene(0, iou_type)
    )
    assert_equals_coco(detval.evaluate(gt, detections, iou_type=iou_type), clean_run(iou_type))


@pytest.mark.parametrize("iou_type", GEOMETRIES)
class TestPythonObjects:
    def assert_clean(self, gt, detections, iou_type):
        assert_equals_coco(detval.evaluate(gt, detections, iou_type=iou_type), clean_run(iou_type))

    @pytest.mark.parametrize(
        "convert",
        [lambda n: np.array(n)[()], np.array, lambda n: Decimal(repr(n))],
        ids=["scalars", "0-d arrays", "decimals"],
    )
    def test_numbers(self, iou_type, convert):
        self.assert_clean(*map(each_number(convert), scenes.detector_scene(0, iou_type)), iou_type)

    @pytest.mark.parametrize("sequence", [tuple, np.array])
    def test_sequences(self, iou_type, sequence):
        gt, detections = scenes.detector_scene(0, iou_type)
        for record in gt["annotations"] + detections:
            record.update({k: sequence(v) for k, v in record.items() if isinstance(v, list)})
        self.assert_clean(gt, detections, iou_type)

    @pytest.mark.parametrize("container", [tuple, iter, lambda r: dict(enumerate(r)).values()])
    def test_containers(self, iou_type, container):
        gt, detections = scenes.detector_scene(0, iou_type)
        detections = container([types.MappingProxyType(record) for record in detections])
        self.assert_clean(
            {key: container(items) for key, items in gt.items()}, detections, iou_type
        )

    def test_loaded(self, iou_type, write):
        gt, detections = scenes.detector_scene(0, iou_type)
        for source in (gt, write("gt.json", gt)):
            truth, loaded = detval.load_ground_truth(source), detval.load_detections(detections)
            quietly(truth, detections[:5], iou_type=iou_type, class_agnostic=True, image_ids=[10])
            quietly(truth, loaded, box_format="cxcywh", label_map=1)
            self.assert_clean(truth, loaded, iou_type)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32, ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_seven_columns(dtype, order):
    gt, detections = scenes.detector_scene()
    rows = [[r["image_id"], *r["bbox"], 1000 * r["score"], r["category_id"]] for r in detections]
    array = np.array(rows).astype(dtype, order=order)
    array.flags.writeable = False
    records = [scenes.detection(int(r[0]), int(r[6]), r[1:5], r[5]) for r in array.tolist()]
    assert_equals_coco(detval.evaluate(gt, array), coco_eval(gt, records))
    assert_same_result(quietly(gt, array[:0]), quietly(gt, []))
