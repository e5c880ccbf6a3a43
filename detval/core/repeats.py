"""Finds rows that repeat others."""

from typing import TYPE_CHECKING

import numpy as np

from detval.core.dataset import Instances

if TYPE_CHECKING:
    from detval.geometry import Geometry

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(columns: list[np.ndarray]) -> np.ndarray:
    prints = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        prints += column.view(f"u{column.itemsize}")
        prints *= _MIXER
        prints ^= prints >> np.uint64(32)
    return prints


def repeated_rows(
    instances: Instances, rows: np.ndarray, geometry: "Geometry", *others: np.ndarray
) -> np.ndarray:
    """Those of `rows` that repeat an earlier one's image, class, shape and `others`."""
    rows = rows.astype(np.intp, copy=False)  # or each `take` would convert them
    # Image and area alone rule out nearly all, for a third of the work.
    rough = instances.areas.take(rows).view(np.uint64) + instances.images.take(rows).view(np.uint32)
    ordered = np.sort(rough)
    if not len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
        return rows[:0]
    rows = rows[np.isin(rough, shared)]
    columns = [
        one.take(rows) for one in (instances.images, instances.classes, instances.areas, *others)
    ]
    columns += [*instances.boxes.take(rows, axis=0).T, *geometry.fingerprint(instances, rows)]
    return np.sort(np.delete(rows, np.unique(fingerprints(columns), return_index=True)[1]))
