"""Finds each detection's image in the ground truth: by file name, or else by id."""

import numpy as np

from detval._kernels.table import NO_KEY
from detval.core.dataset import UNKNOWN
from detval.core.ids import Ids
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth
from detval.join.names import AMBIGUOUS, PATHS, find_file_names, match_names, through
from detval.utils.text import more_like_it, show


def link_images(
    detections: Detections, ground_truth: GroundTruth, threads: int, findings: Findings
) -> np.ndarray:
    def by_name(ids: Ids, names: list[str]) -> np.ndarray:
        return match_names(names, listed.ids.find(ids), listed.file_names(), PATHS)

    own, listed, names = detections.images, ground_truth.images, None
    if detections.file_names is not None and listed.name_text:
        ids, names, entries = _named_images(detections.image_ids, detections.file_names)
        found = by_name(ids, names)
        # Records may name files that have nothing to do with the ground truth's, such as copies.
        if not (found[np.array(names) != ""] != UNKNOWN).any():
            names = None
    if names is None and own is not None and own.name_text and listed.name_text:
        names, entries = own.file_names(), own.ids.find(detections.image_ids, threads)
        found = by_name(own.ids, names)
    indices = through(found, entries) if names else listed.ids.find(detections.image_ids, threads)
    if indices.min(initial=0) >= 0:
        return indices
    if not names and listed.name_text:
        indices = _by_ids_that_are_names(detections, ground_truth, findings)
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
