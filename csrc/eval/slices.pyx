"""Ranked claims -> a ranking of its own for each group of objects, in one pass."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .claim cimport Claim

import numpy as np


def split_ranking(
    const Claim[::1] claims,
    int first_lane,
    int thresholds,
    const uint8_t[::1] counted,
    const int32_t[::1] pools,
    const int32_t[::1] groups,
    const int32_t[::1] group_pools,
):
    """What `ap_of_rankings` takes, with ranking `group * thresholds + threshold`.

    `groups` goes by object row, and `pools` by position; -1 leaves one out. A group's false
    positives are the `counted` detections of its pool that match nothing.
    """
    cdef Py_ssize_t index, position = 0, pool, group, count = group_pools.shape[0]
    cdef int lane
    cdef uint64_t tps, lanes
    starts = np.zeros(count * thresholds + 1, np.int64)
    cdef int64_t[::1] cursors = starts
    with nogil:
        for index in range(claims.shape[0]):
            group, tps = groups[claims[index].gt], claims[index].tps >> first_lane
            for lane in range(thresholds if group >= 0 else 0):
                cursors[group * thresholds + lane + 1] += tps >> lane & 1
    starts = starts.cumsum()
    cursors, ahead = starts.copy(), np.empty(starts[count * thresholds], np.int64)
    # The first row of these takes what is left out.
    seen, excused = np.zeros(count + 1, np.int64), np.zeros((count + 1, thresholds), np.int64)
    cdef int64_t[::1] out = ahead, detections = seen
    cdef int64_t[:, ::1] matched = excused
    with nogil:
        for index in range(claims.shape[0]):
            while position < claims[index].position:
                detections[pools[position] + 1] += counted[position]
                position += 1
            group, tps = groups[claims[index].gt], claims[index].tps >> first_lane
            for lane in range(thresholds if group >= 0 else 0):
                if tps >> lane & 1:
                    pool = group_pools[group] + 1
                    out[cursors[group * thresholds + lane]] = detections[pool] - matched[pool, lane]
                    cursors[group * thresholds + lane] += 1
            lanes = claims[index].lanes >> first_lane
            for lane in range(thresholds if counted[position] else 0):
                matched[pools[position] + 1, lane] += lanes >> lane & 1
        for position in range(position, pools.shape[0]):
            detections[pools[position] + 1] += counted[position]
    return ahead, starts, (seen[:, None] - excused)[np.asarray(group_pools) + 1].ravel()
