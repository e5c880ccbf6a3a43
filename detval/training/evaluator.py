"""Evaluation batch by batch."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from detval.core.box_formats import parse_box_format
from detval.core.ids import Ids
from detval.errors import Findings, InputError, emit_warnings
from detval.evaluation import read_and_score, request_for
from detval.io import read_ground_truth
from detval.io.class_names import read_names
from detval.options import make_settings
from detval.protocols import LIGHT_FIELDS
from detval.result import Result
from detval.training import distributed, migration
from detval.training.batches import Batch
from detval.training.collection import Collection
from detval.training.labels import ClassNames, with_labels_checked
from detval.training.reading import read_batch
from detval.training.scoring import score
from detval.utils.caching import cached_property
from detval.utils.parallel import thread_count
from detval.utils.text import show


class Evaluator:
    """Collects a model's predictions and scores them as `detval.evaluate` would.

    Args:
        ground_truth: what `load_ground_truth` takes or returns. Without it, `update` takes targets.
        box_format: how the boxes given to `update` are written.
        target_box_format: how the targets' boxes are written, if not as `box_format` says.
        names: the class of each label: a list that counts from 0, a mapping from labels, a names
            file or a data.yaml. Beside a ground truth, predictions join its categories by these.
        threads, options: those of `detval.evaluate`.

    >>> Evaluator("examples/gt.json", box_format="xyxy", max_dets=300)
    <...Evaluator...>
    >>> Evaluator(box_format="xyxy", target_box_format="cxcywh-normalised", names=["cat", "dog"])
    <...Evaluator...>
    """

    def __init__(
        self,
        ground_truth: Any = None,
        *,
        box_format: str,
        target_box_format: str | None = None,
        names: Any = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        options["box_format"] = parse_box_format("box_format", box_format)
        if target_box_format is not None:
            target_box_format = parse_box_format("target_box_format", target_box_format)
            # A geometry may refuse a format.
            make_settings("Evaluator", **options | {"box_format": target_box_format})
        is_shared = target_box_format == options["box_format"]
        self._target_format = None if is_shared else target_box_format
        self._names = None if names is None else ClassNames(read_names(names))
        self._settings, self._threads = make_settings("Evaluator", **options), threads
        self._collection, self._loading = Collection(), Findings(trusting=True)
        request = request_for(self._settings, thread_count(threads), self._loading)
        request = request._replace(optional=request.optional + LIGHT_FIELDS)
        self._ground_truth = None
        if ground_truth is not None:
            self._ground_truth = read_ground_truth(ground_truth, request)
            if self._names is not None:
                self._ground_truth = self._names.beside(self._ground_truth, self._settings)
            # A broken file should stop the run now, not after its first epoch.
            read_and_score(self._ground_truth, [], self._settings, threads, Findings(trusting=True))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migration.upgraded(state))

    def update(self, predictions: Any, targets: Any = None, *, columns: Any = None) -> None:
        """Keeps a copy of a batch: one dict an image, of lists, arrays or tensors.

        `predictions` have `boxes`, `scores` and `labels`, and `targets` `boxes` and `labels`.
        Either may have `image_id`, `masks` and `keypoints`, and targets `iscrowd` and `area`.
        Labels are numbers or names. An image may also be a `supervision.Detections`, or the
        target of a Hugging Face image processor. Beside a ground truth, only the targets'
        `image_id` is read. Both sides may instead be data frames, as `evaluate` takes them, with
        its `columns`. A batch that raises `InputError` leaves nothing behind.

        >>> image = {"boxes": [[0, 0, 40, 30]], "labels": [1], "scores": [0.9]}
        >>> Evaluator(box_format="xyxy").update([image], [image])
        """
        settings, file = self._settings, self._ground_truth
        batch = read_batch(predictions, targets, settings, file, columns, self._target_format)
        self._collection.add(with_labels_checked(batch, self._names, file, settings))

    def compute(self, *, sync: bool = True, group: Any = None) -> Result:
        """The `Result` of the images so far, each once. More may be added afterwards.

        Under torch.distributed every rank of `group` (by default, all) must call this, and gets
        the result for the images of all. `sync=False` scores this process's own.

        >>> evaluator = Evaluator("examples/gt.json", box_format="xyxy")
        >>> evaluator.update([{"image_id": 1, "boxes": [], "labels": [], "scores": []}])
        >>> evaluator.compute().image_count
        1
        """
        batch, ids, findings = (self._with_other_ranks(group) if sync else self)._images()
        file, names = self._ground_truth, None if self._names is None else self._names.by_label
        result = score(batch, ids, file, self._settings, self._threads, findings, names)
        emit_warnings(result.warnings)
        return result

    def reset(self) -> None:
        """Forgets the images. The options and the ground truth stay.

        >>> Evaluator(box_format="xyxy").reset()
        """
        self._collection = Collection()

    def merge(self, *others: "Evaluator") -> "Evaluator":
        """Adds the images of `others` with the same options and ground truth. Returns this one.

        >>> first, second = Evaluator(box_format="xyxy"), Evaluator(box_format="xyxy")
        >>> first.merge(second) is first
        True
        """
        for other in others:
            if not isinstance(other, Evaluator):
                raise InputError(f"merge takes Evaluators, one an argument, not {show(other)}")
            _check_alike(self._setup, other._setup, "the evaluators")
        self._collection.merge([other._collection for other in others])
        return self

    def __copy__(self) -> "Evaluator":
        twin = self._holding(Collection())
        twin._collection.merge([self._collection])
        return twin

    def _holding(self, collection: Collection) -> "Evaluator":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _collection=collection)
        return twin

    def _images(self) -> tuple[Batch, Ids, Findings]:
        findings = Findings(trusting=True, found=list(self._loading.found))
        empty = read_batch([], [], self._settings, self._ground_truth, None, self._target_format)
        batch, ids = self._collection.distinct_images(empty, findings, thread_count(self._threads))
        return batch, ids, findings

    def _with_other_ranks(
        self, group: Any, gather: Any = None, own: Callable[[], Collection] | None = None
    ) -> "Evaluator":
        """After the one exchange, every rank holds the same and so fails or succeeds alike."""
        if gather is None and not distributed.has_other_ranks(group):
            return self
        shares = distributed.exchange(
            lambda: (self._setup, (own() if own else self._collection).packed()),
            gather or partial(distributed.all_gather, group=group),
        )
        for rank, (setup, _) in enumerate(shares):
            _check_alike(shares[0][0], setup, f"the evaluators of ranks 0 and {rank}")
        return self._holding(Collection.of_ranks([collection for _, collection in shares]))

    @cached_property
    def _setup(self) -> dict[str, Any]:
        checksum = None
        if (file := self._ground_truth) is not None:
            images, classes = file.images.ids, file.categories.ids
            checksum = zlib.crc32(repr((images.tolist(), classes.tolist())).encode())
            indices = images.find(file.image_ids), classes.find(file.category_ids)
            for column in (*indices, file.boxes):
                checksum = zlib.crc32(column.tobytes(), checksum)
        return {
            **self._settings.options,
            "target_box_format": self._target_format,
            "names": self._names and self._names.by_label,
            "ground truth": checksum,
        }


def _check_alike(setup: dict[str, Any], other: dict[str, Any], owners: str) -> None:
    if differences := [name for name, value in setup.items() if other[name] != value]:
        raise InputError(f"{owners} differ in {', '.join(differences)}; create them alike")
