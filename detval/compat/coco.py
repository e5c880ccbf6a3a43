"""`pycocotools.coco`."""

from collections import defaultdict
from operator import itemgetter
from typing import Any

import numpy as np

from detval._kernels.copying import deep_copy
from detval.compat import mask as maskUtils
from detval.compat.catalogue import DICTS, catalogue_of_dicts, read_lists, request_for, stored_in
from detval.compat.edits import Originals
from detval.compat.hooks import hook, is_replaced
from detval.compat.params import as_list
from detval.compat.result_dicts import array_to_dicts, to_rle
from detval.compat.stored import (
    StoredGroundTruth,
    StoredResults,
    header_of,
    likely_iou_type,
    parse_dataset,
)
from detval.errors import Findings, InputError, emit_warnings
from detval.io import read_detections
from detval.io.columns import GroundTruth
from detval.io.sources import is_source, opened
from detval.utils import collector
from detval.utils.caching import cached_property
from detval.utils.text import show


def _built_on_first_use(name: str) -> Any:
    return cached_property(lambda coco: coco._build_dicts()[name])


class COCO:
    """The data set in `annotation_file`, or else an empty one.

    It is in columns until one of its dicts is touched. From then on the dicts count.

    >>> len(COCO("examples/gt.json").anns)
    158
    """

    dataset = _built_on_first_use("dataset")
    anns = _built_on_first_use("anns")
    imgs = _built_on_first_use("imgs")
    cats = _built_on_first_use("cats")
    imgToAnns = _built_on_first_use("imgToAnns")
    catToImgs = _built_on_first_use("catToImgs")
    _originals: Originals | None = None

    def __init__(self, annotation_file: Any = None) -> None:
        self._stored: StoredGroundTruth | StoredResults | None = None
        for name in DICTS:
            vars(self).pop(name, None)
        if annotation_file is None:
            self._build_dicts()
            return
        if not is_source(annotation_file):
            raise InputError(
                f"annotation_file must be a path, not {show(annotation_file)}; to use a "
                "dictionary, assign it to the dataset of COCO() and call createIndex()"
            )
        with opened(annotation_file, "annotation_file") as source:
            if is_replaced(self, "createIndex"):
                self._index(parse_dataset(source))
                return
            try:
                self._stored = StoredGroundTruth(source, likely_iou_type(source))
            except InputError as problem:
                # Captions and test images cannot be scored, but clients do load them.
                self._index(parse_dataset(source))
                if all(key in self.dataset for key in ("images", "annotations", "categories")):
                    emit_warnings([f"{problem}. The file is loaded, but cannot be scored as it is"])

    def _index(self, dataset: dict[str, Any]) -> None:
        self._stored = None
        self._build_dicts()
        self.dataset = dataset
        self.createIndex()

    def _build_dicts(self) -> dict[str, Any]:
        state = vars(self)
        if (stored := state.get("_stored")) is None:
            built = {"dataset": {}, **_make_index({})}
        else:
            with collector.paused():
                dataset, self._originals = stored.dataset()
                built = {"dataset": dataset, **_make_index(dataset)}
        state.update(built | state, _stored=None)
        return state

    def __copy__(self) -> "COCO":
        """A shallow copy shares its dicts with the original, so they have to exist."""
        twin = type(self).__new__(type(self))
        vars(twin).update(self._build_dicts())
        return twin

    def __getstate__(self) -> dict[str, Any]:
        if self._originals:
            self._originals.pass_on_edits()
        return vars(self) | {"_originals": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> "COCO":
        twin = memo[id(self)] = type(self).__new__(type(self))
        with collector.paused():
            for name, value in self.__getstate__().items():
                vars(twin)[name] = deep_copy(value, memo)
        return twin

    @hook
    def createIndex(self) -> None:
        """Builds `anns`, `imgs`, `cats`, `imgToAnns` and `catToImgs` from `dataset`.

        >>> coco.createIndex()
        """
        with collector.paused():
            vars(self).update(_make_index(self.dataset), _stored=None)

    def info(self) -> None:
        """Prints the entries of the data set's "info".

        >>> COCO().info()
        """
        for key, value in self.dataset.get("info", {}).items():
            print(f"{key}: {value}")

    @hook
    def getAnnIds(
        self, imgIds: Any = [], catIds: Any = [], areaRng: Any = [], iscrowd: Any = None  # noqa: B006
    ) -> list[Any]:  # fmt: skip
        """The ids of the annotations that pass every given filter. `areaRng` excludes its ends.

        >>> coco.getAnnIds(imgIds=[1, 2], catIds=1, iscrowd=False)
        [3]
        """
        if type(imgIds) is int:
            found = self.imgToAnns.get(imgIds, ())
        elif images := as_list(imgIds):
            groups, found = self.imgToAnns, []
            for image in images:
                found += groups.get(image, ())
        else:
            found = self.dataset["annotations"]
        if categories := as_list(catIds):
            wanted = set(categories)
            found = [record for record in found if record["category_id"] in wanted]
        if len(areaRng):
            low, high = areaRng[0], areaRng[1]
            found = [record for record in found if low < record["area"] < high]
        if iscrowd is None:
            return [record["id"] for record in found]
        try:
            return [record["id"] for record in found if record["iscrowd"] == iscrowd]
        except KeyError:
            return [record["id"] for record in found if record.get("iscrowd", 0) == iscrowd]

    def getCatIds(self, catNms: Any = [], supNms: Any = [], catIds: Any = []) -> list[Any]:  # noqa: B006
        """The ids of the categories among `catNms`, the supercategories `supNms`, and `catIds`.

        >>> coco.getCatIds(catNms=["dog"])
        [4]
        """
        names, groups, ids = as_list(catNms), as_list(supNms), as_list(catIds)
        if not (names or groups or ids) and type(stored := stored_in(self)) is StoredGroundTruth:
            return list(stored.category_ids)
        found = self.dataset["categories"]
        if names or groups or ids:
            for field, given in (("name", names), ("supercategory", groups), ("id", ids)):
                if wanted := set(given):
                    found = [category for category in found if category[field] in wanted]
        return [category["id"] for category in found]

    def getImgIds(self, imgIds: Any = [], catIds: Any = []) -> list[Any]:  # noqa: B006
        """Those of `imgIds`, or of all images, that have every one of `catIds`.

        >>> coco.getImgIds(catIds=[3, 4, 5])
        [40, 22]
        """
        images, categories = as_list(imgIds), as_list(catIds)
        if not (images or categories):
            stored = stored_in(self)
            return list(stored.image_ids if type(stored) is StoredGroundTruth else self.imgs)
        # Sets fix the order, which clients' samples and batches follow.
        found = set(images or self.catToImgs.get(categories[0], ()))
        for category in categories if images else categories[1:]:
            found &= set(self.catToImgs.get(category, ()))
        return list(found)

    @hook
    def loadAnns(self, ids: Any = []) -> list[Any]:  # noqa: B006
        """The annotations with these `ids`.

        >>> coco.loadAnns(1)[0]["image_id"]
        1
        """
        return [self.anns[ids]] if type(ids) is int else _look_up(self.anns, ids)

    def loadCats(self, ids: Any = []) -> list[Any]:  # noqa: B006
        """The categories with these `ids`.

        >>> coco.loadCats([4])[0]["name"]
        'dog'
        """
        return [self.cats[ids]] if type(ids) is int else _look_up(self.cats, ids)

    def loadImgs(self, ids: Any = []) -> list[Any]:  # noqa: B006
        """The images with these `ids`.

        >>> coco.loadImgs(1)[0]["file_name"]
        'street_01.jpg'
        """
        return [self.imgs[ids]] if type(ids) is int else _look_up(self.imgs, ids)

    def showAnns(self, anns: Any, draw_bbox: bool = False) -> int | None:
        """Draws `anns` on matplotlib's current axes. Captions are printed.

        >>> coco.showAnns(coco.imgToAnns[1], draw_bbox=True)
        """
        if not len(anns):
            return 0
        if "caption" in anns[0] and not {"segmentation", "keypoints"} & anns[0].keys():
            print(*(record["caption"] for record in anns), sep="\n")
            return None
        from detval.compat.drawing import draw_annotations

        draw_annotations(self, anns, draw_bbox)
        return None

    def loadRes(self, resFile: Any) -> "COCO":
        """A `COCO` of `resFile`: a path, a list of dicts or an [N, 7] array, left unchanged.

        >>> len(coco.loadRes("examples/detections.json").anns)
        299
        """
        stored, findings = stored_in(self), Findings()
        owner = stored if type(stored) is StoredGroundTruth else header_of(self.dataset)

        def catalogue(with_names: bool) -> GroundTruth:
            if isinstance(owner, StoredGroundTruth):
                return owner.catalogue
            if with_names:
                return read_lists(self.imgs.values(), owner["categories"])
            return catalogue_of_dicts(self).ground_truth

        results = COCO.__new__(COCO)
        ids = owner.integer_ids if isinstance(owner, StoredGroundTruth) else self.imgs
        results._stored = found = StoredResults(resFile, catalogue, owner, ids, findings)
        if is_replaced(results, "createIndex"):
            dataset, results._originals = found.dataset()
            results._index(dataset)
        emit_warnings(findings.warnings)
        return results

    def download(self, tarDir: Any = None, imgIds: Any = []) -> None:  # noqa: B006
        """Always refuses, whatever `tarDir` and `imgIds`.

        >>> coco.download()
        Traceback (most recent call last):
        NotImplementedError: detval does not download images; ...
        """
        raise NotImplementedError("detval does not download images; fetch each image's coco_url")

    def loadNumpyAnnotations(self, data: np.ndarray) -> list[dict[str, Any]]:
        """Dicts of `data`, whose rows are image_id, x, y, width, height, score, category_id.

        >>> coco.loadNumpyAnnotations(np.array([[1, 0, 0, 4, 3, 0.5, 2]]))[0]["category_id"]
        2
        """
        read_detections(data, request_for("bbox"))
        with collector.paused():
            return array_to_dicts(data)

    @hook
    def annToRLE(self, ann: Any) -> dict[str, Any]:
        """The RLE of the segmentation of `ann`.

        >>> coco.annToRLE({"image_id": 1, "segmentation": [[0, 0, 4, 0, 4, 3]]})["size"]
        [480, 640]
        """
        return to_rle(ann["segmentation"], self.imgs[ann["image_id"]])

    def annToMask(self, ann: Any) -> np.ndarray:
        """The uint8 [H, W] pixels of the segmentation of `ann`.

        >>> coco.annToMask({"image_id": 1, "segmentation": [[0, 0, 4, 0, 4, 3]]}).shape
        (480, 640)
        """
        return maskUtils.decode(self.annToRLE(ann))


def _look_up(index: dict[Any, Any], ids: Any) -> list[Any]:
    ids = ids if type(ids) is list else as_list(ids)
    if len(ids) > 1:
        return list(itemgetter(*ids)(index))
    return [index[ids[0]]] if ids else []


def _make_index(dataset: dict[str, Any]) -> dict[str, Any]:
    anns: dict[Any, Any] = {}
    by_image, by_category = defaultdict(list), defaultdict(list)
    try:
        annotations = dataset.get("annotations", ())
        for record in annotations:
            by_image[record["image_id"]].append(record)
            if "id" in record:
                anns[record["id"]] = record
        for record in annotations if "categories" in dataset else ():
            by_category[record["category_id"]].append(record["image_id"])
        imgs = {(record := image)["id"]: image for image in dataset.get("images", ())}
        cats = {(record := entry)["id"]: entry for entry in dataset.get("categories", ())}
    except KeyError as key:
        raise InputError(
            f"the dataset's entry {show(record)} has no {key}; each needs one"
        ) from None
    except (TypeError, AttributeError) as error:
        raise InputError(
            "a dataset is a dictionary whose images, annotations and categories are lists of "
            f"dictionaries with integers or strings as ids, but {show(dataset)} is not ({error})"
        ) from None
    return {
        "anns": anns, "imgs": imgs, "cats": cats, "imgToAnns": by_image, "catToImgs": by_category
    }  # fmt: skip
