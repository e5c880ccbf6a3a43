"""The block reader takes ordinary files, agrees with `json.loads`, and declines the rest."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import scenes, spellings
from support.oracles import assert_same_result
from support.readers import assert_read_as_floats, by_blocks, by_json_loads

import detval
from detval.io.formats import coco

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

LAYOUTS = {
    "plain": {},
    "compact": {"separators": (",", ":")},
    "indented": {"indent": 2},
    "tabs and CRLF": {"indent": "\t", "separators": ("\r\n,\r", " : ")},
    "sorted, unescaped": {"sort_keys": True, "ensure_ascii": False},
}
BOUNDARY = '"}, {"image_id": 1, "category_id": 1, "score": 1}, {"id": "\\'


def assert_accepted(text, side, sizes=(16, 61, 300, 4096, 1 << 20), geometry=True):
    text = text.encode()
    expected = by_json_loads(text, side, geometry)
    assert expected is not None
    for turn, block_bytes in enumerate(sizes):
        assert by_blocks(text, side, block_bytes, 1 + turn % 3, geometry) == expected


def record_with(**texts):
    fields = {"image_id": "1", "category_id": "2", "bbox": "[1, 2, 3, 4]", "score": "0.5"} | texts
    return "{" + ", ".join(f'"{key}": {text}' for key, text in fields.items()) + "}"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("geometry", [True, False])
def test_ordinary_files(layout, iou_type, geometry):
    gt, detections = scenes.detector_scene(0, iou_type, images=3)
    scenes.federate(gt, random.Random(0))
    gt = {"info": {"year": 2017}, "licenses": [{"id": 1}, {"id": 2}], **gt, "type": "instances"}
    for side, document in (
        ("gt", gt),
        ("dt", detections),
        ("dt", gt | {"annotations": detections}),
    ):
        assert_accepted(json.dumps(document, **LAYOUTS[layout]), side, geometry=geometry)


@pytest.mark.parametrize("layout", ["plain", "indented", "sorted, unescaped"])
@pytest.mark.parametrize(
    "decoy",
    [
        BOUNDARY,
        "}, {" * 60,
        "é画\U0001f600}, {" * 9,
        [json.loads(record_with())] * 5,
        {"annotations": [{}, {}]},
    ],
    ids=["quoted records", "braces", "other scripts", "nested records", "nested list"],
)
def test_text_that_looks_like_a_boundary(layout, decoy):
    gt, detections = scenes.detector_scene(images=2)
    for record in [gt, *gt["images"], *gt["categories"], *gt["annotations"], *detections]:
        record["extra"] = decoy
        if isinstance(decoy, str):
            record.update(
                {k: f"{decoy}{record[k]}" for k in ("name", "file_name", "image_id") if k in record}
            )
    for side, document in (("gt", gt), ("dt", detections)):
        assert_accepted(json.dumps(document, **LAYOUTS[layout]), side)


def test_a_cut_at_every_offset():
    gt, detections = scenes.detector_scene(images=1, objects=2)
    gt["images"] += [{"id": BOUNDARY, "file_name": "}, {"}, {"id": 2**70}]
    gt["videos"] = [{"image_id": 1, "category_id": 1}] * 3
    assert_accepted(json.dumps(gt), "gt", range(8, 300))
    assert_accepted(json.dumps(detections), "dt", range(8, 150))


SHORT_NUMBERS = """
    0 -0 0.0 -0.0 1 -1 10 1.50 1e2 1E2 1e+2 1.5e-2 1e-0 0e0 1e007 0.1 0.30000000000000004
    5e-324 2e-324 1e-400 2.2250738585072011e-308 1.7976931348623157e308 1e22 1e23
    9007199254740993 9007199254740993.0 9007199254740993.0000001 12345678 123456789
    9999999999999999999 18446744073709551615 -9223372036854775808 1844674407370955161.6
"""
NUMBERS = [
    *SHORT_NUMBERS.split(),
    "0." + "0" * 30 + "17",
    "0.1000000000000000055511151231257827021181583404541015625",
    "1." + "9" * 400,
]


@pytest.mark.parametrize("number", NUMBERS, ids=lambda number: number[:24])
def test_number_spellings(number):
    record = record_with(
        bbox=f"[{number},{number} , {number}\n,{number}]", extra=number, score=number
    )
    assert_accepted(f"[{record}]", "dt", [1 << 20])


def test_random_numbers_are_rounded_as_python_rounds_them():
    rng = random.Random(0)
    assert_read_as_floats([spellings.number(rng) for _ in range(50_000)])


@pytest.mark.parametrize(
    "id_",
    [
        "0",
        "-3",
        "7.0",
        "7e0",
        "1" + "0" * 17,
        "1" + "0" * 18,
        "9" * 40,
        '""',
        '"7"',
        r'"\u00e9\n\/"',
        r'"\ud83d\ude00"',
    ],
)
def test_id_spellings(id_):
    records = [record_with(image_id=id_), record_with(image_id='"x"', category_id=id_)] * 3
    assert_accepted(f"[{', '.join(records)}]", "dt")


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats()
    | st.text('"\\{}[],: aé\n'),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "image_id", "bbox", "}, {"]), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=60)
@given(st.lists(JSON_VALUES, max_size=6), st.sampled_from(list(LAYOUTS)), st.integers(8, 200))
def test_any_extra_value(extras, layout, block_bytes):
    detections = [{"extra": extra} | json.loads(record_with()) for extra in extras]
    assert_accepted(json.dumps(detections, **LAYOUTS[layout]), "dt", [block_bytes])


BAD_WORDS = "01 -01 1. .5 +1 - --1 1e 1e+ 1.e2 1.5.2 0x1 1_0 1a 1f nul nulll tru True nan -NaN"


@pytest.mark.parametrize("field", ["score", "image_id", "extra", "segmentation"])
@pytest.mark.parametrize(
    "text",
    [
        *BAD_WORDS.split(),
        *["1 2", "[1,]", "[,1]", "[1 2]", "[1}", '{"a"}', '{"a":1,}', "{1:2}", "", "1\0", "1\f"],
        *['"\\x"', '"\\u12"', '"a\tb"', '"a"b', '1"a"', "'a'", "\u0661"],
    ],
    ids=ascii,
)
def test_what_json_loads_refuses_is_declined(field, text):
    content = f"[{record_with()}, {record_with(**{field: text})}, {record_with()}]".encode()
    with pytest.raises(json.JSONDecodeError):
        json.loads(content)
    for block_bytes in (16, 1 << 20):
        assert by_blocks(content, "dt", block_bytes, geometry=False) is None


def test_lists_of_numbers_are_checked_like_any_other_text():
    rng, accepted = random.Random(0), 0
    for _ in range(4000):
        accepted += spellings.is_taken_if_valid(spellings.number_list(rng))
    assert 1000 < accepted < 3000


def test_strings_are_checked_wherever_an_escape_or_another_script_falls():
    rng, accepted = random.Random(0), 0
    for _ in range(4000):
        accepted += spellings.is_taken_if_valid(spellings.string(rng))
    assert 1000 < accepted < 3000


def test_records_that_differ_in_keys_order_and_spacing():
    rng = random.Random(0)
    _, detections = scenes.detector_scene(images=8)
    extras = [
        "s",
        "scor",
        "score2",
        'score"',
        "",
        "k" * 27,
        "k" * 26 + "x",
        "k" * 60,
        *"0123456789",
    ]
    texts = []
    for record in detections:
        keys = [a + b for a in extras for b in ("", "_", "__")][: rng.choice([0, 0, 0, 3, 54])]
        members = list((record | dict.fromkeys(keys, 7)).items())
        if rng.random() < 0.3:
            rng.shuffle(members)
        layout = LAYOUTS[rng.choice(["plain"] * 9 + list(LAYOUTS))]
        texts.append(json.dumps(dict(members), **layout))
    assert_accepted(f"[{', '.join(texts)}]", "dt")


@pytest.mark.parametrize("members", [1, 26, 27, 28, 29, 40])
@pytest.mark.parametrize("intruder", ['{"image_id": 1', ', "score": 1 "score": 2', ", }"])
def test_a_gap_fits_only_where_it_belongs(members, intruder):
    record = record_with(**{f"key{index}": "0" for index in range(members)})
    text = f"[{record}, {record[:-1]}{intruder}}}]"
    assert by_blocks(text.encode(), "dt", 1 << 20) is None


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n\n\t"])
@pytest.mark.parametrize("batch_sizes", [[0], [3], [0, 0, 1, 4]], ids=["records", "lists", "mixed"])
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_json_lines(line_end, batch_sizes, iou_type):
    rng, lines = random.Random(0), []
    _, detections = scenes.detector_scene(0, iou_type, images=3)
    expected = by_json_loads(json.dumps(detections).encode(), "dt")
    while detections:
        size = rng.choice(batch_sizes)
        lines.append(json.dumps(detections[:size] or detections[0]))
        detections = detections[size or 1 :]
    for text in (line_end.join(lines), line_end + line_end.join(lines) + line_end):
        for block_bytes in (16, 61, 300, 4096, 1 << 20):
            assert by_blocks(text.encode(), "dt", block_bytes, threads=2) == expected


@pytest.mark.parametrize(
    "layout", ["R R\nR", "R\nRR", "R,\nR", "R\nR,", "[R\nR]", "[R] [R]", "R\nR]"]
)
def test_lines_that_are_not_apart_are_declined(layout):
    text = layout.replace("R", record_with()).encode()
    assert not any(by_blocks(text, "dt", block_bytes) for block_bytes in range(8, 300))


def test_every_truncation_is_declined():
    gt, detections = scenes.detector_scene(images=1, objects=2)
    for side, document in (("gt", gt), ("dt", detections)):
        text = json.dumps(document).encode()
        assert not any(by_blocks(text[:end], side, 40 + end % 90) for end in range(len(text)))


@pytest.mark.parametrize(
    "text",
    [
        f'[{record_with()[:-1]}, "score": 0.9}}]',
        f'[{record_with()[:-1]}, "\\u0073core": 0.9}}]',
        f'{{"annotations": [{record_with()}], "annotations": [{record_with(score="0.9")}]}}',
    ],
    ids=["field", "escaped field", "list"],
)
def test_the_last_of_repeated_keys_counts(text):
    assert detval.load_detections(text.encode()).scores.tolist() == [0.9]


@pytest.mark.parametrize("spelling", [int, "frame_{:06}".format])
def test_large_files_never_reach_the_general_reader(spelling, write, monkeypatch):
    gt, detections = scenes.detector_scene(images=400)
    for record in gt["images"] + gt["annotations"] + detections:
        key = "image_id" if "image_id" in record else "id"
        record.update({key: spelling(record[key]), "note": "}, {" * 200})
    paths = write("gt.json", gt), write("dt.json", detections)
    assert all(path.stat().st_size > 1 << 20 for path in paths)
    monkeypatch.setattr(coco, "parse_json", None)
    assert_same_result(detval.evaluate(*paths, threads=3), detval.evaluate(gt, detections))
