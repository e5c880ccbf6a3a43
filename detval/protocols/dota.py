"""DOTA's devkit: VOC 2007's rules on polygons. Its version 1.5 counts difficult objects."""

from dataclasses import replace

from detval.protocols.voc import VOC07

DOTA = replace(VOC07, name="dota", only=("rotated", "bbox"), is_strict=True)
DOTA_15 = replace(
    DOTA, name="dota-1.5", ignored_fields=("iscrowd", "ignore"), counted_fields=("difficult",)
)
