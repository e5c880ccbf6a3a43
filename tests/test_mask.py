"""Mask kernels and `detval.mask`, against pycocotools."""

import itertools
import random
import zlib

import numpy as np
import pytest
from pycocotools import mask as oracle

from detval import mask
from detval._kernels.mask_overlap import MaskOverlap
from detval._kernels.read_objects import read_masks
from detval._kernels.table import spans_of
from detval.core import mask_columns
from detval.core.annotations import Masks
from detval.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

SQUARE = {"size": [4, 4], "counts": [5, 2, 2, 2, 5]}
TRIANGLE = [113, 475, 298, 117, 363, 19]

needs_unfused_oracle = pytest.mark.skipif(
    oracle.area(oracle.frPyObjects([TRIANGLE], 480, 640))[0] != 2570,
    reason="this pycocotools rasterises with fused multiply-add, as its arm64 wheels do",
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def random_outline(rng, height, width, most_vertices=12):
    """Self-crossing, with repeated and outside vertices, often on a grid that provokes ties."""
    count, margin = rng.integers(3, most_vertices), rng.choice([0, 0.3, 4])
    points = rng.uniform(-margin, 1 + margin, (count, 2)) * (width, height)
    step = rng.choice([1, 0.5, 0.2, 0.1, 1e-6])
    points = np.round(points / step) * step
    if rng.random() < 0.3:
        points = points[np.sort(rng.integers(count, size=count + 2))]
    return points.ravel().tolist()


def random_rles(rng, count, height=30, width=40):
    """Shapes large and small, then an empty and a full mask."""
    outlines = [
        (rng.random(2) * (width, height) + rng.normal(0, rng.uniform(1, 15), (5, 2))).ravel()
        for _ in range(count - 2)
    ]
    plain = np.zeros((height, width, 2), np.uint8, order="F")
    plain[..., 1] = 1
    return oracle.frPyObjects(outlines, height, width) + oracle.encode(plain)


def columns_of(segmentations, size):
    columns, faults = read_masks(segmentations)
    assert not faults
    masks = Masks(*columns)
    masks.sizes[:] = size
    return masks


def test_outlines_are_drawn_as_pycocotools_does_on_x86():
    rng = random.Random(0)
    triangles = [TRIANGLE, *([rng.randrange(640) for _ in range(6)] for _ in range(5000))]
    counts = b"".join(rle["counts"] for rle in mask.from_polygons(triangles, 480, 640))
    assert zlib.crc32(counts) == 1627061318  # of pycocotools 2.0.11's frPyObjects


@needs_unfused_oracle
@pytest.mark.parametrize(
    ("largest_side", "most_vertices", "count"), [(40, 12, 5000), (700, 12, 500), (30, 150, 200)]
)
def test_outlines_match(rng, largest_side, most_vertices, count):
    for _ in range(count):
        size = rng.integers(1, largest_side, 2).tolist()
        outline = random_outline(rng, *size, most_vertices)
        assert [mask.from_polygons(outline, *size)] == oracle.frPyObjects([outline], *size), outline


@needs_unfused_oracle
def test_parts_are_united(rng):
    objects = [[random_outline(rng, 20, 30) for _ in range(rng.integers(1, 5))] for _ in range(500)]
    expected = [oracle.merge(oracle.frPyObjects(parts, 20, 30)) for parts in objects]
    masks = columns_of(objects, (20, 30))
    assert mask_columns.to_rles(masks, None) == expected
    assert_same(mask_columns.bounding_boxes(masks, None, 1), oracle.toBbox(expected))
    assert [mask.merge(mask.from_polygons(parts, 20, 30)) for parts in objects] == expected


def test_outline_forms():
    points = np.array([[1, 1], [8, 2], [4, 7]])
    expected = oracle.frPyObjects([points.ravel().tolist()], 10, 10)
    for outline in (points, points.tolist(), points.ravel(), list(points)):
        assert mask.from_polygons(outline, 10, 10) == expected[0]
        assert mask.from_polygons([outline], 10, 10) == expected
    assert mask.from_polygons([], 10, 10) == []
    assert mask.area(mask.from_polygons([1, 1, 8, 8], 10, 10)) == 0


def test_distant_vertices_are_solved_not_walked():
    far = 1e8
    assert mask.area(mask.from_polygons([-far, -far, far, 1 - far, 1, far], 480, 640)) == 480 * 640
    near = oracle.frPyObjects([[-50, -50, 50, 50, -50, 50]], 20, 20)
    assert mask.from_polygons([[-far, -far, far, far, -far, far]], 20, 20) == near
    with pytest.raises(InputError, match=r"polygons\[0\] has a vertex beyond"):
        mask.from_polygons([[0, 0, 1e9, 0, 5, 5]], 20, 20)


def layouts(stack):
    for axes in itertools.permutations(range(3)):
        yield stack.transpose(axes).copy().transpose(np.argsort(axes))
    yield stack.astype(bool)
    yield stack.astype(np.int32) * 256
    yield stack * (np.arange(stack.size).reshape(stack.shape) % 255 + 1).astype(np.uint8)
    yield stack[::-1, ::-1].copy()[::-1, ::-1]
    yield stack.repeat(2, axis=1)[:, ::2]
    yield np.pad(stack, ((1, 1), (1, 1), (0, 0)))[1:-1, 1:-1]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 70, 2), (70, 1, 2), (33, 64, 1), (67, 99, 3)])
@pytest.mark.parametrize("density", [0, 0.02, 0.5, 0.98, 1])
def test_bitmaps_match_in_every_layout(rng, shape, density):
    stack = (rng.random(shape) < density).astype(np.uint8)
    expected = oracle.encode(np.asfortranarray(stack))
    for view in layouts(stack):
        assert mask.encode(view) == expected
        assert mask.encode(view[..., 0]) == expected[0]
    for given in (expected, expected[0]):
        assert_same(mask.decode(given), oracle.decode(given))
        assert mask.decode(given).flags.f_contiguous
        assert_same(mask.area(given), oracle.area(given))
        assert_same(mask.bbox(given), oracle.toBbox(given))


def test_large_stacks_with_blank_stretches_match(rng):
    stack = np.zeros((509, 523, 25), np.uint8, order="F")
    for bitmap in np.moveaxis(stack, 2, 0):
        for top, left, height, width in rng.integers(-200, 520, (3, 4)).clip(0):
            bitmap[top : top + height, left : left + width] = 1
    expected = oracle.encode(stack)
    for view in layouts(stack):
        assert mask.encode(view) == expected


def test_counts_in_every_form():
    packed = oracle.frPyObjects(SQUARE, 4, 4)
    with_empty_runs = {"size": [4, 4], "counts": [1, 0, 4, 1, 0, 1, 2, 2, 5, 0]}
    forms = [SQUARE, packed, {**packed, "counts": packed["counts"].decode()}, with_empty_runs]
    assert [mask.merge(form) for form in forms] == [packed] * 4
    assert mask.bbox(forms).tolist() == [[1, 1, 2, 2]] * 4
    assert (mask.iou(forms, forms) == 1).all()


def test_largest_masks():
    side = 2**16 - 1
    huge = {"size": [side, side], "counts": [1, 1, 1, side * side - 6, 1, 1, 1]}
    packed = mask.merge(huge)
    assert mask.area(packed) == side * side - 4
    assert mask.iou(packed, huge) == 1


def test_boxes_match(rng):
    rles = random_rles(rng, 1000)
    assert_same(mask.bbox(rles), oracle.toBbox(rles))


@pytest.mark.parametrize("intersect", [False, True])
def test_merge_matches(rng, intersect):
    rles = random_rles(rng, 20)
    for _ in range(500):
        chosen = rng.choice(rles, rng.integers(1, 5)).tolist()
        assert mask.merge(chosen, intersect) == oracle.merge(chosen, intersect)


@pytest.mark.parametrize("floor", [0, 1e-9, 0.25, 0.5, 1])
def test_overlaps_match(rng, floor):
    detections, truths = random_rles(rng, 150), random_rles(rng, 100)
    crowd = (rng.random(100) < 0.2).astype(np.uint8)
    expected = oracle.iou(detections, truths, crowd)
    assert_same(mask.iou(detections, truths, crowd), expected)

    found = columns_of(detections, (30, 40))
    extents = mask_columns.measure(found, None, 1)
    pairs = MaskOverlap(columns_of(truths, (30, 40)), crowd, found, extents).pairs(
        np.arange(100, dtype=np.int32),
        np.array([[0, 60], [60, 100]], np.int64),
        np.arange(150, dtype=np.int32),
        np.array([[0, 150], [0, 150]], np.int64),
        floor,
    )
    pairs = np.sort(pairs, order=["detection", "gt"])
    reached = np.nonzero(expected >= floor)
    np.testing.assert_array_equal((pairs["detection"], pairs["gt"]), reached)
    assert_same(pairs["overlap"], expected[reached])


def test_empty_lists():
    assert mask.iou([], [SQUARE]).shape == (0, 1)
    assert mask.iou([SQUARE], []).shape == (1, 0)
    assert mask.area([]).shape == (0,)
    assert mask.bbox([]).shape == (0, 4)
    assert mask.decode([]).shape == (0, 0, 0)
    assert mask.encode(np.zeros((3, 3, 0), bool)) == []


@pytest.mark.parametrize(
    ("counts", "problem"),
    [
        ("52 05", "character"),
        ("52P~5", "character"),
        ("522é", "character"),
        ("522", "do not sum"),
        ("", "do not sum"),
        ([5, 2, 10], "do not sum"),
        ("5O<", "negative"),
        ([2**32 - 1, 17], "longer than the mask"),
        ("`PPPPP4", "longer than the mask"),
        ("`PPPPPPP0", "longer than the mask"),
        ("52P", "cut off"),
        ([5, -1, 12], "not run lengths"),
    ],
)
def test_damage_is_named(counts, problem):
    rles = [SQUARE, {"size": [4, 4], "counts": counts}]
    for function in (mask.decode, mask.area, mask.bbox, mask.merge):
        with pytest.raises(InputError, match=rf"^rles\[1\] .*{problem}"):
            function(rles)
    with pytest.raises(InputError, match=rf"^truths\[1\] .*{problem}"):
        mask.iou([SQUARE], rles)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (mask.encode, [np.zeros((2, 2))], "threshold"),
        (mask.encode, [np.zeros(4, bool)], "shape"),
        (mask.encode, [np.zeros((0, 4), bool)], "height and width"),
        (mask.decode, [None], "rles must be an RLE or a list"),
        (mask.area, [[[1, 1, 3, 1, 3, 3]]], r"rles\[0\] must be an RLE"),
        (mask.area, [{}], "rles must be an RLE"),
        (mask.merge, [[]], "empty"),
        (mask.iou, [SQUARE, {"size": [2, 8], "counts": [16]}], r"truths has size \[2, 8\]"),
        (mask.iou, [SQUARE, SQUARE, [0, 0]], "iscrowd"),
        (mask.iou, [SQUARE, SQUARE, ["0"]], "iscrowd"),
        (mask.from_polygons, [[SQUARE], 4, 4], "RLE already"),
        (mask.from_polygons, [[1, 2, 3], 4, 4], "odd number"),
        (mask.from_polygons, [[], 4, 0], "height and width"),
    ],
)
def test_misuse_is_explained(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)


def test_any_payload_is_safe(rng):
    def outline():
        count = rng.integers(9)
        points = rng.integers(-(2**31), 2**31, 2 * count) >> rng.integers(32, size=2 * count)
        return np.array([count, *points], np.int32).tobytes()

    makers = [
        outline,
        lambda: outline() + outline()[: rng.integers(80)],
        lambda: rng.bytes(rng.integers(20)),
        lambda: rng.integers(48, 112, rng.integers(12), np.uint8).tobytes(),
    ]
    pieces = [makers[row % 4]() for row in range(8000)]
    masks = Masks(
        rng.integers(0, 4, 8000, np.uint8),
        rng.integers(1, 9, (8000, 2), np.int32),
        spans_of([len(piece) for piece in pieces]),
        np.frombuffer(b"".join(pieces), np.uint8),
    )
    extents = mask_columns.measure(masks, None, 1)
    assert set(extents.problems) == {0, *mask_columns.PROBLEMS}
    assert (extents.areas <= masks.sizes.prod(axis=1)).all()
    assert (mask.area(mask_columns.to_rles(masks, None)) == extents.areas).all()


def test_measuring_chosen_rows_on_threads(rng):
    rles = random_rles(rng, 100)
    masks = mask_columns.concatenate([columns_of(rles, (30, 40))] * 900)
    rows = np.arange(0, 90_000, 2, dtype=np.int32)
    areas = mask_columns.measure(masks, rows, 2).areas.reshape(900, 100)
    assert (areas[:, ::2] == oracle.area(rles[::2])).all()
    assert not areas[:, 1::2].any()
    boxes = mask_columns.bounding_boxes(masks, rows, 2)
    assert_same(boxes, np.tile(oracle.toBbox(rles[::2]), (900, 1)))


def test_columns_from_boxes_and_bitmaps(rng):
    boxes = rng.uniform(-5, 30, (300, 4)).round(1)
    outlines = [[x, y, x, y + h, x + w, y + h, x + w, y] for x, y, w, h in boxes.tolist()]
    rles = random_rles(rng, 5)
    expected = oracle.frPyObjects(outlines, 30, 40) + rles
    masks = mask_columns.concatenate(
        [
            mask_columns.from_boxes(boxes, np.tile([30, 40], (300, 1))),
            mask_columns.concatenate([]),
            mask_columns.from_bitmaps(oracle.decode(rles).transpose(2, 0, 1)),
        ]
    )
    assert mask_columns.to_rles(masks, None) == expected
    taken = mask_columns.compact(masks.take(np.array([302, 7])))
    assert mask_columns.to_rles(taken, None) == [expected[302], expected[7]]
    assert len(taken.payload) == len(expected[302]["counts"]) + 36
