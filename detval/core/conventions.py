"""What an input's format says of it, beyond its rows. The defaults are COCO's."""

from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple

# Classes have ids, count from 0 in a list, have nothing but names, or are not given.
ClassKind = Literal["ids", "indices", "names", "none"]


class Conventions(NamedTuple):
    format: str = "coco"
    classes: ClassKind = "ids"
    is_normalised: bool = False  # all coordinates are still fractions of their image's sides
    box_layout: str | None = None  # how the boxes were written
    states_layout: bool = False  # or else it was only worked out
    is_rotated: bool = False  # its polygons are meant as rotated boxes
    lacked_titles: frozenset[str] | None = None  # of a table: those in `columns` that it lacks

    # Of ground truth:
    split: str | None = None  # the one that was read, if that is known
    lists_all_images: bool = True  # or else those without objects may have left no trace
    has_areas: bool = True  # or else an object's area is that of the shape that is scored
    inclusive_pixels: bool = False  # under the protocols that count pixels
    use_area: bool = True
    sigmas: tuple[float, ...] | None = None
    other_splits: Callable[[], Mapping[str, Collection[str]]] | None = None  # their images' stems
