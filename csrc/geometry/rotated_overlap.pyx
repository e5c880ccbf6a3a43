"""Quadrilaterals: their exact intersection over union, and Ultralytics' ProbIoU."""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, cos, exp, fabs, log, sin, sqrt
from libc.stdint cimport int32_t, uint8_t

from .bits cimport prefetch
from .geometry cimport Candidate, Overlap

from .box_overlap import BoxOverlap

cdef enum:
    MOST_CORNERS = 64  # each of four cuts at most doubles them

# The ProbIoU of rectangles that do not meet stays below this.
cdef double PROBIOU_APART = 0.3
cdef double EPSILON = 1e-7


cdef struct Point:
    double x, y

cdef struct Gaussian:
    double x, y, xx, yy, xy


cdef inline double turn(Point a, Point b, Point c) noexcept nogil:
    """Twice the triangle's area, positive if it runs clockwise on a screen."""
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)


cdef inline double area_of(const Point* corners, Py_ssize_t count) noexcept nogil:
    cdef double twice = 0
    cdef Py_ssize_t index
    for index in range(2, count):
        twice += turn(corners[0], corners[index - 1], corners[index])
    return twice / 2


cdef double area_within(const Point* quad, const Point* window, int sides) noexcept nogil:
    """Of a quadrilateral, inside a convex window: what lies beyond each side is cut off in turn."""
    cdef Point buffers[2][MOST_CORNERS]
    cdef const Point* corners = quad
    cdef Point* kept
    cdef Point start, end, last, corner
    cdef Py_ssize_t index, count = 4, kept_count
    cdef double depth, last_depth, share
    cdef int side
    for side in range(sides):
        start, end = window[side], window[side + 1 if side + 1 < sides else 0]
        kept, kept_count, last = buffers[side & 1], 0, corners[count - 1]
        last_depth = turn(start, end, last)
        for index in range(count):
            corner = corners[index]
            depth = turn(start, end, corner)
            if (depth < 0) != (last_depth < 0):
                share = last_depth / (last_depth - depth)
                kept[kept_count] = Point(
                    last.x + (corner.x - last.x) * share, last.y + (corner.y - last.y) * share
                )
                kept_count += 1
            kept[kept_count] = corner
            kept_count += not depth < 0
            last, last_depth = corner, depth
        corners, count = kept, kept_count
        if count < 3:
            return 0
    return area_of(corners, count)


cdef double shared_area(const Point* one, const Point* other) noexcept nogil:
    """Both are tidy, so that only the first corner may point inwards."""
    if not turn(other[3], other[0], other[1]) < 0:
        return area_within(one, other, 4)
    cdef Point half[3]
    half[0], half[1], half[2] = other[0], other[2], other[3]
    return area_within(one, other, 3) + area_within(one, half, 3)


cdef void enclose(Point* quad) noexcept nogil:
    """Replaces it by the least rectangle around it, which lies along two of its corners."""
    cdef Point given[4]
    cdef double least = INFINITY, length, c, s, along, across, left, right, top, bottom
    cdef int first, second, index
    for index in range(4):
        given[index] = Point(quad[index].x - quad[0].x, quad[index].y - quad[0].y)
    cdef Point origin = quad[0]
    for first in range(3):
        for second in range(first + 1, 4):
            c, s = given[second].x - given[first].x, given[second].y - given[first].y
            length = sqrt(c * c + s * s)
            if not length > 0:
                continue
            c, s, left, right, top, bottom = c / length, s / length, 0, 0, 0, 0
            for index in range(1, 4):
                along = given[index].x * c + given[index].y * s
                across = given[index].y * c - given[index].x * s
                left, right = min(left, along), max(right, along)
                top, bottom = min(top, across), max(bottom, across)
            if (right - left) * (bottom - top) < least:
                least = (right - left) * (bottom - top)
                for index in range(4):
                    along = right if index == 1 or index == 2 else left
                    across = bottom if index >= 2 else top
                    quad[index].x = origin.x + (along * c - across * s)
                    quad[index].y = origin.y + (along * s + across * c)


cdef inline Gaussian to_gaussian(const Point* rectangle) noexcept nogil:
    """The mean and covariance of the points in it."""
    cdef Point u = Point(rectangle[1].x - rectangle[0].x, rectangle[1].y - rectangle[0].y)
    cdef Point v = Point(rectangle[3].x - rectangle[0].x, rectangle[3].y - rectangle[0].y)
    return Gaussian(
        rectangle[0].x + (u.x + v.x) / 2, rectangle[0].y + (u.y + v.y) / 2,
        (u.x * u.x + v.x * v.x) / 12, (u.y * u.y + v.y * v.y) / 12, (u.x * u.y + v.x * v.y) / 12,
    )


cdef double probiou(Gaussian a, Gaussian b) noexcept nogil:
    """One minus the Hellinger distance, with Ultralytics' guards."""
    cdef double xx = a.xx + b.xx, yy = a.yy + b.yy, xy = a.xy + b.xy, dx = a.x - b.x, dy = a.y - b.y
    cdef double spread = xx * yy - xy * xy
    cdef double own = max(a.xx * a.yy - a.xy * a.xy, 0) * max(b.xx * b.yy - b.xy * b.xy, 0)
    cdef double distance = (
        (xx * dy * dy + yy * dx * dx - 2 * xy * dx * dy) / (spread + EPSILON) / 4
        + log(spread / (4 * sqrt(own) + EPSILON) + EPSILON) / 2
    )
    if not distance < 100:
        return 0
    return 1 - sqrt(1 - exp(-max(distance, EPSILON)) + EPSILON)


@cython.final
cdef class RotatedOverlap(Overlap):
    """The upright boxes around the shapes say which pairs are worth a look."""

    cdef Overlap upright
    cdef const double[:, :, ::1] gts, detections
    cdef const uint8_t[::1] crowd
    cdef const int32_t* cell
    cdef bint is_probiou

    def __cinit__(self, gts, detections, bint is_probiou):
        """Each side has tidy `corners`, rectangles for ProbIoU, and the `boxes` around them."""
        self.gts, self.detections = gts.corners, detections.corners
        self.crowd, self.is_probiou = gts.crowd.view("u1"), is_probiou
        self.upright = BoxOverlap(gts.boxes, self.crowd, detections.boxes)

    cdef void expect_gt(self, int32_t row) noexcept nogil:
        self.upright.expect_gt(row)

    cdef void expect_detection(self, int32_t row) noexcept nogil:
        self.upright.expect_detection(row)
        prefetch(&self.detections[row, 0, 0])

    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil:
        self.cell = gts
        return self.upright.open_cell(gts, count)

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil:
        cdef bint must_meet = floor > (PROBIOU_APART if self.is_probiou else 0)
        cdef Py_ssize_t near = self.upright.candidates(
            detection, DBL_MIN if must_meet else -1, nearby
        )
        cdef const Point* own = <const Point*>&self.detections[detection, 0, 0]
        cdef Py_ssize_t index, count = 0
        cdef double overlap
        cdef int32_t row
        cdef Gaussian blur
        if near and self.is_probiou:
            blur = to_gaussian(own)
        for index in range(near):
            row = self.cell[nearby[index].gt]
            if self.is_probiou:
                overlap = probiou(blur, to_gaussian(<const Point*>&self.gts[row, 0, 0]))
            else:
                overlap = iou(own, <const Point*>&self.gts[row, 0, 0], self.crowd[row], floor)
            nearby[count] = Candidate(min(overlap, 1) if overlap > 0 else 0, nearby[index].gt)
            count += nearby[count].overlap >= floor
        return count


cdef inline double iou(const Point* own, const Point* gt, bint crowd, double floor) noexcept nogil:
    """Or 0, if the areas alone keep it below `floor`."""
    cdef double area = area_of(own, 4), other = area_of(gt, 4)
    cdef double most = min(area, other)
    if not most > 0 or most * (1 + 1e-9) < floor * (area if crowd else max(area, other)):
        return 0
    cdef double shared = shared_area(own, gt)
    return shared / (area if crowd else area + other - shared)


def to_corners(const double[:, :] boxes, double unit, bint from_corner, double[:, :, ::1] corners):
    """From x, y, width, height and angle. `unit` turns an angle into clockwise radians."""
    cdef Py_ssize_t row
    cdef double c, s, along, across, start = 0 if from_corner else 0.5
    cdef int index
    with nogil:
        for row in range(boxes.shape[0]):
            c, s = cos(boxes[row, 4] * unit), sin(boxes[row, 4] * unit)
            # A quarter turn is meant to be exact, though its radians are not.
            c, s = c if fabs(c) > 1e-15 else 0, s if fabs(s) > 1e-15 else 0
            for index in range(4):
                along = boxes[row, 2] * ((index == 1 or index == 2) - start)
                across = boxes[row, 3] * ((index >= 2) - start)
                corners[row, index, 0] = boxes[row, 0] + (along * c - across * s)
                corners[row, index, 1] = boxes[row, 1] + (along * s + across * c)


def to_rectangles(double[:, :, ::1] corners):
    cdef Py_ssize_t row
    with nogil:
        for row in range(corners.shape[0]):
            enclose(<Point*>&corners[row, 0, 0])


cdef inline bint cross(Point a, Point b, Point c, Point d) noexcept nogil:
    return turn(a, b, c) * turn(a, b, d) < 0 and turn(c, d, a) * turn(c, d, b) < 0


def tidy(double[:, :, ::1] corners, double[:, ::1] boxes, double[::1] areas, uint8_t[::1] crossed):
    """Makes each outline simple and clockwise, with any inward corner first, and measures it."""
    cdef Py_ssize_t row
    cdef Point* quad
    cdef int _
    with nogil:
        for row in range(corners.shape[0]):
            quad, crossed[row] = <Point*>&corners[row, 0, 0], True
            if cross(quad[0], quad[1], quad[2], quad[3]):
                quad[1], quad[2] = quad[2], quad[1]
            elif cross(quad[1], quad[2], quad[3], quad[0]):
                quad[2], quad[3] = quad[3], quad[2]
            else:
                crossed[row] = False
            if area_of(quad, 4) < 0:
                quad[1], quad[3] = quad[3], quad[1]
            for _ in range(3):
                if not (
                    turn(quad[0], quad[1], quad[2]) < 0 or turn(quad[1], quad[2], quad[3]) < 0
                    or turn(quad[2], quad[3], quad[0]) < 0
                ):
                    break
                quad[0], quad[1], quad[2], quad[3] = quad[1], quad[2], quad[3], quad[0]
            areas[row] = area_of(quad, 4)
            boxes[row, 0] = min(quad[0].x, quad[1].x, quad[2].x, quad[3].x)
            boxes[row, 1] = min(quad[0].y, quad[1].y, quad[2].y, quad[3].y)
            boxes[row, 2] = max(quad[0].x, quad[1].x, quad[2].x, quad[3].x) - boxes[row, 0]
            boxes[row, 3] = max(quad[0].y, quad[1].y, quad[2].y, quad[3].y) - boxes[row, 1]
