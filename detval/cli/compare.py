"""detval compare"""

import argparse
import math
from typing import Any

from detval.cli import options
from detval.cli.output import GATE_FAILED, complain, print_answer
from detval.comparison import compare

# A drop that equals its limit passes, whichever way the subtraction rounded.
_ROUNDING = 1e-12


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add, formats = parser.add_argument, parser.add_mutually_exclusive_group()
    add("gt", **options.FLAGS["gt"])
    add("baseline", metavar="A", type=options.input_file, help="the baseline's detections")
    add("dt", metavar="B", type=options.input_file, help="the candidate's detections")
    formats.add_argument("--json", **options.FLAGS["--json"])
    formats.add_argument("--markdown", action="store_true", help="print for a pull request")
    options.add_gate(parser, "--max-drop", "B is lower than A by more, as in mAP=0.005")
    options.add_arguments(parser, "--per-class", "--resamples", "--seed", "--confidence")


def run(arguments: argparse.Namespace) -> int:
    settings = options.settings_from(arguments)
    gates = options.parse_gates("--max-drop", arguments.gates, settings)
    new, old, warnings = options.evaluate_with_baseline(arguments, settings)
    assert old is not None
    change = compare(old, new, arguments.resamples, arguments.seed, confidence=arguments.confidence)
    texts: list[Any] = [change, change.per_class] if arguments.per_class else [change]
    texts = [change.to_markdown()] if arguments.markdown else texts
    print_answer(arguments.json, change.document(), texts, warnings)
    drops = {name: old.to_dict()[name] - new.to_dict()[name] for name in gates}
    failed = [name for name, most in gates.items() if not drops[name] <= most + _ROUNDING]
    for name in failed:
        drop = "is undefined" if math.isnan(drops[name]) else f"dropped by {drops[name]:.6g}"
        complain("gate failed", f"{name} {drop}, and may drop by at most {gates[name]}")
    return GATE_FAILED if failed else 0
