"""Fills boxes with outlines, masks and poses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.workloads.scene import positions_in_groups

HARMONICS = np.arange(2, 7)


def draw_blobs(count: int, rng: Generator) -> np.ndarray:
    """[count, harmonics] complex Fourier coefficients of a radius around the centre."""
    return rng.normal(0, 0.2, (count, 2 * len(HARMONICS))).view(complex) / HARMONICS


def outlines(
    blobs: np.ndarray, boxes: np.ndarray, vertices: np.ndarray, roughness: float, rng: Generator
) -> list[np.ndarray]:
    """One [vertices, 2] polygon a blob, touching all four sides of its box."""
    owner, place = positions_in_groups(vertices)
    turn = np.exp(2j * np.pi * place / vertices[owner])
    waves = sum((blobs[owner, i] * turn**harmonic).real for i, harmonic in enumerate(HARMONICS))
    points = (turn * np.exp(waves + rng.normal(0, roughness, len(turn)))).view(float).reshape(-1, 2)
    starts = np.cumsum(vertices) - vertices
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    unit = (points - low[owner]) / (high - low)[owner]
    return np.split((boxes[owner, :2] + unit * boxes[owner, 2:]).round(2), starts[1:])


def polygon_area(polygon: np.ndarray) -> float:
    x, y = (polygon - polygon[0]).T
    return float(abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2)


def compressed_masks(polygons: list[np.ndarray], sizes: np.ndarray) -> Iterator[dict[str, Any]]:
    from pycocotools import mask  # only here, so that box workloads do without it

    for polygon, (width, height) in zip(polygons, sizes.tolist(), strict=True):
        [rle] = mask.frPyObjects([polygon.ravel().tolist()], height, width)
        yield {"size": rle["size"], "counts": rle["counts"].decode()}


def crowd_mask(box: list[float], width: int, height: int) -> dict[str, Any]:
    """The ellipse in a box as uncompressed RLE, the form that COCO gives to crowds."""
    x, y, box_width, box_height = box
    columns = np.arange(int(x), min(int(x + box_width), width))
    reach = box_height / 2 * np.sqrt(1 - np.linspace(-0.95, 0.95, len(columns)) ** 2)
    rows = np.column_stack([np.floor(y + box_height / 2 - reach), y + box_height / 2 + reach + 1])
    edges = (columns[:, None] * height + np.clip(rows, 1, height - 1).astype(int)).ravel()
    counts = np.diff(edges, prepend=0, append=width * height)
    return {"counts": counts.tolist(), "size": [height, width]}


def place_poses(poses: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Moves [N, points, 2] poses from the unit square into their boxes."""
    return boxes[:, None, :2] + poses * boxes[:, None, 2:]
