"""Shows a comparison as text."""

from collections.abc import Iterator

from benchmarks.comparison import Comparison
from benchmarks.jobs import load_job
from benchmarks.jobs.files import SUMMARY, WITH_ARRAYS
from benchmarks.measurement import Target
from benchmarks.runner import Outcome

ROW = "  {:<22}{:>11}{:>9}{:>10}{:>9}{:>10}  {}"
GAIN_OF_TWO_THREADS = 1.85
# The most time and memory that detval may take on a workload, as multiples of those on `coco`.
RELATIVE_TO_COCO = {"string-ids": (1.3, None), "coco-x10": (12, 10)}


def report_lines(comparison: Comparison) -> Iterator[str]:
    timings = (name for outcome in comparison.finished.values() for name in outcome.runs[0].seconds)
    for timing in dict.fromkeys(timings):
        if comparison.job == "phases":
            yield f"  {timing:<22}{comparison.outcomes['detval'].seconds(timing) * 1e3:>11,.1f} ms"
        else:
            yield from _table(comparison, timing)
        yield from _against_one_thread(comparison, timing)
    yield from _side_by_side(comparison)
    for tool, outcome in comparison.outcomes.items():
        if outcome.failed:
            yield f"  {tool} failed: {outcome.failed}"
        elif outcome.skipped:
            yield f"  {tool} skipped: {outcome.skipped}"
        elif outcome.runs:
            yield from (f"  {tool}: {note}" for note in outcome.runs[0].notes)
    yield f"  {comparison.exactness()[1]}"


def _table(comparison: Comparison, timing: str) -> Iterator[str]:
    rows = {tool: row for tool, row in comparison.finished.items() if timing in row.runs[0].seconds}
    peers = {tool: row for tool, row in rows.items() if tool != "detval"}
    best_seconds = min(row.seconds(timing) for row in (peers or rows).values())
    least_mib = min(row.peak_mib(timing) for row in (peers or rows).values())
    yield ROW.format(timing, "median ms", "/ best", "peak MiB", "/ least", "mAP", "").rstrip()
    for tool, row in rows.items():
        seconds, mean_ap = row.seconds(timing), row.runs[0].map
        yield ROW.format(
            tool,
            f"{seconds * 1e3:,.1f}",
            f"{seconds / best_seconds:.2f}",
            f"{row.peak_mib(timing):,.0f}",
            f"{row.peak_mib(timing) / least_mib:.2f}",
            "n/a" if mean_ap is None else f"{mean_ap:.6f}",
            comparison.disagreement(tool) or "",
        ).rstrip()
    if "detval" in rows and peers:
        target = load_job(comparison.job).target(comparison.workload, timing)
        yield from _against_target(rows["detval"], peers, timing, target)


def _against_target(
    detval: Outcome, peers: dict[str, Outcome], timing: str, target: Target
) -> Iterator[str]:
    rival = target.against or min(peers, key=lambda tool: peers[tool].seconds(timing))
    if rival in peers:
        speedup = peers[rival].seconds(timing) / detval.seconds(timing)
        verdict = _verdict(f"at least {target.speedup:g}x", speedup >= target.speedup)
        yield f"  speed: {speedup:.2f}x {rival}; {verdict}"
    if target.memory is not None:
        leanest = min(peers, key=lambda tool: peers[tool].peak_mib(timing))
        share = detval.peak_mib(timing) / peers[leanest].peak_mib(timing)
        verdict = _verdict(f"at most {target.memory:.0%}", share <= target.memory)
        yield f"  memory: {share:.0%} of {leanest}; {verdict}"


def _against_one_thread(comparison: Comparison, timing: str) -> Iterator[str]:
    own, alone = comparison.finished.get("detval"), comparison.on_one_thread
    if own and alone and alone.runs and timing in own.runs[0].seconds:
        gain = alone.seconds(timing) / own.seconds(timing)
        line = f"  threads: {comparison.threads} are {gain:.2f}x as fast as one"
        line += f" ({alone.seconds(timing) * 1e3:,.1f} ms)"
        verdict = _verdict(f"at least {GAIN_OF_TWO_THREADS:g}x", gain >= GAIN_OF_TWO_THREADS)
        yield f"{line}; {verdict}" if comparison.threads == 2 and timing == SUMMARY else line


def _side_by_side(comparison: Comparison) -> Iterator[str]:
    """The peers always fill precision, recall and scores, and detval only when they are read."""
    peers = [row for tool, row in comparison.finished.items() if tool != "detval"]
    if (own := comparison.finished.get("detval")) and peers and WITH_ARRAYS in own.runs[0].seconds:
        yield "  against the fastest peer: " + ", ".join(
            f"{min(row.seconds(timing) for row in peers) / own.seconds(timing):.2f}x {timing}"
            for timing in (SUMMARY, WITH_ARRAYS)
        )


def scaling_lines(comparisons: list[Comparison]) -> Iterator[str]:
    own = {c.workload: c.finished.get("detval") for c in comparisons if c.job == "files"}
    for workload, (most_time, most_memory) in RELATIVE_TO_COCO.items():
        if (base := own.get("coco")) and (other := own.get(workload)):
            for what, ratio, most in (
                ("time", other.seconds(SUMMARY) / base.seconds(SUMMARY), most_time),
                ("memory", other.peak_mib(SUMMARY) / base.peak_mib(SUMMARY), most_memory),
            ):
                if most:
                    verdict = _verdict(f"at most {most:g}x", ratio <= most)
                    yield f"{workload}: {ratio:.2f}x the {what} of coco; {verdict}"


def _verdict(goal: str, met: bool) -> str:
    return f"target {goal}: {'met' if met else 'MISSED'}"
