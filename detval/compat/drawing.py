"""`COCO.showAnns`."""

from typing import Any

import numpy as np

from detval.compat.mask import outline_of


def draw_annotations(coco: Any, annotations: Any, with_boxes: bool) -> None:
    try:
        from matplotlib import colormaps, pyplot
        from matplotlib.collections import PolyCollection
    except ImportError as error:
        raise ImportError("showAnns needs matplotlib: pip install 'detval[plot]'") from error

    axes, palette = pyplot.gca(), colormaps["tab20"]
    axes.set_autoscale_on(False)
    outlines, colours = [], []
    for index, record in enumerate(annotations):
        colour, shape = palette(index % palette.N), record.get("segmentation")
        parts = []
        if isinstance(shape, dict):
            layer = np.empty((*shape["size"], 4), np.float32)
            layer[..., :3], layer[..., 3] = colour[:3], coco.annToMask(record) * 0.5
            axes.imshow(layer)
        elif shape is not None and len(shape):
            parts += list(shape) if np.ndim(shape[0]) else [shape]
        if record.get("keypoints") is not None:
            skeleton = coco.cats[record["category_id"]].get("skeleton", ())
            _draw_pose(axes, np.reshape(record["keypoints"], (-1, 3)), skeleton, colour)
        if with_boxes:
            parts.append(outline_of(record["bbox"]))
        outlines += [np.reshape(part, (-1, 2)) for part in parts]
        colours += [colour] * len(parts)
    axes.add_collection(PolyCollection(outlines, facecolors=colours, linewidths=0, alpha=0.4))
    axes.add_collection(
        PolyCollection(outlines, facecolors="none", edgecolors=colours, linewidths=2)
    )


def _draw_pose(axes: Any, points: np.ndarray, skeleton: Any, colour: Any) -> None:
    for limb in skeleton:
        ends = points[np.subtract(limb, 1)]  # a skeleton counts from 1
        if ends[:, 2].min() > 0:
            axes.plot(ends[:, 0], ends[:, 1], color=colour, linewidth=3)
    # Labelled points get a black rim, which visible ones then lose.
    for visibility, rim in enumerate(("black", colour)):
        x, y, _ = points[points[:, 2] > visibility].T
        axes.plot(x, y, "o", markersize=8, color=colour, markeredgecolor=rim, markeredgewidth=2)
