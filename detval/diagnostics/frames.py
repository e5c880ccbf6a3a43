"""Estimates how boxes were resized, as a function of their image's size.

Each pair of an original and a resized box in one image implies a canvas for each way of resizing.
The pairs that are one object agree on it, and the others scatter.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

# For each way of resizing, the lengths of the image that become the canvas's width and height.
_UNITS = {
    "width": lambda edges: edges,
    "longest side": lambda edges: edges.max(axis=1, keepdims=True),
    "shortest side": lambda edges: edges.min(axis=1, keepdims=True),
    "pixel": lambda edges: np.ones((len(edges), 1)),
}
_LETTERBOX, _CROP, _SHIFT = "letterbox", "crop", "shift"
_SLIGHT = 16  # pixels of shift, which may be the model's own fault
_AGREEMENT = 0.03  # between the logarithms of two canvases
_MOST_VOTES = 200
_ROUND_STEPS = ((32, 50), (10,), (1,), (0.25,))


class Frame(NamedTuple):
    kind: str
    canvas: np.ndarray  # width, height; or for a shift, what is added to x and y

    @property
    def favour(self) -> float:
        """Between frames that fit alike, as several do if all images have one size."""
        width, height = self.canvas.tolist()
        steps = (0.25,) if self.kind == "pixel" else (32, 50)
        is_round = all(any(side % step == 0 for step in steps) for side in (width, height))
        is_plain = width == height and (is_round or self.kind != "pixel")
        return (1 + 0.04 * is_round + 0.02 * is_plain) * (1 if self.kind in _UNITS else 0.98)

    @property
    def is_slight(self) -> bool:
        return self.kind == _SHIFT and abs(self.canvas).max() <= _SLIGHT

    def _map(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For images of these widths and heights: what xywh is multiplied by, and what is added."""
        shifts = np.zeros((len(edges), 4))
        if self.kind == _SHIFT:
            return np.ones(4), shifts + np.append(self.canvas, [0, 0])
        if self.kind in _UNITS:
            return np.tile(self.canvas / _UNITS[self.kind](edges), 2), shifts
        scales = (np.max if self.kind == _CROP else np.min)(self.canvas / edges, 1, keepdims=True)
        shifts[:, :2] = (self.canvas - scales * edges) / 2
        return scales, shifts

    def apply(self, boxes: np.ndarray, edges: np.ndarray) -> np.ndarray:
        scales, shifts = self._map(edges)
        return boxes * scales + shifts

    def undo(self, boxes: np.ndarray, edges: np.ndarray) -> np.ndarray:
        scales, shifts = self._map(edges)
        return (boxes - shifts) / scales

    def describe(self, edges: np.ndarray) -> str:
        """With what becomes of an image of this width and height."""
        x, y = (f"{side:g}" for side in self.canvas)
        if self.kind == _SHIFT:
            return f"x is shifted by {x} and y by {y}, at the same scale, as by a crop or padding"
        if self.kind == _LETTERBOX:
            rule = f"x and y are scaled alike to fit a letterbox of {x} x {y}, and centred in it"
        elif self.kind == _CROP:
            rule = f"x and y are scaled alike to cover {x} x {y}, and cropped to that in the centre"
        elif self.kind == "width":
            rule = f"x is scaled by {x} / width and y by {y} / height"
        else:
            unit = "" if self.kind == "pixel" else f" / {self.kind}"
            both = f"x and y are scaled by {x}{unit}"
            rule = both if x == y else f"x is scaled by {x}{unit} and y by {y}{unit}"
        if not edges.all():
            return f"{rule} (which may vary by image, as the ground truth's sizes would show)"
        _, _, width, height = self.apply(np.append([0, 0], edges), edges[None])[0]
        return (
            f"{rule} (an image of {edges[0]:g} x {edges[1]:g} becomes {width:.4g} x {height:.4g})"
        )


def fit_frames(originals: np.ndarray, resized: np.ndarray, edges: np.ndarray) -> Iterator[Frame]:
    """From pairs of xywh boxes, most of them unrelated, and their image's width and height."""
    if not len(originals):
        return
    low, high = originals[:, :2], originals[:, :2] + originals[:, 2:]
    # Least squares on both ends. Position decides it, so the size is a test of the pair.
    scales = (resized[:, :2] * (low + high) + resized[:, 2:] * high) / (low * low + high * high)
    stretches = resized[:, 2:] / originals[:, 2:]
    fits = abs(stretches / scales - 1) < 0.2
    rows = np.flatnonzero(fits.all(axis=1) & (scales > 0).all(axis=1))[:_MOST_VOTES]
    for kind, unit in _UNITS.items():
        if (canvas := _agreed(scales[rows] * unit(edges[rows]))) is not None:
            yield Frame(kind, canvas)
    # One axis of a letterbox or a crop is whole. It gives the scale, and the other the margin.
    rows, axes = np.nonzero(fits & (abs(stretches[:, ::-1] / scales - 1) < 0.2))
    rows, scale = rows[:_MOST_VOTES], scales[rows, axes][:_MOST_VOTES, None]
    off_centre = (low + high - edges)[rows]
    canvases = 2 * resized[rows, :2] + resized[rows, 2:] - scale * off_centre
    if (canvas := _agreed(canvases)) is not None:
        yield from (Frame(_LETTERBOX, canvas), Frame(_CROP, canvas))
    rows = np.flatnonzero((abs(stretches - 1) < 0.2).all(axis=1))[:_MOST_VOTES]
    shifts = (resized[:, :2] + resized[:, 2:] / 2 - (low + high) / 2)[rows]
    if (shift := _mode(shifts, np.median(originals[:, 2:]) / 10)) is not None:
        yield Frame(_SHIFT, shift.round() + 0)


def _mode(votes: np.ndarray, tolerance: float) -> np.ndarray | None:
    """The middle of the densest cluster of [N, 2] votes."""
    x, y = votes.T
    near = np.maximum(abs(x - x[:, None]), abs(y - y[:, None])) < tolerance
    if (counts := near.sum(axis=1)).max(initial=0) < 3:
        return None
    members = near[counts.argmax()]
    members |= (abs(votes - votes[members].mean(axis=0)) < tolerance).all(axis=1)
    return votes[members].mean(axis=0)


def _agreed(canvases: np.ndarray) -> np.ndarray | None:
    """The canvas that most pairs agree on, as round numbers if it is near such."""
    if (logs := _mode(np.log(canvases), _AGREEMENT)) is None:
        return None
    if abs(logs[0] - logs[1]) < _AGREEMENT / 2:
        logs[:] = logs.mean()
    return np.array([_rounded(side) for side in np.exp(logs).tolist()], np.float64)


def _rounded(side: float) -> float:
    for steps in _ROUND_STEPS:
        near = min((round(side / step) * step for step in steps), key=lambda one: abs(one - side))
        if abs(near / side - 1) < 0.011:
            return near
    return float(f"{side:.3g}")
