"""What is kept of the images: arrays that are never changed, so they can be shared."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from detval._kernels.buffer import allocate
from detval._kernels.read_batches import concatenate_into
from detval._kernels.table import spans_of
from detval.core import mask_columns
from detval.core.annotations import Masks, rows_in
from detval.core.ids import Id, Ids
from detval.utils import parallel

FLAG_BITS = {"iscrowd": 8, "ignore": 16, "difficult": 32}  # as stored
NO_POINTS_BIT = 64  # its num_keypoints is 0

Listing = tuple[tuple[int, ...] | None, ...]  # an image's classes in each of the protocol's lists


class Rows(NamedTuple):
    """The predictions or the targets of some images, image after image."""

    counts: list[int]  # one an image
    labels: np.ndarray  # int64 [N]
    boxes: np.ndarray  # float32 or float64 [N, 4], as they were written; NaN where there is none
    values: np.ndarray  # float32 or float64 [N]: scores, or areas with NaN where there is none
    flags: np.ndarray | None  # targets only; int64 [N]: FLAG_BITS
    points: np.ndarray | None  # float64: poses [N, K, 2] as in `Points`, or rotated boxes [N, 9]
    masks: Masks | None
    box_types: tuple[Any, ...]  # the dtypes that the boxes came in
    all_boxed: bool
    label_names: tuple[Id, ...] = ()  # the labels are the keys of `Ids` with these
    is_rotated: bool = False  # they came with rotated boxes, scored or not
    box_format: str | None = None  # if it is not that of the settings
    numbering: tuple[tuple[int, str], ...] = ()  # the numbers that came with the label_names

    @property
    def category_ids(self) -> Ids:
        return Ids(self.labels, tuple(self.label_names))

    def take(self, images: list[int]) -> "Rows":
        starts, stops = self.spans()[images].T
        rows = rows_in(starts, stops)
        return self._replace(
            counts=(stops - starts).tolist(),
            labels=self.labels[rows],
            boxes=self.boxes.take(rows, axis=0),
            values=self.values[rows],
            flags=None if self.flags is None else self.flags[rows],
            points=None if self.points is None else self.points[rows],
            masks=None if self.masks is None else mask_columns.compact(self.masks.take(rows)),
        )

    def spans(self) -> np.ndarray:
        """[I, 2]: where each image's rows start and stop."""
        return spans_of(np.array(self.counts, np.int64))

    def contents(self, start: int, stop: int) -> bytes:
        """Equal for rows with equal values, whatever their types."""
        columns = (self.boxes, self.values, self.flags, self.points)
        labels = self.category_ids.take(slice(start, stop)).tolist()
        parts = [repr(labels).encode()] if labels else []
        parts += [
            # Adding 0 turns -0 into 0.
            (column[start:stop] + np.zeros(1, np.int64)).tobytes()
            for column in columns
            if column is not None
        ]
        if self.masks is not None:
            masks = mask_columns.compact(self.masks.take(slice(start, stop)))
            if masks.kinds.any():
                parts += [masks.sizes.tobytes(), masks.spans.tobytes(), masks.payload.tobytes()]
        return b"".join(parts)


class Batch(NamedTuple):
    ids: list[Id] | None  # None if the images came without
    predictions: Rows
    targets: Rows | None  # None beside a ground-truth file
    sizes: np.ndarray | None  # int32 [I, 2]: height and width, if the targets need them
    listings: list[Listing] | None
    # From tables, so other batches may have more of an image's rows. It has the ids of the
    # targets' images, each with its file's name.
    tabled: dict[Id, str] | None = None

    @property
    def is_partial(self) -> bool:
        return self.tabled is not None

    @property
    def image_count(self) -> int:
        return len(self.predictions.counts)

    def take(self, images: list[int]) -> "Batch":
        return Batch(
            None if self.ids is None else [self.ids[image] for image in images],
            self.predictions.take(images),
            None if self.targets is None else self.targets.take(images),
            None if self.sizes is None else self.sizes[images],
            None if self.listings is None else [self.listings[image] for image in images],
            self.tabled,
        )


class Contents:
    """Each image of a batch as bytes, by which images are compared."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._prediction_spans = batch.predictions.spans()
        self._target_spans = (batch.targets or batch.predictions).spans()

    def predictions(self, image: int) -> bytes:
        return self._batch.predictions.contents(*self._prediction_spans[image])

    def targets(self, image: int) -> tuple[bytes, Listing | None]:
        targets, listings = self._batch.targets, self._batch.listings
        return (
            b"" if targets is None else targets.contents(*self._target_spans[image]),
            None if listings is None else listings[image],
        )


def concatenate(batches: Sequence[Batch], threads: int = 1) -> Batch:
    """At least one batch, all read in one way. The values come out as float64."""
    ids, predictions, targets, sizes, listings, tabled = zip(*batches, strict=True)
    return Batch(
        None if ids[0] is None else list(chain.from_iterable(ids)),
        _concatenate_rows(predictions, threads),
        None if targets[0] is None else _concatenate_rows(targets, threads),
        None if sizes[0] is None else np.concatenate(sizes),
        None if listings[0] is None else list(chain.from_iterable(listings)),
        None if tabled[0] is None else {k: v for own in tabled for k, v in own.items()},
    )


def _concatenate_rows(pieces: Sequence[Rows], threads: int) -> Rows:
    (
        counts, labels, boxes, values, flags, points, masks, types, boxed, label_names, are_rotated,
        _, numberings,
    ) = zip(*pieces, strict=True)  # fmt: skip
    names = Ids.of(dict.fromkeys(chain.from_iterable(label_names)))
    if names.names:
        labels = tuple(piece.category_ids.with_names(names.names).keys for piece in pieces)
    return Rows(
        list(chain.from_iterable(counts)),
        _join(labels, np.int64, threads),
        _join(boxes, np.result_type(*{piece.dtype for piece in boxes}), threads),
        _join(values, np.float64, threads),
        None if flags[0] is None else np.concatenate(flags),
        None if points[0] is None else np.concatenate(points),
        join_masks(masks, list(map(len, labels))),
        tuple(set().union(*types)),
        all(boxed),
        names.names,
        any(are_rotated),
        next((piece for piece in pieces if len(piece.labels)), pieces[0]).box_format,
        tuple(set().union(*numberings)),
    )


def _join(pieces: Sequence[np.ndarray], dtype: Any, threads: int) -> np.ndarray:
    starts = np.cumsum([0, *map(len, pieces)])
    shape = (int(starts[-1]), *pieces[0].shape[1:])
    joined = allocate(math.prod(shape), dtype).reshape(shape)

    def copy(part: tuple[int, int]) -> None:
        concatenate_into(pieces[part[0] : part[1]], joined[starts[part[0]] : starts[part[1]]])

    threads = parallel.threads_for(joined.size // 8, threads)  # copying is that light
    parallel.run(copy, parallel.split_groups(starts, threads, threads), threads)
    return joined


def join_masks(pieces: Sequence[Masks | None], counts: Sequence[int]) -> Masks | None:
    """None stands for `count` rows without a mask."""
    if not any(pieces):
        return None
    return mask_columns.concatenate(
        [piece or mask_columns.absent(count) for piece, count in zip(pieces, counts, strict=True)]
    )
