"""Pascal VOC: 2007's 11-point AP, and the all-point AP of 2010 on."""

from dataclasses import replace

from detval.core.accumulate import APRule
from detval.protocols.rules import ANY_SIZE, Protocol
from detval.settings import NO_LIMIT

VOC = Protocol(
    "voc",
    iou_thresholds=(0.5,),
    max_dets=(NO_LIMIT,),
    area_ranges=ANY_SIZE,
    best_only=True,
    ap=APRule(integrates=True, epsilon=0),
    ignored_fields=("iscrowd", "ignore", "difficult"),
    crowds="ordinary",
    counts_pixels=True,
)
VOC07 = replace(VOC, name="voc07", ap=APRule(11, epsilon=0))
