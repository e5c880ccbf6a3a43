"""The warnings of a `COCOeval`."""

from dataclasses import field

import numpy as np

from detval.core.matching import Matches
from detval.errors import Advice, Findings
from detval.utils.light_classes import dataclass
from detval.utils.text import counted, show

ZERO_ID = (
    "an annotation with id 0 is matched; pycocotools takes such a match for none, so its numbers "
    "differ from these, which are right"
)

# Clients that score a few images or one class at a time meet these in the ordinary course.
_ORDINARY_IN_A_PART = {"no objects", "images without detections"}
_NATIVE_OPTION = "that is an option of detval.evaluate; "
_FOOTNOTES = {
    "box format": "here boxes are scored as they are, as x, y, width, height in pixels",
    "coordinates": "here they are scored as they are",
    "labels": _NATIVE_OPTION + "here each category_id is scored as it is",
    "unknown category": _NATIVE_OPTION + "here each category_id is scored as it is",
    "cap": "here that is params.maxDets",
    "images without detections": "here that is params.imgIds",
    "ignore flag": _NATIVE_OPTION + "pycocotools disregards the flag too",
    "difficult flag": _NATIVE_OPTION + "pycocotools disregards the flag too",
    "lvis fields": _NATIVE_OPTION + "pycocotools disregards the lists too",
}


@dataclass()
class RunWarnings(Findings):
    """Each kind of warning is given once for a run over the data, however many batches it has."""

    trusting: bool = True
    is_part: bool = False  # the evaluation under way leaves out some images or categories
    parts: int = 0  # such evaluations since the last whole one
    given: set[str] = field(default_factory=set)

    def start(self, is_part: bool) -> None:
        self.is_part, self.parts = is_part, (self.parts + 1) * is_part
        self.found.clear()
        if not is_part:
            self.given.clear()

    def refuse(self, kind: str, message: str, advice: Advice | None = None) -> None:
        is_excused = self.is_part and kind.startswith("unlisted")
        (self.warn if is_excused else super().refuse)(kind, message, advice)

    def take(self) -> list[str]:
        """The warnings that are due."""
        self.forget(*self.given, *(_ORDINARY_IN_A_PART if self.is_part else ()))
        due = {f.kind: f.message for f in self.found if f.level == "warning"}
        self.given.update(due)
        self.found.clear()
        return [
            f"{message} ({_FOOTNOTES[kind]})" if kind in _FOOTNOTES else message
            for kind, message in due.items()
        ]


def warn_of_repeated_ids(ids: list[object], owner: str, findings: Findings) -> None:
    if ids:
        findings.warn(
            f"repeated ids in {owner}",
            f"{owner} repeats the annotation id {show(ids[0])} ({counted(len(ids), 'repeat')}); "
            "pycocotools scores the last annotation with an id in place of the others, so its "
            "numbers differ from these, which count each annotation",
        )


def warn_of_zero_ids(
    matches: Matches, gt_ids: np.ndarray, detection_ids: np.ndarray | None, findings: Findings
) -> None:
    zero_objects = np.flatnonzero(gt_ids == 0)
    zero_detections = (
        zero_objects[:0] if detection_ids is None else np.flatnonzero(detection_ids == 0)
    )
    if not len(zero_objects) + len(zero_detections):
        return
    for lanes in matches.passes:
        claims = lanes.claims[lanes.claims["tps"] != 0]
        rows = matches.ranking.rows[claims["position"]]
        if np.isin(claims["gt"], zero_objects).any() or np.isin(rows, zero_detections).any():
            findings.warn("id 0", ZERO_ID)
            return
