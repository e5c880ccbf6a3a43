"""All that the page's script works on."""

from typing import Any

import numpy as np

from detval.analysis.slicing import BUILT_IN, Slicing, find_built_in, tables_for
from detval.analysis.tide import KINDS
from detval.comparison import Comparison
from detval.errors import InputError
from detval.report.records import Records
from detval.result import Result
from detval.utils.table import Table
from detval.utils.text import printable


def class_columns(result: Result, comparison: Comparison | None) -> dict[str, Any]:
    table = result.per_class()
    columns: Any = {key: _rounded(table[key]) for key in ("AP", "AP50", "AP75", "AR")}
    columns |= {"names": list(map(printable, table["name"]))}
    if comparison is not None:
        own = comparison.per_class
        figures = ("baseline", "candidate", "difference", "low", "high")
        columns["changes"] = {key: _rounded(own[key]) for key in figures} | {
            "classes": np.flatnonzero(table["objects"]),
            "verdicts": own["verdict"],
        }
    return columns


def _rounded(values: np.ndarray) -> list[float]:
    """As detval prints them. JavaScript would round a half another way."""
    return [round(value, 3) for value in values.tolist()]


def slice_columns(
    result: Result, records: Records, by: list[str], table: Any, min_score: float | None
) -> list[dict[str, Any]]:
    """The attributes that were asked for, with their scores, and then the built-in ones."""
    iou, attributes, tables = records.outcomes.iou, [], tables_for(by, table)
    for name in dict.fromkeys(by):
        slicing = result._slicing(name, tables[name], None, iou)
        scores = result.by(name, min_score, iou, table=tables[name])
        attributes.append(records.slices(slicing) | _scores(slicing, scores))
    for name, built_in in BUILT_IN.items():
        if built_in not in map(find_built_in, by):
            try:
                slicing = result._slicing(name, None, None, iou)
            except InputError:  # the images' sizes are unknown
                continue
            if np.ptp(slicing.objects[records.outcomes.objects].tolist() or [0]):
                attributes.append(records.slices(slicing))
    return attributes


def _scores(slicing: Slicing, table: Table) -> dict[str, Any]:
    """With an entry for each label, though the table lacks the empty slices."""
    rows = {str(label): row for row, label in enumerate(next(iter(table.values())))}
    columns = {key: _rounded(table[key]) for key in ("mAP", "expected")}
    return {
        key: [column[rows[str(one)]] if str(one) in rows else None for one in slicing.labels]
        for key, column in (columns | {"verdict": table["verdict"]}).items()
    }


def pictured_images(records: Records, contents: dict[str, Any], most: int) -> list[int]:
    """Those with the most errors, and those of the first examples of each kind, at the start."""
    objects, detections, issues = (contents[key] for key in ("objects", "detections", "issues"))
    kept = slice(detections["keptCounts"][contents["start"]])
    images, kinds = detections["images"][kept], records.kinds[kept]
    object_images = records.dataset.objects.images[records.object_rows]
    is_found = np.zeros(len(object_images), bool)
    is_found[records.object_indices[records.partners[kept][kinds == len(KINDS)]]] = True
    is_missed = objects["counted"] & ~is_found
    errors = np.append(images[kinds < len(KINDS)], object_images[is_missed])
    counts = np.bincount(errors, minlength=records.dataset.image_count)
    lists = [np.argsort(-counts, kind="stable"), *(images[kinds == kind] for kind in KINDS)]
    were_found = objects.get("baselineCuts", 0) > contents["start"]
    for marks in (is_missed, is_missed & were_found):
        lists.append(object_images[objects["bySize"][marks[objects["bySize"]]]])
    of_objects = issues["objects"] >= 0
    lists.append(np.empty(len(of_objects), np.int32))
    lists[-1][of_objects] = object_images[issues["objects"][of_objects]]
    lists[-1][~of_objects] = detections["images"][issues["detections"][~of_objects]]
    return np.unique(np.concatenate([own[:most] for own in lists])).tolist()
