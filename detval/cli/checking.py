"""Everything that is wrong or odd in a pair of inputs, found in one pass."""

from collections.abc import Callable
from typing import Any

from detval.core.annotations import Detections, GroundTruth
from detval.core.selection import narrow
from detval.diagnostics.dataset_health import note_health
from detval.errors import Finding, Findings, InputError
from detval.evaluation import read_and_score, resolve_threads
from detval.io.loading import read_detections, read_ground_truth, refuse_faults
from detval.join.diverged import defuse
from detval.join.joining import join
from detval.settings import Settings


def check(gt: Any, detections: Any, settings: Settings, threads: int | None) -> list[Finding]:
    """Errors stop an evaluation, warnings come with its result, and notes are only listed here."""
    findings, threads = Findings(keep_going=True), resolve_threads(threads)

    def attempt(step: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return step(*arguments, findings)
        except InputError as error:
            findings.refuse("unusable", str(error))
            return None

    ground_truth: GroundTruth | None = attempt(read_ground_truth, gt, None, threads)
    dt: Detections | None = None
    if detections is not None:
        dt = attempt(read_detections, detections, None, threads)
    if ground_truth is None and dt is not None:
        refuse_faults(defuse(dt, False, findings), ["bbox"], findings)
    elif ground_truth is not None:
        scored = dt is not None and attempt(read_and_score, ground_truth, dt, settings, threads)
        # Alone, the ground truth may lack what the detections supplied, such as image sizes.
        alone = Findings(keep_going=True) if scored else findings
        dataset = join(ground_truth, read_detections([], None, 1, alone), settings, threads, alone)
        if not scored:
            attempt(narrow, dataset, ground_truth, settings, threads)
        note_health(ground_truth, dataset, findings)
    reported = {finding.message for finding in findings.found}
    for fault in (*(ground_truth.faults if ground_truth else ()), *(dt.faults if dt else ())):
        if fault.message not in reported:
            findings.note(fault.field, f"{fault.message}; this evaluation does not use it")
    return list(dict.fromkeys(findings.found))
