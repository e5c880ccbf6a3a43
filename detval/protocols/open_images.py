"""The Open Images challenge: a hierarchy of classes, image-level labels and group-of boxes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue
from detval.core.annotations import Categories, rows_in
from detval.core.dataset import Dataset, Listings
from detval.core.ids import Id, Ids
from detval.core.repeats import fingerprints
from detval.core.summary import Row, recall_rows, rows_at_thresholds
from detval.errors import Findings, InputError
from detval.io.catalogues import with_more_images
from detval.io.columns import GroundTruth
from detval.protocols import federated
from detval.protocols.federated import NEGATIVE
from detval.protocols.rules import Inputs, Preparation, Protocol, Selection
from detval.protocols.voc import VOC
from detval.settings import Option, Settings
from detval.utils.text import show
from detval.utils.validation import as_list, numbers

_POSITIVE = "pos_category_ids"
_MOST_RELATIVES = 1_000  # of one class, as its ancestors


def _hierarchy(name: str, given: Any) -> Any:
    from detval.io.open_images import read_hierarchy

    return read_hierarchy(name, given)


def _image_labels(name: str, given: Any) -> Any:
    from detval.io.open_images import read_image_labels

    return read_image_labels(name, given)


def _group_weight(name: str, given: Any) -> int:
    if (weight := numbers(name, given, 1)[0]) not in (0, 1):
        raise InputError(f"{name} must be 1, or 0 to ignore the groups, not {show(given)}")
    return int(weight)


def _with_labels(inputs: Inputs, findings: Findings) -> Inputs:
    """The lists of each image's verified classes, from the option or from the images' fields."""
    objects, labels = inputs.ground_truth, inputs.settings.image_labels
    objects.require([NEGATIVE], findings)
    lists = [
        [] if own is None else as_list(own) for own in objects.images.attributes.get(_POSITIVE, ())
    ]
    owners = objects.images.ids.take(np.arange(len(lists)).repeat(list(map(len, lists))))
    try:
        listings = {_POSITIVE: (owners, Ids.of(chain.from_iterable(lists)))}
    except BadValue as problem:
        raise InputError(f"{objects.source}: each of {_POSITIVE} {problem}") from None
    listings[NEGATIVE] = objects.listings.get(NEGATIVE, (Ids.of([]), Ids.of([])))
    if labels is not None:
        return _with_verified(inputs, {_POSITIVE: labels.positive, NEGATIVE: labels.negative})
    if not (lists or objects.images.any_has(NEGATIVE)):
        listings = {}
        findings.warn(
            "image labels",
            f"{objects.source} has no image-level labels, so every class counts as checked in "
            "every image; for the challenge's number, pass image_labels",
            ("image_labels", None),
        )
    return inputs._replace(ground_truth=replace(objects, listings=listings))


def _by_id_or_name(labels: Ids, categories: Categories) -> Ids:
    distinct, own = labels.unique(), categories.ids.tolist()
    by_name = {name: own[at] for at, name in enumerate(categories.names) if name}
    pairs = zip(distinct.tolist(), categories.ids.find(distinct).tolist(), strict=True)
    ids = Ids.of(by_name.get(str(label), label) if at < 0 else label for label, at in pairs)
    return ids.take(distinct.find(labels))


def _with_verified(inputs: Inputs, listings: Listings) -> Inputs:
    """A table of boxes lacks the images and classes that have only such labels."""
    objects, detections, _ = inputs
    listings = {
        k: (at, _by_id_or_name(own, objects.categories)) for k, (at, own) in listings.items()
    }
    images, classes = (
        one.joined(other).unique() for one, other in zip(*listings.values(), strict=True)
    )
    for noun, own, listed in (
        ("images", images, objects.images),
        ("classes", classes, objects.categories),
    ):
        if len(own) and len(listed.ids) and listed.ids.find(own).max() < 0:
            problem = f"has none of the {noun} of {objects.source}, only {show(own.tolist()[:7])}"
            raise InputError(f"image_labels {problem}")
    objects = replace(objects, listings=listings)
    if not objects.conventions.lists_all_images:
        is_new = (objects.images.ids.find(images) < 0) & (
            detections.image_ids.unique().find(images) >= 0
        )
        extra = images.take(is_new).tolist()
        objects = replace(
            objects, images=with_more_images(objects.images, extra, [""] * len(extra))
        )
    predicted = classes.take(detections.category_ids.unique().find(classes) >= 0)
    return _with_classes(inputs._replace(ground_truth=objects), predicted)


def _ancestors(objects: GroundTruth, settings: Settings) -> dict[Id, set[Id]]:
    parents = defaultdict(set)
    stated = objects.categories.attributes.get("parents", ())
    own = zip(objects.categories.ids.tolist(), stated, strict=False)
    pairs = [(child, one) for child, listed in own if listed is not None for one in as_list(listed)]
    pairs = pairs if settings.hierarchy is None else settings.hierarchy
    if odd := [parent for _, parent in pairs if not isinstance(parent, int | str)]:
        raise InputError(f"{objects.source}: parents must be ids or names, not {show(odd[0])}")
    ids = _by_id_or_name(Ids.of(chain.from_iterable(pairs)), objects.categories).tolist()
    for child, parent in zip(ids[::2], ids[1::2], strict=True):
        parents[child].add(parent)
    ancestors = {}
    for child in list(parents):
        found, pending = set[Id](), [child]
        while pending:
            pending += (new := parents[pending.pop()] - found)
            found |= new
            if child in found or len(found) > _MOST_RELATIVES:
                problem = f"more than the limit of {_MOST_RELATIVES:,} ancestors, or is its own"
                raise InputError(f"the class {show(child)} has {problem}")
        ancestors[child] = found
    return ancestors


def _spread(labels: Ids, relatives: Mapping[Id, Any], listed: Ids) -> tuple[np.ndarray, Ids]:
    """A row and a class for each relative of each row's class."""
    keys = listed.find(Ids.of(relatives)).tolist()
    lists: list[Any] = [[] for _ in range(len(listed) + 1)]
    for key, own in zip(keys, relatives.values(), strict=True):
        lists[key] = sorted(listed.find(Ids.of(own)).tolist())
    ends, classes = np.cumsum([0, *map(len, lists)]), listed.find(labels) % len(lists)
    others = np.fromiter(chain.from_iterable(lists), np.int64)
    rows = np.arange(len(classes)).repeat(np.diff(ends)[classes])
    return rows, listed.take(others[rows_in(ends[classes], ends[classes + 1])])


def _with_classes(inputs: Inputs, wanted: Ids) -> Inputs:
    """Those that have no boxes of their own. A model that counts the classes does not know them."""
    objects, detections, settings = inputs
    categories = objects.categories
    if not (extra := wanted.take(categories.ids.find(wanted) < 0).tolist()):
        return inputs
    if isinstance(way := settings.label_map, str):
        numbered = enumerate(categories.ids.tolist(), way.endswith("1"))
        settings = settings.changed(label_map={int(label): id_ for label, id_ in numbered})
    ids, order, _ = Ids.of([*categories.ids.tolist(), *extra]).distinct()
    names = [*categories.names, *(one if isinstance(one, str) else "" for one in extra)]
    attributes = {
        key: np.append(column, [None] * len(extra))[order]
        for key, column in categories.attributes.items()
    } | {"name": np.array(names, object)[order]}
    return Inputs(replace(objects, categories=Categories(ids, attributes)), detections, settings)


def _along_the_hierarchy(inputs: Inputs, findings: Findings) -> Inputs:
    objects = inputs.ground_truth
    if not (len(objects.categories.ids) and (ancestors := _ancestors(objects, inputs.settings))):
        return inputs
    if objects.categories.ids.find(Ids.of(ancestors)).max() < 0:
        raise InputError(
            f"hierarchy has none of the classes of {objects.source}: {show(list(ancestors))}"
        )
    descendants = defaultdict(set)
    for child, own in ancestors.items():
        for ancestor in own:
            descendants[ancestor].add(child)
    inputs = _with_classes(inputs, Ids.of({**ancestors, **descendants}))
    categories, listings = inputs.ground_truth.categories, {}
    for name, (images, labels) in objects.listings.items():
        rows, others = _spread(
            labels, descendants if name == NEGATIVE else ancestors, categories.ids
        )
        listings[name] = images.take(np.append(np.arange(len(images)), rows)), labels.joined(others)
    rows, labels = _spread(objects.category_ids, ancestors, categories.ids)
    is_new = ~_are_there(objects, rows, categories.ids.find(labels), categories.ids)
    rows = np.append(np.arange(len(objects)), rows[is_new])
    # Each copy follows its original, which decides between two groups that hold a detection.
    rows, labels = rows[order := np.argsort(rows, kind="stable")], labels.take(is_new)
    expanded = replace(
        objects.take(rows), category_ids=objects.category_ids.joined(labels).take(order),
        categories=categories, listings=listings, locator=partial(_locate, objects, rows),
    )  # fmt: skip
    return inputs._replace(ground_truth=expanded)


def _locate(objects: GroundTruth, rows: np.ndarray, row: int) -> str:
    return objects.locate(rows[row])


def _are_there(
    objects: GroundTruth, rows: np.ndarray, classes: np.ndarray, listed: Ids
) -> np.ndarray:
    """The challenge also publishes its boxes with these copies made."""

    def keys(rows: Any, classes: np.ndarray) -> np.ndarray:
        columns = objects.image_ids.keys[rows], classes, *objects.boxes[rows].T
        return fingerprints(list(map(np.ascontiguousarray, columns)))

    return np.isin(keys(rows, classes), keys(slice(None), listed.find(objects.category_ids)))


def _verified(
    dataset: Dataset, ground_truth: GroundTruth, _: Settings, threads: int, findings: Findings
) -> Dataset:
    if not (listings := ground_truth.listings):
        own = dataset.detections
        images = np.where(own.areas > 0, own.images, np.int32(-1))
        return replace(dataset, detections=replace(own, images=images))
    return federated.keep_checked(replace(dataset, listings=listings), tuple(listings), threads)


def _rows(settings: Settings) -> list[Row]:
    return rows_at_thresholds(settings, "AP", "mAP") + recall_rows(settings)


OPEN_IMAGES: Protocol = replace(
    VOC, name="openimages", only=("bbox",), max_dets=(10_000,), ignored_fields=(), crowds="groups",
    counts_pixels=False, rows=_rows, fields=("is_group_of", _POSITIVE),
    image_lists=(NEGATIVE, _POSITIVE), needs_image_lists=False,
    refused=("area_ranges", "class_agnostic", "inclusive_pixels"),
    preparations=(
        Preparation(None, _with_labels),
        Preparation("An object also counts for its class's ancestors", _along_the_hierarchy),
    ),
    selections=(Selection(federated.WORDS, _verified),),
    options=(
        Option("hierarchy", "the challenge's JSON of classes; by default the categories' parents",
               _hierarchy, None, "FILE"),
        Option("image_labels", "the challenge's CSV of verified labels; by default the images' "
               f"{_POSITIVE} and {NEGATIVE}", _image_labels, None, "FILE"),
        Option("group_weight", "what a group-of box counts as: 1 object, or 0", _group_weight, 1,
               "N"),
    ),
)  # fmt: skip
