"""Blocks of a COCO JSON file -> columns. What is not ordinary is declined, never guessed at."""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from .bits cimport load_word
from .buffer cimport Buffer, append, append_copy
from .json_records cimport Name, read_field
from .json_tokens cimport (
    PADDING, UNCLOSED_STRING, Cursor, Tokenizer, has_escape, here, round_decimal, skip_value, take,
    take_string, take_word, write_number,
)
from .table cimport (
    BBOX, FILE_NAME, HAS_BOX, HEIGHT, IMAGE_ID, IMAGES, UNUSED, Field, Listing, Record, Table,
    finish_record, lacking, start_record,
)

import numpy as np

from .table import FIELDS

cpdef enum:
    # Where a block starts or ends: outside the document, or between two items of one of its lists.
    OUTSIDE = 0
    IN_ANNOTATIONS = 1
    IN_IMAGES = 2
    IN_CATEGORIES = 4
    IN_OTHER_LIST = 8
    GUESS = 16

cpdef enum:
    # How parsing a block went.
    WHOLE = 0
    CUT_SHORT = 1
    DECLINED = 2


cdef struct Key:
    Field field
    size_t length
    uint8_t text[32]  # with the closing quote
    uint64_t masks[2]  # select the key's bytes from the first sixteen

# The first two letters tell the fields apart.
cdef Key KEYS[32]
cdef uint8_t KEY_BY_LETTERS[32][32]


cdef index_keys():
    cdef bytes text
    cdef Key* key
    for name, field in FIELDS.items():
        text = name.encode() + b'"'
        if KEY_BY_LETTERS[text[0] & 31][text[1] & 31]:
            raise ImportError(f"{name} starts like another field")
        KEY_BY_LETTERS[text[0] & 31][text[1] & 31] = field
        key = &KEYS[field]
        key.field, key.length = field, len(text)
        memcpy(key.text, <const char*>text, key.length)
        memset(key.masks, 255, min(key.length, <size_t>16))


index_keys()


cdef inline Field field_named(const uint8_t* text) noexcept nogil:
    cdef Key* key = &KEYS[KEY_BY_LETTERS[text[0] & 31][text[1] & 31]]
    if (
        (load_word(text) ^ load_word(key.text)) & key.masks[0]
        | (load_word(text + 8) ^ load_word(key.text + 8)) & key.masks[1]
    ) or key.length > 16 and memcmp(text, key.text, key.length):
        return UNUSED
    return key.field


cdef inline int take_key(Cursor* cursor) noexcept nogil:
    """Moves past a key and its colon. Returns the Field, or -1."""
    cdef Py_ssize_t length
    if here(cursor)[0] != c'"':
        return -1
    cdef Field field = field_named(here(cursor) + 1)
    if field == UNUSED and has_escape(cursor):
        length = take_string(cursor)
        if length < 0:
            return -1
        cursor.scratch[length] = c'"'
        if field_named(cursor.scratch) != UNUSED:
            return -1
    else:
        cursor.token += 1
    return field if take(cursor, c":") else -1


cdef int guess_list(Cursor cursor) noexcept nogil:
    """The list that the record at the cursor seems to be in."""
    cdef int field, guess = IN_CATEGORIES
    while take(&cursor, c"{") or take(&cursor, c","):
        field = take_key(&cursor)
        if field == IMAGE_ID:
            return IN_ANNOTATIONS
        if field == FILE_NAME or field == HEIGHT:
            guess = IN_IMAGES
        if field < 0 or not skip_value(&cursor):
            break
    return guess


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
    """Space for a stretch of text and its tokens. It is reused, so that its pages stay warm."""

    cdef Py_ssize_t length
    cdef Buffer text, scratch
    cdef Tokenizer tokenizer

    def __cinit__(self):
        self.text, self.scratch = Buffer(), Buffer()

    def resize(self, Py_ssize_t length):
        """Returns a view for the caller to fill with the next text."""
        cdef Py_ssize_t roomy = length + length // 8  # the next text is often a little longer
        if length + PADDING >= self.text.capacity:
            if not self.tokenizer.reserve(roomy):
                raise MemoryError
            self.scratch.reserve(roomy + PADDING)
            self.text.reserve(roomy + PADDING)
        self.length = length
        memset(self.text.data + length, 0, PADDING)
        return self.text.storage[:length]

    cdef int open(self, Cursor* cursor) noexcept nogil:
        """Finds the tokens and points at the first. Returns simdjson's error code."""
        cursor[0] = Cursor(
            <const uint8_t*>self.text.data,
            self.tokenizer.tokens(),
            &self.tokenizer,
            <uint8_t*>self.scratch.data,
            True,
        )
        return self.tokenizer.tokenize(cursor.text, self.length)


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
    cdef Buffer names, name_text
    cdef const uint32_t* last_token
    cdef vector[string] kept_keys
    cdef unordered_map[string, int64_t] annotation_keys, image_keys  # of the names seen so far

    def __cinit__(self, int kind, bint with_masks, bint with_points, bint wrapped, kept=()):
        """`wrapped`: the document is an object of lists, and not one list of annotations.

        The values of the `kept` keys are passed on as JSON.
        """
        for key in kept:
            self.kept_keys.push_back(f'"{key}"'.encode())
        self.annotations = Table(kind, with_masks, with_points)
        self.images = Table(IMAGES)
        self.wrapped, self.is_verbatim = wrapped, not wrapped
        self.categories, self.names, self.name_text = Buffer(), Buffer(), Buffer()

    def parse(self, Window window, int start):
        """Reads the window's text, which starts where `start` says, and sets the status."""
        cdef Cursor cursor
        cdef int error
        self.annotations.clear()
        self.images.clear()
        self.categories.size = self.names.size = self.name_text.size = self.lists = 0
        self.start = start
        with nogil:
            error = window.open(&cursor)
            if error:
                self.status = CUT_SHORT if error == UNCLOSED_STRING else DECLINED
            else:
                self.last_token = cursor.token + window.tokenizer.count()
                if start == GUESS:
                    self.start = guess_list(cursor) if self.wrapped else IN_ANNOTATIONS
                if self.read_document(&cursor) and cursor.token == self.last_token:
                    self.status, self.is_verbatim = WHOLE, cursor.is_verbatim
                else:
                    self.status = CUT_SHORT if cursor.token == self.last_token else DECLINED

    cdef int read_document(self, Cursor* cursor) except -1 nogil:
        cdef int section
        cdef Py_ssize_t length
        self.end = self.start
        if self.start != OUTSIDE:
            if not self.read_items(cursor):
                return 0
        elif not self.wrapped:
            return self.read_list(cursor, IN_ANNOTATIONS)
        elif not take(cursor, c"{"):
            return 0
        cdef bint first = self.start == OUTSIDE
        while self.wrapped and self.end == OUTSIDE:
            if not (first or take(cursor, c",")):
                return take(cursor, c"}")
            first = False
            length = take_string(cursor)
            if length < 0 or not take(cursor, c":"):
                return 0
            section = list_named(cursor.scratch, length)
            if section == IN_OTHER_LIST and here(cursor)[0] != c"[":
                if not skip_value(cursor):
                    return 0
            elif not self.read_list(cursor, section):
                return 0
        return 1

    cdef int read_list(self, Cursor* cursor, int section) except -1 nogil:
        if self.lists & section or not take(cursor, c"["):
            return 0
        self.lists |= section & ~IN_OTHER_LIST
        if take(cursor, c"]"):
            return 1
        self.end = section
        return self.read_items(cursor)

    cdef int read_items(self, Cursor* cursor) except -1 nogil:
        cdef Cursor local = cursor[0]
        cdef int is_read = self.read_items_at(&local)
        cursor.token, cursor.is_verbatim = local.token, local.is_verbatim
        return is_read

    cdef inline int read_items_at(self, Cursor* cursor) except -1 nogil:
        """Up to the end of the list, or of the block if that comes just after a comma."""
        cdef const uint8_t* item
        while True:
            item = here(cursor)
            if self.end == IN_ANNOTATIONS:
                if not self.read_record(cursor, self.annotations):
                    return 0
            elif self.end == IN_IMAGES:
                if not self.read_record(cursor, self.images):
                    return 0
            elif not skip_value(cursor):
                return 0
            elif self.end == IN_CATEGORIES:
                append_copy(self.categories, item, here(cursor) - item)
                append_copy(self.categories, b",", 1)
            if not take(cursor, c","):
                self.end = OUTSIDE
                return take(cursor, c"]")
            if cursor.token == self.last_token:
                return 1

    cdef inline int read_record(self, Cursor* cursor, Table table) except -1 nogil:
        cdef Record record
        cdef unsigned int seen = 0
        cdef int field
        cdef const uint32_t* key
        if not take(cursor, c"{"):
            return 0
        start_record(table, &record)
        while True:
            key = cursor.token
            field = take_key(cursor)
            if field < 0 or seen >> field & 1:
                return 0
            if not table.fields >> field & 1:
                cursor.is_verbatim = False
                if not skip_value(cursor):
                    return 0
            elif here(cursor)[0] == c"n":
                cursor.is_verbatim = False
                if not take_word(cursor, b"null", 4):
                    return 0
            elif read_field(cursor, table, <Field>field, &record, self.names, self.name_text):
                seen |= 1 << field
            else:
                return 0
            if not self.kept_keys.empty() and not self.keep(cursor.text, key, cursor.token, table):
                return 0
            if not take(cursor, c","):
                break
        if lacking(table, &record, seen) or not take(cursor, c"}"):
            return 0
        cursor.is_verbatim &= (seen == table.required | 1 << BBOX) & (record.flags == HAS_BOX)
        return finish_record(table, &record) == 0

    cdef inline int keep(
        self, const uint8_t* text, const uint32_t* key, const uint32_t* end, Table table
    ) except -1 nogil:
        """Declines a key with an escape, which may spell one that is to be kept."""
        cdef const uint8_t* name = text + key[0]
        cdef size_t index, length = key[1] - key[0]
        for index in range(self.kept_keys.size()):
            if (
                name[1] == <uint8_t>self.kept_keys[index][1]
                and length >= self.kept_keys[index].size()
                and memcmp(name, self.kept_keys[index].data(), self.kept_keys[index].size()) == 0
            ):
                (<Listing*>append(table.kept, sizeof(Listing)))[0] = Listing(
                    index, <int32_t>table.rows, 0
                )
                append_copy(table.kept_text, text + key[2], end[0] - key[2])
                append_copy(table.kept_text, b",", 1)
                return 1
        return field_named(name + 1) != UNUSED or memchr(name, c"\\", length) == NULL

    def extend(self, Block other, double growth):
        """Adds the block that follows. `growth` is as for `Table.extend`."""
        if other.annotations.rows:
            keys = other.keys_in(self.annotations, &self.annotation_keys)
            self.annotations.extend(other.annotations, keys, growth)
        if other.images.rows:
            self.images.extend(other.images, other.keys_in(self.images, &self.image_keys), growth)
        append_copy(self.categories, other.categories.data, other.categories.size)
        self.lists |= other.lists
        self.end = other.end
        self.is_verbatim &= other.is_verbatim

    cdef keys_in(self, Table table, unordered_map[string, int64_t]* known):
        """The table's key for each of this block's names."""
        cdef Py_ssize_t index, count = self.names.size // sizeof(Name)
        if not count:
            return None
        cdef int64_t[::1] keys = np.empty(count, np.int64)
        cdef Name name
        cdef string text
        cdef int64_t* key
        for index in range(count):
            name = (<Name*>self.names.data)[index]
            text.clear()
            if name.length:
                text.append(self.name_text.data + name.start, name.length)
            text.push_back(name.is_integer)
            key = &known[0][text]
            if key[0] == 0:
                spelled = PyUnicode_DecodeUTF8(text.data(), name.length, NULL)
                key[0] = table.key_of_name(int(spelled) if name.is_integer else spelled)
            keys[index] = key[0]
        return keys


def find_cut(bytearray window):
    """The offset of a likely record's start: the least nested "{" after "}," or else -1."""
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
            if last == c"," and before_last == c"}" and (cut < 0 or depth < cut_depth):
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
    cdef char text[32]
    cdef Py_ssize_t index
    return [
        PyUnicode_DecodeUTF8(text, write_number(text, numbers[index]) - text, NULL)
        if isfinite(numbers[index]) else "null"
        for index in range(numbers.shape[0])
    ]
