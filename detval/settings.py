"""What an option is, and the checked options of one evaluation."""

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from detval.utils.light_classes import dataclass

if TYPE_CHECKING:
    from detval.geometry import Geometry
    from detval.protocols import Protocol

NO_LIMIT = 2**31 - 1  # as one of max_dets
# Covers thresholds that were summed up in steps or rounded to float32.
_THRESHOLD_TOLERANCE = 1e-6


class Option(NamedTuple):
    """A keyword of `evaluate` and `Evaluator`, and with dashes a flag of every command."""

    name: str
    help: str
    check: Callable[[str, Any], Any]  # the name and a value other than the default -> what is kept
    default: Any = None
    metavar: str | None = None  # None for a switch
    from_words: Callable[[str, list[str]], Any] | None = None  # from all of the flag's words
    complete: "Callable[[Any, Protocol], Any] | None" = None  # fills in what the protocol decides
    is_one_word: bool = False  # each time that the flag is given
    affects_score: bool = True  # so that two results that differ in it cannot be compared


@dataclass(frozen=True)
class Settings:
    """Each option is also an attribute, with the protocol's default filled in."""

    geometry: "Geometry"
    protocol: "Protocol"
    recall_grid: tuple[float, ...]
    options: Mapping[str, Any] = field(hash=False)
    stated: Mapping[str, Any] = field(default_factory=dict, compare=False)  # those that were given

    def __post_init__(self) -> None:
        vars(self).update({**self.options, **vars(self)})  # ten times as quick as __getattr__

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["options"][name]
        except KeyError:
            raise AttributeError(name) from None

    def changed(self, **options: Any) -> "Settings":
        """With other values, which are not checked."""
        return replace(self, options={**self.options, **options})

    @property
    def thresholds(self) -> tuple[float, ...]:
        return self.options["iou_thresholds"]

    @property
    def overlap_name(self) -> str:
        return self.geometry.measure_name(self)

    @property
    def ignored_fields(self) -> tuple[str, ...]:
        """Objects that have one of these set count neither as found nor as missed."""
        return self.protocol.ignored_fields + ("ignore",) * self.use_ignore

    @property
    def main_range(self) -> int:
        """The index of the area range that mAP is taken over."""
        return [name for name, _, _ in self.area_ranges].index("all")

    @property
    def main_limit(self) -> int:
        """The index among max_dets of the one that mAP is taken at."""
        return len(self.max_dets) - 1

    def threshold_index(self, threshold: float) -> int | None:
        distance, index = min((abs(own - threshold), i) for i, own in enumerate(self.thresholds))
        return index if distance <= _THRESHOLD_TOLERANCE else None
