"""Notes on a data set's health. None of them makes a score wrong."""

from collections import Counter

import numpy as np

from detval._kernels.table import HAS_BOX, NO_KEY
from detval.data import GroundTruth
from detval.errors import Findings, counted, show
from detval.inputs.surprises import repeated_rows
from detval.scene import Scene

_EDGE_TOLERANCE = 1.0  # pixels, for rounding and for boxes that include both ends


def note_health(truth: GroundTruth, scene: Scene, findings: Findings) -> None:
    side = scene.truths
    rows = np.flatnonzero(side.in_scope() & (truth.flags & HAS_BOX != 0))
    x, y, width, height = truth.boxes[rows].T
    image_height, image_width = scene.images.sizes[side.images[rows]].T
    areas = truth.areas[rows]

    def note(kind: str, faulty: np.ndarray, problem: str) -> None:
        if len(faulty):
            row = faulty[0]
            findings.note(
                kind,
                f"{truth.place(row)} {problem}: bbox {truth.boxes[row].tolist()}, area "
                f"{side.areas[row]:g} ({counted(len(faulty), 'annotation')})",
            )

    with np.errstate(over="ignore", invalid="ignore"):
        too_large = areas > 1.5 * (width + 1) * (height + 1)
        far = too_large | (areas > 0) & (areas < 0.01 * width * height) & ~side.crowd[rows]
        outside = (
            (np.minimum(x, y) < -_EDGE_TOLERANCE)
            | (image_width > 0) & (x + width > image_width + _EDGE_TOLERANCE)
            | (image_height > 0) & (y + height > image_height + _EDGE_TOLERANCE)
        )
    note("far area", rows[far], "has an area far from its box's")
    note("degenerate box", rows[(width == 0) | (height == 0)], "has a degenerate box, of no size")
    note("box outside image", rows[outside], "reaches outside its image")
    note("duplicate box", repeated_rows(side, rows), "is a duplicate of an earlier annotation")
    _note_catalogues(truth, scene, findings)


def _note_catalogues(truth: GroundTruth, scene: Scene, findings: Findings) -> None:
    classes, labels = scene.truths.classes, scene.categories.labels()
    uses = np.bincount(classes[classes >= 0], minlength=scene.class_count)
    if unused := [labels[index] for index in np.flatnonzero(uses == 0)]:
        findings.note(
            "unused category",
            f"{truth.source} has {counted(len(unused), 'unused category')}, with no annotations "
            f"and so no AP: {show(unused)}",
        )
    assert truth.ids is not None
    for kind, values in {
        "annotation id": truth.ids.take(truth.ids.keys != NO_KEY).tolist(),
        "category name": filter(None, scene.categories.names),
        "file name": filter(None, scene.images.file_names()),
    }.items():
        if repeats := [value for value, count in Counter(values).items() if count > 1]:
            findings.note(
                f"repeated {kind}",
                f"{truth.source} repeats {counted(len(repeats), kind)}: {show(repeats)}; detval "
                "keeps the records apart, but other tools may not",
            )
