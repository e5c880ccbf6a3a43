from libc.stdint cimport int32_t, uint64_t


# A lane is one IoU threshold in one area range: bit (range * thresholds + threshold) of a word.
cdef struct Claim:
    uint64_t lanes  # in which the detection is matched to the truth
    uint64_t hits  # those of them in which the truth is regular: the true positives
    int32_t position  # the detection's, in the ranking
    int32_t truth  # a row
