"""The columns that both readers fill, one record at a time."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from .buffer cimport Buffer, append, append_copy
from .mask_layout cimport MAX_SIDE

import numpy as np

cdef enum:
    COLUMNS = 16

NO_KEY = no_key()
FIRST_NAME = first_name()
PLAIN_LIMIT = plain_limit()
MASK_LIMITS = f"whole numbers from 1 to the limit of {<int>MAX_SIDE:,}, with under 2**32 pixels"
LISTING = np.dtype([("key", np.int64), ("row", np.int32), ("flag", np.int32)])

FIELDS = {
    "id": ID,
    "image_id": IMAGE_ID,
    "category_id": CATEGORY_ID,
    "bbox": BBOX,
    "score": SCORE,
    "area": AREA,
    "iscrowd": ISCROWD,
    "ignore": IGNORE_FLAG,
    "difficult": DIFFICULT_FLAG,
    "segmentation": SEGMENTATION,
    "keypoints": KEYPOINTS,
    "num_keypoints": NUM_KEYPOINTS,
    "width": WIDTH,
    "height": HEIGHT,
    "file_name": FILE_NAME,
    "neg_category_ids": NEG_CATEGORY_IDS,
    "not_exhaustive_category_ids": NOT_EXHAUSTIVE_CATEGORY_IDS,
    "poly": POLY,
    "obb": OBB,
    "rbox": RBOX,
}

# What a row's flags say, by name.
FLAGS = {
    "broken": BROKEN,
    "bbox": HAS_BOX,
    "segmentation": HAS_MASK,
    "iscrowd": CROWD,
    "ignore": IGNORE,
    "difficult": DIFFICULT,
    "num_keypoints of 0": COUNTS_NO_POINTS,
    "num_keypoints": COUNTS_POINTS,
    "neg_category_ids": LISTS_NEGATIVE,
    "not_exhaustive_category_ids": LISTS_NOT_EXHAUSTIVE,
    "unlabelled": UNLABELLED,
    "nominal size": NOMINAL_SIZE,
    "bbox with angle": BOX_WITH_ANGLE,
    "obb": HAS_OBB,
    "poly": HAS_POLY,
}

REQUIRED = {
    GROUND_TRUTH: ["image_id", "category_id"],
    DETECTIONS: ["image_id", "category_id", "score"],
    IMAGES: ["id"],
}
SHAPES = ["bbox", "segmentation", "poly", "obb", "rbox"]
OPTIONAL = {
    GROUND_TRUTH: [*SHAPES, "id", "area", "iscrowd", "ignore", "difficult"],
    DETECTIONS: [*SHAPES, "file_name"],
    IMAGES: ["width", "height", "file_name", "neg_category_ids", "not_exhaustive_category_ids"],
}


cdef class Table:
    def __cinit__(self, int kind, bint with_masks=False, bint with_points=False):
        self.kind = kind
        self.with_masks = with_masks
        self.with_points = with_points
        for name in REQUIRED[kind]:
            self.required |= 1 << FIELDS[name]
        self.fields = self.required
        for name in OPTIONAL[kind]:
            self.fields |= 1 << FIELDS[name]
        if with_points:
            self.fields |= 1 << KEYPOINTS | (kind == GROUND_TRUTH) << NUM_KEYPOINTS
        self.name_keys, self.names, self.name_text = {}, Buffer(), Buffer()
        self.buffers = [Buffer() for _ in range(COLUMNS)]
        (
            self.ids, self.images, self.categories, self.flags, self.boxes, self.values,
            self.sizes, self.mask_kinds, self.payload, self.payload_lengths, self.points,
            self.point_counts, self.listings, self.rotated, self.kept, self.kept_text,
        ) = self.buffers

    cdef int64_t key_of_name(self, name) except? -1:
        key = self.name_keys.get(name)
        if key is None:
            key = self.name_keys[name] = first_name() + len(self.name_keys)
        return key

    cdef clear(self):
        self.rows = self.names.size = self.name_text.size = 0
        for buffer in self.buffers:
            (<Buffer>buffer).size = 0

    def extend(self, Table other, const int64_t[::1] keys, double growth):
        """Adds `other`'s rows. `keys` has this table's key for each of `other`'s names.

        `growth` is how many times `other` may still come, so that columns seldom have to move.
        """
        cdef Buffer target, source
        cdef void* starts[COLUMNS]
        cdef void* ends[COLUMNS]
        cdef size_t sizes[COLUMNS]
        cdef Listing* listings = <Listing*>other.listings.data
        cdef Py_ssize_t index, count = other.listings.size // sizeof(Listing)
        for index in range(count):
            listings[index].row += <int32_t>self.rows
        for index in range(other.kept.size // <Py_ssize_t>sizeof(Listing)):
            (<Listing*>other.kept.data)[index].row += <int32_t>self.rows
        if keys is not None:
            for source in (other.ids, other.images, other.categories):
                rename(<int64_t*>source.data, source.size // 8, 1, &keys[0])
            rename(<int64_t*>listings, count, 2, &keys[0])
        for index in range(COLUMNS):
            target, source = self.buffers[index], other.buffers[index]
            if source.size and target.size + source.size >= target.capacity:
                target.reserve(max(
                    target.size + <Py_ssize_t>(source.size * (1 + growth)) + 1,
                    target.capacity + target.capacity // 2,
                ))
            ends[index] = append(target, source.size) if source.size else NULL
            starts[index], sizes[index] = source.data, source.size
        with nogil:  # a copy may wait for fresh pages
            for index in range(COLUMNS):
                if sizes[index]:
                    memcpy(ends[index], starts[index], sizes[index])
        self.rows += other.rows

    def contents(self):
        """Each column's bytes, or None if some rows refer to what lies outside them."""
        cdef Buffer buffer
        if self.name_keys or self.listings.size or self.kept.size:
            return None
        return tuple([buffer.data[:buffer.size] if buffer.size else b"" for buffer in self.buffers])

    def add_contents(self, Py_ssize_t rows, tuple contents):
        cdef bytes column
        for buffer, column in zip(self.buffers, contents, strict=True):
            append_copy(<Buffer>buffer, <char*>column, len(column))
        self.rows += rows

    def all_have_boxes(self):
        cdef Py_ssize_t row
        for row in range(self.rows):
            if not (<uint16_t*>self.flags.data)[row] & HAS_BOX:
                return False
        return True

    def masks(self):
        """(kinds, sizes, spans, payload). For images: their sizes and file names."""
        return (
            self.mask_kinds.to_array(np.uint8),
            self.sizes.to_array(np.int32).reshape(-1, 2),
            spans_of(self.payload_lengths.to_array(np.int64)),
            self.payload.to_array(np.uint8),
        )

    def columns(self):
        """The filled columns by name, as views. Those that this kind of table lacks are empty."""
        return {
            "names": list(self.name_keys),
            "ids": self.ids.to_array(np.int64),
            "images": self.images.to_array(np.int64),
            "categories": self.categories.to_array(np.int64),
            "flags": self.flags.to_array(np.uint16),
            "boxes": self.boxes.to_array(np.float64).reshape(-1, 4),
            "values": self.values.to_array(np.float64),
            "masks": self.masks(),
            "points": self.points.to_array(np.float64).reshape(-1, 2),
            "point_spans": spans_of(self.point_counts.to_array(np.int64)),
            "listings": self.listings.to_array(LISTING),
            "rotated": self.rotated.to_array(np.float64).reshape(-1, 8),
            "kept": (self.kept.to_array(LISTING), self.kept_text.to_array(np.uint8)),
        }


def are_mask_sizes(sizes):
    """Whether a mask may have each of these [N, 2] heights and widths."""
    cdef const int64_t[:, :] sides = sizes.astype(np.int64)
    fits = np.empty(len(sizes), np.uint8)
    cdef unsigned char[::1] marks = fits
    cdef Py_ssize_t row
    for row in range(sides.shape[0]):
        marks[row] = is_mask_size(sides[row, 0], sides[row, 1])
    return fits.view(bool)


def spans_of(lengths):
    """int64 [N, 2]: the start and stop of consecutive pieces with these lengths."""
    spans = np.zeros((len(lengths), 2), np.int64)
    np.cumsum(lengths, out=spans[:, 1])
    spans[1:, 0] = spans[:len(lengths) - 1, 1]
    return spans


cdef void rename(
    int64_t* keys, Py_ssize_t count, Py_ssize_t step, const int64_t* renamed
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        if is_name(keys[index * step]):
            keys[index * step] = renamed[keys[index * step] - first_name()]
