"""The rules by which COCO, LVIS and Pascal VOC score detections."""

from dataclasses import dataclass, replace

from detval._kernels.table import CROWD, DIFFICULT, IGNORE

NO_LIMIT = 2**31 - 1

AreaRanges = tuple[tuple[str, float, float], ...]

_ALL = ("all", 0.0, 1e10)
_SMALL = ("small", 0.0, 32.0**2)
_MEDIUM = ("medium", 32.0**2, 96.0**2)
_LARGE = ("large", 96.0**2, 1e10)

# COCO's per-point deviations, in tenths.
_FACE = (0.26, 0.25, 0.25, 0.35, 0.35)
_LIMBS = (0.79, 0.79, 0.72, 0.72, 0.62, 0.62, 1.07, 1.07, 0.87, 0.87, 0.89, 0.89)
COCO_SIGMAS = tuple(tenths / 10 for tenths in _FACE + _LIMBS)


@dataclass(frozen=True)
class Protocol:
    name: str
    thresholds: tuple[float, float, int] = (0.5, 0.95, 10)  # arguments of np.linspace
    max_dets: tuple[int, ...] = (1, 10, 100)
    area_ranges: AreaRanges = (_ALL, _SMALL, _MEDIUM, _LARGE)
    recall_points: int = 101
    integrates: bool = False  # AP is the area under the envelope, not its mean on the grid
    epsilon: float = 2.0**-52  # added to the denominator of precision
    ignored_flags: int = CROWD  # objects with one of these count neither as found nor as missed
    crowds: bool = True
    federated: bool = False  # an image counts only for the classes it lists; the cap is per image
    best_only: bool = False  # a detection sees only its best object; ignored ones are reusable

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"max_dets" if key == "caps" else key: state[key] for key in state})


COCO = Protocol("coco")
COCO_KEYPOINTS = replace(COCO, max_dets=(20,), area_ranges=(_ALL, _MEDIUM, _LARGE))
LVIS = Protocol("lvis", max_dets=(300,), ignored_flags=IGNORE, crowds=False, federated=True)
VOC = Protocol(
    "voc",
    thresholds=(0.5, 0.5, 1),
    max_dets=(NO_LIMIT,),
    area_ranges=(("all", 0.0, float("inf")),),
    integrates=True,
    epsilon=0.0,
    ignored_flags=DIFFICULT | IGNORE | CROWD,
    crowds=False,
    best_only=True,
)
VOC07 = replace(VOC, name="voc07", recall_points=11, integrates=False)

PROTOCOLS = {protocol.name: protocol for protocol in (COCO, LVIS, VOC07, VOC)}
