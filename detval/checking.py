"""Everything that is wrong or odd in a pair of inputs, found in one pass."""

from collections.abc import Callable
from typing import Any

from detval.data import Detections, GroundTruth
from detval.errors import Finding, Findings, InputError
from detval.evaluation import read_and_score, resolve_threads
from detval.inputs.diverged import defuse
from detval.inputs.health import note_health
from detval.inputs.joining import join
from detval.inputs.loading import read_detections, read_ground_truth, refuse_faults
from detval.inputs.scope import narrow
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

    truth: GroundTruth | None = attempt(read_ground_truth, gt, None, threads)
    found: Detections | None = None
    if detections is not None:
        found = attempt(read_detections, detections, None, threads)
    if truth is None and found is not None:
        refuse_faults(defuse(found, False, findings), ["bbox"], findings)
    elif truth is not None:
        scored = found is not None and attempt(read_and_score, truth, found, settings, threads)
        # Alone, the ground truth may lack what the detections supplied, such as image sizes.
        alone = Findings(keep_going=True) if scored else findings
        scene = join(truth, read_detections([], None, 1, alone), settings, threads, alone)
        if not scored:
            attempt(narrow, scene, truth, settings, threads)
        note_health(truth, scene, findings)
    reported = {finding.message for finding in findings.found}
    for fault in (*(truth.faults if truth else ()), *(found.faults if found else ())):
        if fault.message not in reported:
            findings.note(fault.field, f"{fault.message}; this evaluation does not use it")
    return list(dict.fromkeys(findings.found))
