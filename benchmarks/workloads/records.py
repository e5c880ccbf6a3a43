"""Turns a scene into COCO records."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.workloads import figures
from benchmarks.workloads.catalog import Workload
from benchmarks.workloads.scene import draw_classes, draw_scene

Record = dict[str, Any]
BATCH = 20_000  # rows held as Python objects at a time


class Dataset:
    """The sections of both files. Read them in a fixed order: they share one random stream."""

    def __init__(self, workload: Workload, rng: Generator) -> None:
        self.workload, self.rng = workload, rng
        self.scene = draw_scene(workload, rng)
        # Like COCO's, ids have gaps and images are not listed in order.
        self.image_numbers = 1 + rng.choice(116 * workload.images, workload.images, replace=False)
        self.image_ids = self.image_numbers
        if workload.string_ids:
            self.image_ids = np.array([f"frame_{number:08x}" for number in self.image_numbers])
        self.class_ids = 1 + np.arange(workload.classes)
        if workload.protocol == "coco":
            self.class_ids += self.class_ids // 8
        count = len(self.scene.objects.image)
        self.blobs = figures.draw_blobs(count, rng)
        if workload.iou_type == "rotated":
            self.angles = rng.uniform(-1.5, 1.5, workload.images)  # an image's objects lie in rows
        if workload.iou_type == "keypoints":
            self.poses = rng.uniform(0.05, 0.95, (count, workload.keypoints, 2))

    def images(self) -> Iterator[Record]:
        federated = self._federated_lists() if self.workload.protocol == "lvis" else None
        columns = self.image_ids, self.image_numbers, *self.scene.image_size.T
        for image_id, number, width, height in zip(*(c.tolist() for c in columns), strict=True):
            yield {
                "license": 1,
                "file_name": f"{number:012}.jpg",
                "coco_url": f"http://images.example.org/val2017/{number:012}.jpg",
                "height": height,
                "width": width,
                "date_captured": f"2013-11-{1 + number % 28:02} 17:02:{number % 60:02}",
                "flickr_url": f"http://farm.example.org/{number % 9973}/{number**2:x}_z.jpg",
                "id": image_id,
                **(next(federated) if federated else {}),
            }

    def categories(self) -> Iterator[Record]:
        for rank, class_id in enumerate(self.class_ids.tolist()):
            record = {"supercategory": f"group {rank // 8}", "id": class_id}
            record["name"] = f"class {class_id}"
            if self.workload.protocol == "lvis":
                record["frequency"] = "fcr"[3 * rank // self.workload.classes]
            if self.workload.iou_type == "keypoints":
                record["keypoints"] = [f"point {i}" for i in range(self.workload.keypoints)]
            yield record

    def annotations(self) -> Iterator[Record]:
        objects = self.scene.objects
        order = np.arange(len(objects.image))
        if self.workload.polygons:
            self.rng.shuffle(order)  # COCO's own annotations are not grouped by image
        for start in range(0, len(order), BATCH):
            rows = order[start : start + BATCH]
            boxes = objects.box[rows].round(2)
            columns = {"area": boxes[:, 2:].prod(axis=1).round(4), "iscrowd": np.zeros_like(rows)}
            if self.workload.polygons:
                columns = self._true_segmentations(rows, boxes)
            if self.workload.iou_type == "keypoints":
                columns |= self._true_poses(rows, boxes, columns["iscrowd"])
            if self.workload.iou_type == "rotated":
                columns["obb"] = self._turned(objects.image[rows], boxes, 0.02).round(4)
                columns["area"] /= 2
            if self.workload.protocol == "lvis":
                del columns["iscrowd"]
            yield from _records(
                **columns,
                image_id=self.image_ids[objects.image[rows]],
                bbox=boxes,
                category_id=self.class_ids[objects.label[rows]],
                id=1 + start + np.arange(len(rows)),
            )

    def detections(self) -> Iterator[Record]:
        found = self.scene.detections
        for start in range(0, len(found.image), BATCH):
            rows = slice(start, start + BATCH)
            yield from _records(
                image_id=self.image_ids[found.image[rows]],
                category_id=self.class_ids[found.label[rows]],
                # Masks and poses come with boxes too: some peers need them, or slow down without.
                bbox=self._as_printed(found.box[rows]),
                score=self._as_printed(found.score[rows]),
                **self._detected_figures(found.image[rows], found.source[rows], found.box[rows]),
            )

    def _as_printed(self, values: np.ndarray) -> np.ndarray:
        decimals = self.workload.decimals
        return values.astype(np.float32) if decimals is None else values.round(decimals)

    def _turned(self, images: np.ndarray, boxes: np.ndarray, noise: float) -> np.ndarray:
        angles = self.angles[images] + self.rng.normal(0, noise, len(boxes))
        return np.column_stack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:] * [1, 0.5], angles])

    def _detected_figures(
        self, images: np.ndarray, sources: np.ndarray, boxes: np.ndarray
    ) -> dict[str, Any]:
        if self.workload.iou_type == "rotated":
            return {"obb": self._as_printed(self._turned(images, boxes, 0.05))}
        if self.workload.iou_type in ("segm", "boundary"):
            vertices = np.full(len(boxes), 48)
            polygons = figures.outlines(self.blobs[sources], boxes, vertices, 0.02, self.rng)
            masks = figures.compressed_masks(polygons, self.scene.image_size[images])
            return {"segmentation": masks}
        if self.workload.iou_type == "keypoints":
            poses = self.poses[sources]
            points = figures.place_poses(poses + self.rng.normal(0, 0.02, poses.shape), boxes)
            triples = np.dstack([points, self.rng.random(poses.shape[:2])])
            return {"keypoints": self._as_printed(triples.reshape(len(boxes), -1))}
        return {}

    def _true_segmentations(self, rows: np.ndarray, boxes: np.ndarray) -> dict[str, Any]:
        vertices = (6 + 2.45 * boxes[:, 2:].prod(axis=1) ** 0.25).astype(int)
        polygons = figures.outlines(self.blobs[rows], boxes, vertices, 0.03, self.rng)
        crowds = (self.rng.random(len(rows)) < 0.012) & (self.workload.protocol == "coco")
        in_two_parts = self.rng.random(len(rows)) < 0.1
        segmentations: list[Any] = [
            [part.ravel().tolist() for part in (np.array_split(polygon, 2) if split else [polygon])]
            for polygon, split in zip(polygons, in_two_parts, strict=True)
        ]
        sizes = self.scene.image_size[self.scene.objects.image[rows]]
        for crowd in np.flatnonzero(crowds):
            segmentations[crowd] = figures.crowd_mask(boxes[crowd].tolist(), *sizes[crowd].tolist())
        areas = [figures.polygon_area(polygon) for polygon in polygons]
        return {"segmentation": segmentations, "area": areas, "iscrowd": crowds.astype(int)}

    def _true_poses(
        self, rows: np.ndarray, boxes: np.ndarray, crowds: np.ndarray
    ) -> dict[str, Any]:
        points = figures.place_poses(self.poses[rows], boxes).astype(int)
        visibility = self.rng.choice(3, points.shape[:2], p=[0.3, 0.1, 0.6])
        visibility[(crowds == 1) | (boxes[:, 2:].prod(axis=1) < 40**2)] = 0  # as in COCO
        labelled = visibility > 0
        triples = np.dstack([points, visibility]) * labelled[..., None]
        return {"num_keypoints": labelled.sum(axis=1), "keypoints": triples.reshape(len(rows), -1)}

    def _federated_lists(self) -> Iterator[Record]:
        objects, images = self.scene.objects, self.workload.images
        labels = np.split(objects.label, np.searchsorted(objects.image, np.arange(1, images)))
        unrelated = draw_classes(self.workload, (images, 5), self.rng)
        checked = np.hstack([self.scene.palette[:, -4:], unrelated])
        for present, candidates in zip(map(np.unique, labels), checked, strict=True):
            partial = present[self.rng.random(len(present)) < 0.08]
            yield {
                "neg_category_ids": self.class_ids[np.setdiff1d(candidates, present)].tolist(),
                "not_exhaustive_category_ids": self.class_ids[partial].tolist(),
            }


def _records(**columns: Any) -> Iterator[Record]:
    values = (c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))
