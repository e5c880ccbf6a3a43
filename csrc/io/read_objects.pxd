from .table cimport Field, Record, Table


# These raise BadValue. A mask goes into the table's payload, and its kind and size into the record.
cdef int read_box(value, Field field, Record* record) except -1
cdef int read_mask(Table table, value, Record* record) except -1
