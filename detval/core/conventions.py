"""What an input's format says of it, beyond its rows. The defaults are COCO's."""

from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple


class Conventions(NamedTuple):
    format: str = "coco"
    # Classes have ids, count from 0 in a list, have nothing but names, or are not given.
    classes: Literal["ids", "indices", "names", "none"] = "ids"
    is_normalised: bool = False  # all coordinates are still fractions of their image's sides
    box_layout: str | None = None  # how the boxes were written
    states_layout: bool = False  # or else it was only worked out
    is_rotated: bool = False  # its polygons are meant as rotated boxes

    # Of ground truth:
    lists_all_images: bool = True  # or else those without objects may have left no trace
    has_areas: bool = True  # or else an object's area is that of the shape that is scored
    inclusive_pixels: bool = False  # under the protocols that count pixels
    use_area: bool = True
    sigmas: tuple[float, ...] | None = None
    other_splits: Callable[[], Mapping[str, Collection[str]]] | None = None  # their images' stems
