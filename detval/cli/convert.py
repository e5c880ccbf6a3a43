"""detval convert"""

import argparse
import sys

from detval.cli import options
from detval.cli.output import print_warnings
from detval.errors import Findings, InputError
from detval.geometry import BOXES, GEOMETRIES, KEYPOINTS, MASKS, Geometry
from detval.io import read_detections, read_ground_truth
from detval.io.columns import GroundTruth
from detval.io.files import Probe
from detval.io.formats import labelme
from detval.io.request import Request
from detval.io.writing import to_json
from detval.join import join
from detval.join.alignment import align
from detval.options import make_settings
from detval.utils.output import check_output, write_whole
from detval.utils.parallel import thread_count
from detval.utils.text import counted, printable


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add = parser.add_argument
    add("gt", metavar="SRC", type=options.input_file, help="the ground truth, in any format")
    add("-o", "--output", required=True, metavar="FILE", help="the COCO JSON; - for a pipe")
    purpose = "whose area each object gets (default: the pose's, the mask's or else the box's)"
    add("--iou-type", choices=GEOMETRIES, help=purpose)
    purpose = "the id of the first class, where the format has no ids (default: 1)"
    add("--first-class", type=int, default=1, metavar="ID", help=purpose)
    options.add_read_flags(parser, with_detections=False)


def run(arguments: argparse.Namespace) -> int:
    inputs, target = [arguments.gt, arguments.images, arguments.names], None
    if arguments.output != "-":
        target = check_output(arguments.output, inputs, ".json")
        if labelme.recognises(Probe(target), None):
            raise InputError(f"{printable(arguments.output)} is LabelMe's; write to another file")
    request = Request(None, thread_count(), Findings(), (), options.reading_from(arguments).shared)
    source = read_ground_truth(arguments.gt, request)
    if source.conventions.is_normalised:
        raise InputError(
            f"{source.source} is normalised and does not give its images' sizes, but COCO's boxes "
            "are in pixels; pass images, the folder that has them",
            ("images", None),
        )
    source.require([fault.field for fault in source.faults], request.findings)
    geometry = GEOMETRIES[arguments.iou_type] if arguments.iou_type else _richest(source)
    nothing = read_detections([], Request(None, 1, request.findings))
    *_, settings = align(source, nothing, make_settings(iou_type=geometry.name), request.findings)
    dataset = join(source, nothing, settings, request.threads, request.findings)
    text = to_json(source, dataset, arguments.first_class)
    print_warnings(request.findings.of_level("warning"))
    if target is None:
        sys.stdout.write(text)
    else:
        write_whole(target, text)
        counts = counted(dataset.image_count, "image"), counted(len(source), "annotation")
        print(
            f"wrote {printable(arguments.output)}: {', '.join(counts)}, areas for {geometry.name}"
        )
    return 0


def _richest(source: GroundTruth) -> Geometry:
    """That all objects have. Areas that the source gives are kept in any case."""
    if source.conventions.has_areas or not len(source):
        return BOXES
    if source.poses is not None:
        return KEYPOINTS
    is_outlined = source.has("segmentation") | (
        source.polygons is not None and source.polygons.counts > 4
    )
    has_shape = is_outlined | (source.polygons is not None and source.polygons.counts > 0)
    is_masked = is_outlined.any() and has_shape.all() and source.images.sizes.all()
    return MASKS if is_masked else BOXES
