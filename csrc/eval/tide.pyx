"""Why a detection is not a true positive: TIDE's kinds of error, for any geometry."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from .buffer cimport Buffer, room
from .geometry cimport Candidate, Overlap


cpdef enum:
    WRONG_CLASS = 0
    BADLY_PLACED = 1
    BOTH = 2
    DUPLICATE = 3
    BACKGROUND = 4


def classify_errors(
    Overlap geometry,
    const int32_t[::1] gts,
    const int64_t[::1] gt_starts,
    const int32_t[::1] gt_classes,
    const int32_t[::1] detections,
    const int64_t[::1] detection_starts,
    const int32_t[::1] detection_classes,
    double foreground,
    double background,
    double floor,
    uint8_t[::1] kinds,
    int32_t[::1] targets,
    int32_t[::1] nearest,
    double[::1] overlaps,
):
    """Fills each detection row's entry in the outputs, which are the fields of `Classified`.

    `gts` and `detections` are rows, and the starts say where each image begins among them.
    """
    cdef Buffer scratch = Buffer()
    cdef Py_ssize_t image, count, slot, index
    cdef int32_t row, gt
    cdef Candidate* nearby = NULL
    cdef Candidate own, other  # the best of the detection's own class, and of any other
    cdef Candidate* best
    with nogil:
        for image in range(gt_starts.shape[0] - 1):
            count = gt_starts[image + 1] - gt_starts[image]
            if count and detection_starts[image] < detection_starts[image + 1]:
                nearby = <Candidate*>room(scratch, count * sizeof(Candidate))
                geometry.open_cell(&gts[gt_starts[image]], count)
            for slot in range(detection_starts[image], detection_starts[image + 1]):
                row = detections[slot]
                own = other = Candidate(0, -1)
                for index in range(geometry.candidates(row, floor, nearby) if count else 0):
                    gt = gts[gt_starts[image] + nearby[index].gt]
                    best = &own if gt_classes[gt] == detection_classes[row] else &other
                    if nearby[index].overlap > best.overlap:
                        best[0] = Candidate(nearby[index].overlap, gt)
                best = &own if own.overlap >= other.overlap else &other
                targets[row], nearest[row], overlaps[row] = -1, <int32_t>best.gt, best.overlap
                if background <= own.overlap <= foreground:
                    kinds[row], targets[row] = BADLY_PLACED, <int32_t>own.gt
                elif other.overlap >= foreground:
                    kinds[row], targets[row] = WRONG_CLASS, <int32_t>other.gt
                elif own.overlap > foreground:
                    kinds[row] = DUPLICATE
                else:
                    kinds[row] = BOTH if other.overlap > background else BACKGROUND
