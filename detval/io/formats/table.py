"""Tables, by the titles of their columns. A row is an object, or an image with its objects."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from detval._kernels.buffer import allocate
from detval.core.conventions import ClassKind
from detval.core.ids import Ids
from detval.core.names import IMAGE_SUFFIXES
from detval.errors import InputError
from detval.io import cells, frames, roles
from detval.io.class_names import Names
from detval.io.files import Probe, files_in
from detval.io.frames import Coded, Frame
from detval.io.records import SWAPPED
from detval.io.request import Request
from detval.io.roles import Roles
from detval.io.sheets import Sheet, to_labels
from detval.io.splits import ALL, into_split, one_of_several, split_folders
from detval.utils import parallel
from detval.utils.text import more_like_it, show

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet", "_annotations.csv")
_SHAPE_ROLES, _BOX_ROLES = {"segmentation", "poly", "obb"}, {"bbox", "x1", "x", "cx"}
_PARQUET = (".parquet", ".pq")
_HEADER = re.compile(r"[^\n{\[<]*[A-Za-z][^\n,;]*(?:[,;\t][^\n,;\t]*){4}")


def recognises(probe: Probe, request: Request) -> bool:
    if probe.is_folder:
        folders = [probe, *(Probe(probe.inside(name)) for name in split_folders(probe.path))]
        is_described = any(name in _METADATA for one in folders for name in one.files)
        return is_described or probe.holds(_PARQUET)
    if not probe.is_file:
        return bool(frames.library_of(probe.given))
    if probe.suffix in (".csv", ".tsv", ".jsonl", *_PARQUET) or probe.head.startswith("PAR1"):
        return True
    if probe.head.startswith(("{", "[")):
        return any(f'"{key}"' in probe.head for key in ("objects", "x1", "xmin"))
    return probe.suffix == ".txt" and bool(_HEADER.match(probe.head))


def open_table(probe: Probe, name: str, request: Request) -> Frame:
    if probe.is_folder:
        inner = Probe(into_split(probe.path, request.options.split))
        if own := [file for file in inner.files if file in _METADATA]:
            return open_table(Probe(inner.inside(own[0])), name, request)
        if not (shards := files_in(inner.path, _PARQUET)):
            raise InputError(
                f"{inner.name} has no {' or '.join(_METADATA[:2])} and no Parquet files"
            )
        paths = frames.shard_paths(inner.path, shards, request.options.split)
        return frames.from_parquet(paths, inner.name, request)
    if probe.is_file and (probe.suffix in _PARQUET or probe.head.startswith("PAR1")):
        return frames.from_parquet([os.fspath(probe.path)], probe.name, request)
    if probe.path or isinstance(probe.given, bytes) or hasattr(probe.given, "read"):
        return frames.from_text(probe.given, name, request)
    return frames.from_object(probe.given, name, request)


def _roles(frame: Frame, request: Request) -> Roles:
    stated = request.options.columns
    stated = stated if isinstance(stated, Mapping) else None
    return roles.find_roles(list(frame.readers), stated, frame.locate.source)


def read(probe: Probe, request: Request, name: str = "") -> Sheet:
    name = name or ("ground truth" if request.is_ground_truth else "detections")
    frame = _chosen_split(open_table(probe, name, request), request)
    rows, owners = _object_rows(frame, request)
    of_images, found = _roles(frame, request), _roles(rows, request)
    of_images = found if owners is None else of_images
    source, titles = frame.locate.source, list(rows.readers)
    lacked = _lacked_titles(request, [*frame.readers, *titles], source)
    if not rows.length and (owners is not None or not titles):
        boxes, layouts = np.empty((0, 4)), roles.PACKED
    elif found.keys() & _SHAPE_ROLES and not found.keys() & _BOX_ROLES:
        boxes, layouts = np.full((rows.length, 4), np.nan), roles.PACKED
    else:
        box, layouts = roles.box_titles(found, titles, source)
        if len(box) > 1:
            boxes = _stacked(rows, box, request.threads)
        elif (named := cells.named_corners(rows, box[0])) is not None:
            boxes, layouts = cells.number_lists(named, box[0], 4), ("xyxy",)
        else:
            boxes = cells.number_lists(rows, box[0], 4)
    described, images = _images(frame, of_images, owners is not None, request)
    images = images if owners is None else images[owners]
    if len(empty := _rows_without_objects(rows, boxes, found, request)):
        kept = np.delete(np.arange(rows.length), empty)
        rows, boxes, images = cells.take(rows, kept), boxes[kept], images[kept]
    is_coco = {"categoryid", "bbox"} <= set(map(roles.plain, titles)) and layouts == roles.PACKED
    sizes = None if described["sizes"] is None else described["sizes"][images]
    conventions = roles.box_conventions(boxes, layouts, sizes, source, request, is_coco)
    labels, names, kind = _classes(rows, found)
    columns = _other_columns(rows, found, request) | {"bbox": boxes}
    conventions = conventions._replace(
        lists_all_images=owners is not None,
        classes=kind,
        lacked_titles=lacked,
        is_rotated=bool(columns.keys() & {"poly", "obb"}),
    )
    return Sheet(
        source=source, locate=rows.locate, images=images, labels=labels, names=names,
        columns=columns, conventions=conventions, **described,
    )  # fmt: skip


def _lacked_titles(request: Request, titles: list[str], source: str) -> frozenset[str]:
    """Of those in `columns`, which may be meant for the other input."""
    stated = request.options.columns if isinstance(request.options.columns, Mapping) else {}
    lacked = [
        str(value if roles.role_of(key) else key)
        for key, value in stated.items()
        if not (value is None or value in titles or (key in titles and roles.role_of(value)))
    ]
    if lacked and not request.is_shared:
        raise InputError(f"{source} has no column {show(lacked[0])}, only {show(titles)}")
    return frozenset(lacked)


def _stacked(frame: Frame, titles: list[str], threads: int = 1) -> np.ndarray:
    columns = [cells.numbers(frame, title) for title in titles]
    kind = np.result_type(*columns)
    stacked = allocate(frame.length * len(titles), kind).reshape(-1, len(titles))
    parallel.over_rows(
        lambda rows: np.stack([column[rows] for column in columns], 1, stacked[rows]),
        frame.length,
        threads,
    )
    return stacked


def _chosen_split(frame: Frame, request: Request) -> Frame:
    if not (titles := _roles(frame, request).get("split")) or request.options.split == ALL:
        return frame
    values, codes = cells.coded(frame, titles[0])
    splits = list(map(str, values))
    split = one_of_several(frame.locate.source, splits, request.options.split)
    if split is None:
        return frame
    return cells.take(frame, np.flatnonzero(codes == splits.index(split)))


def _object_rows(frame: Frame, request: Request) -> tuple[Frame, np.ndarray | None]:
    """Where a row is an image: its objects' own rows, and the image of each."""
    found = _roles(frame, request)
    if found.get("objects"):
        nested = cells.objects(frame, found["objects"][0])
        groups = [cells.as_lists(cell, frame.locate(row)) for row, cell in enumerate(nested)]
        return cells.flattened(frame, groups)
    if found.get("packed"):
        return cells.flattened(frame, _unpacked(frame, found["packed"][0]))
    for title in (found.get("class") or found.get("score") or [])[:1]:
        column = frame.readers[title]()
        if isinstance(column, list | np.ndarray) and len(column) and cells.is_sequence(column[0]):
            lists = {title: cells.values_of(read()) for title, read in frame.readers.items()}
            lists = {t: own for t, own in lists.items() if len(own) and cells.is_sequence(own[0])}
            by_row = zip(*lists.values(), strict=True)
            return cells.flattened(frame, [dict(zip(lists, row, strict=True)) for row in by_row])
    return frame, None


def _unpacked(frame: Frame, title: str) -> list[Mapping[str, Any]]:
    """Kaggle's PredictionString: for each detection perhaps a class, then a score and a box."""
    texts = [
        ("" if frames.is_missing(c) else str(c)).split()
        for c in cells.values_of(frame.readers[title]())
    ]

    def fits(width: int) -> bool:
        scores = (word for words in texts for word in words[width - 5 :: width])
        is_whole = not any(len(words) % width for words in texts)
        return is_whole and all(re.fullmatch(r"0?\.\d+|[01]\.?0*|[\d.]+e-\d+", s) for s in scores)

    if not (widths := [width for width in (6, 5) if fits(width)]):
        problem = "must repeat a score and four coordinates, with or without a class before them"
        raise InputError(f"{frame.locate.source}: {title} {problem}")
    width = widths[0]
    return [
        {"score": words[width - 5 :: width]}
        | {"bbox": [words[end - 4 : end] for end in range(width, len(words) + 1, width)]}
        | ({"class": words[::width]} if width == 6 else {})
        for words in texts
    ]


def _rows_without_objects(
    rows: Frame, boxes: np.ndarray, found: Roles, request: Request
) -> np.ndarray:
    """Such a row only says that its image is there: it has no box, or one of zeros."""
    suspects = np.flatnonzero(~(boxes[:, 3] > 0))
    own = boxes[suspects]
    suspects = suspects[np.isnan(own).all(axis=1) | (own == 0).all(axis=1)]
    if not len(suspects):
        return suspects
    for title in (*found.get("segmentation", ()), *found.get("poly", ()), *found.get("obb", ())):
        shapes = cells.values_of(cells.take(rows, suspects).readers[title]())
        suspects = suspects[[frames.is_missing(shape) for shape in shapes]]
    if not request.is_ground_truth and found.get("score"):
        suspects = suspects[~(cells.numbers(cells.take(rows, suspects), found["score"][0]) > 0)]
    return suspects


def required(frame: Frame, title: str, hint: str = "") -> Coded:
    column = cells.coded(frame, title)
    if None in column.values:
        rows = np.flatnonzero(column.codes == column.values.index(None))
        raise InputError(f"{frame.locate(rows[0])}{more_like_it(len(rows))} has no {title}{hint}")
    return column


def _images(
    frame: Frame, found: Roles, is_nested: bool, request: Request
) -> tuple[dict[str, Any], np.ndarray]:
    """What a `Sheet` has of its images, and the image of each of the frame's rows."""
    files = [t for t in found.get("image", ()) if cells.coded(frame, t).values != [None]][:1]
    ids = found.get("image_id") or found.get("id", []) * is_nested
    if not (ids or files or is_nested or not frame.length):
        raise InputError(
            f"{frame.locate.source} has no image among its columns {show(list(frame.readers))}; "
            "say which it is, as in columns={'image': 'photo'}",
            ("columns", None),
        )
    if ids or files:
        keys = required(frame, (ids or files)[0])
    else:
        keys = Coded(list(range(frame.length)), np.arange(frame.length))
    firsts, starts = np.empty(len(keys.values), np.int64), cells.run_starts(keys.codes)[::-1]
    firsts[keys.codes[starts]] = starts
    own = cells.take(frame, firsts)
    described: dict[str, Any] = {"file_names": None, "image_ids": keys.values, "sizes": None}
    texts = [value for value in keys.values if isinstance(value, str)]
    if ids and files:
        names = cells.values_of(cells.coded(own, files[0]))
        described["file_names"] = ["" if name is None else str(name) for name in names]
    elif texts and (files or texts[0].lower().endswith(IMAGE_SUFFIXES)):
        described |= {"file_names": list(map(str, keys.values)), "image_ids": None}
    sides = [found.get(f"image_{side}") or found.get(side) for side in ("height", "width")]
    if all(sides):
        sizes = _stacked(own, [titles[0] for titles in sides if titles])
        described["sizes"] = np.where((sizes > 0) & (sizes < 2**31), sizes, 0).astype(np.int32)
    # A flat table repeats an image's fields in all its rows, even in one without an object.
    kept = [
        title
        for title in request.attributes
        if title in frame.readers and (is_nested or _is_repeated(frame, title, firsts[keys.codes]))
    ]
    described["image_attributes"] = {t: cells.values_of(own.readers[t]()) for t in kept}
    return described, keys.codes


def _is_repeated(frame: Frame, title: str, firsts: np.ndarray) -> bool:
    """Whether each row has the value of the row that `firsts` names for it."""
    texts = np.array(list(map(repr, cells.values_of(frame.readers[title]()))), object)
    return bool((texts == texts[firsts]).all())


def _classes(rows: Frame, found: Roles) -> tuple[Ids, Names | None, ClassKind]:
    """The labels, any names for them, and their kind among the `Conventions`."""
    if not found.get("class"):
        others = [title for title in rows.readers if title and not roles.role_of(title)]
        others = [title for title in others if not title.startswith("Unnamed: ")]
        if others and rows.length and "class" not in found:
            raise InputError(
                f"{rows.locate.source} has no column that is known as the class; if it is one of "
                f"{show(others)}, pass columns={{'class': {show(others[0])}}}, and if all objects "
                "are of one class, columns={'class': None}",
                ("columns", None),
            )
        return Ids(np.zeros(rows.length, np.int64)), None, "none"
    title, *others = found["class"]
    if not (others or title in rows.class_names) and cells.is_integers(
        column := rows.readers[title]()
    ):
        return Ids.of(column), None, "ids"
    hint = "; pandas reads a class such as None or NA as missing, unless keep_default_na=False"
    columns = {title: cells.coded(rows, title) for title in found["class"]}
    titles = [title for title, column in columns.items() if column.values != [None]] or [*columns]
    if list(map(roles.plain, titles)) == ["labelname", "classname"]:  # Open Images' cuts fake one
        titles = [title for title in titles if len(columns[title].values) > 1] or titles
    first = columns[titles[0]]
    first = required(rows, titles[0], hint) if None in first.values else first
    labels = to_labels(first.values)
    if titles[0] in rows.class_names:
        return labels.take(first.codes), dict(enumerate(rows.class_names[titles[0]])), "indices"
    if len(titles) > 1:
        other = columns[titles[1]]
        partners = np.zeros(len(first.values), np.int64)
        partners[first.codes] = other.codes
        if len(other.values) == len(first.values) and (partners[first.codes] == other.codes).all():
            ids, names = labels, [other.values[at] for at in partners.tolist()]
            if not (renamed := to_labels(names)).names:
                ids, names = renamed, first.values
            named = dict(zip(ids.tolist(), map(str, names), strict=True))
            return ids.take(first.codes), named, "ids"
        if roles.plain(titles[1]) != "name" or len(first.values) == 1:
            raise InputError(
                f"{rows.locate.source} has the columns {show(titles)}, which disagree on the "
                f"class; say which it is, as in columns={{'class': {show(titles[0])}}}",
                ("columns", None),
            )
    return labels.take(first.codes), None, "ids"


def _other_columns(rows: Frame, found: Roles, request: Request) -> dict[str, Any]:
    titles = {role: own[0] for role, own in found.items() if own}
    columns: dict[str, Any] = {}
    if request.is_ground_truth:
        # Open Images has -1 for a flag that nobody set.
        for role in titles.keys() & {"iscrowd", "ignore", "difficult"}:
            columns[role] = np.fmax(cells.numbers(rows, titles[role]), 0)
        if "area" in titles:
            columns["area"] = cells.numbers(rows, titles["area"])
    elif "score" in titles:
        columns["score"] = cells.numbers(rows, titles["score"])
    elif rows.length:
        raise InputError(
            f"{rows.locate.source} has no score among its columns {show(list(rows.readers))}; say "
            f"which it is, as in columns={{'score': 'p'}}. If this is ground truth, {SWAPPED}",
            ("columns", None),
        )
    for role, width in (("poly", 8), ("obb", 5)):
        if role in titles:
            columns[role] = cells.number_lists(rows, titles[role], width)
    for role in titles.keys() & {"segmentation", "keypoints"}:
        if request.field in (None, role) or "bbox" not in map(roles.role_of, rows.readers):
            columns[role] = cells.objects(rows, titles[role])
    kept = [title for title in request.attributes if title in rows.readers]
    return columns | {
        "attributes": {title: cells.values_of(rows.readers[title]()) for title in kept}
    }


def read_image_table(probe: Probe, request: Request) -> tuple[list[str], np.ndarray]:
    """The names of the images that a table lists, and their heights and widths."""
    frame = open_table(
        probe, "images", request._replace(options=request.options._replace(columns=None))
    )
    found = roles.find_roles(list(frame.readers), None, frame.locate.source)
    described = _images(frame, found, False, request)[0]
    if described["sizes"] is None:
        raise InputError(f"{frame.locate.source} must have the columns file_name, width and height")
    return list(map(str, described["file_names"] or described["image_ids"])), described["sizes"]
