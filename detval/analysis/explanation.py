"""Why two protocols disagree: from COCO's number to another's, one rule at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detval.core.summary import precision_rows
from detval.errors import InputError
from detval.metrics.display import Displayed
from detval.options import resettled
from detval.protocols import LIGHT_FIELDS, Protocol, find_protocol
from detval.settings import NO_LIMIT, Settings
from detval.utils.table import Table

Change = tuple[str, dict[str, Any]]  # a rule in words, and the parts of a protocol that it sets

_CROWDS = {
    "ordinary": "Crowds absorb no detections",
    "deleted": "Crowds are deleted",
    "groups": "A group-of box is one object that absorbs detections",
}
_BARE_POSES = {
    "points": "A pose is ignored by its points, not by num_keypoints",
    "missed": "A pose without labelled points is missed",
}
_SWITCHES = {
    "drops_invisible": "Detections without a visible point are dropped",
    "counts_pixels": "Boxes include both end pixels, in VOC's and DOTA's files",
    "float32": "Boxes and thresholds are float32",
    "first_wins": "The first of equally good objects wins",
    "is_strict": "An overlap has to exceed the threshold",
}
_ROTATED = {
    "rectangles": "Four corners stand for the least rectangle around them",
    "probiou": "ProbIoU takes the place of IoU",
}
_AP = {
    "11-point": "AP is the mean precision at 11 recalls",
    "all-point": "AP is the whole area under the envelope",
    "trapezoid": "AP is integrated by trapezoids",
}


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Displayed):
    """`steps` has a row for COCO and for each `rule`, with its `change` and the `mAP` so far."""

    protocol: str
    steps: Table
    iou_type: str

    def scalars(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "coco": self.steps["mAP"][0],
            "mAP": self.steps["mAP"][-1],
        }

    def table(self) -> Table:
        return self.steps

    def heading(self) -> str:
        return f"From coco's mAP to {self.protocol}'s for {self.iou_type}, in points"

    def shown(self) -> list[Table]:
        changes = [f"{100 * change:+.3f}" for change in self.steps["change"]]
        return [
            Table(rule=self.steps["rule"], change=["", *changes[1:]], mAP=100 * self.steps["mAP"])
        ]


def _changes(goal: Protocol, settings: Settings) -> Iterator[Change]:
    """In the order of the road, but for the two that Ultralytics' older versions add."""

    def part(words: str, *names: str) -> Change:
        return words, {name: getattr(goal, name) for name in names}

    thresholds, limit = settings.thresholds, settings.max_dets[-1]
    if "iou_thresholds" not in settings.stated:
        yield part(f"The IoU threshold is {thresholds[0]:g} alone", "iou_thresholds")
    flags = " or ".join(goal.ignored_fields)
    words = _CROWDS.get(goal.crowds, "") + f"; objects marked {flags} are ignored" * bool(flags)
    if goal.crowds != "groups":
        yield part(words, "crowds", "ignored_fields")
    yield part(_BARE_POSES.get(goal.bare_poses, ""), "bare_poses")
    most = "Any number of" if limit == NO_LIMIT else f"Up to {limit:,}"
    yield part(f"{most} detections of an image and class count", "max_dets")
    for count, preparation in enumerate(goal.preparations, 1):
        if preparation.words:
            own = [p for at, p in enumerate(goal.preparations) if at < count or not p.words]
            yield preparation.words, {"preparations": tuple(own)}
    for count, selection in enumerate(goal.selections, 1):
        yield selection.words, {"selections": goal.selections[:count]}
    yield part("A pose's scale is 0.53 of its box", "defaults")
    switches = _ROTATED | _SWITCHES if settings.geometry.field == "poly" else _SWITCHES
    for name, words in switches.items():
        yield part(words, name)
    yield _AP.get((rule := goal.ap._replace(ramp=False)).name, ""), {"ap": rule}
    yield part("A detection looks only at its best object", "best_only")
    yield part(_CROWDS["groups"], "crowds", "ignored_fields")
    yield part("Precision falls to 0 along a ramp up to full recall", "ap")


def explain(settings: Settings, name: str, score: Callable[[Settings], float]) -> Explanation:
    """`score` gives the mAP of the result's inputs under other settings."""
    final = resettled(settings, name)
    goal, geometry = final.protocol, final.geometry
    if not {*goal.fields} <= {*settings.protocol.fields, *LIGHT_FIELDS}:
        raise InputError(
            f"this result did not keep {goal.fields[0]}; evaluate with protocol={name!r}, and then "
            "call explain()"
        )
    carried = [
        f"{k}={final.stated[k]}" for k in ("use_area", "inclusive_pixels") if k in final.stated
    ]
    # What says where the shapes are holds from the start.
    protocol = replace(
        find_protocol("coco", geometry.family, geometry.name),
        options=goal.options, rows=precision_rows, area_ranges=goal.area_ranges,
        preparations=tuple(one for one in goal.preparations if one.words is None),
        defaults={key: value for key, value in goal.defaults.items() if key != "use_area"},
    )  # fmt: skip
    try:
        rules, values = [", with ".join(["coco", *carried])], [score(resettled(final, protocol))]
    except InputError as error:
        if error.advice != ("use_area", False):
            raise
        protocol = replace(protocol, defaults=goal.defaults)
        rules, values = ["coco, with use_area=False"], [score(resettled(final, protocol))]
    for words, parts in _changes(goal, final):
        if (changed := replace(protocol, **parts)) != protocol:
            protocol = changed
            rules.append(words)
            values.append(score(resettled(final, protocol)))
    changes = np.diff(values, prepend=values[0])
    steps = Table(rule=rules, change=changes, mAP=np.array(values))
    return Explanation(goal.name, steps, geometry.name)
