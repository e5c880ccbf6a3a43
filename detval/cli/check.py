"""detval check: everything that is wrong or odd in a pair of inputs, found in one pass."""

import argparse
from collections.abc import Callable
from typing import Any

from detval.cli import options
from detval.cli.output import BAD_INPUT, print_csv, print_json, with_flag
from detval.core.selection import narrow
from detval.diagnostics.box_format import check_ground_truth
from detval.diagnostics.dataset_health import note_health
from detval.errors import Finding, Findings, InputError
from detval.evaluation import read_and_score
from detval.io import read_detections, read_ground_truth
from detval.io.request import PLAINLY, Reading, Request
from detval.join import join
from detval.join.alignment import align
from detval.join.diverged import defuse
from detval.protocols.rules import Inputs
from detval.settings import Settings
from detval.utils.parallel import thread_count
from detval.utils.table import Table
from detval.utils.text import counted

_LEVELS = ("error", "warning", "note")


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    options.add_forms(parser)
    options.add_arguments(parser, "gt")
    parser.add_argument("dt", nargs="?", **options.FLAGS["dt"])


def run(arguments: argparse.Namespace) -> int:
    settings, reading = options.settings_from(arguments), options.reading_from(arguments)
    found = check(arguments.gt, arguments.dt, settings, arguments.threads, reading)
    found.sort(key=lambda finding: _LEVELS.index(finding.level))
    counts = {level: sum(finding.level == level for finding in found) for level in _LEVELS}
    table = Table(
        {key: [getattr(one, key) for one in found] for key in ("level", "kind", "message")}
    )
    if arguments.form == "json":
        print_json({"findings": table, "counts": counts})
    elif arguments.form == "csv":
        print_csv(table)
    else:
        for finding in found:
            print(f"{finding.level}: {with_flag(finding.message, finding.advice)}")
        print(", ".join(counted(count, level) for level, count in counts.items()))
    return BAD_INPUT if counts["error"] else 0


def check(
    gt: Any, dt: Any, settings: Settings, threads: int | None, reading: Reading = PLAINLY
) -> list[Finding]:
    """Errors stop an evaluation, warnings come with its result, and notes are only listed here."""
    findings, threads = Findings(keep_going=True), thread_count(threads)
    request = Request(None, threads, findings, optional=settings.protocol.fields)

    def attempt(step: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return step(*arguments)
        except InputError as error:
            findings.refuse("unusable", str(error), error.advice)

    objects = attempt(read_ground_truth, gt, reading.of_ground_truth(request))
    detections = (
        None
        if dt is None
        else attempt(read_detections, dt, reading.of_detections(request, lambda: objects))
    )
    if objects is None and detections is not None:
        defuse(detections, "bbox", findings).require(["bbox"], findings)
    elif objects is not None:
        arguments = settings, threads, findings
        scored = detections is not None and attempt(read_and_score, objects, detections, *arguments)
        # Alone, the ground truth may lack what the detections supplied, such as image sizes.
        alone = Findings(keep_going=True) if scored else findings
        nothing, alike = read_detections([], request), settings.changed(box_format=None)
        inputs = Inputs(objects, nothing, alike)
        objects, _, alike = attempt(settings.protocol.prepare, inputs, alone) or inputs
        inputs = Inputs(objects, nothing, alike)
        aligned, _, settings = attempt(align, *inputs, alone) or inputs
        dataset = join(aligned, nothing, settings, threads, alone)
        if not scored:
            check_ground_truth(aligned, dataset, settings, findings)
            selected = settings.protocol.select(dataset, aligned, settings, threads, findings)
            attempt(narrow, selected, settings)
        note_health(aligned, dataset, settings.geometry, findings)
    reported = {finding.message for finding in findings.found}
    for fault in (*getattr(objects, "faults", ()), *getattr(detections, "faults", ())):
        if fault.message not in reported:
            findings.note(fault.field, f"{fault.message}; this evaluation does not use it")
    return list({finding.message: finding for finding in findings.found}.values())
