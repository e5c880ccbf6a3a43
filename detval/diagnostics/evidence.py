"""How far a sample's matches speak for another reading of the input.

A reading is only put forward on evidence that chance does not explain, so a bad model passes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from detval.errors import Advice, Findings
from detval.join.sample import LOOSE, OVERWHELMING, TIGHT, distinct_matches

_LEVELS = (LOOSE, TIGHT, 0.9)
_CLEAR, _NOTABLE = 8, 5  # matches beyond a multiple of those by chance


class Verdict(NamedTuple):
    is_certain: bool  # or else just likely
    now: int  # the matches of the reading in use
    then: int  # and of the other
    tried: int
    is_tight: bool
    is_partial: bool = False  # it leaves most of them unexplained

    def report(
        self, findings: Findings, kind: str, source: str, reading: str, advice: Advice | None = None
    ) -> None:
        """`reading` follows "so many do"."""
        caveat = ", so this may be only part of the cause," * self.is_partial
        (findings.suspect if self.is_certain else findings.warn)(
            kind,
            f"{source}: {self.now} of {self.tried} confident detections fit an object"
            f"{' closely' * self.is_tight}, but {self.then} do{caveat} {reading}",
            advice,
        )


def matches_by_level(pairs: np.ndarray) -> np.ndarray:
    """How many objects are found loosely, tightly and exactly."""
    return np.array([distinct_matches(pairs[pairs["overlap"] >= level]) for level in _LEVELS])


def merit(pairs: np.ndarray) -> float:
    """A quick way to choose the reading that is worth weighing."""
    return float(pairs["overlap"].sum() - 0.4 * len(pairs))


def chance_shifts(images: int) -> set[int]:
    """How many images on to find a wrong one. A neighbour may be the next frame of a video."""
    return {images // 2, (images + 2) // 3} if images > 1 else set()


def by_chance(pairs_on: Callable[[int], np.ndarray], images: int) -> np.ndarray | None:
    """The matches on the wrong images. `pairs_on(n)` moves each image's detections n images on."""
    counts = [matches_by_level(pairs_on(shift)) for shift in chance_shifts(images)]
    return np.max(counts, axis=0) if counts else None


def weigh(
    now: np.ndarray, then: np.ndarray, chance: np.ndarray | None, tried: int, reachable: int,
    is_expected: bool = False,
) -> Verdict | None:  # fmt: skip
    """From the matches by level of the detections that the reading changes.

    An expected reading, one of a few and with nothing fitted, needs fewer matches.
    """
    leads = (then >= OVERWHELMING * now + 4) & (then >= reachable / 8)
    leads[0] |= now[0] == 0 and then[1] >= 2
    if not leads.any():
        return None
    margin = 0 if chance is None else (then - OVERWHELMING * chance)[leads].max()
    # Where all objects lie in much the same place, one fixed box matches most of them tightly.
    is_specific = chance is None or then[0] > 1.5 * chance[0]
    least = [4, 3] if is_expected else [8, 8]
    mostly_tight, mostly_exact = then[1:] >= np.maximum(least, reachable / 2)
    is_partial = then[0] < reachable / 3
    is_certain = (
        margin >= _CLEAR or (mostly_tight and is_specific) or (mostly_exact and is_expected)
    )
    is_likely = mostly_tight or (margin >= _NOTABLE and not is_partial)
    is_likely |= is_specific and then[0] >= reachable / 2 and then[1] >= least[0] / 2
    if not (is_certain or is_likely):
        return None
    is_certain &= not is_partial and now[1] <= 1 + then[1] / 8  # nor if it throws away matches
    level = int(leads.argmax())
    return Verdict(bool(is_certain), now[level], then[level], tried, level > 0, bool(is_partial))
