"""The shapes and the pictures of the page, in few bytes."""

import os
import posixpath
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import quote

import numpy as np

from detval.core.annotations import Points
from detval.core.dataset import Instances
from detval.plot.figures import frames, skeletons
from detval.plot.photos import ImageFolder, NoPhoto
from detval.report.records import Records
from detval.utils import parallel
from detval.utils.text import printable

# Coordinates are whole steps: a pixel, or less on a small image and more on a huge one.
_FEWEST_STEPS, _MOST_STEPS = 1024, 16_000
_FARTHEST_STEP = 32_000
_MOST_POINTS = 1_000_000  # of outlines and poses; the other shapes are drawn as boxes
_ROWS_A_BATCH = 4096


class Drawings:
    def __init__(self, records: Records) -> None:
        self.records, dataset = records, records.dataset
        self.sides = {
            "objects": (dataset.objects, records.object_rows),
            "detections": (dataset.detections, records.detection_rows),
        }
        self.boxes = {
            name: frames(records.matches, *side, records.threads)
            for name, side in self.sides.items()
        }
        self.sizes = dataset.images.sizes[:, ::-1].astype(np.float64)  # width, height
        self.is_sized = self.sizes.min(axis=1) > 0
        for (instances, rows), boxes in zip(self.sides.values(), self.boxes.values(), strict=True):
            own = np.flatnonzero(~self.is_sized[images := instances.images[rows]])
            np.maximum.at(self.sizes, images[own], 1.05 * (boxes[own, :2] + boxes[own, 2:]))
        self.sizes[self.sizes <= 0] = 1
        longer = self.sizes.max(axis=1)
        self.steps = np.clip(1, longer / _MOST_STEPS, longer / _FEWEST_STEPS)
        self.lacks_outlines = False

    def _in_steps(self, coordinates: np.ndarray, images: np.ndarray) -> np.ndarray:
        steps = np.nan_to_num(coordinates) / self.steps[images, None]
        return steps.clip(-_FARTHEST_STEP, _FARTHEST_STEP).round().astype(np.int32)

    def shapes(self) -> dict[str, Any]:
        geometry, shapes, room = self.records.matches.settings.geometry, {}, _MOST_POINTS // 2
        for name, (instances, rows) in self.sides.items():
            boxes = self._in_steps(self.boxes[name], instances.images[rows])
            shapes[name] = dict(zip(("x", "y", "width", "height"), boxes.T, strict=True))
            if geometry.is_outlined or geometry.is_dotted:
                shapes[name] |= (outlines := self._outlines(instances, rows, room))
                room = _MOST_POINTS - len(outlines["gaps"])
        usual, own = skeletons(self.records.matches)
        return shapes | {"arePoses": geometry.is_dotted, "skeleton": usual, "skeletons": own}

    def _outlines(self, instances: Instances, rows: np.ndarray, room: int) -> dict[str, np.ndarray]:
        """Of the first rows, while there is room. Each point is a move from the one before."""
        outlines, threads = self.records.matches.settings.geometry.outlines, self.records.threads
        batches = np.array_split(rows, len(rows) // _ROWS_A_BATCH + 1)
        parts: list[Points] = []
        while len(parts) < len(batches) and sum(len(part.points) for part in parts) < room:
            some = batches[len(parts) : len(parts) + threads]
            parts += parallel.run(lambda own: outlines(instances, own), some, threads)
        counts = np.concatenate([part.counts for part in parts])
        counts = counts[: counts.cumsum().searchsorted(room, "right")]
        self.lacks_outlines |= len(counts) < len(rows)
        points = np.concatenate([part.points for part in parts])[: counts.sum()]
        gaps, images = np.isnan(points[:, 0]), instances.images[rows[: len(counts)]].repeat(counts)
        moves = np.diff(self._in_steps(points[~gaps], images[~gaps]), axis=0, prepend=0)
        dx, dy = (2 * abs(moves) - (moves < 0)).T  # so that a small move has one byte
        return {"pointCounts": counts, "gaps": gaps, "dx": dx, "dy": dy}

    def images(self, folder: ImageFolder | None, pictured: list[int], link: Any) -> dict[str, Any]:
        """With thumbnails of the `pictured` ones, or else all of them as links."""
        images = self.records.dataset.images
        names, is_nominal = images.file_names(), images.has("nominal size")
        sizes, steps = self.sizes.copy(), np.column_stack([self.steps] * 2)
        urls, notes = {}, {}
        for index in range(len(names)) if link is not None else pictured if folder else ():
            is_known = self.is_sized[index] and not is_nominal[index]
            listed = tuple(self.sizes[index].astype(int).tolist()) if is_known else (0, 0)
            try:
                if folder is None or link is not None:
                    name = folder.name_within(names[index]) if folder else names[index]
                    urls[index] = _relative_url(name)
                    continue
                urls[index], size = folder.thumbnail(names[index], listed)
            except NoPhoto as reason:
                notes[index] = str(reason)
                continue
            if not is_known:
                steps[index] *= size / sizes[index] if is_nominal[index] else 1
                sizes[index] = size
            elif size != listed:
                own, stated = ("{} by {}".format(*one) for one in (size, listed))
                notes[index] = f"The file is {own} pixels, but the ground truth says {stated}."
        return {
            "ids": [printable(str(id_)) for id_ in images.ids.tolist()],
            "names": list(map(printable, names)),
            "folder": None if link is None else _folder_url(link),
            "urls": urls, "notes": notes, "areSized": self.is_sized, "areNominal": is_nominal,
            "widths": sizes[:, 0], "heights": sizes[:, 1],
            "xSteps": steps[:, 0], "ySteps": steps[:, 1],
        }  # fmt: skip


def _folder_url(path: str | os.PathLike[str]) -> str:
    folder = Path(path)
    url = folder.as_uri() if folder.is_absolute() else quote(os.fsencode(folder.as_posix()))
    return url.removesuffix("/") + "/"


def _relative_url(file_name: str) -> str:
    if not file_name:
        raise NoPhoto("The ground truth gives no file_name.")
    path = posixpath.normpath(file_name.replace("\\", "/"))
    if PureWindowsPath(path).anchor or path.partition("/")[0] == "..":
        raise NoPhoto("Not linked: the file_name leads outside the image folder.")
    return quote(path)
