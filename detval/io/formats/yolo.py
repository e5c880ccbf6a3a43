"""YOLO, as Ultralytics, YOLOv5, Roboflow and Darknet write it: labels and `save_txt` folders."""

import os
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from detval.core.conventions import Conventions
from detval.core.ids import loosely
from detval.errors import InputError
from detval.io import roles, yolo_datasets, yolo_lines
from detval.io.class_names import MAX_CLASSES, Names, is_yaml, names_file_near, read_names
from detval.io.files import Probe, entries
from detval.io.image_files import read_sizes
from detval.io.request import Request
from detval.io.sheets import Sheet
from detval.io.splits import SPLIT_NAMES, into_split, split_in
from detval.io.text_rows import TextRows, read_text_rows
from detval.io.yolo_datasets import Description, Member, label_files, label_folder, swapped
from detval.io.yolo_lines import Shapes, Skeleton
from detval.utils.text import counted, printable, show
from detval.utils.validation import numbers

_COCO_SKELETON = Skeleton(17, 3)


class _Split(NamedTuple):
    members: list[Member]
    description: Description | None
    near: list[str]  # folders that may have a names file
    conventions: Conventions


def recognises(probe: Probe, request: Request) -> bool:
    if probe.is_file:
        return is_yaml(probe.path) or probe.suffix in (".data", ".txt")
    if not probe.is_folder:
        return False
    if not request.is_ground_truth:  # a model may have found nothing
        folder, members = _prediction_files(probe)
        is_run = os.path.basename(os.path.abspath(folder)) == "labels"
        return bool(members) or (is_run and "predictions.json" not in probe.files)
    is_labelled = any(any(label_files(probe.inside(at), names)) for at, names in probe.top_files)
    return (
        is_labelled
        or bool(Description.found_in(probe.path))
        or label_folder(probe.path) != probe.path
    )


def read(probe: Probe, request: Request) -> Sheet:
    probe.require_path("yolo")
    return (_read_labels if request.is_ground_truth else _read_predictions)(probe, request)


def _find_split(probe: Probe, request: Request) -> _Split:
    wanted, is_described = request.options.split, is_yaml(probe.path) or probe.suffix == ".data"
    description = Description.read(probe.path) if is_described else None
    if probe.is_folder and not any(label_files(probe.path, probe.files)):
        description = Description.found_in(probe.path)
    if description is not None:
        key = description.choose(wanted)
        members, is_listed = description.members(key)
        others = partial(description.stems_of_other_splits, key)
        conventions = Conventions(split=key, lists_all_images=is_listed, other_splits=others)
        return _Split(members, description, [], conventions)
    folder = probe.path if probe.is_folder else os.path.dirname(probe.path)
    conventions = Conventions(lists_all_images=False)
    if probe.is_folder:
        labels = into_split(_labels_in(into_split(folder, wanted)), wanted, must_exist=True)
        members = yolo_datasets.members_of(_images_for(labels), labels)
        others = partial(yolo_datasets.stems_of_other_folders, labels)
        split, folder = split_in(os.path.abspath(labels)), labels
        conventions = conventions._replace(split=split, other_splits=others)
    elif yolo_datasets.is_image(probe.head.partition("\n")[0].strip()):
        members, conventions = yolo_datasets.members_listed(probe.path, []), Conventions()
    else:
        members = [Member(os.path.basename(probe.path)[:-4], None, probe.path)]
    near = _folders_above(folder)
    described = (Description.found_in(one) for one in near)
    return _Split(members, next(filter(None, described), None), near, conventions)


def _labels_in(folder: str) -> str:
    """From a data set's root or its images."""
    if "labels" in entries(folder)[1]:
        return os.path.join(folder, "labels")
    is_labelled = any(label_files(folder, entries(folder)[0]))
    return folder if is_labelled else label_folder(folder)


def _images_for(labels: str) -> str:
    own = (swapped(labels, ["labels"], name) for name in yolo_datasets.IMAGE_FOLDERS)
    return next((path for path in own if path and os.path.isdir(path)), labels)


def _folders_above(folder: str) -> list[str]:
    """Itself, and those above it as far as the data set's root."""
    folders = [os.path.abspath(folder), os.path.dirname(os.path.abspath(folder))]
    while os.path.basename(folders[-1]) in ("labels", *SPLIT_NAMES):
        folders.append(os.path.dirname(folders[-1]))
    return folders


def _read_labels(probe: Probe, request: Request) -> Sheet:
    members, description, near, conventions = _find_split(probe, request)
    sizes = None
    if request.options.images is None and any(member.image for member in members):
        members = _with_images(members, probe.name, request)
        sizes = read_sizes([member.image or "" for member in members], request)
        conventions = conventions._replace(lists_all_images=True)
    labelled = [at for at, member in enumerate(members) if member.labels]
    if not labelled:
        raise InputError(
            f"{probe.name} leads to {counted(len(members), 'image')} and no label files; those "
            "lie beside the images, or where 'labels' takes the place of 'images' in their path"
        )
    rows = read_text_rows([members[at].labels or "" for at in labelled], request)
    skeleton, sigmas = _skeleton(description, request)
    shapes = _by_titles(rows, request) or yolo_lines.read_objects(
        rows, skeleton, description is not None, request
    )
    if "keypoints" in shapes.columns and sigmas is None:
        count = shapes.columns["keypoints"].shape[1]
        is_coco = shapes.columns["keypoints"].shape[1:] == _COCO_SKELETON
        sigmas = None if is_coco else (1 / count,) * count
    names = None
    is_named = request.options.names is not None and not (request.is_shared and not near)
    if not (is_named or shapes.labels.names):
        names = _names(description, near) or _unnamed(rows, shapes)
        is_unknown = ~np.isin(shapes.labels.keys, [key for key in names if isinstance(key, int)])
        rows.refuse(is_unknown, f"has a class that is not among {show(names)}", "names")
    conventions = shapes.conventions._replace(
        classes="indices", sigmas=sigmas, use_area=False, other_splits=conventions.other_splits,
        lists_all_images=conventions.lists_all_images, split=conventions.split,
    )  # fmt: skip
    return Sheet(
        source=probe.name, locate=rows.locate, file_names=[member.name for member in members],
        sizes=sizes, images=np.array(labelled, np.int32)[rows.locate.files], labels=shapes.labels,
        names=names, columns=shapes.columns,
        conventions=conventions,
    )  # fmt: skip


def _with_images(members: list[Member], source: str, request: Request) -> list[Member]:
    if lost := [member for member in members if not member.image]:
        request.findings.warn(
            "missing image",
            f"{source} has {printable(lost[0].labels or lost[0].name)} but not its image "
            f"({counted(len(lost), 'such case')}); as in training, only the "
            f"{counted(len(members) - len(lost), 'image')} that are there count",
        )
    return [member for member in members if member.image]


def _names(description: Description | None, near: list[str]) -> Names | None:
    """labelImg rewrites its classes.txt at each save, so a description goes first."""
    if description is not None and (names := description.names()):
        return names
    return None if (path := names_file_near(near)) is None else read_names(path)


def _unnamed(rows: TextRows, shapes: Shapes) -> Names:
    problem = f"has a class above the limit of {MAX_CLASSES:,}"
    rows.refuse(shapes.labels.keys >= MAX_CLASSES, problem)
    return dict.fromkeys(range(shapes.labels.keys.max(initial=-1) + 1), "")


def _skeleton(
    description: Description | None, request: Request
) -> tuple[Skeleton | None, tuple[float, ...] | None]:
    """And the sigmas, if they are stated."""
    if is_yaml(request.options.names):
        description = Description.read(os.fsdecode(request.options.names))
    if description is None or not (shape := description.keys.get("kpt_shape")):
        return None, None
    source, sigmas = printable(description.path), description.keys.get("kpt_oks_sigmas")
    sizes = [loosely(str(size)) for size in shape] if isinstance(shape, list) else []
    if len(sizes) != 2 or sizes[1] not in (2, 3) or sizes[0] not in range(1, 100_001):
        raise InputError(f"{source}: kpt_shape must be like [17, 3], not {show(shape)}")
    sigmas = sigmas and numbers(f"{source}: kpt_oks_sigmas", sigmas, 100_000, 1e-100, 1e100)
    return Skeleton(*map(int, sizes)), sigmas or None


def _by_titles(rows: TextRows, request: Request) -> Shapes | None:
    """If `columns` is meant for these rows, and not for a table beside them."""
    titles = request.options.columns
    if titles is None or isinstance(titles, Mapping):
        return None
    found = roles.find_roles(titles, None, "columns")
    if found.keys() & {"image", "image_id"} or ("score" in found) == request.is_ground_truth:
        return None
    return yolo_lines.read_by_titles(rows, titles, request)


def _prediction_files(probe: Probe) -> tuple[str, list[str]]:
    probe = Probe(probe.inside("labels")) if "labels" in probe.folders else probe
    folder, members = probe.members(".txt")
    return folder, members if probe.is_file else list(label_files(folder, members))


def _read_predictions(probe: Probe, request: Request) -> Sheet:
    if is_yaml(probe.path) or probe.suffix == ".data":
        raise InputError(f"{probe.name} describes a data set; the ground truth comes first")
    folder, members = _prediction_files(probe)
    prefix = os.path.join(folder, "")
    rows = read_text_rows([prefix + member for member in members], request)
    skeleton = _skeleton(None, request)[0]
    known = request.ground_truth() if rows.counts.max(initial=0) > 6 else None
    if skeleton is None and known is not None and known.poses is not None:
        skeleton = Skeleton(int(known.poses.counts.max()), 3)
    is_outlined = request.field in ("segmentation", "poly") or bool(known and known.polygons)
    if skeleton is None and is_outlined and request.options.format != "yolo-pose":
        request = request._replace(options=request.options._replace(format="yolo-polygon"))
    rows = yolo_lines.without_empty_outlines(rows, probe.name, request)
    shapes = _by_titles(rows, request) or yolo_lines.read_predictions(rows, skeleton, request)
    names = None
    if request.options.names is None and not shapes.labels.names:
        names = _names(None, _folders_above(folder)[:2])
    return Sheet(
        source=probe.name, locate=rows.locate, file_names=[member[:-4] for member in members],
        images=rows.locate.files, labels=shapes.labels, names=names, columns=shapes.columns,
        conventions=shapes.conventions._replace(classes="indices"),
    )  # fmt: skip
