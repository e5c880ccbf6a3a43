"""DOTA: labels with a file for each image, and results with one for each class."""

import os
import re

import numpy as np

from detval.core.conventions import Conventions
from detval.errors import InputError
from detval.io.class_files import corner_columns, read_class_files
from detval.io.class_names import is_yaml
from detval.io.files import Probe
from detval.io.request import Request
from detval.io.sheets import Sheet
from detval.io.splits import into_split, split_folders, split_in
from detval.io.text_rows import read_text_rows
from detval.io.yolo_datasets import label_files
from detval.utils.text import show

_HEADERS = ("imagesource:", "gsd:")
_LINE = re.compile(r"(?:[-+\d.e]+[ \t]+){8}[^-+\d.\s]")
_RESULTS = re.compile(r"Task(?P<task>[12])_(?P<name>.+)\.txt$", re.IGNORECASE)
_FOLDERS = ("labelTxt", "annfiles")


def recognises(probe: Probe, request: Request) -> bool:
    if not request.is_ground_truth:
        return bool(probe.path and _results(probe))
    if not (root := _root(probe)).is_folder:
        return _has_lines(probe)
    folders = [root, *(Probe(root.inside(name)) for name in split_folders(root.path))]
    names = {name for folder in folders for name in folder.folders}
    if "labels" not in names and names.intersection(_FOLDERS):
        return True
    return _has_lines(probe)


def _has_lines(probe: Probe) -> bool:
    return any(head.startswith(_HEADERS) or _LINE.match(head) for head in probe.heads(".txt"))


def _root(probe: Probe) -> Probe:
    """Roboflow puts a data.yaml beside the splits."""
    return Probe(os.path.dirname(probe.path) or ".") if is_yaml(probe.path) else probe


def read(probe: Probe, request: Request) -> Sheet:
    probe.require_path("dota")
    return _read_labels(probe, request) if request.is_ground_truth else _read_tasks(probe, request)


def _read_labels(probe: Probe, request: Request) -> Sheet:
    chosen = Probe(into_split(_root(probe).path, request.options.split, must_exist=True))
    own = [name for name in _FOLDERS if name in chosen.folders]
    folder, members = (Probe(chosen.inside(own[0])) if own else chosen).members(".txt")
    members = list(label_files(folder, members))
    rows = read_text_rows([os.path.join(folder, member) for member in members], request)
    firsts = rows.field(0)
    worded = np.flatnonzero(np.isnan(firsts)).tolist()
    is_object = np.ones(len(rows), bool)
    is_object[[row for row in worded if rows.word(firsts[row]).startswith(_HEADERS)]] = False
    rows = rows.take(is_object)
    problem = "has {fields}, not eight coordinates, a class and perhaps a difficulty"
    rows.refuse((rows.counts < 9) | (rows.counts > 10), problem)
    # Tiling tools write 2 for an object that the tile cuts off.
    difficult, rated = np.zeros(len(rows), bool), rows.counts == 10
    difficult[rated] = rows.take(rated).number(9) != 0
    return Sheet(
        source=probe.name, locate=rows.locate, file_names=[member[:-4] for member in members],
        images=rows.locate.files, labels=rows.ids(8),
        columns={**corner_columns(rows.numbers(0, 8)), "difficult": difficult},
        conventions=Conventions(
            box_layout="xyxy", lists_all_images=False, inclusive_pixels=True, is_rotated=True,
            split=split_in(os.path.abspath(folder)),
        ),
    )  # fmt: skip


def _results(probe: Probe) -> dict[str, re.Match[str]]:
    members = probe.members(".txt")[1]
    return {m: found for m in members if (found := _RESULTS.match(m.rpartition("/")[2]))}


def _read_tasks(probe: Probe, request: Request) -> Sheet:
    results = _results(probe)
    tasks = {found["task"] for found in results.values()}
    if not tasks or (len(tasks) > 1 and request.field is None):
        raise InputError(
            f"{probe.name} must hold either Task1_<class>.txt or Task2_<class>.txt, not "
            f"{show(probe.members('.txt')[1])}"
        )
    task = max(tasks) if request.field == "bbox" else min(tasks)
    classes = {member: found["name"] for member, found in results.items() if found["task"] == task}
    folder = probe.members(".txt")[0]
    return read_class_files(probe.name, folder, classes, 8 if task == "1" else 4, request)
