from libc.stdint cimport int32_t, uint64_t


# A lane is one IoU threshold in one area range: bit (range * thresholds + threshold) of a word.
cdef struct Claim:
    uint64_t lanes  # in which the detection is matched to the object
    uint64_t tps  # those of them in which the object is regular: the true positives
    int32_t position  # the detection's, in the ranking
    int32_t gt  # a row
