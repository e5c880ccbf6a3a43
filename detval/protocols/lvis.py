"""LVIS, which is federated: an image counts only for the classes that it was checked for."""

from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels.table import FLAGS
from detval.core.dataset import Dataset
from detval.core.summary import Row, precision_rows, recall_rows, rows_by_size
from detval.errors import Findings
from detval.io.catalogues import IMAGE_LISTS
from detval.io.columns import GroundTruth
from detval.protocols import federated
from detval.protocols.limits import PER_CLASS, PER_IMAGE, require_one_limit
from detval.protocols.rules import Inputs, Preparation, Protocol, Selection
from detval.settings import NO_LIMIT, Option, Settings
from detval.utils.text import more_like_it, show
from detval.utils.validation import whole_number

_FREQUENCIES = {"r": "rare", "c": "common", "f": "frequent"}


def _rows(settings: Settings) -> list[Row]:
    rows = precision_rows(settings)
    rows += [
        rows[0]._replace(key=f"AP{letter}", label=f"AP {word}", among=("frequency", letter))
        for letter, word in _FREQUENCIES.items()
    ]
    return rows + recall_rows(settings) + rows_by_size(settings, "AR")


def _select(
    dataset: Dataset, ground_truth: GroundTruth, _: Settings, threads: int, findings: Findings
) -> Dataset:
    _check_fields(ground_truth, findings)
    objects = dataset.objects
    objects = replace(objects, images=np.where(objects.areas > 0, objects.images, np.int32(-1)))
    dataset = replace(dataset, objects=objects, listings=ground_truth.listings)
    return federated.keep_checked(dataset, (federated.NEGATIVE,), threads)


def _without_boxes(inputs: Inputs, findings: Findings) -> Inputs:
    own = inputs.detections
    if inputs.settings.geometry.field != "segmentation":
        return inputs
    flags, boxes = own.flags & ~np.uint16(FLAGS["bbox"]), np.full(own.boxes.shape, np.nan)
    return inputs._replace(detections=replace(own, flags=flags, boxes=boxes))


def _per_class(name: str, given: Any) -> int:
    return whole_number(name, int(given) if str(given).isdecimal() else given, 1)


def _check_fields(ground_truth: GroundTruth, findings: Findings) -> None:
    ground_truth.require(IMAGE_LISTS, findings)
    source, images, categories = ground_truth.source, ground_truth.images, ground_truth.categories
    for name in IMAGE_LISTS:
        if len(rows := np.flatnonzero(~images.has(name))):
            findings.refuse(
                "lvis fields",
                f"{source}: image {show(images.ids.at(rows[0]))}{more_like_it(len(rows))} has no "
                f"{name}, which protocol='lvis' needs; add the list, or use protocol='coco'",
            )
    letters = categories.attribute("frequency").tolist()
    if odd := [index for index, letter in enumerate(letters) if letter not in _FREQUENCIES]:
        findings.warn(
            "lvis fields",
            f"{source}: category {show(categories.ids.at(odd[0]))}{more_like_it(len(odd))} has "
            f"frequency {show(letters[odd[0]])}, not 'r', 'c' or 'f', so it is left out of APr, "
            "APc and APf",
        )


_FEDERATED = Selection(federated.WORDS, _select)
LVIS = Protocol(
    "lvis", max_dets=(300,), ignored_fields=("ignore",), crowds="ordinary", image_lists=IMAGE_LISTS,
    selections=(PER_IMAGE, _FEDERATED), rows=_rows, refused=("class_agnostic",),
    check=require_one_limit,
)  # fmt: skip
# Dave et al. (2021)
LVIS_FIXED = replace(
    LVIS, name="lvis-fixed", max_dets=(NO_LIMIT,), selections=(PER_CLASS, _FEDERATED),
    preparations=(Preparation("A mask's own area sets its size class", _without_boxes),),
    refused=("class_agnostic", "max_dets"),
    options=(
        Option("max_dets_per_class", "the most detections of a class that count in the whole set",
               _per_class, 10_000, "N"),
    ),
)  # fmt: skip
