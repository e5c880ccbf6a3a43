"""Pascal VOC: XML for each image, and the devkit's results with a file for each class."""

import os
import posixpath
import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from detval.core.conventions import Conventions
from detval.core.ids import Ids
from detval.core.names import IMAGE_SUFFIXES, without_suffix
from detval.errors import InputError
from detval.io.class_files import read_class_files
from detval.io.files import Probe, entries, files_in, read_lines, suffix_of
from detval.io.request import Request
from detval.io.sheets import Sheet, to_labels
from detval.io.splits import ALL, choose_split, into_split, one_of_several
from detval.io.xml_files import Place, read_xml, root_tag, to_number, to_side
from detval.utils.text import show

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_RESULTS = re.compile(r"(?:^|_)det_(?P<split>[^_]+)_(?P<name>.+)\.txt$")
_FLAGS = {"": 0, "0": 0, "1": 1, "false": 0, "true": 1, "unspecified": 0}


@dataclass(frozen=True)
class _Objects:
    paths: list[str]
    files: np.ndarray

    def __call__(self, row: int) -> str:
        first = int(self.files.searchsorted(self.files[row]))
        return str(Place(self.paths[self.files[row]], "object", row - first))


def recognises(probe: Probe, request: Request) -> bool:
    if not request.is_ground_truth and _are_results(probe, request):
        return True
    if request.is_ground_truth and _devkit_roots(probe):
        return True
    return any(root_tag(head) == "annotation" for head in probe.heads(".xml"))


def _are_results(probe: Probe, request: Request) -> bool:
    """Without the devkit's prefix, only their names tell them from a file for each image."""
    names = [posixpath.basename(name) for name in probe.members(".txt")[1]] if probe.path else []
    if any(map(_RESULTS.search, names)):
        return True
    if not (names and (known := request.ground_truth)):
        return False
    stems = [name[:-4] for name in names]
    is_of_images = (known.images.ids.find(Ids.of(stems)) >= 0).any()
    return not (is_of_images or set(known.categories.names).isdisjoint(stems))


def _devkit_roots(probe: Probe) -> list[str]:
    if "Annotations" in probe.folders:
        return [probe.path]
    folders = [probe.inside(name) for name in probe.folders if name.startswith("VOC")]
    return [root for folder in folders for root in _devkit_roots(Probe(folder))]


def read(probe: Probe, request: Request) -> Sheet:
    probe.require_path("voc")
    if not request.is_ground_truth and not any(probe.heads(".xml")):
        return _read_results(probe, request)
    roots, split = _devkit_roots(probe), request.options.split
    if len(roots) > 1:
        raise InputError(f"{probe.name} holds several data sets; pass one of {show(roots)}")
    root = roots[0] if roots else probe.path
    if not roots and split is not None and probe.is_folder:
        root = os.path.dirname(os.path.abspath(root))  # of Annotations, perhaps
    folder = os.path.join(root, "Annotations") if roots else probe.path
    if (lists := _split_lists(root) if roots or split else {}) and split != ALL:
        chosen = lists.pop(choose_split(probe.path, lists, split))
        members = [f"{stem}.xml" for stem in _stems_in(chosen)]
        splits = Conventions(other_splits=partial(_stems_by_split, lists))
        return _read_annotations(probe.name, folder, members, splits, request)
    folder, members = Probe(into_split(folder, split, must_exist=True)).members(".xml")
    conventions = Conventions(lists_all_images=False)
    return _read_annotations(probe.name, folder, members, conventions, request)


def _split_lists(root: str) -> dict[str, str]:
    """Beside them lie the lists of single classes, such as cat_val.txt."""
    folder = os.path.join(root, "ImageSets", "Main")
    stems = [name[:-4] for name in entries(folder)[0] if name.endswith(".txt")]
    own = [stem for stem in stems if "_" not in stem or stem.rpartition("_")[2] not in stems]
    return {stem: os.path.join(folder, f"{stem}.txt") for stem in own}


def _stems_in(path: str) -> list[str]:
    return sorted({without_suffix(line.replace("\\", "/")) for line in read_lines(path)})


def _stems_by_split(lists: dict[str, str]) -> dict[str, list[str]]:
    return {split: _stems_in(path) for split, path in lists.items()}


def _read_annotations(
    source: str, folder: str, members: list[str], conventions: Conventions, request: Request
) -> Sheet:
    paths = [os.path.join(folder, member) for member in members]
    names, sizes, counts, fields = [], [], [], list[str | None]()
    request.progress.begin("files", len(paths))
    for member, path in zip(members, paths, strict=True):
        root = read_xml(path, "annotation")
        # <filename> may name something else, so only its suffix is taken.
        suffix = suffix_of(stated := (root.findtext("filename") or "").strip())
        names.append(member[:-4] + stated[-len(suffix) :] * (suffix in IMAGE_SUFFIXES))
        size = root.find("size")
        sides = (None, None) if size is None else (size.findtext("height"), size.findtext("width"))
        sizes.append(tuple(map(to_side, sides)))
        counts.append(len(objects := root.findall("object")))
        for element in objects:
            fields += _fields_of(element)
        request.progress.advance(1)
    locate = _Objects(paths, np.arange(len(paths), dtype=np.int32).repeat(counts))
    labels, flags, scores, *corners = (fields[at::7] for at in range(7))
    columns = {
        "bbox": np.column_stack(list(map(partial(_numbers, locate), _CORNERS, corners))),
        "difficult": [_FLAGS.get((flag or "").strip().lower(), -1) for flag in flags],
    }
    if not request.is_ground_truth and any(scores):
        columns["score"] = _numbers(locate, "score", scores)
    if "" in (texts := [(label or "").strip() for label in labels]):
        raise InputError(f"{locate(texts.index(''))} has no name")
    return Sheet(
        source=source, locate=locate, file_names=names, images=locate.files, columns=columns,
        sizes=np.array(sizes, np.int32).reshape(-1, 2), labels=to_labels(texts),
        conventions=conventions._replace(
            box_layout="xyxy", states_layout=True, inclusive_pixels=True
        ),
    )  # fmt: skip


def _fields_of(element: Element) -> tuple[str | None, ...]:
    """Of its direct children, since a <part> has a name and a box of its own."""
    text, box = element.findtext, element.find("bndbox")
    corner = (element if box is None else box).findtext
    return (
        text("name"), text("difficult"), text("score") or text("confidence"),
        corner("xmin"), corner("ymin"), corner("xmax"), corner("ymax"),
    )  # fmt: skip


def _numbers(locate: _Objects, name: str, texts: list[str | None]) -> np.ndarray:
    try:
        return np.array(list(map(float, texts)), np.float64)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return np.array([to_number(text, name, _Later(locate, n)) for n, text in enumerate(texts)])


class _Later(NamedTuple):
    locate: _Objects
    row: int

    def __str__(self) -> str:
        return self.locate(self.row)


def _read_results(probe: Probe, request: Request) -> Sheet:
    folder = probe.path if probe.is_folder else os.path.dirname(probe.path)
    members = files_in(folder, (".txt",)) if probe.is_folder else [os.path.basename(probe.path)]
    named = {m: found for m in members if (found := _RESULTS.search(posixpath.basename(m)))}
    splits = {found["split"] for found in named.values()}
    split = one_of_several(probe.path, splits, request.options.split) if len(splits) > 1 else None
    classes = {m: found["name"] for m, found in named.items() if split in (None, found["split"])}
    classes = classes or {member: posixpath.basename(member)[:-4] for member in members}
    return read_class_files(probe.name, folder, classes, 4, request)
