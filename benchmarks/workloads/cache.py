"""Writes a workload's two JSON files, once for each seed."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from benchmarks.workloads.catalog import WORKLOADS, Workload
from benchmarks.workloads.records import BATCH, Dataset, Record

# Nested keys that shadow real ones, and a string that looks like a record boundary.
EXTRA_FIELDS = {
    "attributes": {"occluded": False, "id": None, "tracks": [{"score": 0.5}, {"bbox": []}]},
    "note": 'exported }, {"by": "caf\u00e9"',
}


def workload_files(name: str, seed: int, cache: Path) -> tuple[Path, Path]:
    """The paths of the ground truth and the detections, generated if they are missing."""
    folder = cache / f"{name}-{seed}"
    truth, detections = folder / "gt.json", folder / "dt.json"
    if not (truth.exists() and detections.exists()):
        folder.mkdir(parents=True, exist_ok=True)
        workload = WORKLOADS[name]
        dataset = Dataset(workload, np.random.default_rng(seed))
        partial = folder / "partial"  # so that an interrupted run leaves no truncated file
        with partial.open("w") as file:
            _write_truth(file, dataset)
        partial.replace(truth)
        with partial.open("w") as file:
            _write_array(file, dataset.detections(), workload, comma=", ")
        partial.replace(detections)
    return truth, detections


def _write_truth(file: TextIO, dataset: Dataset) -> None:
    sections = {
        "licenses": iter([{"id": 1, "name": "synthetic"}]),
        "images": dataset.images(),
        "annotations": dataset.annotations(),
        "categories": dataset.categories(),
    }
    file.write('{"info": {"description": "A synthetic benchmark workload", "version": "1.0"}')
    for key in reversed(sections) if dataset.workload.extra_fields else sections:
        file.write(f',"{key}": ')
        _write_array(file, sections[key], dataset.workload, comma=",")  # as COCO's files have it
    file.write("}")


def _write_array(file: TextIO, records: Iterator[Record], workload: Workload, comma: str) -> None:
    if workload.extra_fields:
        records = (EXTRA_FIELDS | dict(reversed(record.items())) for record in records)
    comma = "," if workload.indent else comma
    encoder = json.JSONEncoder(indent=workload.indent, separators=(comma, ": "))
    file.write("[")
    for number, batch in enumerate(iter(lambda: list(islice(records, BATCH)), [])):
        file.write((comma if number else "") + encoder.encode(batch)[1:-1].rstrip())
    file.write("\n]" if workload.indent else "]")
