"""Notes on a data set's health. None of them makes a score wrong."""

from collections import Counter

import numpy as np

from detval._kernels.table import NO_KEY
from detval.core.dataset import Dataset
from detval.core.ids import Ids
from detval.core.repeats import repeated_rows
from detval.errors import Findings
from detval.geometry import Geometry
from detval.io.columns import GroundTruth
from detval.utils.text import counted, show

_EDGE_TOLERANCE = 1.0  # pixels, for rounding and for boxes that include both ends


def note_health(
    objects: GroundTruth, dataset: Dataset, geometry: Geometry, findings: Findings
) -> None:
    instances = dataset.objects
    rows = np.flatnonzero(instances.in_scope() & objects.has("bbox"))
    x, y, width, height = objects.boxes[rows].T
    image_height, image_width = dataset.images.sizes[instances.images[rows]].T
    areas = objects.areas[rows]

    def note(kind: str, faulty: np.ndarray, problem: str) -> None:
        if len(faulty):
            row = faulty[0]
            findings.note(
                kind,
                f"{objects.locate(row)} {problem}: bbox {objects.boxes[row].tolist()}, area "
                f"{instances.areas[row]:g} ({counted(len(faulty), 'annotation')})",
            )

    with np.errstate(over="ignore", invalid="ignore"):
        too_large = areas > 1.5 * (width + 1) * (height + 1)
        far = too_large | (areas > 0) & (areas < 0.01 * width * height) & ~instances.crowd[rows]
        outside = (
            (np.minimum(x, y) < -_EDGE_TOLERANCE)
            | (image_width > 0) & (x + width > image_width + _EDGE_TOLERANCE)
            | (image_height > 0) & (y + height > image_height + _EDGE_TOLERANCE)
        )
    note("far area", rows[far], "has an area far from its box's")
    note("degenerate box", rows[(width == 0) | (height == 0)], "has a degenerate box, of no size")
    note("box outside image", rows[outside], "reaches outside its image")
    repeats = repeated_rows(instances, rows, geometry)
    note("duplicate box", repeats, "is a duplicate of an earlier annotation")
    _note_catalogues(objects, dataset, findings)


def _note_catalogues(objects: GroundTruth, dataset: Dataset, findings: Findings) -> None:
    classes, labels = dataset.objects.classes, dataset.categories.labels()
    uses = np.bincount(classes[classes >= 0], minlength=dataset.class_count)
    if unused := [labels[index] for index in np.flatnonzero(uses == 0)]:
        findings.note(
            "unused category",
            f"{objects.source} has {counted(len(unused), 'unused category')}, with no annotations "
            f"and so no AP: {show(unused)}",
        )
    own = Ids(np.empty(0, np.int64)) if objects.ids is None else objects.ids
    for kind, values in {
        "annotation id": own.take(own.keys != NO_KEY).tolist(),
        "category name": filter(None, dataset.categories.names),
        "file name": filter(None, dataset.images.file_names()),
    }.items():
        if repeats := [value for value, count in Counter(values).items() if count > 1]:
            findings.note(
                f"repeated {kind}",
                f"{objects.source} repeats {counted(len(repeats), kind)}: {show(repeats)}; detval "
                "keeps the records apart, but other tools may not",
            )
