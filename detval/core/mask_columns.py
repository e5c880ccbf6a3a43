"""Making, measuring and rearranging `Masks`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detval._kernels import rle_codec, rle_columns
from detval._kernels.rle_columns import MaskDecoder
from detval._kernels.table import spans_of
from detval.core.annotations import Masks, Points
from detval.utils import parallel
from detval.utils.light_classes import dataclass

# For each code in `Extents.problems`, a phrase that follows "the mask".
PROBLEMS = rle_codec.PROBLEMS


@dataclass(frozen=True, eq=False)
class Extents:
    """One entry for each row of a `Masks`; zeros for rows that were not measured."""

    areas: np.ndarray  # float64 [N]
    hulls: np.ndarray  # uint32 [N, 2]: a range of column-major pixel numbers that covers the mask
    problems: np.ndarray  # uint8 [N]: 0, or a key of PROBLEMS

    @classmethod
    def zeros(cls, count: int) -> "Extents":
        return cls(np.zeros(count), np.zeros((count, 2), np.uint32), np.zeros(count, np.uint8))


def _row_numbers(masks: Masks, rows: np.ndarray | None) -> np.ndarray:
    if rows is None:
        return np.arange(len(masks.kinds), dtype=np.int32)
    return np.ascontiguousarray(rows, np.int32)


def measure(masks: Masks, rows: np.ndarray | None, threads: int) -> Extents:
    chosen = _row_numbers(masks, rows)
    extents = Extents.zeros(len(masks.kinds))

    def measure_chunk(chunk: slice) -> None:
        MaskDecoder(masks).measure(chosen[chunk], extents.areas, extents.hulls, extents.problems)

    parallel.over_rows(measure_chunk, len(chosen), threads)
    return extents


def bounding_boxes(masks: Masks, rows: np.ndarray | None, threads: int) -> np.ndarray:
    """float64 [len(rows), 4]: x, y, width, height; zeros for an empty, absent or damaged mask."""
    chosen = _row_numbers(masks, rows)
    boxes = np.empty((len(chosen), 4))

    def bound_chunk(chunk: slice) -> None:
        MaskDecoder(masks).bounding_boxes(chosen[chunk], boxes[chunk])

    parallel.over_rows(bound_chunk, len(chosen), threads)
    return boxes


def to_rles(masks: Masks, rows: np.ndarray | None) -> list[dict[str, Any]]:
    """Compressed RLE dicts. An absent or damaged mask comes out empty."""
    chosen = _row_numbers(masks, rows)
    sizes, texts = masks.sizes[chosen].tolist(), MaskDecoder(masks).texts(chosen)
    return [{"size": size, "counts": text} for size, text in zip(sizes, texts, strict=True)]


def from_bitmaps(bitmaps: np.ndarray) -> Masks:
    """[N, H, W] pixels with any strides. Unless N is 0, the size must be within the limits."""
    from detval._kernels import mask_calls  # which no evaluation of files needs

    texts = mask_calls.encode(bitmaps.transpose(1, 2, 0))
    return Masks(
        np.full(len(texts), rle_columns.TEXT, np.uint8),
        np.full((len(texts), 2), bitmaps.shape[1:], np.int32),
        spans_of(np.array([len(text) for text in texts], np.int64)),
        np.frombuffer(b"".join(texts), np.uint8),
    )


def from_boxes(boxes: np.ndarray, sizes: np.ndarray) -> Masks:
    """Rectangles, from xywh boxes [N, 4] and the heights and widths [N, 2] of their images."""
    rectangles = rle_columns.rectangles(np.asarray(boxes, np.float64))
    count, length = rectangles.shape
    return Masks(
        np.full(count, rle_columns.POLYGONS, np.uint8),
        np.asarray(sizes, np.int32),
        spans_of(np.full(count, length)),
        rectangles.ravel(),
    )


def with_polygons(masks: Masks, polygons: Points) -> Masks:
    """A row that has no mask gets that of its polygon, which is still without a size."""
    payload, lengths = rle_columns.polygon_payload(polygons.points, polygons.spans)
    kinds = np.where(lengths > 0, rle_columns.POLYGONS, 0).astype(np.uint8)
    both = concatenate([masks, Masks(kinds, masks.sizes * 0, spans_of(lengths), payload)])
    return both.take(np.arange(len(kinds)) + len(kinds) * (masks.kinds == 0))


def inverted(masks: Masks, rows: np.ndarray) -> Masks:
    """These rows with foreground and background exchanged."""
    decoder, sizes = MaskDecoder(masks), masks.sizes[rows]
    runs = [
        np.diff(np.frombuffer(decoder.ends(row), np.uint32), prepend=[0, 0], append=height * width)
        for row, (height, width) in zip(rows.tolist(), sizes.tolist(), strict=True)
    ]
    payload = np.concatenate([np.empty(0), *runs]).astype(np.uint32).view(np.uint8)
    spans = spans_of(np.array([4 * len(own) for own in runs], np.int64))
    return Masks(np.full(len(rows), rle_columns.RUNS, np.uint8), sizes, spans, payload)


def concatenate(pieces: Sequence[Masks]) -> Masks:
    pieces = pieces or [from_bitmaps(np.empty((0, 1, 1), np.uint8))]
    offsets = np.cumsum([0, *(len(piece.payload) for piece in pieces[:-1])], dtype=np.int64)
    return Masks(
        np.concatenate([piece.kinds for piece in pieces]),
        np.concatenate([piece.sizes for piece in pieces]),
        np.concatenate([piece.spans + at for piece, at in zip(pieces, offsets, strict=True)]),
        np.concatenate([piece.payload for piece in pieces]),
    )


def compact(masks: Masks) -> Masks:
    """With a payload that holds nothing but these rows."""
    payload = rle_columns.gather(masks.payload, masks.spans)
    return Masks(masks.kinds, masks.sizes, spans_of(np.diff(masks.spans)[:, 0]), payload)


def absent(count: int) -> Masks:
    """Rows that have no mask."""
    sizes, spans = np.zeros((count, 2), np.int32), np.zeros((count, 2), np.int64)
    return Masks(np.zeros(count, np.uint8), sizes, spans, np.empty(0, np.uint8))
