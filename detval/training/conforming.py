"""Brings what only some geometries and protocols read into the usual keys of a batch."""

from detval.io.shapes import are_invisible
from detval.io.tensors import to_numbers
from detval.settings import Settings
from detval.training.fields import Records
from detval.training.foreign import conform_transformers
from detval.training.rotated_rows import put_under_poly


def conform(records: Records, settings: Settings, is_target: bool) -> None:
    """The caller's dicts stay as they are."""
    protocol, dicts = settings.protocol, records.dicts
    if is_target and "class_labels" in records.keys:
        conform_transformers(records, settings)
    if settings.geometry.field == "poly":
        put_under_poly(records, is_target)
    if (key := protocol.score_field) != "score" and key in records.keys:
        dicts[:] = [one if one.get(key) is None else one | {"scores": one[key]} for one in dicts]
    if protocol.drops_invisible and not is_target:
        for index, record in enumerate(dicts):
            if record.get("keypoints") is not None:
                points = records.read(index, "keypoints", to_numbers)
                if points.ndim > 1 and points.shape[-1] % 3 == 0 and are_invisible(points).any():
                    records.keep_rows(index, ~are_invisible(points))
    if protocol.crowds == "groups" and "is_group_of" in records.keys:
        dicts[:] = [{"iscrowd": record.get("is_group_of")} | record for record in dicts]
        records.keys.add("iscrowd")
