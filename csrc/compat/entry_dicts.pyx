"""The dicts of pycocotools' `evalImgs`, of which a run over COCO makes a quarter of a million."""

from libc.stdint cimport int64_t

from .untracked cimport untracked

import numpy as np

# gtIgnore is float64 where it is empty, and NumPy's default integer elsewhere.
NO_OBJECTS = np.empty(0)


def fill_entries(
    dict entries,
    const int64_t[::1] slots,
    list images,
    list classes,
    const int64_t[::1] detection_starts,
    const int64_t[::1] gt_starts,
    dict tables,
):
    """Files each cell's entry by its slot. `tables` is an entry with all cells side by side."""
    cdef list detection_ids = tables["dtIds"], scores = tables["dtScores"]
    cdef list gt_ids = tables["gtIds"]
    cdef Py_ssize_t cell, start, stop
    cdef dict entry, blank = tables.copy()
    every = slice(None)
    detection_matches, detection_ignored = tables["dtMatches"], tables["dtIgnore"]
    gt_matches, gt_ignored = tables["gtMatches"], tables["gtIgnore"]
    blank.update(gtMatches=gt_matches[:, :0], gtIgnore=NO_OBJECTS)
    for cell in range(slots.shape[0]):
        entry = blank.copy()
        entry["image_id"], entry["category_id"] = images[cell], classes[cell]
        start, stop = detection_starts[cell], detection_starts[cell + 1]
        columns = every, slice(start, stop)
        entry["dtIds"] = untracked(detection_ids[start:stop])
        entry["dtScores"] = untracked(scores[start:stop])
        entry["dtMatches"] = detection_matches[columns]
        entry["dtIgnore"] = detection_ignored[columns]
        start, stop = gt_starts[cell], gt_starts[cell + 1]
        entry["gtIds"] = untracked(gt_ids[start:stop])
        if start < stop:
            entry["gtMatches"] = gt_matches[every, start:stop]
            entry["gtIgnore"] = gt_ignored[start:stop]
        entries[slots[cell]] = untracked(entry)
