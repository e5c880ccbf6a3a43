"""Paired resamples and `errors` beside hotcoco's, `roc` beside scikit-learn's, and the rest."""

from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks.measurement import Case, Measurement, Target, Unsupported
from benchmarks.tools import Tool

DEFAULT_WORKLOADS = ["coco"]
RESAMPLES = 50
ROC_SCORES = 10_000_000
ROC_SPEEDUP = 2
_RESAMPLING = f"{RESAMPLES} resamples"

# None of these may take longer than the evaluation.
_OTHERS: dict[str, Callable[[Any], Any]] = {
    "at": lambda result: result.at(0.5),
    "at, new IoU": lambda result: result.at(0.5, iou=0.42),
    "sweep": lambda result: result.sweep([step / 100 for step in range(101)]).f1,
    "thresholds": lambda result: result.thresholds(),
    "one threshold": lambda result: result.thresholds(per_class=False),
    "pr_curve": lambda result: result.pr_curve().ap(),
    "ap_by_iou": lambda result: result.ap_by_iou(),
    "roc": lambda result: result.roc().auc,
    "froc": lambda result: result.froc().recall,
    "confusion_matrix": lambda result: result.confusion_matrix(),
    "calibration": lambda result: result.calibration(),
    "per_image": lambda result: result.per_image(),
    "matches": lambda result: result.matches(),
    "objects": lambda result: result.objects(),
    "subset": lambda result: result.subset(result.image_ids[::2]),
}


def target(workload: str, timing: str) -> Target:
    return Target(10 if timing == _RESAMPLING else 2, against="hotcoco")


def measure(case: Case) -> Measurement:
    if case.tool not in ("detval", "hotcoco"):
        raise Unsupported("is not compared on the analyses")
    tool, measurement = case.create_tool(), Measurement()
    baseline, candidate = (tool.evaluate_files(case.truth, case.detections) for _ in range(2))
    measurement.map = float(tool.stats(candidate)[0])
    if case.tool == "hotcoco":
        with measurement.timing("errors"):
            candidate.tide_errors()
        with measurement.timing(_RESAMPLING):
            tool.api.compare(baseline, candidate, n_bootstrap=RESAMPLES)
        return measurement

    for module in ("detval.analysis.tide", "detval.comparison", "numpy.random"):
        import_module(module)
    with measurement.timing("errors"):
        candidate.errors()
    with measurement.timing(_RESAMPLING):
        tool.api.compare(baseline, candidate, RESAMPLES)
    measurement.notes += [*_against_the_evaluation(tool, case), _against_scikit_learn(tool)]
    return measurement


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = perf_counter()
    answer = work(*arguments)
    return perf_counter() - start, answer


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _against_the_evaluation(tool: Tool, case: Case) -> Iterator[str]:
    """Each analysis gets a result of its own, so that none profits from another's work."""
    evaluations, seconds = [], {}
    for name, analysis in _OTHERS.items():
        duration, result = _timed(tool.evaluate_files, case.truth, case.detections)
        evaluations.append(duration)
        seconds[name] = _timed(analysis, result)[0]
    limit = median(evaluations)
    yield "in ms: " + ", ".join(f"{name} {value * 1e3:,.0f}" for name, value in seconds.items())
    yield (
        f"the slowest takes {max(seconds.values()) / limit:.0%} of the evaluation's "
        f"{limit * 1e3:,.0f} ms; target at most 100%: {_verdict(max(seconds.values()) <= limit)}"
    )


def _against_scikit_learn(tool: Tool) -> str:
    if find_spec("sklearn") is None:
        return "roc is not compared: scikit-learn is not installed"
    theirs, ours = import_module("sklearn.metrics"), tool.api.metrics
    random = import_module("numpy.random").default_rng(0)
    truth = random.random(ROC_SCORES) < 0.3
    scores = random.normal(truth)

    def our_roc() -> float:
        curve = ours.roc(truth, scores)
        _ = curve.fpr, curve.tpr
        return float(curve.auc)

    def their_roc() -> float:
        return float(theirs.auc(*theirs.roc_curve(truth, scores, drop_intermediate=False)[:2]))

    (own, auc), (other, expected) = _timed(our_roc), _timed(their_roc)
    if abs(auc - expected) > 1e-9:
        raise AssertionError(f"the AUC is {auc}, and scikit-learn's is {expected}")
    return (
        f"roc on {ROC_SCORES:,} scores takes {own * 1e3:,.0f} ms, {other / own:.2f}x "
        f"scikit-learn; target at least {ROC_SPEEDUP}x: {_verdict(other >= ROC_SPEEDUP * own)}"
    )
