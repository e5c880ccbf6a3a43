"""Blocks of a COCO JSON file -> columns. What is not ordinary is declined, never guessed at."""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcmp, memcpy, memset
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from .buffer cimport Buffer, append, append_copy
from .byte_vectors cimport equal, load_bytes, top_bits
from .decimals cimport mark_non_digits, unlikely
from .json_records cimport Name, read_field
from .json_values cimport (
    PADDING, Cursor, here, peek, round_decimal, skip_value, take, take_comma, take_separator,
    take_string, write_number,
)
from .table cimport (
    BBOX, FILE_NAME, HAS_BOX, HEIGHT, IMAGE_ID, IMAGES, UNUSED, Field, Listing, Record, Table,
    finish_record, lacking, start_record,
)

import numpy as np

from .table import FIELDS


cdef extern from "inlining.h":
    pass

cpdef enum:
    # Where a block starts or ends: outside the document, between two items of one of its lists,
    # or between two of its lines.
    OUTSIDE = 0
    IN_ANNOTATIONS = 1
    IN_IMAGES = 2
    IN_CATEGORIES = 4
    IN_OTHER_LIST = 8
    BETWEEN_LINES = 16
    GUESS = 32

cpdef enum:
    # How parsing a block went.
    WHOLE = 0
    CUT_SHORT = 1
    DECLINED = 2


cdef enum:
    GAP_BYTES = 32
    GAPS_IN_A_RECORD = 32  # any further members share the last
    RECORD_ENDS = -1
    NOT_KEPT = -1

cdef uint64_t NEVER_FITS = 1ULL << GAP_BYTES  # as a gap's mask


cdef struct Key:
    Py_ssize_t length
    uint8_t text[32]

# The first two letters tell the fields apart. Both tables are constant after the import.
cdef Key KEYS[32]
cdef uint8_t FIELD_BY_LETTERS[32][32]


cdef struct Gap:
    # The text before one of a record's values, such as `, "score": `, or else the record's end.
    uint8_t text[GAP_BYTES]
    size_t length
    uint64_t mask  # a bit for each byte
    int field  # UNUSED if the table has no use for it, or RECORD_ENDS
    unsigned int bit  # the field's
    int kept  # the key's index among those to keep


cdef index_keys():
    cdef bytes text
    for name, field in FIELDS.items():
        text = name.encode()
        if FIELD_BY_LETTERS[text[0] & 31][text[1] & 31]:
            raise ImportError(f"{name} starts like another field")
        FIELD_BY_LETTERS[text[0] & 31][text[1] & 31] = field
        KEYS[field].length = len(text)
        memcpy(KEYS[field].text, <const char*>text, len(text))


index_keys()


cdef Field field_named(const uint8_t* name, Py_ssize_t length) noexcept nogil:
    cdef uint8_t field = FIELD_BY_LETTERS[name[0] & 31][name[1] & 31]
    if length == KEYS[field].length and memcmp(name, KEYS[field].text, length) == 0:
        return <Field>field
    return UNUSED


cdef Py_ssize_t take_key(Cursor* cursor) noexcept nogil:
    """Moves past a key and its colon. Returns the length of the key in the scratch space, or -1."""
    cdef Py_ssize_t length = take_string(cursor)
    return length if length >= 0 and take_separator(cursor, c":") else -1


cdef inline bint take_gap(Cursor* cursor, const Gap* gap) noexcept nogil:
    """Stays put unless the text repeats the gap."""
    cdef uint64_t same = (
        top_bits(equal(load_bytes(here(cursor)), load_bytes(gap.text)))
        | top_bits(equal(load_bytes(here(cursor) + 16), load_bytes(gap.text + 16))) << 16
    )
    if unlikely(same & gap.mask != gap.mask):
        return False
    cursor.at += gap.length
    return True


cdef int guess_list(Cursor cursor) noexcept nogil:
    """The list that the record at the cursor seems to be in."""
    cdef int guess = IN_CATEGORIES
    cdef Py_ssize_t length
    cdef Field field
    while (take(&cursor, c"{") or take_comma(&cursor)) and (length := take_key(&cursor)) >= 0:
        field = field_named(cursor.scratch, length)
        if field == IMAGE_ID:
            return IN_ANNOTATIONS
        if field == FILE_NAME or field == HEIGHT:
            guess = IN_IMAGES
        if not skip_other(&cursor):
            break
    return guess


cdef bint skip_other(Cursor* cursor) noexcept nogil:
    """`skip_value`, compiled once for all that lies outside the records."""
    return skip_value(cursor)


cdef int guess_line_or_list(Cursor cursor) noexcept nogil:
    return IN_ANNOTATIONS if skip_other(&cursor) and peek(&cursor) in b",]" else BETWEEN_LINES


cdef inline bint take_line_break(Cursor* cursor) noexcept nogil:
    """Moves past any white space, and returns whether that held one."""
    cdef bint is_found = False
    while here(cursor)[0] in b" \n\r\t":
        is_found |= here(cursor)[0] in b"\n\r"
        cursor.at += 1
    return is_found


cdef int list_named(const uint8_t* name, Py_ssize_t length) noexcept nogil:
    if length == 11 and memcmp(name, b"annotations", 11) == 0:
        return IN_ANNOTATIONS
    if length == 6 and memcmp(name, b"images", 6) == 0:
        return IN_IMAGES
    if length == 10 and memcmp(name, b"categories", 10) == 0:
        return IN_CATEGORIES
    return IN_OTHER_LIST


@cython.final
cdef class Window:
    """Space for a stretch of text. It is reused, so that its pages stay warm."""

    cdef Py_ssize_t length
    cdef Buffer text, non_digits, scratch

    def __cinit__(self):
        self.text, self.non_digits, self.scratch = Buffer(), Buffer(), Buffer()

    def resize(self, Py_ssize_t length):
        """Returns a view for the caller to fill with the next text."""
        cdef Py_ssize_t roomy = length + length // 8 + PADDING  # the next may be a little longer
        if length + PADDING > self.text.capacity:
            self.non_digits.reserve(roomy // 8)
            self.scratch.reserve(roomy)
            self.text.reserve(roomy)
        self.length = length
        memset(self.text.data + length, 0, PADDING)
        return self.text.storage[:length]

    cdef Cursor open(self) noexcept nogil:
        cdef const uint8_t* text = <const uint8_t*>self.text.data
        mark_non_digits(text, self.length + 64, <uint16_t*>self.non_digits.data)
        return Cursor(
            text, 0, self.length, <uint8_t*>self.non_digits.data, <uint8_t*>self.scratch.data, True
        )


@cython.final
cdef class Block:
    """A stretch of a document as columns."""

    cdef readonly Table annotations, images
    cdef readonly Buffer categories  # their JSON text, each followed by a comma
    cdef readonly int start, end
    cdef readonly int lists  # those that open in this block
    cdef readonly int status
    cdef readonly bint wrapped
    cdef readonly bint is_verbatim  # the records hold only ids, a score and a box, all in floats
    # Those of the latest record. The last never fits.
    cdef Gap annotation_gaps[GAPS_IN_A_RECORD + 1]
    cdef Gap image_gaps[GAPS_IN_A_RECORD + 1]
    cdef vector[string] kept_keys
    cdef unordered_map[string, int64_t] annotation_keys, image_keys  # of the names seen so far

    def __cinit__(self, int kind, bint with_masks, bint with_points, bint wrapped, kept=()):
        """`wrapped`: the document is an object of lists, and not annotations in lists or lines.

        The values of the `kept` keys are passed on as JSON.
        """
        for key in kept:
            self.kept_keys.push_back(key.encode("utf-8", "surrogatepass"))
        for index in range(GAPS_IN_A_RECORD + 1):
            self.annotation_gaps[index].mask = self.image_gaps[index].mask = NEVER_FITS
        self.annotations = Table(kind, with_masks, with_points)
        self.images = Table(IMAGES)
        self.wrapped, self.is_verbatim = wrapped, not wrapped
        self.categories = Buffer()

    def parse(self, Window window, int start):
        """Reads the window's text, which starts where `start` says, and sets the status."""
        cdef Cursor cursor
        cdef bint is_read
        self.annotations.clear()
        self.images.clear()
        self.categories.size = self.lists = 0
        with nogil:
            cursor = window.open()
            if start == GUESS:
                start = guess_list(cursor) if self.wrapped else guess_line_or_list(cursor)
            self.start = self.end = start
            is_read = self.read_lists(&cursor) if self.wrapped else self.read_lines(&cursor)
            peek(&cursor)
        self.status = DECLINED if cursor.at < cursor.length else WHOLE if is_read else CUT_SHORT
        self.is_verbatim = cursor.is_verbatim

    cdef bint read_lists(self, Cursor* cursor) except -1 nogil:
        cdef int section
        cdef Py_ssize_t length
        cdef bint is_first = self.start == OUTSIDE
        if not (take(cursor, c"{") if is_first else self.read_items(cursor)):
            return 0
        while self.end == OUTSIDE:
            if not (is_first or take_comma(cursor)):
                return take(cursor, c"}")
            is_first = False
            if (length := take_key(cursor)) < 0:
                return 0
            section = list_named(cursor.scratch, length)
            if section == IN_OTHER_LIST and peek(cursor) != c"[":
                if not skip_other(cursor):
                    return 0
            elif self.lists & section or not self.read_list(cursor, section):
                return 0
        return 1

    cdef bint read_lines(self, Cursor* cursor) except -1 nogil:
        """Each is a record or a list of them. An ordinary results file has just one."""
        if self.start == IN_ANNOTATIONS:
            if not self.read_items(cursor):
                return 0
        else:
            self.end = BETWEEN_LINES
        while self.end == BETWEEN_LINES or self.end == OUTSIDE and take_line_break(cursor):
            self.end = BETWEEN_LINES
            if peek(cursor) == 0:
                return 1
            self.lists, self.end = IN_ANNOTATIONS, OUTSIDE
            if not (
                self.read_list(cursor, IN_ANNOTATIONS) if here(cursor)[0] == c"["
                else self.read_records(cursor, self.annotations, self.annotation_gaps)
            ):
                return 0
        return 1

    cdef bint read_list(self, Cursor* cursor, int section) except -1 nogil:
        if not take(cursor, c"["):
            return 0
        self.lists |= section & ~IN_OTHER_LIST
        if take(cursor, c"]"):
            return 1
        self.end = section
        return self.read_items(cursor)

    cdef bint read_items(self, Cursor* cursor) except -1 nogil:
        """Up to the end of the list, or of the block if that comes just after a comma."""
        cdef const uint8_t* item
        while True:
            item = here(cursor)
            if self.end == IN_ANNOTATIONS:
                if not self.read_records(cursor, self.annotations, self.annotation_gaps):
                    return 0
            elif self.end == IN_IMAGES:
                if not self.read_records(cursor, self.images, self.image_gaps):
                    return 0
            elif not skip_other(cursor):
                return 0
            elif self.end == IN_CATEGORIES:
                append_copy(self.categories, item, here(cursor) - item)
                append_copy(self.categories, b",", 1)
            if not take_comma(cursor):
                self.end = OUTSIDE
                return take(cursor, c"]")
            if peek(cursor) == 0:
                return 1

    cdef bint read_records(self, Cursor* cursor, Table table, Gap* gaps) except -1 nogil:
        """One, and all that follow it directly in the same list or on the next lines."""
        cdef Cursor local = cursor[0]  # which can stay in registers
        cdef bint is_read = True, goes_on = True
        while goes_on:
            is_read = self.read_record(&local, table, gaps)
            cursor.at = local.at
            goes_on = is_read and (
                take_line_break(&local) if self.end == OUTSIDE else take_comma(&local)
            ) and peek(&local) == c"{"
        cursor.is_verbatim = local.is_verbatim
        return is_read

    cdef inline bint read_record(self, Cursor* cursor, Table table, Gap* gaps) except -1 nogil:
        """Records mostly repeat the gaps of the one before, so those are compared, not parsed."""
        cdef Record record
        cdef unsigned int seen = 0
        cdef Gap* gap = gaps
        cdef Cursor moved
        cdef bint is_read, is_null
        cdef const uint8_t* value
        start_record(table, &record)
        while True:
            if not take_gap(cursor, gap):
                gap = min(gap, gaps + GAPS_IN_A_RECORD - 1)
                moved = cursor[0]
                is_read = self.read_gap(&moved, table, gap, gap == gaps)
                cursor.at = moved.at
                if not is_read:
                    return 0
            if gap.field == RECORD_ENDS:
                break
            if seen & gap.bit:
                return 0
            is_null, value = peek(cursor) == c"n", here(cursor)
            if is_null or gap.field == UNUSED:
                cursor.is_verbatim = False
                if not skip_value(cursor):
                    return 0
            elif read_field(cursor, table, <Field>gap.field, &record):
                seen |= gap.bit
            else:
                return 0
            if unlikely(gap.kept != NOT_KEPT):
                keep(table, gap.kept, value, here(cursor) - value)
            gap += 1
        if lacking(table, &record, seen):
            return 0
        cursor.is_verbatim &= (seen == table.required | 1 << BBOX) & (record.flags == HAS_BOX)
        return finish_record(table, &record) == 0

    cdef bint read_gap(self, Cursor* cursor, Table table, Gap* gap, bint is_first) noexcept nogil:
        cdef const uint8_t* start = here(cursor)
        cdef Py_ssize_t length
        cdef size_t index
        if not is_first and take(cursor, c"}"):
            gap.field = RECORD_ENDS
        elif take(cursor, c"{" if is_first else c",") and (length := take_key(cursor)) >= 0:
            gap.field, gap.kept = field_named(cursor.scratch, length), NOT_KEPT
            if not table.fields >> gap.field & 1:
                gap.field = UNUSED
            gap.bit = 1 << gap.field
            for index in range(self.kept_keys.size()):
                if self.kept_keys[index].compare(0, -1, <char*>cursor.scratch, length) == 0:
                    gap.kept = <int>index
        else:
            return False
        gap.length = here(cursor) - start
        gap.mask = (1ULL << gap.length) - 1 if gap.length <= GAP_BYTES else NEVER_FITS
        memcpy(gap.text, start, GAP_BYTES)
        return True

    def extend(self, Block other, double growth):
        """Adds the block that follows. `growth` is as for `Table.extend`."""
        extend_table(self.annotations, other.annotations, &self.annotation_keys, growth)
        extend_table(self.images, other.images, &self.image_keys, growth)
        append_copy(self.categories, other.categories.data, other.categories.size)
        self.lists |= other.lists
        self.end = other.end
        self.is_verbatim &= other.is_verbatim


cdef extend_table(Table table, Table other, unordered_map[string, int64_t]* known, double growth):
    cdef Py_ssize_t index, count = other.names.size // sizeof(Name)
    cdef int64_t[::1] keys = np.empty(count, np.int64) if count else None
    cdef Name name
    cdef string text
    cdef int64_t* key
    for index in range(count):
        name = (<Name*>other.names.data)[index]
        text.clear()
        if name.length:
            text.append(other.name_text.data + name.start, name.length)
        text.push_back(name.is_integer)
        key = &known[0][text]
        if key[0] == 0:
            spelled = PyUnicode_DecodeUTF8(text.data(), name.length, NULL)
            key[0] = table.key_of_name(int(spelled) if name.is_integer else spelled)
        keys[index] = key[0]
    if other.rows:
        table.extend(other, keys, growth)


cdef int keep(Table table, int key, const uint8_t* value, size_t length) except -1 nogil:
    (<Listing*>append(table.kept, sizeof(Listing)))[0] = Listing(key, <int32_t>table.rows, 0)
    append_copy(table.kept_text, value, length)
    return append_copy(table.kept_text, b",", 1)


def find_cut(bytearray window):
    """The offset of a likely record's start: the least nested "{" after "}," or "}", or else -1."""
    cdef const uint8_t* text = window
    # The end of a key is the one place that is almost surely outside a string.
    cdef Py_ssize_t at = window.find(b'":') + 1, size = len(window)
    cdef Py_ssize_t cut = -1, depth = 0, cut_depth = 0
    cdef uint8_t symbol, last = 0, before_last = 0
    while at > 1 and text[at - 2] == c"\\":
        at = window.find(b'":', at) + 1
    while 0 < at < size:
        symbol = text[at]
        if symbol == c'"':
            at += 1
            while at < size and text[at] != c'"':
                at += 1 + (text[at] == c"\\")
        elif symbol == c"{":
            if (before_last if last == c"," else last) == c"}" and (cut < 0 or depth < cut_depth):
                cut, cut_depth = at, depth
            depth += 1
        elif symbol == c"}":
            depth -= 1
        if symbol > c" ":
            before_last, last = last, symbol
        at += 1
    return cut


cdef bint nearest_double(uint64_t digits, int64_t power, double* number) noexcept nogil:
    # simdjson's table of powers ends at -342 and 308, and it leaves that check to its callers.
    return -300 <= power <= 280 and round_decimal(digits, power, number)


def spell_numbers(const double[:] numbers):
    """As JSON, with null for what is not finite. It takes a fifth of the time of `repr`."""
    cdef char text[40]
    cdef Py_ssize_t index
    return [
        PyUnicode_DecodeUTF8(text, write_number(text, numbers[index]) - text, NULL)
        if isfinite(numbers[index]) else "null"
        for index in range(numbers.shape[0])
    ]
