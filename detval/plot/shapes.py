"""One image with its objects and detections."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from detval.analysis.threshold_search import best_f1_threshold
from detval.core.dataset import Instances
from detval.errors import InputError
from detval.plot import canvas
from detval.plot.figures import bounded, frames, skeletons
from detval.plot.photos import ImageFolder, NoPhoto, Size
from detval.result import Result
from detval.utils.extras import require
from detval.utils.text import format_value, show
from detval.utils.validation import instance, switch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# By the tables' fates, the bottom layer first: the legend's words, the colour and the line.
_STYLES = {
    "ignored": ("ignored", canvas.LIGHT_GREY, ":"),
    "found": ("found object", "#3FD9A4", "--"),
    "missed": ("missed object", "#F0E442", "--"),
    "hit": ("true positive", canvas.SKY, "-"),
    "false alarm": ("false positive", "#FF7A1F", "-"),
}
_DARK = "#2B3138"
_MOST_LABELS = 100
_LONGEST_SIDE = 2000  # in pixels


def image(
    result: Result, image_id: Any, images: Any = None, *, score: Any = None, iou: float = 0.5,
    objects: bool = True, detections: bool = True, labels: bool = True, ax: Axes | None = None,
) -> Axes:  # fmt: skip
    """The objects and detections of the `result`'s image with this `image_id`, by their fates.

    Args:
        images: the folder that the file names are relative to, or this image's own pixels.
        score, iou: as in `Result.at`; by default, the threshold with the best F1.
        objects, detections, labels: whether to draw them.

    >>> image(result, 1, score=0.5).get_title("left")
    'street_01.jpg, scores from 0.5'
    """
    instance("result", result, Result, "call detval.evaluate first")
    part, labels = result.subset([image_id]), switch("labels", labels)
    score = best_f1_threshold(result._outcomes(iou)) if score is None else score
    dataset, sides = part._matches.dataset, list[tuple[Instances, Any]]()
    if switch("objects", objects):
        sides.append((dataset.objects, part.objects(score, iou).rows()))
    if switch("detections", detections):
        sides.append((dataset.detections, part.matches(score, iou).rows()))
    [name], [(height, width)] = dataset.images.file_names(), dataset.images.sizes.tolist()
    is_nominal = dataset.images.any_has("nominal size")
    pixels, size = _pixels(images, name, (0, 0) if is_nominal else (width, height))
    width, height = (width, height) if width and height else size

    ax, entries = canvas.axes(ax, 8, 6), {}
    for fate, (words, colour, line) in _STYLES.items():
        for instances, records in sides:
            if own := [record for record in records if record["fate"] == fate]:
                rows = np.array([record["row"] for record in own], np.int32)
                entries[words] = _draw(ax, part, instances, rows, colour, line)
                # The true positive names its object.
                if labels and fate != "ignored" and (fate != "found" or len(sides) == 1):
                    _label(ax, frames(part._matches, instances, rows, 1), own, colour)
    if pixels is not None:
        ax.imshow(pixels, extent=(0, width, height, 0), cmap="gray")
    if not (width and height):
        width, height = np.fmax(1.05 * ax.dataLim.p1, 1)
    ax.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], facecolor=_DARK)
    ax.set_aspect(size[1] / size[0] if is_nominal and pixels is not None else 1)
    title = canvas.short(name or f"image {image_id}")
    canvas.finish(ax, title + f", scores from {score}" * np.isscalar(score), "", grid=None)
    canvas.legend(ax, [(artist, words) for words, artist in entries.items()], None)
    return ax


def _pixels(given: Any, name: str, listed: Size) -> tuple[Any, Size]:
    """And the image's own width and height."""
    if given is None:
        return None, (0, 0)
    if isinstance(given, str | os.PathLike):
        try:
            return ImageFolder(given).photo(name, listed, _LONGEST_SIDE)
        except NoPhoto as reason:
            raise InputError(f"{show(name)} cannot be shown. {reason}") from None
    pixels = np.asarray(given)
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise InputError(
            f"images must be a folder, or pixels as [H, W] or [H, W, 3], not {show(given)}"
        )
    return pixels, (pixels.shape[1], pixels.shape[0])


def _draw(
    ax: Axes, result: Result, instances: Instances, rows: np.ndarray, colour: str, line: str
) -> Any:
    matches, geometry = result._matches, result.settings.geometry
    outlines, paths = geometry.outlines(instances, rows), list[Any]()
    usual, own = skeletons(matches)
    for row, (start, stop), (x, y, width, height) in zip(
        rows, outlines.spans, frames(matches, instances, rows, 1), strict=True
    ):
        points = bounded(outlines.points[start:stop])
        if np.isnan(points).all():
            paths.append([(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)])
        elif geometry.is_dotted:
            paths += list(points[np.array(own.get(instances.classes[row], usual), int)])
            ax.plot(*points.T, ".", color=colour, markersize=4)
        else:
            rings = np.split(points, np.flatnonzero(np.isnan(points[:-1, 0])) + 1)
            paths += [np.vstack([ring[:-1], ring[:1]]) for ring in rings]
    lines = require("matplotlib.collections").LineCollection
    return ax.add_collection(lines(paths, colors=colour, linestyles=line, linewidths=1.5))


def _label(ax: Axes, boxes: np.ndarray, records: list[dict[str, Any]], colour: str) -> None:
    is_detection = "error" in records[0]
    pairs = sorted(zip(records, boxes, strict=True), key=lambda pair: -pair[0]["score"])
    for record, (x, y, _, height) in pairs[:_MOST_LABELS]:
        ax.text(
            max(x, 0), max(y, 0) if is_detection else y + height,
            canvas.short(record["name"]) + f" {format_value(record['score'])}" * is_detection,
            va="bottom" if is_detection else "top", fontsize=7, in_layout=False,
            bbox={"facecolor": colour, "pad": 0.8, "linewidth": 0, "alpha": 0.85},
            **canvas.AS_TYPED,
        )  # fmt: skip
