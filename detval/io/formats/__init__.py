"""A module for each format, with `recognises(probe, request)` and `read(probe, request)`.

`read` gives a `Sheet`, or else the loaded input itself.
"""

from importlib import import_module
from typing import Any

from detval.errors import InputError
from detval.io.files import Probe
from detval.io.formats import coco
from detval.io.request import Request
from detval.io.tensors import is_series
from detval.utils.text import show
from detval.utils.validation import choice

# The first that recognises an input reads it. The rarer ones are imported when their turn comes.
FORMATS = ("coco", "array", "table", "voc", "cvat", "labelme", "dota", "yolo")
VARIANTS = ("yolo-pose", "yolo-polygon")  # settle what their format cannot always tell


def find_format(probe: Probe, request: Request) -> Any:
    if is_series(probe.given):
        role = "ground truth" if request.is_ground_truth else "detections"
        raise InputError(
            f"a Series was passed as the {role}; pass the whole data frame, or if it holds COCO's "
            f"{'lists, its to_dict()' if request.is_ground_truth else 'records, its tolist()'}"
        )
    if (name := request.options.format) is not None:
        name = choice("format", name, FORMATS + VARIANTS)
        return import_module(f"{__name__}.{name.partition('-')[0]}")
    for name in FORMATS:
        if (module := import_module(f"{__name__}.{name}")).recognises(probe, request):
            return module
    if probe.is_folder:
        raise InputError(
            f"{probe.name} is a folder with no labels in a format that detval reads "
            f"({', '.join(FORMATS)}); it holds {show(probe.folders + probe.files)}"
            + ", and a JSON file is passed by its own path"
            * probe.holds((".json",)),
            ("format", None),
        )
    return coco  # which says what is wrong with it
