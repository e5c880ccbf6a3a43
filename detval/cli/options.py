"""The arguments that commands share: the files, and the options of `evaluate`."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from detval.errors import Finding, Findings
from detval.evaluation import read_and_score, request_for
from detval.geometry import GEOMETRIES
from detval.io import read_ground_truth
from detval.io.request import READ_HELP, Reading, ReadOptions
from detval.options import OPTIONS, make_settings
from detval.result import Result
from detval.settings import Option, Settings
from detval.utils.parallel import thread_count
from detval.utils.text import printable
from detval.utils.validation import split_pairs

_OF_DETECTIONS = ("format", "names", "columns")
_FILE_NAME = re.compile(r"\.(txt|names|labels|ya?ml|csv)$")


def input_file(path: str) -> Any:
    if path == "-" and sys.stdin is None:
        raise argparse.ArgumentTypeError("standard input is closed")
    return sys.stdin.buffer if path == "-" else path


def input_name(given: Any) -> str:
    return given if isinstance(given, str) else "standard input"


# The flags that several commands take. An analysis gets each as the keyword of that name.
# fmt: off
FLAGS: dict[str, dict[str, Any]] = {
    "gt": {"metavar": "GT", "type": input_file, "help": "the ground truth"},
    "dt": {"metavar": "DT", "type": input_file, "help": "the detections; - for a pipe"},
    "--table": {"metavar": "FILE", "help": "a table that has the slices' column, and file_name, "
                "image_id or object_id"},
    "--per-class": {"action": "store_true", "help": "add a table of the classes"},
    "--iou": {"type": float, "help": "to match at (default: 0.5)"},
    "--category": {"help": "a name or an id (default: all classes together)"},
    "--resamples": {"type": int, "default": 1000, "metavar": "N", "help": "default: 1000"},
    "--seed": {"type": int, "default": 0, "help": "of the resamples (default: 0)"},
    "--confidence": {"type": float, "default": 0.95, "help": "default: 0.95"},
}
# fmt: on


def add_forms(parser: argparse.ArgumentParser, **others: str) -> None:
    """The flags that choose how the answer is printed."""
    forms = {"json": "print only JSON, at full precision", "csv": "print only a table, as CSV"}
    add = parser.add_mutually_exclusive_group().add_argument
    for form, purpose in (forms | others).items():
        add(f"--{form}", dest="form", action="store_const", const=form, help=purpose)


def add_arguments(parser: argparse.ArgumentParser, *flags: str) -> None:
    """These of FLAGS, and the options of an evaluation."""
    for flag in flags:
        parser.add_argument(flag, **FLAGS[flag])
    add = parser.add_argument_group("evaluation (lists take spaces or commas)").add_argument
    for option in OPTIONS.values():
        form: Any = {"metavar": option.metavar} if option.metavar else {"action": _switch(option)}
        if option.from_words:
            form |= {"nargs": 1 if option.is_one_word else "+", "action": "extend"}
        default = f" (default: {option.default})" if option.default else ""
        add(flag_of(option.name), help=option.help + default, default=None, **form)
    add("--threads", type=int, metavar="N", help="default: the available CPUs")
    add_read_flags(parser, with_detections=True)


def _switch(option: Option) -> Any:
    """One that a format may turn on also has a --no-... form."""
    is_common = not any(option in geometry.options for geometry in GEOMETRIES.values())
    return "store_true" if is_common else argparse.BooleanOptionalAction


def add_read_flags(parser: argparse.ArgumentParser, with_detections: bool) -> None:
    add = parser.add_argument_group("reading (lists take commas)").add_argument
    for name, purpose in READ_HELP.items():
        add(f"--{name}", help=purpose)
    for name in _OF_DETECTIONS * with_detections:
        add(f"--dt-{name}", metavar=name.upper(), help=f"like --{name}, for the detections alone")


def reading_from(arguments: argparse.Namespace) -> Reading:
    def options(prefix: str) -> ReadOptions:
        given = {name: getattr(arguments, prefix + name, None) for name in READ_HELP}
        names, columns = given["names"], given["columns"]
        if names is not None and not os.path.exists(names) and not _FILE_NAME.search(names):
            given["names"] = _listed("--names", names, "LABEL=NAME,...")
        if columns is not None:
            given["columns"] = _listed("--columns", columns, "ROLE=TITLE,...")
        return ReadOptions.of(**given)

    return Reading(options(""), options("dt_"))


def _listed(flag: str, text: str, form: str) -> Any:
    if "=" not in text:
        return [item.strip() for item in text.split(",")]
    return {key: value or None for key, value in split_pairs(flag, [text], form).items()}


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def settings_from(arguments: argparse.Namespace) -> Settings:
    given = {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}
    for name in given:
        if from_words := OPTIONS[name].from_words:
            given[name] = from_words(flag_of(name), given[name])
    return make_settings(**given)


def _reading(arguments: argparse.Namespace, fields: Sequence[str]) -> Reading:
    """A pipe could not be read again for the fields to slice by."""
    if not fields:
        return reading_from(arguments)
    from detval.io.fields import keys_for

    keys = dict.fromkeys(key for field in fields for key in keys_for(field))
    return reading_from(arguments)._replace(attributes=tuple(keys))


def evaluate_files(
    arguments: argparse.Namespace, settings: Settings, fields: Sequence[str] = ()
) -> Result:
    """The command prints the result's warnings, as text or in its JSON."""
    inputs, reading = (arguments.gt, arguments.dt), _reading(arguments, fields)
    return read_and_score(*inputs, settings, arguments.threads, Findings(), reading)


def evaluate_with_baseline(
    arguments: argparse.Namespace, settings: Settings, candidates: list[Any], fields: Sequence[str]
) -> tuple[list[Result], Result | None, list[Finding]]:
    """The results of these and of any `baseline` on one reading of `gt`, and all the warnings."""
    shared, threads = Findings(), thread_count(arguments.threads)
    reading, request = _reading(arguments, fields), request_for(settings, threads, shared)
    objects = read_ground_truth(arguments.gt, reading.of_ground_truth(request))
    warnings = shared.of_level("warning")
    seen = warnings.copy()

    def evaluate(given: Any, prefix: str) -> Result:
        findings = Findings()
        result = read_and_score(objects, given, settings, threads, findings, reading)
        for one in findings.of_level("warning"):
            if one not in seen:
                seen.append(one)
                warnings.append(Finding(one.level, one.kind, prefix + one.message, one.advice))
        return result

    results = [
        evaluate(one, f"in {printable(input_name(one))}: " * (len(candidates) > 1))
        for one in candidates
    ]
    if arguments.baseline is None:
        return results, None, warnings
    return results, evaluate(arguments.baseline, "in the baseline: "), warnings
