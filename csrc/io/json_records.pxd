"""One JSON record -> one row. Functions return 1, or 0 to decline what is not ordinary."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from .bits cimport load_word, lowest_bit
from .buffer cimport Buffer, append, append_copy
from .decimals cimport likely, non_digits_at, starts_well, value_of_digits
from .json_values cimport (
    PADDING, Cursor, here, peek, skip_value, take, take_comma, take_number,
    take_other_number, take_separator, take_string, take_string_into, take_word,
)
from .mask_layout cimport MAX_VERTEX, POLYGONS, RUNS, TEXT, to_fine_grid
from .table cimport (
    AREA, BBOX, CATEGORY_ID, COUNTS_NO_POINTS, COUNTS_POINTS, DETECTIONS, FILE_NAME,
    HAS_MASK, HEIGHT, ID, ID_DIGITS, IMAGE_ID, KEYPOINTS, NEG_CATEGORY_IDS,
    NOT_EXHAUSTIVE_CATEGORY_IDS, NUM_KEYPOINTS, POLY, SCORE, SEGMENTATION, WIDTH, Field, Record,
    Table, add_listing, add_point, first_name, flag_of, is_mask_size, set_box, to_side,
)

cdef enum:
    MAX_ID_DIGITS = 100
    NAMES_IN_A_RECORD = 3


cdef struct Name:  # an id that is not its own key
    Py_ssize_t start, length  # in the table's name text
    bint is_integer


cdef inline int add_name(
    Table table, const uint8_t* name, Py_ssize_t length, bint is_integer, int64_t* key
) except -1 nogil:
    """Keys are local to the block. Only a repeat of the last few names is looked for."""
    cdef Py_ssize_t index, count = table.names.size // sizeof(Name)
    cdef Name* last
    for index in range(count - 1, max(count - NAMES_IN_A_RECORD, 0) - 1, -1):
        last = <Name*>table.names.data + index
        if last.length == length and last.is_integer == is_integer and (
            length == 0 or memcmp(table.name_text.data + last.start, name, length) == 0
        ):
            key[0] = first_name() + index
            return 1
    (<Name*>append(table.names, sizeof(Name)))[0] = Name(table.name_text.size, length, is_integer)
    append_copy(table.name_text, name, length)
    key[0] = first_name() + count
    return 1


cdef inline bint continues_number(uint8_t symbol) noexcept nogil:
    return symbol == c"." or symbol | 32 == c"e"


cdef inline int read_id(Cursor* cursor, Table table, int64_t* key) except -1 nogil:
    cdef size_t length = lowest_bit(non_digits_at(cursor.non_digits, cursor.at) | 1 << 9)
    if likely(starts_well(here(cursor), length) and not continues_number(here(cursor)[length])):
        key[0] = value_of_digits(load_word(here(cursor)) << 64 - 8 * length)
        cursor.at += length
        return 1
    return read_other_id(cursor, table, key)


cdef inline int read_other_id(Cursor* cursor, Table table, int64_t* key) except -1 nogil:
    cdef Py_ssize_t length = 0
    cdef uint64_t digits = 0
    cdef double number = 0
    if peek(cursor) == c'"':
        length = take_string(cursor)
        return length >= 0 and add_name(table, cursor.scratch, length, False, key)
    cdef const uint8_t* start = here(cursor)
    while c"0" <= start[length] <= c"9":
        digits = digits * 10 + (start[length] - c"0")
        length += 1
    if length == 0 or continues_number(start[length]):
        if not take_other_number(cursor, &number) or fabs(number) >= 9007199254740992.0:
            return 0
        key[0], cursor.is_verbatim = <int64_t>number, False
        return key[0] == number
    if start[0] == c"0" and length > 1 or length > MAX_ID_DIGITS:
        return 0
    cursor.at += length
    if length > ID_DIGITS:
        return add_name(table, start, length, True, key)
    key[0] = <int64_t>digits
    return 1


cdef inline bint read_box(Cursor* cursor, Field field, Record* record) noexcept nogil:
    cdef double numbers[8]
    cdef int count
    if not take(cursor, c"["):
        return False
    for count in range(8):
        if not take_number(cursor, &numbers[count]):
            return count == 0 and take(cursor, c"]")
        if not take_comma(cursor):
            return take(cursor, c"]") and set_box(record, field, numbers, count + 1)
    return False


cdef inline int read_polygons(Cursor* cursor, Buffer payload, Record* record) except -1 nogil:
    cdef Py_ssize_t start
    cdef int32_t count, stored
    cdef double coordinate = 0
    record.mask_kind = POLYGONS
    while take(cursor, c"["):
        start = payload.size
        append(payload, 4)
        count = 0
        while count == 0 or take_comma(cursor):
            if not take_number(cursor, &coordinate) or fabs(coordinate) > MAX_VERTEX:
                return 0
            stored = to_fine_grid(coordinate)
            memcpy(append(payload, 4), &stored, 4)
            count += 1
        if count % 2 or count == 2 or not take(cursor, c"]"):
            return 0
        count //= 2
        memcpy(payload.data + start, &count, 4)
        if not take_comma(cursor):
            return take(cursor, c"]")
    return 0


cdef inline int read_text(Cursor* cursor, Buffer payload) except -1 nogil:
    # It may be as long as the rest of the block. Doubling that room would take a huge page.
    cdef Py_ssize_t most = payload.size + cursor.length - cursor.at + PADDING
    if most > payload.capacity:
        payload.reserve(most + most // 4)
    cdef Py_ssize_t length = take_string_into(cursor, <uint8_t*>payload.data + payload.size)
    payload.size += max(length, 0)
    return length >= 0


cdef inline int read_counts(Cursor* cursor, Buffer payload, Record* record) except -1 nogil:
    cdef double run = 0
    cdef uint32_t stored
    if not take(cursor, c"["):
        record.mask_kind = TEXT
        return read_text(cursor, payload)
    record.mask_kind = RUNS
    while take_number(cursor, &run) and 0 <= run < 4294967296.0 and run == <uint32_t>run:
        stored = <uint32_t>run
        memcpy(append(payload, 4), &stored, 4)
        if not take_comma(cursor):
            return take(cursor, c"]")
    return 0


cdef inline int read_rle(Cursor* cursor, Buffer payload, Record* record) except -1 nogil:
    cdef double height = 0, width = 0
    cdef int member
    for member in range(2):
        if take_word(cursor, b'"size"', 6):
            if not (
                take_separator(cursor, c":") and take(cursor, c"[") and take_number(cursor, &height)
                and take_comma(cursor) and take_number(cursor, &width) and take(cursor, c"]")
            ):
                return 0
        elif not (
            take_word(cursor, b'"counts"', 8) and take_separator(cursor, c":")
            and read_counts(cursor, payload, record)
        ):
            return 0
        if not (take(cursor, c"}") if member else take_comma(cursor)):
            return 0
    if not (record.mask_kind and is_mask_size(height, width)):
        return 0
    record.size[0], record.size[1] = <int32_t>height, <int32_t>width
    return 1


cdef inline int read_mask(Cursor* cursor, Table table, Record* record) except -1 nogil:
    cdef size_t start = cursor.at
    if take(cursor, c"[") and take(cursor, c"]"):
        return 1
    cursor.at = start
    record.flags |= HAS_MASK
    if not table.with_masks:
        return skip_value(cursor)
    if take(cursor, c"["):
        return read_polygons(cursor, table.payload, record)
    return take(cursor, c"{") and read_rle(cursor, table.payload, record)


cdef inline int read_points(Cursor* cursor, Table table, Record* record) except -1 nogil:
    cdef double x = 0, y = 0, visibility = 0
    if not take(cursor, c"["):
        return 0
    if take(cursor, c"]"):
        return 1
    while (
        take_number(cursor, &x) and take_comma(cursor)
        and take_number(cursor, &y) and take_comma(cursor)
    ):
        # Of a detection's confidences, it only matters whether any is above 0.
        if table.kind != DETECTIONS or not visibility > 0:
            if not take_number(cursor, &visibility):
                return 0
        elif not (take_number(cursor, NULL) or skip_value(cursor)):
            return 0
        add_point(table, x, y, visibility > 0 or table.kind == DETECTIONS)
        if not take_comma(cursor):
            record.flags |= COUNTS_NO_POINTS * (table.kind == DETECTIONS and not visibility > 0)
            return take(cursor, c"]")
    return 0


cdef inline int read_listing(Cursor* cursor, Table table, Field field) except -1 nogil:
    cdef int64_t category = 0
    if not take(cursor, c"["):
        return 0
    if take(cursor, c"]"):
        return 1
    while read_id(cursor, table, &category):
        add_listing(table, category, flag_of(field))
        if not take_comma(cursor):
            return take(cursor, c"]")
    return 0


cdef inline int read_field(
    Cursor* cursor, Table table, Field field, Record* record
) except -1 nogil:
    cdef double number = 0
    if field == IMAGE_ID:
        return read_id(cursor, table, &record.image)
    if field == CATEGORY_ID:
        return read_id(cursor, table, &record.category)
    if field == BBOX or field >= POLY:
        return read_box(cursor, field, record)
    if field == SCORE or field == AREA:
        return take_number(cursor, &record.value)
    if field == ID or field == FILE_NAME and table.kind == DETECTIONS:
        return (field == ID or here(cursor)[0] == c'"') and read_id(cursor, table, &record.id)
    if field == SEGMENTATION:
        return read_mask(cursor, table, record)
    if field == KEYPOINTS:
        return read_points(cursor, table, record)
    if field == FILE_NAME:
        return read_text(cursor, table.payload)
    if field == NEG_CATEGORY_IDS or field == NOT_EXHAUSTIVE_CATEGORY_IDS:
        record.flags |= flag_of(field)
        return read_listing(cursor, table, field)
    if field == HEIGHT or field == WIDTH or field == NUM_KEYPOINTS:
        if not take_number(cursor, &number):
            return 0
        if field == NUM_KEYPOINTS:
            record.flags |= COUNTS_POINTS if number != 0 else COUNTS_NO_POINTS
        else:
            record.size[field == WIDTH] = to_side(number)
        return 1
    if take_word(cursor, b"0", 1) or take_word(cursor, b"false", 5):
        return 1
    record.flags |= flag_of(field)
    return take_word(cursor, b"1", 1) or take_word(cursor, b"true", 4)
