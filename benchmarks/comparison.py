"""Judges one workload's outcomes: who agrees, and whether detval is exact."""

from dataclasses import dataclass

from benchmarks.measurement import Measurement
from benchmarks.runner import Outcome

MAP_TOLERANCE = 1e-9  # peers may sum in another order


@dataclass(frozen=True)
class Comparison:
    job: str
    workload: str
    oracle: str
    outcomes: dict[str, Outcome]
    threads: int
    on_one_thread: Outcome | None = None  # detval's

    @property
    def finished(self) -> dict[str, Outcome]:
        return {tool: outcome for tool, outcome in self.outcomes.items() if outcome.runs}

    def disagreement(self, tool: str) -> str | None:
        """How a tool's answer differs from the oracle's, or without one from the first tool's."""
        reference = self.oracle if self.oracle in self.finished else next(iter(self.finished))
        ours, theirs = self.outcomes[tool].runs[0], self.outcomes[reference].runs[0]
        if ours.map is None and not ours.digests:
            return None
        if ours.map is None or theirs.map is None:
            differences = _differing_digests(ours, theirs)
        else:
            differences = ["mAP"] if abs(ours.map - theirs.map) > MAP_TOLERANCE else []
        return f"disagrees with {reference} on {', '.join(differences)}" if differences else None

    def exactness(self) -> tuple[bool, str]:
        """Whether the command may succeed, and a sentence on why."""
        for tool in ("detval", self.oracle):
            if tool in self.outcomes and self.outcomes[tool].failed:
                return False, f"FAILED: {tool} did not finish, so exactness is not checked"
        for tool in ("detval", self.oracle):
            if tool not in self.finished:
                return True, f"exactness is not checked: {tool} was not run"
        [expected, *_] = self.outcomes[self.oracle].runs
        runs = self.outcomes["detval"].runs
        wrong = sorted({name for run in runs for name in _differing_digests(run, expected)})
        if wrong:
            return False, f"FAILED: detval differs from {self.oracle} in {', '.join(wrong)}"
        return True, f"detval equals {self.oracle} bit for bit in {', '.join(expected.digests)}"


def _differing_digests(actual: Measurement, expected: Measurement) -> list[str]:
    return [name for name, digest in expected.digests.items() if actual.digests.get(name) != digest]
