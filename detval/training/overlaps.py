"""Every overlap of an evaluation, which matching itself never needs."""

from itertools import product
from typing import Any

import numpy as np

from detval._kernels.cell_tables import overlap_tables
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
    both = found_spans[:, 1] > found_spans[:, 0]
    tables = overlap_tables(geometry, cells.rows, truth_spans[both], found, found_spans[both])
    places = scene.truths.classes[cells.rows[truth_spans[both, 0]]].tolist()
    for image, place, table in zip(cells.images[both].tolist(), places, tables, strict=True):
        matrices[image, classes[place]] = table
    return matrices
