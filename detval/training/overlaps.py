"""Every overlap of an evaluation, which matching itself never needs."""

from itertools import product
from typing import Any

import numpy as np

from detval._kernels.cell_tables import overlap_tables
from detval.core.dataset import spans
from detval.core.matching import Matches


def overlap_matrices(matches: Matches) -> dict[tuple[int, Any], Any]:
    """By the image's place and the class: [detections by score, objects], or [] if either lacks."""
    dataset, cells, ranking = matches.dataset, matches.cells, matches.ranking
    classes = dataset.categories.ids.tolist()
    matrices: dict[tuple[int, Any], Any] = {
        key: [] for key in product(range(dataset.image_count), classes)
    }
    gt_spans, detection_spans = spans(cells.starts), ranking.cell_spans.copy()
    detection_spans[:, 1] = np.minimum(
        detection_spans[:, 1], detection_spans[:, 0] + matches.settings.max_dets[-1]
    )
    geometry, detections = dataset.geometry(matches.settings), ranking.rows[ranking.by_cell]
    both = detection_spans[:, 1] > detection_spans[:, 0]
    tables = overlap_tables(geometry, cells.rows, gt_spans[both], detections, detection_spans[both])
    indices = dataset.objects.classes[cells.rows[gt_spans[both, 0]]].tolist()
    for image, index, table in zip(cells.images[both].tolist(), indices, tables, strict=True):
        matrices[image, classes[index]] = table
    return matrices
