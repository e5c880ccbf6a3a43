"""Every overlap of an evaluation, which matching itself never needs."""

from itertools import product
from typing import Any

import numpy as np

from detval.matching import Matches
from detval.scene import spans


def overlap_matrices(matches: Matches) -> dict[tuple[int, Any], Any]:
    """By the image's place and the class: [detections by score, objects], or [] if either lacks."""
    scene, cells, ranking = matches.scene, matches.cells, matches.ranking
    classes = scene.categories.ids.tolist()
    matrices: dict[tuple[int, Any], Any] = {
        key: [] for key in product(range(scene.image_count), classes)
    }
    truth_spans, found_spans = spans(cells.starts), ranking.cell_spans.copy()
    found_spans[:, 1] = np.minimum(found_spans[:, 1], found_spans[:, 0] + matches.settings.caps[-1])
    geometry, found = scene.geometry(matches.settings), ranking.rows[ranking.by_cell]
    overlaps = geometry.pairs(cells.rows, truth_spans, found, found_spans, 0)["overlap"]
    heights, widths = np.diff(found_spans)[:, 0], np.diff(cells.starts)
    ends = np.cumsum(heights * widths)
    for cell in np.flatnonzero(heights):
        label = classes[scene.truths.classes[cells.rows[cells.starts[cell]]]]
        values = overlaps[ends[cell] - heights[cell] * widths[cell] : ends[cell]]
        matrices[int(cells.images[cell]), label] = values.reshape(heights[cell], widths[cell])
    return matrices
