from libc.math cimport NAN
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint16_t

from .buffer cimport Buffer, append, append_copy
from .mask_layout cimport MAX_SIDE

cpdef enum:
    # What a table's rows are.
    GROUND_TRUTH = 0
    DETECTIONS = 1
    IMAGES = 2

cdef enum:
    # Bits of a row's flags.
    BROKEN = 1  # a field that every evaluation needs is unreadable
    HAS_BOX = 2
    HAS_MASK = 4  # also set when the mask was passed over
    CROWD = 8
    IGNORE = 16
    DIFFICULT = 32
    COUNTS_NO_POINTS = 64  # num_keypoints is 0, or no point of a detection has a confidence
    COUNTS_POINTS = 128  # num_keypoints is above 0
    LISTS_NEGATIVE = 256  # an image with neg_category_ids
    LISTS_NOT_EXHAUSTIVE = 512
    UNLABELLED = 1024  # an image that only the detections show
    NOMINAL_SIZE = 2048  # an image whose size stands in for one that is not known
    # A rotated box. Of several in one record, the last of these is kept.
    BOX_WITH_ANGLE = 4096
    HAS_OBB = 8192
    HAS_POLY = 16384
    ROTATED = BOX_WITH_ANGLE | HAS_OBB | HAS_POLY

cdef enum Field:
    UNUSED
    ID
    IMAGE_ID
    CATEGORY_ID
    BBOX
    SCORE
    AREA
    ISCROWD
    IGNORE_FLAG
    DIFFICULT_FLAG
    SEGMENTATION
    KEYPOINTS
    NUM_KEYPOINTS
    WIDTH
    HEIGHT
    FILE_NAME
    NEG_CATEGORY_IDS
    NOT_EXHAUSTIVE_CATEGORY_IDS
    POLY
    OBB
    RBOX

cdef enum:
    ID_DIGITS = 18


# An id is stored as an int64 key. An integer of up to ID_DIGITS digits is its own key. Any other
# id is a "name": its key is first_name() plus its index in the table's list of names.
cdef inline int64_t no_key() noexcept nogil:
    return INT64_MIN


cdef inline int64_t first_name() noexcept nogil:
    return INT64_MIN + 1


cdef inline int64_t plain_limit() noexcept nogil:
    return 1_000_000_000_000_000_000LL


cdef inline bint is_name(int64_t key) noexcept nogil:
    return no_key() < key <= -plain_limit()


cdef struct Record:
    int64_t id, image, category  # a detection's file name stands in `id`
    double box[4]
    double rotated[8]  # four corners, or five numbers
    double value  # a detection's score or an object's area
    int32_t size[2]  # height and width, of an image or a mask
    Py_ssize_t payload_start, points_start
    uint16_t flags
    uint8_t mask_kind


cdef struct Listing:  # an id that only some rows have: a class in an LVIS list, or a file name
    int64_t key
    int32_t row
    int32_t flag


cdef class Table:
    cdef readonly int kind
    cdef readonly bint with_masks, with_points
    cdef readonly Py_ssize_t rows
    cdef unsigned int fields, required  # one bit a Field
    cdef Buffer ids, images, categories, flags, boxes, values, sizes, mask_kinds
    cdef Buffer payload, payload_lengths  # masks, or images' file names
    cdef Buffer points, point_counts  # float64 x, y; x is NaN where an object has no label
    cdef Buffer listings
    cdef Buffer rotated  # eight numbers for each row that has such a box
    cdef Buffer kept, kept_text  # other fields: a Listing with its key's index, and its JSON
    cdef Buffer names, name_text  # as a block of JSON spells them, until it joins its document
    cdef list buffers
    cdef dict name_keys

    cdef int64_t key_of_name(self, name) except? -1
    cdef clear(self)


cdef inline void start_record(Table table, Record* record) noexcept nogil:
    record.id = record.image = record.category = no_key()
    record.box[0] = record.box[1] = record.box[2] = record.box[3] = record.value = NAN
    record.size[0] = record.size[1] = record.flags = record.mask_kind = 0
    record.payload_start = table.payload.size
    record.points_start = table.points.size


cdef inline int finish_record(Table table, const Record* record) except -1 nogil:
    cdef double* box
    cdef int32_t* size
    (<uint16_t*>append(table.flags, 2))[0] = record.flags
    if table.kind != DETECTIONS:
        (<int64_t*>append(table.ids, 8))[0] = record.id
    elif record.id != no_key():
        add_listing(table, record.id, 0)
    if table.kind != IMAGES:
        (<int64_t*>append(table.images, 8))[0] = record.image
        (<int64_t*>append(table.categories, 8))[0] = record.category
        (<double*>append(table.values, 8))[0] = record.value
        box = <double*>append(table.boxes, 32)
        box[0], box[1], box[2], box[3] = record.box[0], record.box[1], record.box[2], record.box[3]
    if table.kind == IMAGES or table.with_masks:
        size = <int32_t*>append(table.sizes, 8)
        size[0], size[1] = record.size[0], record.size[1]
        (<uint8_t*>append(table.mask_kinds, 1))[0] = record.mask_kind
        (<int64_t*>append(table.payload_lengths, 8))[0] = table.payload.size - record.payload_start
    if table.with_points:
        (<int64_t*>append(table.point_counts, 8))[0] = (
            (table.points.size - record.points_start) // 16
        )
    if record.flags & ROTATED:
        append_copy(table.rotated, record.rotated, 64)
    table.rows += 1
    return 0


cdef inline bint set_box(
    Record* record, Field field, const double* numbers, int count
) noexcept nogil:
    """False if the field never has so many numbers."""
    cdef uint16_t flag = HAS_POLY if field == POLY else BOX_WITH_ANGLE if field == BBOX else HAS_OBB
    cdef int index
    if field == BBOX and count == 4:
        record.box[0], record.box[1] = numbers[0], numbers[1]
        record.box[2], record.box[3] = numbers[2], numbers[3]
        record.flags |= HAS_BOX
    elif count != (8 if field == POLY else 5):
        return count == 0
    elif flag > record.flags & ROTATED:
        for index in range(8):
            record.rotated[index] = numbers[index] if index < count else 0
        record.flags = record.flags & ~ROTATED | flag
    return True


cdef inline unsigned int lacking(Table table, Record* record, unsigned int seen) noexcept nogil:
    """The required fields that were not seen. A file name can stand in for the image id."""
    if seen & table.required != table.required and table.kind == DETECTIONS:
        if record.id != no_key() and not seen >> IMAGE_ID & 1:
            record.image, seen = record.id, seen | 1 << IMAGE_ID
    return table.required & ~seen


cdef inline int add_point(Table table, double x, double y, bint labelled) except -1 nogil:
    cdef double* point = <double*>append(table.points, 16)
    point[0] = x if labelled else NAN
    point[1] = y
    return 0


cdef inline uint16_t flag_of(Field field) noexcept nogil:
    if field == ISCROWD:
        return CROWD
    if field == IGNORE_FLAG:
        return IGNORE
    if field == DIFFICULT_FLAG:
        return DIFFICULT
    return LISTS_NEGATIVE if field == NEG_CATEGORY_IDS else LISTS_NOT_EXHAUSTIVE


cdef inline int add_listing(Table table, int64_t key, int32_t flag) except -1 nogil:
    (<Listing*>append(table.listings, sizeof(Listing)))[0] = Listing(key, <int32_t>table.rows, flag)
    return 0


cdef inline bint is_mask_size(double height, double width) noexcept nogil:
    return (
        1 <= height <= <int>MAX_SIDE and 1 <= width <= <int>MAX_SIDE
        and height * width < 4294967296.0 and height == <int32_t>height and width == <int32_t>width
    )


cdef inline int32_t to_side(double side) noexcept nogil:
    """An image's width or height, with 0 for one that is no use."""
    return <int32_t>side if 0 < side < 2147483647.0 and side == <int32_t>side else 0
