"""What a table's columns are, by their titles, and how its boxes are written."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detval.core.box_formats import are_ordered, looks_normalised, to_xywh
from detval.core.conventions import Conventions
from detval.errors import InputError
from detval.io.request import Request
from detval.utils.text import show

Roles = dict[str, list[str]]  # the titles that may play each role, the likeliest first

# Case, spaces and punctuation do not count.
_TITLES = {
    "image": "filename imagepath imagename imagefile imgpath imgname filepath image img path file",
    "image_id": "imageid imgid",
    "class": "categoryid classid labelid labelname class classes label labels classlabels category "
    "categories cls classname categoryname celltype name",
    "score": "score scores confidence conf probability prob",
    "x1": "xmin x1 left xtl minx", "y1": "ymin y1 top ytl miny",
    "x2": "xmax x2 right xbr maxx", "y2": "ymax y2 bottom ybr maxy",
    "x": "x bboxx", "y": "y bboxy", "w": "w bboxw bboxwidth boxwidth",
    "h": "h bboxh bboxheight boxheight",
    "cx": "cx xc xcenter xcentre centerx centrex", "cy": "cy yc ycenter ycentre centery centrey",
    "bbox": "bbox bboxes box boxes", "xywh": "xywh", "xyxy": "xyxy", "cxcywh": "cxcywh",
    "yxyx": "yxyx", "width": "width", "height": "height",
    "image_width": "imagewidth imgwidth imgw", "image_height": "imageheight imgheight imgh",
    "area": "area", "iscrowd": "iscrowd isgroupof crowd", "ignore": "ignore",
    "difficult": "difficult", "segmentation": "segmentation", "keypoints": "keypoints",
    "poly": "poly", "obb": "obb rbox",
    "id": "id", "split": "split subset", "objects": "objects annotations",
    "packed": "predictionstring",
}  # fmt: skip
_ROLES = {title: role for role, titles in _TITLES.items() for title in titles.split()}
_RANKS = {title: rank for rank, title in enumerate(_ROLES)}
_ROLES |= {"packed": "packed"}

PACKED: Sequence[str] = ("xywh", "xyxy", "cxcywh")  # what a column called bbox may hold
_BOXES = (
    ("x1 y1 x2 y2", ("xyxy",)), ("cx cy w h", ("cxcywh",)), ("x1 y1 w h", ("xywh",)),
    ("x y w h", ("xywh", "cxcywh")), ("xywh", ("xywh",)), ("xyxy", ("xyxy",)),
    ("cxcywh", ("cxcywh",)), ("yxyx", ("yxyx",)), ("bbox", PACKED),
    ("cx cy width height", ("cxcywh",)), ("x1 y1 width height", ("xywh",)),
    ("x y width height", ("xywh", "cxcywh")),
)  # fmt: skip


def plain(title: Any) -> str:
    return re.sub(r"[\W_]", "", str(title).lower())


def role_of(title: Any) -> str | None:
    return _ROLES.get(plain(title))


def find_roles(titles: Sequence[str], stated: Mapping[str, Any] | None, source: str) -> Roles:
    """`stated` maps roles to titles, or titles to roles. Absent titles are passed over."""
    roles: Roles = {}
    for key, value in (stated or {}).items():
        is_by_role = value is None or (role_of(key) and (value in titles or key not in titles))
        role, title = (key, value) if is_by_role or not role_of(value) else (value, key)
        if (known := role_of(role)) is None:
            raise InputError(f"columns has {show(role)}, which is none of {', '.join(_TITLES)}")
        if title is None or title in titles:
            roles[known] = [] if title is None else [title]
    fixed, taken = set(roles), {title for own in roles.values() for title in own}
    for title in sorted(titles, key=lambda title: _RANKS.get(plain(title), 0)):
        if (role := role_of(title)) and role not in fixed and title not in taken:
            roles.setdefault(role, []).append(title)
    return roles


def box_titles(roles: Roles, titles: Sequence[str], source: str) -> tuple[list[str], Sequence[str]]:
    """One column or four, and the layouts that their titles allow. They leave `roles`."""
    for names, layouts in _BOXES:
        if all(roles.get(name) for name in names.split()):
            return [roles.pop(name)[0] for name in names.split()], layouts
    raise InputError(
        f"{source} has no box among its columns {show(list(titles))}; say which are x1, y1, x2 and "
        "y2, or which is xywh, as in columns={'xywh': 'rect'}",
        ("columns", None),
    )


def box_conventions(
    boxes: np.ndarray, layouts: Sequence[str], sizes: np.ndarray | None, source: str,
    request: Request, has_coco_titles: bool = False,
) -> Conventions:  # fmt: skip
    """`sizes` has the height and width of each box's image, or zeros."""
    sample = slice(None, None, len(boxes) // 5_000 + 1)
    is_finite = np.isfinite(boxes[sample]).all(axis=1)
    own = boxes[sample][is_finite].astype(np.float64)
    is_normalised = looks_normalised(own)
    if request.box_layout and (layouts == PACKED or request.box_layout in layouts):
        layouts = [request.box_layout]
    if len(layouts) == 1 or not len(own):
        stated = len(layouts) == 1
        return Conventions(box_layout=layouts[0], states_layout=stated, is_normalised=is_normalised)
    edges = np.full((len(own), 2), 1 if is_normalised else np.inf)
    if sizes is not None and not is_normalised:
        edges = np.where(sizes[sample] > 0, sizes[sample], np.inf)[is_finite, ::-1]
    with np.errstate(all="ignore"):
        possible = _possible_layouts(own, layouts, edges)
    if len(possible) == 1 or (has_coco_titles and request.is_ground_truth):
        layout = possible[0]
    elif not request.is_ground_truth:  # a wrong guess shows against the objects
        other = getattr(request.ground_truth(), "conventions", None)
        is_alike = other and not other.states_layout and other.box_layout in possible
        layout = other.box_layout if other and other.box_layout and is_alike else possible[0]
    elif "xyxy" in layouts and "xyxy" not in possible and not is_normalised:
        layout = possible[0]  # in pixels, a bbox is hardly ever a centre
    else:
        way = "{'xywh': 'bbox'}" if "xyxy" in layouts else "{'x1': 'x', 'y1': 'y'}"
        other_way = "'xyxy' or 'cxcywh'" if "xyxy" in layouts else "'cx' and 'cy'"
        raise InputError(
            f"{source} has boxes like {own[0].tolist()}, which fit {' and '.join(possible)} "
            f"alike; pass columns={way}, or the same with {other_way}",
            ("columns", None),
        )
    return Conventions(box_layout=layout, is_normalised=is_normalised)


def _possible_layouts(
    boxes: np.ndarray, layouts: Sequence[str], edges: np.ndarray
) -> Sequence[str]:
    def fits(layout: str) -> bool:
        corner, extent = np.hsplit(to_xywh(boxes, layout, None), 2)
        is_inside = (corner >= -0.1 * extent) & (corner + 0.9 * extent <= edges)
        return bool(((extent >= 0) & is_inside).all(axis=1).mean() >= 0.97)

    possible = list(filter(fits, layouts)) or layouts[:1]
    first, last = boxes[:, :2], boxes[:, 2:]
    sound = (last >= first).all(axis=1)
    if "xyxy" in possible and are_ordered(first[sound], last[sound]):
        return ["xyxy"]
    return ["cxcywh"] if "cxcywh" in possible and are_ordered(last / 2, first) else possible
