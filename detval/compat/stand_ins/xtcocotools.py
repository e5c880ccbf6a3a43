"""xtcocotools' `COCO` and `COCOeval`."""

from dataclasses import replace
from typing import Any

import numpy as np

from detval.compat import coco, params
from detval.compat.params import to_settings
from detval.compat.run_warnings import RunWarnings
from detval.compat.stand_ins.common import Named, OwnRules, refuse
from detval.compat.summary import Line
from detval.geometry.keypoints import COCO_SIGMAS
from detval.protocols.xtcocotools import CROWDPOSE, WHOLEBODY, XTCOCOTOOLS
from detval.settings import Settings
from detval.utils.parallel import thread_count
from detval.utils.validation import choice

__all__ = ["COCO", "COCOeval", "Params"]

_POSES = {"keypoints": XTCOCOTOOLS, "keypoints_crowd": CROWDPOSE} | {
    f"keypoints_{one.name.rpartition('-')[2]}": one for one in WHOLEBODY
}


class COCO(Named, coco.COCO):
    _package = "xtcocotools"

    def __init__(
        self, annotation_file: Any = None, test_index: Any = None, ann_data: Any = None
    ) -> None:
        if test_index is not None:
            refuse(self._package, "test_index")
        self.anno_file = [annotation_file]
        if annotation_file is not None and ann_data is not None:
            self._index(ann_data)
        else:
            super().__init__(annotation_file)


class Params(params.Params):
    def __init__(self, iouType: str = "segm") -> None:
        choice("iouType", iouType, ("bbox", "segm", *_POSES))
        super().__init__("keypoints" if iouType in _POSES else iouType)
        self.iouType = iouType
        vars(self).pop("kpt_oks_sigmas", None)  # the evaluator's `sigmas` count


class COCOeval(OwnRules):
    _package = "xtcocotools"

    def __init__(
        self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "keypoints",
        sigmas: Any = None, use_area: bool = True,
    ) -> None:  # fmt: skip
        self.sigmas, self.use_area = np.array(COCO_SIGMAS) if sigmas is None else sigmas, use_area
        super().__init__(cocoGt, cocoDt, iouType)
        self._is_batched = False

    def _new_params(self, iou_type: str) -> Params:
        return Params(iou_type)

    def _settings(self) -> Settings:
        if self.params.iouType not in _POSES:
            if not self.use_area:
                refuse(self._package, "use_area=False for boxes or masks")
            return super()._settings()
        options = {"sigmas": self.sigmas, "use_area": bool(self.use_area)}
        settings = to_settings(self.params, "keypoints", **options)
        return replace(settings, protocol=_POSES[self.params.iouType])

    def _summary(self, findings: RunWarnings) -> tuple[Any, str]:
        if self.params.iouType != "keypoints_crowd":
            return super()._summary(findings)
        limit, thresholds = self.params.maxDets[-1], self.params.iouThrs
        lines = [
            Line(kind, limit, "all", at)
            for kind in ("precision", "recall")
            for at in (None, 0.5, 0.75)
        ]
        stats = self._values(lines, findings).tolist()
        if self._accumulated is None:
            refuse(self._package, "a summary by crowdIndex of entries that were edited")
        assert CROWDPOSE.extras is not None
        levels = CROWDPOSE.extras(self._accumulated[0], thread_count()).values
        for level in ("easy", "medium", "hard"):
            lines.append(Line("precision", limit, level))
            stats.append(levels.get(f"AP_{level}", -1.0))
        texts = [line.text(thresholds, value) for line, value in zip(lines, stats, strict=True)]
        texts[-3:] = [text.replace("area=", "type=") for text in texts[-3:]]
        return np.array(stats), "\n".join(texts)
