"""The detector as a classifier of images: is the class there or not?"""

import numpy as np

from detval.analysis.outcomes import cells_with_objects
from detval.core.dataset import cell_keys
from detval.core.matching import Matches
from detval.metrics.ranked import Roc, count_at_thresholds


def image_roc(matches: Matches, index: int | None) -> Roc:
    """Each image is a case for the class, or for every class, scored by its top detection.

    One whose only objects of the class are ignored is left out, and so is one that LVIS has not
    checked for the class.
    """
    dataset, cells, ranking = matches.dataset, matches.cells, matches.ranking
    classes = [0, dataset.class_count] if index is None else [index, index + 1]
    start, stop = ranking.class_starts[classes]
    first_cell, end_cell = cells.class_cells[classes]
    bounds = cells.starts[first_cell : end_cell + 1]
    has_objects = cells_with_objects(matches, bounds)

    is_case, is_present = ranking.ranks[start:stop] == 0, np.zeros(stop - start, bool)
    tops, ends = ranking.cell_spans[first_cell:end_cell].T
    scored = ranking.by_cell[tops[tops < ends]] - start
    is_case[scored] = is_present[scored] = has_objects[tops < ends]
    thresholds, tp, fp = count_at_thresholds(
        is_present[is_case], matches.ranked_scores[start:stop][is_case]
    )

    if dataset.negatives:
        rows = cells.rows[bounds[:-1]]
        annotated = cell_keys(dataset.objects.images[rows], dataset.objects.classes[rows])
        negatives = len(np.setdiff1d(dataset.listed_cells(dataset.negatives, index), annotated))
    else:
        negatives = dataset.image_count * (classes[1] - classes[0]) - len(has_objects)
    return Roc.of(thresholds, tp, fp, int(np.count_nonzero(has_objects)), negatives)
