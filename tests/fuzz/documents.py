"""The targets that read whole documents: JSON text, and Python objects."""

import json
import random
import warnings

import numpy as np

import detval
from detval.cli.check import check
from detval.core.box_formats import BOX_FORMATS, LAYOUTS
from detval.io.json_text import parse_json
from detval.io.sources import Source
from detval.options import make_settings
from detval.utils.text import printable

from ..support import readers, scenes
from .mutations import few, mutate_bytes, mutate_objects, mutate_token


def outcome(gt, detections, options):
    """Everything that an evaluation gives, or None for an InputError."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", detval.InputWarning)
            result = detval.evaluate(gt, detections, **options)
    except detval.InputError as error:
        assert printable(str(error)) == str(error)
        return None
    assert all(printable(message) == message for message in result.warnings)
    assert not (result.stats < 0).any() and not (result.stats > 1).any()
    arrays = (result.stats, result.precision, result.recall, result.scores)
    return [(array + 0).tobytes() for array in arrays], str(result.per_class()), result.image_ids


def assert_files_agree_with_objects(gt, detections, options):
    expected = outcome(gt, detections, options)
    assert outcome(json.dumps(gt).encode(), json.dumps(detections).encode(), options) == expected
    return expected


def _seed_case(rng):
    iou_type = rng.choice(["bbox", "segm", "keypoints"])
    gt, detections = scenes.detector_scene(rng.random(), iou_type, images=2, objects=2, points=3)
    options = {"iou_type": rng.choice([iou_type, iou_type, "bbox"]), "iou_thresholds": [0, 0.5]}
    if options["iou_type"] == "keypoints":
        options["sigmas"] = [0.1] * 3
    elif rng.random() < 0.4:
        options["protocol"] = rng.choice(["lvis", "voc"])
        scenes.federate(gt, rng)
    elif iou_type == "bbox" and rng.random() < 0.5:
        options |= {"protocol": rng.choice(["ultralytics", "dota", "openimages"])}
        options["iou_type"] = "bbox" if options["protocol"] == "openimages" else "rotated"
        for record in gt["annotations"] + detections:
            field, count = rng.choice([("poly", 8), ("obb", 5), ("rbox", 5), ("is_group_of", 0)])
            record[field] = [rng.uniform(0, 99) for _ in range(count)] or 1
    elif iou_type == "segm" == options["iou_type"]:
        options["iou_type"] = rng.choice(["segm", "boundary"])
    extras = [
        {"box_format": rng.choice(LAYOUTS if options["iou_type"] == "rotated" else BOX_FORMATS)},
        {"label_map": rng.choice([1, "contiguous"])},
        {"class_agnostic": options.get("protocol") not in ("lvis", "openimages")},
        {"image_ids": [10], "max_dets": 2},
    ]
    options |= rng.choice(extras + [{}] * 6)
    if rng.random() < 0.3:
        spelling = rng.choice(["é }}, {{{}".format, str, lambda id_: id_ + 2**63])
        for record in gt["images"] + gt["annotations"] + detections:
            key = "image_id" if "image_id" in record else "id"
            record[key] = spelling(record[key])
    if rng.random() < 0.25:
        detections = json.loads(json.dumps(gt)) | {"annotations": detections}
    return {"gt": gt, "dt": detections, "options": options}


def make_text(rng):
    case, side = _seed_case(rng), rng.choice(["gt", "dt"])
    layout = {"indent": rng.choice([None, None, 1]), "sort_keys": rng.random() < 0.3}
    layout["ensure_ascii"], lines = rng.random() < 0.5, [case.pop(side)]
    if isinstance(lines[0], list) and rng.random() < 0.4:
        lines = [[record] if rng.random() < 0.2 else record for record in lines[0]]
    text = rng.choice(["\n", "\r\n"]).join(json.dumps(line, **layout) for line in lines).encode()
    for _ in few(rng):
        text = rng.choice([mutate_bytes, mutate_token, mutate_token])(rng, text)
    reading = {"block_bytes": rng.choice([9, 40, 150, 700, 1 << 20]), "threads": rng.randint(1, 3)}
    return case | {"side": side, "text": text.decode("latin-1"), "reading": reading}


def _parse_lines(text):
    try:
        return parse_json(Source("text", text))
    except detval.InputError:
        return None


def check_text(case):
    text, side = case["text"].encode("latin-1"), case["side"]

    def outcome_of(given):
        inputs = case | {side: given}
        return outcome(inputs["gt"], inputs["dt"], case["options"])

    for geometry in (False, True):
        columns = readers.by_blocks(text, side, geometry=geometry, **case["reading"])
        assert columns is None or columns == readers.by_json_loads(text, side, geometry)
    result = outcome_of(text)
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        if "Extra data" not in str(error) or (parsed := _parse_lines(text)) is None:
            assert result is None
            return "not JSON"
    assert result == (outcome_of(parsed) if isinstance(parsed, list | dict) else None)
    return "refused" if result is None else "scored"


def make_objects(rng):
    case = _seed_case(rng)
    for _ in few(rng):
        mutate_objects(rng, case[rng.choice(["gt", "dt"])])
    return case | {"seed": rng.random()}


def _with_other_types(rng, value):
    """The same values, some as tuples and NumPy's types. Names are left as they are."""
    if isinstance(value, dict):
        return {
            key: item if key in ("name", "file_name", "frequency") else _with_other_types(rng, item)
            for key, item in value.items()
        }
    if isinstance(value, list) and value:
        if value[1:] and all(type(item) is float for item in value) and rng.random() < 0.5:
            return np.array(value)
        return rng.choice([list, tuple])(_with_other_types(rng, item) for item in value)
    is_number = type(value) is float or (type(value) is int and abs(value) < 2**63)
    return np.array(value)[()] if is_number and rng.random() < 0.5 else value


def check_objects(case):
    inputs, options = (case["gt"], case["dt"]), case["options"]
    result = assert_files_agree_with_objects(*inputs, options)
    retyped = _with_other_types(random.Random(case["seed"]), list(inputs))
    assert outcome(*retyped, options) == result
    findings = check(*inputs, make_settings(**options), 1)
    assert any(finding.level == "error" for finding in findings) == (result is None), findings
    return "refused" if result is None else "scored"
