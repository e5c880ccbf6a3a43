"""Opens the Evaluators that 0.1.0 pickled, alone or within a metric."""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from detval._kernels.table import FLAGS
from detval.core.annotations import Categories, Fault, Images, Masks, Points
from detval.core.ids import Ids
from detval.geometry import GEOMETRIES
from detval.io.catalogues import IMAGE_LISTS
from detval.io.columns import GroundTruth
from detval.options import OPTIONS, make_settings
from detval.settings import Settings

# Those pickles name these modules, after the Evaluator, whose import brings this one.
_OLD = sys.modules["detval.data"] = sys.modules["detval.ids"] = ModuleType("detval.data")
vars(_OLD).update(Masks=Masks, Poses=Points, Ids=Ids)
vars(_OLD).update(dict.fromkeys(["GroundTruth", "Images", "Categories", "Fault"], SimpleNamespace))

_ADDED = {"_names": None, "_target_format": None}  # since 0.1.0


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """An Evaluator's state in today's form."""
    state = _ADDED | {key: value for key, value in state.items() if key != "_setup"}  # a cache
    if "_truth" not in state:
        return state
    file = state["_truth"] and _ground_truth(state["_truth"])
    kept = {key: state[key] for key in ("_threads", "_collection", "_loading", *_ADDED)}
    return kept | {"_settings": _settings(vars(state["_settings"])), "_ground_truth": file}


def _settings(old: dict[str, Any]) -> Settings:
    protocol, geometry = vars(old["protocol"]), GEOMETRIES[old["iou_type"]]
    foreign = {o.name for one in GEOMETRIES.values() if one is not geometry for o in one.options}
    options = {name: old[name] for name in OPTIONS.keys() & old.keys() - foreign} | {
        "protocol": protocol["name"],
        "iou_thresholds": old["thresholds"],
        "max_dets": old["caps"],
        "area_ranges": {name: bounds for name, *bounds in old["area_ranges"]},
        "use_ignore": bool(protocol["ignored_flags"] & FLAGS["ignore"]),
    }
    return make_settings(**options)


def _ground_truth(old: Any) -> GroundTruth:
    images, listed = Images(**vars(old.images)), old.categories
    texts = {
        "name": np.array(listed.names, object),
        "frequency": np.array(listed.frequencies, object),
    }
    entries = np.empty((0, 3), np.int32) if old.listings is None else old.listings
    listings = {}
    for name in IMAGE_LISTS:
        own = entries[entries[:, 2] == FLAGS[name]]
        listings[name] = images.ids.take(own[:, 0]), listed.ids.take(own[:, 1])
    faults = tuple(Fault(fault.field, "", fault.message) for fault in old.faults)
    changes = {"images": images, "categories": Categories(listed.ids, texts), "faults": faults}
    return GroundTruth(**vars(old) | changes | {"listings": listings})
