"""Pascal VOC: XML for each image, and the devkit's results with a file for each class."""

import os
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from detval.core.conventions import Conventions
from detval.core.ids import Ids
from detval.core.names import IMAGE_SUFFIXES, without_suffix
from detval.errors import InputError
from detval.io.class_files import read_class_files
from detval.io.files import Probe, entries, read_lines, suffix_of
from detval.io.request import Request
from detval.io.sheets import Sheet, kept_fields, to_labels
from detval.io.splits import ALL, choose_split, into_split, one_of_several, split_in
from detval.io.text_rows import plain_numbers
from detval.io.xml_files import Place, fields_of, read_xml, root_tag, to_number, to_side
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
    names = [name.rpartition("/")[2] for name in probe.members(".txt")[1]] if probe.path else []
    if any("det_" in name and _RESULTS.search(name) for name in names):
        return True
    stems = [name[:-4] for name in names]
    if not stems or stems[0].isdigit() or (known := request.ground_truth()) is None:
        return False
    is_of_classes = not set(known.categories.names).isdisjoint(stems)
    return is_of_classes and bool(known.images.ids.find(Ids.of(stems)).max() < 0)


def _has_xml(folder: str) -> bool:
    """Without listing it all. Subfolders may have some."""
    with suppress(OSError), os.scandir(folder) as found:
        return any(one.name.lower().endswith(".xml") or one.is_dir() for one in found)
    return True  # the reader says why it cannot be listed


def _devkit_roots(probe: Probe) -> list[str]:
    if "Annotations" in probe.folders and _has_xml(probe.inside("Annotations")):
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
    if not roots and probe.is_folder and request.is_ground_truth:
        root = os.path.dirname(os.path.abspath(root))  # of Annotations, perhaps
    folder = os.path.join(root, "Annotations") if roots else probe.path
    is_devkit = split is not None or os.path.basename(os.path.abspath(folder)) == "Annotations"
    if (lists := _split_lists(root) if is_devkit else {}) and split != ALL:
        # CVAT calls its only list 'default'.
        chosen = "default" if [*lists] == ["default"] else choose_split(probe.path, lists, split)
        members = [f"{stem}.xml" for stem in _stems_in(lists.pop(chosen))]
        splits = Conventions(split=chosen, other_splits=partial(_stems_by_split, lists))
        return _read_annotations(probe.name, folder, members, splits, request)
    folder, members = Probe(into_split(folder, split, must_exist=True)).members(".xml")
    if not members:
        raise InputError(f"{probe.name} has no XML files")
    conventions = Conventions(split=split_in(os.path.abspath(folder)), lists_all_images=False)
    return _read_annotations(probe.name, folder, members, conventions, request)


def _split_lists(root: str) -> dict[str, str]:
    """Beside them lie the lists of single classes, such as cat_val.txt."""
    folder = os.path.join(root, "ImageSets")
    folder = os.path.join(folder, "Main") if "Main" in entries(folder)[1] else folder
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
    of_images, of_objects = list[Any](), list[Any]()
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
        if request.attributes:
            of_images.append(fields_of(root))
            of_objects += map(fields_of, objects)
        # Only direct children, since a <part> has a name and a box of its own.
        for element in objects:
            text, box = element.findtext, element.find("bndbox")
            side = text if box is None else box.findtext
            fields += text("name"), text("difficult"), text("score") or text("confidence")
            fields += side("xmin"), side("ymin"), side("xmax"), side("ymax")
        request.progress.advance(1)
    locate = _Objects(paths, np.arange(len(paths), dtype=np.int32).repeat(counts))
    labels, flags, scores, *corners = (fields[at::7] for at in range(7))
    marks = {flag: _FLAGS.get((flag or "").strip().lower(), -1) for flag in set(flags)}
    columns = {
        "bbox": np.column_stack(list(map(partial(_numbers, locate), _CORNERS, corners))),
        "difficult": np.fromiter(map(marks.get, flags), np.int8, len(flags)),
        "attributes": kept_fields(of_objects, request.attributes),
    }
    if not request.is_ground_truth and any(scores):
        columns["score"] = _numbers(locate, "score", scores)
    if "" in (texts := [(label or "").strip() for label in labels]):
        raise InputError(f"{locate(texts.index(''))} has no name")
    return Sheet(
        source=source, locate=locate, file_names=names, images=locate.files, columns=columns,
        sizes=np.array(sizes, np.int32).reshape(-1, 2), labels=to_labels(texts),
        image_attributes=kept_fields(of_images, request.attributes),
        conventions=conventions._replace(
            box_layout="xyxy", states_layout=True, inclusive_pixels=True
        ),
    )  # fmt: skip


def _numbers(locate: _Objects, name: str, texts: list[Any]) -> np.ndarray:
    joined = "\0".join(texts).encode() if all(texts) else b""
    if (values := plain_numbers(joined, b"\0", len(texts))) is not None:
        return values
    return np.array([to_number(text, name, _Later(locate, n)) for n, text in enumerate(texts)])


class _Later(NamedTuple):
    locate: _Objects
    row: int

    def __str__(self) -> str:
        return self.locate(self.row)


def _read_results(probe: Probe, request: Request) -> Sheet:
    folder, members = probe.members(".txt")
    named = {m: found for m in members if (found := _RESULTS.search(posixpath.basename(m)))}
    splits = {found["split"] for found in named.values()}
    split = one_of_several(probe.path, splits, request.options.split) if len(splits) > 1 else None
    classes = {m: found["name"] for m, found in named.items() if split in (None, found["split"])}
    classes = classes or {member: posixpath.basename(member)[:-4] for member in members}
    return read_class_files(probe.name, folder, classes, 4, request)
