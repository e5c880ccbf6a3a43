"""Finds each detection's image in the ground truth: by file name, or else by id."""

import re

import numpy as np

from detval._kernels.table import NO_KEY
from detval.core.dataset import UNKNOWN
from detval.core.ids import Id, Ids, loosely
from detval.core.names import (
    AMBIGUOUS,
    PATHS,
    distinct_stems,
    find_file_names,
    match_names,
    through,
)
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth
from detval.utils.text import counted, more_like_it, show


def _link(
    detections: Detections, ground_truth: GroundTruth, threads: int, findings: Findings
) -> tuple[np.ndarray, list[str] | None, np.ndarray]:
    """Each detection's image; and if they went by name, those names and each one's among them."""

    def by_name(ids: Ids, names: list[str]) -> np.ndarray:
        return match_names(names, listed.ids.find(ids), listed.file_names(), PATHS)

    own, listed, names, entries = detections.images, ground_truth.images, None, np.empty(0)
    if detections.file_names is not None and listed.name_text:
        ids, names, entries = _named_images(detections.image_ids, detections.file_names)
        found = by_name(ids, names)
        # Records may name files that have nothing to do with the ground truth's, such as copies.
        if not (found[np.array(names) != ""] != UNKNOWN).any():
            names = None
    if names is None and own is not None and own.name_text and listed.name_text:
        names, entries = own.file_names(), own.ids.find(detections.image_ids, threads)
        found = by_name(own.ids, names)
        # Files may be named after the images' ids.
        if detections.conventions.box_layout and not (found != UNKNOWN).any():
            names = None
    indices = through(found, entries) if names else listed.ids.find(detections.image_ids, threads)
    if not names and listed.name_text and indices.min(initial=0) < 0:
        indices = _by_ids_that_are_names(detections, ground_truth, findings)
    return indices, names, entries


def unknown_images(
    detections: Detections, ground_truth: GroundTruth
) -> tuple[list[Id], list[str], int]:
    """An id and a name for each image that the ground truth lacks, and the others' count."""
    indices, names, entries = _link(detections, ground_truth, 1, Findings(keep_going=True))
    if not len(rows := detections.readable(indices == UNKNOWN)):
        return [], [], 0
    known = int(np.count_nonzero(np.bincount(indices[indices >= 0])))
    if names and (own := sorted({names[at] for at in set(entries[rows].tolist()) - {-1}} - {""})):
        return list(distinct_stems(own)), own, known
    ids = detections.image_ids.take(rows).unique().tolist()
    return ids, list(map(str, ids)), known


def require_same_split(
    ground_truth: GroundTruth, detections: Detections, names: list[str], findings: Findings
) -> bool:
    """`names` are of some of the detections' images. Returns whether they are another split's."""
    other_splits = ground_truth.conventions.other_splits
    stems = {loosely(stem) for stem in distinct_stems(names)}
    splits = {} if other_splits is None else other_splits()
    for split in sorted(splits, key=lambda split: len(splits[split])):
        if 2 * (count := len(stems & set(map(loosely, splits[split])))) > len(stems):
            findings.refuse(
                "unknown image",
                f"{detections.source} has {counted(count, 'image')} of the split {show(split)} of "
                f"{ground_truth.source}, such as {show(names[0])}, but another split is being "
                f"scored; pass split={show(split)}, or predict on the right images",
                ("split", split),
            )
            return True
    return False


def link_images(
    detections: Detections, ground_truth: GroundTruth, threads: int, findings: Findings
) -> np.ndarray:
    listed = ground_truth.images
    indices, names, entries = _link(detections, ground_truth, threads, findings)
    if indices.min(initial=0) >= 0:
        return indices
    if ground_truth.conventions.other_splits is not None:
        unknown = unknown_images(detections, ground_truth)[1]
        if require_same_split(ground_truth, detections, unknown, findings):
            return np.maximum(indices, UNKNOWN)
    for code, problem in ((UNKNOWN, "is not among the"), (AMBIGUOUS, "fits several")):
        if len(rows := detections.readable(indices == code)):
            row, owner = rows[0], ground_truth.source
            image = f"image_id {show(detections.image_ids.at(row))}"
            if names and entries[row] < 0:
                owner = "the results' own 'images'"
            elif names:
                image += f", file_name {show(names[entries[row]])}"
            hint = ", and that image_id is no index into the data set" * (
                detections.image_ids.at(row) == 0
            )
            if re.search(r"-[2-9]$", str(detections.image_ids.at(row))):
                hint = "; Ultralytics adds -2 to a stem that it has seen, so give each its own"
            findings.refuse(
                "unknown image",
                f"{detections.locate(row)}{more_like_it(len(rows))} has {image}, which {problem} "
                f"images of {owner} (ids {show(listed.ids.take(slice(7)).tolist())}); check that "
                f"both cover the same images and name them alike{hint}",
            )
    return np.maximum(indices, UNKNOWN)


def _by_ids_that_are_names(
    detections: Detections, ground_truth: GroundTruth, findings: Findings
) -> np.ndarray:
    """An image_id that is no id may be a file's name or stem."""
    ids, images = detections.image_ids.take(~detections.has("broken")), ground_truth.images
    ids = ids.take(ids.keys != NO_KEY).unique()
    by_id, by_name = images.ids.find(ids), find_file_names(ids, images)
    # A stray number is likelier a wrong id than a name, unless all the ids are names.
    if (by_name == UNKNOWN).any():
        by_name[[isinstance(id_, int) for id_ in ids.tolist()]] = UNKNOWN
    elif len(torn := np.flatnonzero((by_id >= 0) & (by_id != by_name))):
        findings.refuse(
            "unknown image",
            f"{detections.source}: each image_id is the stem of a file_name, and "
            f"{show(ids.at(int(by_id.argmin())))} is no id, but {show(ids.at(torn[0]))} is also "
            "another image's id; give each detection its image's id, or its file_name",
        )
        by_id[torn] = UNKNOWN
    return through(np.where(by_id >= 0, by_id, by_name), ids.find(detections.image_ids))


def _named_images(ids: Ids, file_names: Ids) -> tuple[Ids, list[str], np.ndarray]:
    """The distinct pairs of image id and file name, and each record's index among them."""
    changes = np.diff(ids.keys, prepend=ids.keys[:1] ^ 1) | np.diff(file_names.keys, prepend=0)
    starts = np.flatnonzero(changes)
    distinct: dict[tuple[int, int], int] = {}
    pairs = zip(ids.keys[starts].tolist(), file_names.keys[starts].tolist(), strict=True)
    entries = np.array([distinct.setdefault(pair, len(distinct)) for pair in pairs], np.int32)
    rows = starts[np.unique(entries, return_index=True)[1]]
    names = ["" if name is None else str(name) for name in file_names.take(rows).tolist()]
    return ids.take(rows), names, entries.repeat(np.diff(starts, append=len(ids)))
