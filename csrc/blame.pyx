"""Why a detection is not a hit: TIDE's kinds of error, for any geometry."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from .buffer cimport Buffer, room
from .geometry cimport Candidate, Geometry


cpdef enum:
    WRONG_CLASS = 0
    BADLY_PLACED = 1
    BOTH = 2
    DUPLICATE = 3
    BACKGROUND = 4


def blame(
    Geometry geometry,
    const int32_t[::1] truths,
    const int64_t[::1] truth_starts,
    const int32_t[::1] truth_classes,
    const int32_t[::1] detections,
    const int64_t[::1] detection_starts,
    const int32_t[::1] detection_classes,
    double foreground,
    double background,
    uint8_t[::1] kinds,
    int32_t[::1] targets,
):
    """Fills each detection row's kind, and the truth that mending it would find, or -1.

    `truths` and `detections` are rows, and the starts say where each image begins among them.
    """
    cdef Buffer scratch = Buffer()
    cdef Py_ssize_t image, count, place, index
    cdef int32_t row, truth
    cdef Candidate* found
    cdef Candidate own, other  # the best of the detection's own class, and of any other
    cdef Candidate* best
    with nogil:
        for image in range(truth_starts.shape[0] - 1):
            count = truth_starts[image + 1] - truth_starts[image]
            if count and detection_starts[image] < detection_starts[image + 1]:
                found = <Candidate*>room(scratch, count * sizeof(Candidate))
                geometry.open_cell(&truths[truth_starts[image]], count)
            for place in range(detection_starts[image], detection_starts[image + 1]):
                row = detections[place]
                own = other = Candidate(0, -1)
                for index in range(geometry.candidates(row, background, found) if count else 0):
                    truth = truths[truth_starts[image] + found[index].truth]
                    best = &own if truth_classes[truth] == detection_classes[row] else &other
                    if found[index].overlap > best.overlap:
                        best[0] = Candidate(found[index].overlap, truth)
                targets[row] = -1
                if background <= own.overlap <= foreground:
                    kinds[row], targets[row] = BADLY_PLACED, <int32_t>own.truth
                elif other.overlap >= foreground:
                    kinds[row], targets[row] = WRONG_CLASS, <int32_t>other.truth
                elif own.overlap > foreground:
                    kinds[row] = DUPLICATE
                else:
                    kinds[row] = BOTH if other.overlap > background else BACKGROUND
