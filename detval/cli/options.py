"""The arguments that commands share: the files, the options of `evaluate`, and gates."""

import argparse
import math
import sys
from typing import Any

from detval.errors import Finding, Findings, InputError
from detval.evaluation import read_and_score
from detval.io import read_ground_truth
from detval.io.columns import Request
from detval.options import OPTIONS, make_settings
from detval.result import Result
from detval.settings import Settings
from detval.utils.parallel import thread_count
from detval.utils.text import printable, show
from detval.utils.validation import split_pairs


def input_file(path: str) -> Any:
    if path == "-" and sys.stdin is None:
        raise argparse.ArgumentTypeError("standard input is closed")
    return sys.stdin.buffer if path == "-" else path


# The flags that several commands take. An analysis gets each as the keyword of that name.
# fmt: off
FLAGS: dict[str, dict[str, Any]] = {
    "gt": {"metavar": "GT", "type": input_file, "help": "the ground truth"},
    "dt": {"metavar": "DT", "type": input_file, "help": "the detections; - for a pipe"},
    "--json": {"action": "store_true", "help": "print only JSON, at full precision"},
    "--per-class": {"action": "store_true", "help": "add a table of the classes"},
    "--iou": {"type": float, "help": "to match at (default: 0.5)"},
    "--category": {"help": "a name or an id (default: all classes together)"},
    "--resamples": {"type": int, "default": 1000, "metavar": "N", "help": "default: 1000"},
    "--seed": {"type": int, "default": 0, "help": "of the resamples (default: 0)"},
    "--confidence": {"type": float, "default": 0.95, "help": "default: 0.95"},
}
# fmt: on


def add_arguments(parser: argparse.ArgumentParser, *flags: str) -> None:
    """These of FLAGS, and the options of an evaluation."""
    for flag in flags:
        parser.add_argument(flag, **FLAGS[flag])
    add = parser.add_argument_group("evaluation (lists take spaces or commas)").add_argument
    for option in OPTIONS.values():
        form: Any = {"metavar": option.metavar} if option.metavar else {"action": "store_true"}
        if option.from_words:
            form |= {"nargs": 1 if option.is_one_word else "+", "action": "extend"}
        default = f" (default: {option.default})" if option.default else ""
        add(flag_of(option.name), help=option.help + default, default=option.default, **form)
    add("--threads", type=int, metavar="N", help="default: the available CPUs")


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def settings_from(arguments: argparse.Namespace) -> Settings:
    given = {name: getattr(arguments, name) for name in OPTIONS}
    for name, option in OPTIONS.items():
        if option.from_words and given[name] is not None:
            given[name] = option.from_words(flag_of(name), given[name])
    return make_settings(**given)


def evaluate_files(arguments: argparse.Namespace, settings: Settings) -> Result:
    """The command prints the result's warnings, as text or in its JSON."""
    return read_and_score(arguments.gt, arguments.dt, settings, arguments.threads, Findings())


def evaluate_with_baseline(
    arguments: argparse.Namespace, settings: Settings
) -> tuple[Result, Result | None, list[Finding]]:
    """The results of `dt` and of any `baseline` on one reading of `gt`, and all the warnings."""
    findings, threads, baseline = Findings(), thread_count(arguments.threads), None
    objects = read_ground_truth(arguments.gt, Request(settings.geometry.field, threads, findings))
    result = read_and_score(objects, arguments.dt, settings, threads, findings)
    warnings = list(findings.found)
    if arguments.baseline is not None:
        baseline = read_and_score(objects, arguments.baseline, settings, threads, own := Findings())
        new = [one for one in own.found if one not in warnings]
        warnings += [
            Finding(w.level, w.kind, f"in the baseline: {w.message}", w.advice) for w in new
        ]
    return result, baseline, warnings


def add_gate(parser: argparse.ArgumentParser, flag: str, failure: str) -> None:
    purpose = f"exit with 1 if {failure}; may be repeated"
    parser.add_argument(flag, dest="gates", action="append", metavar="METRIC=VALUE", help=purpose)


def parse_gates(flag: str, words: list[str] | None, settings: Settings) -> dict[str, float]:
    """NAME=VALUE words, each of which must name a row of the summary."""
    known, gates = {row.key.lower(): row.key for row in settings.protocol.rows(settings)}, {}
    for name, text in split_pairs(flag, words, "METRIC=VALUE").items() if words else ():
        if (metric := known.get(name.lower().replace("@", ""))) is None:
            metrics = printable(", ".join(known.values()))
            raise InputError(f"{flag}: {show(name)} is not one of {metrics}")
        if metric in gates:
            raise InputError(f"{flag} takes {printable(metric)} once")
        try:
            gates[metric] = float(text)
        except ValueError:
            gates[metric] = math.nan
        if not 0 <= gates[metric] <= 1:
            raise InputError(f"{flag}: {name} needs a number from 0 to 1, not {show(text)}")
    return gates
