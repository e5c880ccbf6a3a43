"""Gates: the figures that --fail-under and --max-drop name, and their values in a result."""

import argparse
import math
import re
from typing import Any, NamedTuple

import numpy as np

from detval import analysis
from detval.cli.options import FLAGS
from detval.core.ids import loosely
from detval.errors import InputError
from detval.result import Result
from detval.settings import Settings
from detval.utils.text import printable, show

_FIGURE = re.compile(
    r"(?P<metric>[^/\[]+)(/(?P<category>.+?))?(\[(?P<field>[^=\[]+)=(?P<value>.*)\])?"
)
_RATE = re.compile(r"(?P<rate>precision|recall|f1)(@(?P<score>[-+]?\d*\.?\d+(e[-+]?\d+)?))?")
_BETWEEN_GATES = re.compile(r"(=[\d.e+\-\s]+),(?![^\[]*\])")
_AVERAGES = {"map": "mAP", "ap": "mAP", "ap50": "AP50", "ap75": "AP75"}
_OF_A_CLASS = {"mAP": "AP", "AP50": "AP50", "AP75": "AP75", "AR": "AR"}


class Gate(NamedTuple):
    name: str  # for messages
    limit: float
    metric: str
    score: float | None = None  # the confidence threshold of a rate
    category: str | None = None
    field: str | None = None  # of a slice
    value: str | None = None

    def measure(self, result: Result, tables: dict[str, Any]) -> float:
        """`tables` is from `tables_of`."""
        index = result._index(self.category)
        if self.field is not None:
            return self._in_slice(result, index, tables[self.field])
        if self.score is not None:
            at = result.at(self.score)
            own = at.columns()[self.metric] if index is None else at.per_class[self.metric][index]
            return float(own)
        if index is None:
            return result.to_dict()[self.metric]
        return float(result.per_class()[_OF_A_CLASS[self.metric]][index])

    def _in_slice(self, result: Result, index: int | None, table: Any) -> float:
        assert self.field is not None
        slicing = result._slicing(self.field, table)
        labels = [label for label in slicing.labels if label is not None]
        if self._slice_index(labels) is None:  # one of many numbers?
            slicing = result._slicing(self.field, table, bins=0)
        if (at := self._slice_index(slicing.labels)) is None:
            raise InputError(
                f"{show(self.field)} has no slice {show(self.value)}, only {show(labels)}"
            )
        outcomes = result._outcomes(0.5)
        kept = outcomes.scores >= (-np.inf if self.score is None else self.score)
        scores = analysis.slice_scores.SliceScores(outcomes, slicing)
        return float(analysis.slices.slice_figures(scores, kept, index)[self.metric][at])

    def _slice_index(self, labels: list[Any]) -> int | None:
        """Flags and numbers may be spelled in another way, if only one label is meant."""
        for reading in (str, _flag_or_number):
            wanted = reading(str(self.value))
            fitting = [
                at
                for at, label in enumerate(labels)
                if label is not None and reading(str(label)) == wanted
            ]
            if len(fitting) == 1:
                return fitting[0]
        return None


def _flag_or_number(text: str) -> Any:
    return text.lower() if text.lower() in ("true", "false") else loosely(text)


def add_arguments(parser: argparse.ArgumentParser, flag: str, failure: str) -> None:
    purpose = (
        f"exit with 1 if {failure}; may be repeated. A figure is a key of the summary or "
        "precision, recall or f1 at a threshold, with any class and slice, as in AP50/person, "
        "recall@0.4 or mAP[camera=rear]"
    )
    parser.add_argument(flag, dest="gates", action="append", metavar="FIGURE=VALUE", help=purpose)
    parser.add_argument("--table", **FLAGS["--table"])


def parse_gates(flag: str, words: list[str] | None, settings: Settings) -> list[Gate]:
    items = [item for word in words or () for item in _BETWEEN_GATES.sub("\\1\0", word).split("\0")]
    gates: list[Gate] = []
    for item in filter(None, items) if any(items) else items:
        name, _, text = (part.strip() for part in item.rpartition("="))
        if not name:
            raise InputError(f"{flag} takes FIGURE=VALUE, not {show(item)}")
        try:
            limit = float(text)
        except ValueError:
            limit = math.nan
        if not 0 <= limit <= 1:
            raise InputError(f"{flag}: {show(name)} needs a number from 0 to 1, not {show(text)}")
        gate = _gate(flag, name, limit, settings)
        if any(gate[2:] == other[2:] for other in gates):
            raise InputError(f"{flag} takes {gate.name} once")
        gates.append(gate)
    return gates


def _gate(flag: str, name: str, limit: float, settings: Settings) -> Gate:
    summary = {row.key.lower(): row.key for row in settings.protocol.rows(settings)}
    if key := summary.get(name.lower().replace("@", "")):
        return Gate(printable(key), limit, key)
    parts = found.groupdict() if (found := _FIGURE.fullmatch(name)) else {"metric": ""}
    word, name = parts.pop("metric").strip().lower(), printable(name)
    if rate := _RATE.fullmatch(word):
        if rate["score"] is None:
            raise InputError(f"{flag}: {word} needs a confidence threshold, as in {word}@0.5=0.9")
        return Gate(name, limit, rate["rate"], float(rate["score"]), **parts)
    metrics = _AVERAGES if parts.get("field") else _AVERAGES | {"ar": "AR"}
    if any(parts.values()) and (metric := metrics.get(word.replace("@", ""))):
        return Gate(name, limit, metric, **parts)  # type: ignore[arg-type]
    known = dict.fromkeys(metrics.values()) if any(parts.values()) else summary.values()
    raise InputError(
        f"{flag}: {show(word or name)} is not one of {printable(', '.join(known))}, or precision, "
        "recall or f1 at a threshold, as in recall@0.5"
    )


def fields_of(gates: list[Gate]) -> list[str]:
    return [gate.field for gate in gates if gate.field is not None]


def tables_of(gates: list[Gate], table: Any) -> dict[str, Any]:
    """For each gate's field: the side table, if the field is one of its columns."""
    return analysis.slicing.tables_for(fields, table) if (fields := fields_of(gates)) else {}
