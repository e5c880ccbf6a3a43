"""Spots detections that fit other images better than those that their image_id names."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from detval.core.annotations import Images
from detval.core.ids import loosely
from detval.core.names import stem_of
from detval.diagnostics.case import Case, box_kernel
from detval.diagnostics.evidence import Verdict, by_chance, matches_by_level, merit, weigh
from detval.join.sample import OVERWHELMING, TIGHT
from detval.utils.text import counted, show

_NUMBER = re.compile(r"\d{1,18}", re.ASCII)
_NUDGE = 0.12  # of a box's size: no longer an exact match, but still a likely box
_WAY_OUT = "give each detection the id that the ground truth has for its image, or the file_name"


def check_image_ids(case: Case) -> bool:
    return _check_constant_id(case) or _check_numberings(case)


def moved_on(images: np.ndarray, shift: int) -> np.ndarray:
    """Each of these image indices replaced with a later one among them."""
    distinct, indices = np.unique(images, return_inverse=True)
    return np.roll(distinct, shift)[indices]


def _check_numberings(case: Case) -> bool:
    sampler, own = case.sampler, case.dataset.detections.images[case.rows]
    ids = [loosely(id_ or 0) for id_ in case.detections.image_ids.take(case.rows).tolist()]
    tried = []
    for words, index_of in _numberings(case.dataset.images):
        images = np.array([index_of.get(id_, -1) for id_ in ids], np.int32)
        if (moved := (images >= 0) & (images != own)).any():
            tried.append(
                (sampler.pairs(case.rows[moved], images[moved]), words, moved, images[moved])
            )
    if not tried:
        return False
    pairs, words, moved, images = max(tried, key=lambda one: merit(one[0]))
    rows = case.rows[moved]
    chance = by_chance(
        lambda n: sampler.pairs(rows, moved_on(images, n)), len(set(images.tolist()))
    )
    now, reachable = sampler.pairs(rows), min(len(rows), sampler.objects_on(images))
    verdict = weigh(matches_by_level(now), matches_by_level(pairs), chance, len(rows), reachable)
    if verdict is not None:
        reading = f"if image_id is taken for {words}; {_WAY_OUT}"
        verdict.report(case.findings, "image ids", case.detections.source, reading)
    return verdict is not None


def _numberings(images: Images) -> Iterator[tuple[str, dict[Any, int]]]:
    """What an image_id might be instead, each with the images by that."""
    ids, indices = list(map(loosely, images.ids.tolist())), range(len(images.ids))
    orders = {"in order of id": list(indices)}
    if images.positions is not None:
        orders = {"in the ground truth's list": images.positions.argsort().tolist()} | orders
    if images.name_text:
        names = images.file_names()
        stems = list(map(stem_of, names))
        yield "the stem of the file_name", dict(zip(map(loosely, stems), indices, strict=True))
        numbers = (int((_NUMBER.findall(stem) or [-1])[-1]) for stem in stems)
        yield "the number in the file_name", dict(zip(numbers, indices, strict=True))
        orders["in order of file_name"] = sorted(indices, key=names.__getitem__)
    for words, order in orders.items():
        for first in (0, 1):
            yield (
                f"the image's position {words}, counted from {first}",
                dict(enumerate(order, first)),
            )
    for step in (1, -1):
        shifted = {id_ + step: index for index, id_ in enumerate(ids) if isinstance(id_, int)}
        yield f"the image's id {'plus' if step > 0 else 'minus'} 1", shifted


def _check_constant_id(case: Case) -> bool:
    """All on one image is right if the model saw only that, so they are tried on all the others."""
    dataset, geometry, rows = case.dataset, case.settings.geometry, case.rows
    images = dataset.detections.images
    if images[rows[0]] != images[rows[-1]] or (images != images[rows[0]]).any():
        return False
    others = case.sampler.objects[dataset.objects.images[case.sampler.objects] != images[rows[0]]]
    objects, boxes = dataset.objects.boxes[others], geometry.hulls(dataset.detections, rows)
    if geometry.field != "bbox" and (len(others) < 2_000 or np.isnan(objects).any()):
        objects = geometry.hulls(dataset.objects, others)
    numbers = np.arange(max(len(others), len(rows)), dtype=np.int32)

    def found(nudge: float) -> np.ndarray:
        nudged = boxes + nudge * np.pad(boxes[:, 2:], ((0, 0), (0, 2)))
        kernel = box_kernel(objects, nudged)
        spans = np.array([[[0, len(others)]], [[0, len(rows)]]], np.int64)
        pairs = kernel.pairs(numbers, spans[0], numbers, spans[1], TIGHT)
        return matches_by_level(pairs)[1:]

    then, now = found(0), matches_by_level(case.pairs)[1:]
    chance = np.maximum(found(_NUDGE), found(-_NUDGE))
    if (margins := then - OVERWHELMING * np.maximum(chance, now)).max() < 5:
        return False
    level = margins.argmax()
    Verdict(margins[level] >= 8, now[level], then[level], len(rows), True).report(
        case.findings, "image ids", case.detections.source,
        f"on other images: all {counted(len(images), 'detection')} have image_id "
        f"{show(case.detections.image_ids.at(rows[0]))}; {_WAY_OUT}",
    )  # fmt: skip
    return True
