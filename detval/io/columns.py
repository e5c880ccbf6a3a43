"""The two inputs, and the one builder from arrays to them."""

from collections.abc import Callable, Collection, Mapping, Set, Sized
from dataclasses import field, replace
from typing import Any

import numpy as np

from detval._kernels.read_objects import NOT_FINITE, BadValue
from detval._kernels.table import FLAGS
from detval.core.annotations import Annotations, Categories, Fault, Images, Masks, Points
from detval.core.box_formats import NORMALISED, is_normalised, parse_box_format, to_xywh
from detval.core.conventions import Conventions
from detval.core.dataset import Listings
from detval.core.ids import Ids
from detval.errors import Findings, InputError
from detval.io import catalogues, shapes, tensors
from detval.io.origin import Origin
from detval.io.records import check_row_count
from detval.utils.light_classes import dataclass
from detval.utils.text import counted, more_like_it, show

Locator = Callable[[int], str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroundTruth(Annotations):
    """Loaded ground truth. It serves any number of evaluations, in any thread."""

    areas: np.ndarray  # float64 [N], NaN where there is none
    images: Images
    categories: Categories
    listings: Listings = field(default_factory=dict)
    # `boxes` are xywh. If a format was stated, or while they are normalised, also as written.
    box_format: str | None = None
    given_boxes: np.ndarray | None = None
    origin: Origin | None = None

    @classmethod
    def from_columns(
        cls, *, image_id: Any, category_id: Any, bbox: Any = None, segmentation: Any = None,
        keypoints: Any = None, poly: Any = None, obb: Any = None, area: Any = None,
        iscrowd: Any = None, ignore: Any = None, difficult: Any = None, id: Any = None,
        attributes: Mapping[str, Any] | None = None, images: Any = None, categories: Any = None,
        box_format: str | None = None, source: str = "ground truth", locate: Locator | None = None,
        copy: bool = True,
    ) -> "GroundTruth":  # fmt: skip
        """Ground truth from lists, arrays or tensors that have a row for each object.

        Args:
            image_id, category_id, id: [N] integers or strings.
            bbox: [N, 4] in `box_format`, by default "xywh". NaN beside a mask or a pose is none.
            segmentation: for each row [H, W] pixels, or COCO's polygons or RLE.
            keypoints: [N, K, 3] of x, y and visibility, or [N, K, 2] with NaN for no label.
            poly, obb: rotated boxes as [N, 8] corners, or as [N, 5] like the field obb.
            area, iscrowd, ignore, difficult: [N], as in COCO. An area of NaN is worked out.
            attributes: other [N] columns by name.
            images, categories: columns by COCO's names, with "id" among them. Other columns become
                attributes. By default, the ids that the objects have.
            source, locate: what messages call the input, and a row of it.
            copy: False keeps the arrays themselves, which must then be left unchanged.

        >>> GroundTruth.from_columns(image_id=[7], category_id=["cat"], bbox=[[0, 0, 40, 30]])
        <GroundTruth: 1 image, 1 category, 1 annotation>
        """
        builder = _Builder(source, locate, copy, image_id, is_ground_truth=True)
        box_format = None if box_format is None else parse_box_format("box_format", box_format)
        if tensors.own_layout(bbox):
            bbox = tensors.in_format(box_format or "xywh", builder.floats("bbox", bbox, 4), bbox)
        columns = builder.common(category_id, bbox, segmentation, keypoints, poly, obb, attributes)
        for name, given in (("iscrowd", iscrowd), ("ignore", ignore), ("difficult", difficult)):
            if given is not None:
                marks = builder.numbers(name, given)
                builder.require(name, marks, (marks == 0) | (marks == 1), "must be 0 or 1")
                columns["flags"] |= (marks * FLAGS[name]).astype(np.uint16)
        images = Images.of(builder.image_ids.unique().distinct()[0]) if images is None else images
        images, columns["listings"] = catalogues.images_from(images, source)
        if categories is None:
            categories = Categories(columns["category_ids"].unique().distinct()[0])
        if box_format is not None:
            columns |= {"box_format": box_format, "given_boxes": columns["boxes"]}
        sizes = None
        if is_normalised(box_format):
            sizes = np.vstack([images.sizes, [0, 0]])[images.ids.find(builder.image_ids)]
            problem = "is normalised, so its image needs a width and a height"
            builder.require("bbox", columns["boxes"], sizes > 0, problem)
        columns["boxes"] = to_xywh(columns["boxes"], box_format or "xywh", sizes)
        areas = np.full(builder.count, np.nan) if area is None else builder.floats("area", area)
        builder.require("area", areas, ~np.isinf(areas), NOT_FINITE)
        columns["ids"] = None if id is None else builder.ids("id", id)
        categories = catalogues.categories_from(categories, source)
        return cls(**columns, areas=areas, images=images, categories=categories)

    def in_pixels(self) -> "GroundTruth":
        """If it is normalised, and all sizes are known."""
        if not (self.conventions.is_normalised and self.images.sizes.all()):
            return self
        assert self.given_boxes is not None
        sizes = self.images.sizes[self.images.ids.find(self.image_ids)]
        boxes = to_xywh(self.given_boxes, f"{self.conventions.box_layout}{NORMALISED}", sizes)
        # An area below 1 is a fraction too.
        areas = self.areas * np.where(self.areas <= 1, sizes.prod(axis=1, dtype=np.int64), 1)
        conventions = self.conventions._replace(is_normalised=False)
        changes: Any = {"boxes": boxes, "given_boxes": None, "conventions": conventions}
        return replace(self.scaled(sizes), areas=areas, **changes)

    def __repr__(self) -> str:
        counts = len(self.images.ids), len(self.categories.ids), len(self)
        parts = map(counted, counts, ("image", "category", "annotation"))
        return f"<GroundTruth: {', '.join(parts)}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detections(Annotations):
    """Loaded detections."""

    scores: np.ndarray  # float64 [N]
    file_names: Ids | None = None  # if any record names its image's file
    # Results that bring these may number them in their own way.
    images: Images | None = None
    categories: Categories | None = None

    @classmethod
    def from_columns(
        cls, *, image_id: Any, category_id: Any, score: Any, bbox: Any = None,
        segmentation: Any = None, keypoints: Any = None, poly: Any = None, obb: Any = None,
        file_name: Any = None, attributes: Mapping[str, Any] | None = None, images: Any = None,
        categories: Any = None, source: str = "detections", locate: Locator | None = None,
        copy: bool = True,
    ) -> "Detections":  # fmt: skip
        """Detections from lists, arrays or tensors that have a row for each.

        Args:
            score: [N].
            bbox: [N, 4], in the `box_format` that the evaluation is given.
            keypoints: [N, K, 2] or [N, K, 3].
            file_name: [N], by which the detections then find their images.
            image_id, category_id, segmentation, poly, obb, attributes, images, categories,
                source, locate, copy: as in `GroundTruth.from_columns`.

        >>> Detections.from_columns(image_id=[7], category_id=[1], score=[0.9], bbox=[[0, 0, 4, 3]])
        <Detections: 1 detection>
        """
        if (layout := tensors.own_layout(bbox)) not in (None, "xywh"):
            raise InputError(
                f"{source}: bbox has its own format, but the evaluation's box_format decides; pass "
                f"bbox.data here, and box_format={layout!r} there"
            )
        builder = _Builder(source, locate, copy, image_id, is_ground_truth=False)
        categories = None if categories is None else catalogues.categories_from(categories, source)
        return cls(
            **builder.common(category_id, bbox, segmentation, keypoints, poly, obb, attributes),
            scores=builder.finite("score", builder.floats("score", score)),
            file_names=None if file_name is None else builder.ids("file_name", file_name),
            images=None if images is None else catalogues.images_from(images, source)[0],
            categories=categories,
            faults=tuple(builder.faults),
        )

    def require(self, fields: Collection[str], findings: Findings) -> None:
        """NaN and infinity wait for the evaluation, which may have to go on."""
        for fault in self.faults:
            if fault.field in fields and not fault.is_diverged:
                findings.refuse(fault.field, fault.message)

    def __repr__(self) -> str:
        return f"<Detections: {counted(len(self), 'detection')}>"


class _Builder:
    def __init__(
        self, source: str, locate: Locator | None, copy: bool, image_id: Any, is_ground_truth: bool
    ) -> None:
        self.source, self.locate, self.copy = source, locate, copy
        self.is_ground_truth, self.faults = is_ground_truth, list[Fault]()
        self.count = self.rows_in("image_id", image_id)
        check_row_count(self.count, source)
        self.image_ids = self.ids("image_id", image_id)

    def common(
        self, category_id: Any, bbox: Any, segmentation: Any, keypoints: Any, poly: Any, obb: Any,
        attributes: Any,
    ) -> dict[str, Any]:  # fmt: skip
        masks, poses, flags = segmentation, None, np.full(self.count, FLAGS["bbox"], np.uint16)
        if segmentation is not None and not isinstance(segmentation, Masks):
            masks = self.convert("segmentation", shapes.to_segmentations, segmentation, self.count)
        if keypoints is not None:
            keypoints = self.convert("keypoints", tensors.to_numbers, keypoints)
            poses = self.poses(keypoints)
        polygons = poly if poly is None or isinstance(poly, Points) else self.corners(poly)
        turned = (
            None
            if obb is None
            else self.finite("obb", self.floats("obb", obb, 5).astype(np.float64))
        )
        boxes = np.full((self.count, 4), np.nan) if bbox is None else self.floats("bbox", bbox, 4)
        if bbox is None or masks or poses or polygons:
            flags[np.isnan(boxes).all(axis=1)] = 0
        if bbox is not None:
            boxes = self.finite("bbox", boxes, flags == 0 if masks or poses or polygons else False)
        if obb is not None:
            flags |= np.uint16(FLAGS["obb"])
        if poses and not self.is_ground_truth:
            flags |= shapes.are_invisible(keypoints) * np.uint16(FLAGS["num_keypoints of 0"])
        if masks:
            flags[masks.kinds != 0] |= np.uint16(FLAGS["segmentation"])
        others = catalogues.by_name(
            {} if attributes is None else attributes, self.source, "attributes"
        )
        for name, column in others.items():
            self.convert(name, tensors.check_count, len(column), self.count, column.shape)
        return {
            "source": self.source, "list_name": "row", "locator": self.locate, "flags": flags,
            "image_ids": self.image_ids, "category_ids": self.ids("category_id", category_id),
            "boxes": boxes, "masks": masks, "poses": poses, "polygons": polygons,
            "rotated_boxes": turned, "attributes": others,
            "conventions": Conventions(is_rotated=obb is not None or poly is not polygons),
        }  # fmt: skip

    def poses(self, given: np.ndarray) -> Points:
        has_visibility = self.is_ground_truth and given.shape[2:] != (2,)
        points = self.convert(
            "keypoints", shapes.to_points, given, self.count, None, has_visibility
        )
        if not self.is_ground_truth or np.isinf(points).any():
            points = self.finite("keypoints", points)
        points = points.copy() if self.copy else points
        if self.is_ground_truth and not has_visibility:
            points = np.where(np.isnan(points[..., 1:]), np.nan, points)
        return Points.of(points, np.full(self.count, points.shape[1]))

    def corners(self, given: Any) -> Points:
        corners = self.convert("poly", tensors.to_numbers, given)
        corners = corners.reshape(-1, 8) if corners.shape[1:] == (4, 2) else corners
        corners = self.floats("poly", corners, 8).astype(np.float64)
        is_absent = np.isnan(corners).all(axis=1)
        return Points.of(self.finite("poly", corners, is_absent)[~is_absent], 4 * ~is_absent)

    def rows_in(self, name: str, given: Any) -> int:
        is_column = isinstance(given, Sized) and getattr(given, "ndim", 1) > 0
        if not is_column or isinstance(given, str | bytes | Mapping | Set):
            raise InputError(f"{self.source}: {name} needs a value for each row, not {show(given)}")
        return len(given)

    def convert(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (BadValue, TypeError) as problem:
            raise InputError(f"{self.source}: the column {name} {problem}") from None

    def numbers(self, name: str, given: Any, width: int = 0) -> np.ndarray:
        return self.convert(name, tensors.to_column, given, width, self.count)

    def floats(self, name: str, given: Any, width: int = 0) -> np.ndarray:
        """Boxes may stay float32, since converting them widens them anyway."""
        column = self.convert(name, tensors.to_floats, given, width, self.count, self.copy)
        return column if width else column.astype(np.float64, copy=False)

    def ids(self, name: str, given: Any) -> Ids:
        if (count := self.rows_in(name, given)) != self.count:
            raise InputError(f"{self.source}: {name} has {count:,} rows, image_id {self.count:,}")
        kind = getattr(getattr(given, "dtype", None), "kind", "")
        if kind in ("f", "i", "u") or (not kind and tensors.is_tensor(given)):
            column = self.numbers(name, given)
            if column.dtype.kind == "f":
                problem = f"must be a whole number that {given.dtype} holds exactly"
                self.require(name, column, tensors.are_whole(column, given.dtype), problem)
            given = column if column.dtype.kind == "u" else column.astype(np.int64, copy=self.copy)
        return given if isinstance(given, Ids) else self.convert(name, Ids.of, given)

    def finite(self, name: str, column: np.ndarray, exempt: Any = False) -> np.ndarray:
        """A detection's NaN or infinity is kept as infinity, with a fault."""
        if np.isfinite(column.min(initial=0)) and np.isfinite(column.max(initial=0)):
            return column
        if (fine := np.isfinite(column).reshape(self.count, -1).all(axis=1) | exempt).all():
            return column
        fault = Fault(name, NOT_FINITE, self._complaint(name, column, fine, NOT_FINITE))
        if self.is_ground_truth:
            raise InputError(fault.message)
        self.faults.append(fault)
        column = column.copy()
        column[~fine] = np.inf
        return column

    def require(self, name: str, column: np.ndarray, fine: np.ndarray, problem: str) -> None:
        if not fine.all():
            raise InputError(self._complaint(name, column, fine, problem))

    def _complaint(self, name: str, column: np.ndarray, fine: np.ndarray, problem: str) -> str:
        rows = np.flatnonzero(~fine.reshape(self.count, -1).all(axis=1))
        where = self.locate(int(rows[0])) if self.locate else f"{self.source}: row[{rows[0]}]"
        value = show(column[rows[0]].tolist())
        return f"{where}: {name} is {value}{more_like_it(len(rows))}, but it {problem}"
