"""detval check"""

import argparse
from dataclasses import asdict

from detval.cli import options
from detval.cli.checking import check
from detval.cli.output import BAD_INPUT, print_json, with_flags
from detval.errors import counted

_LEVELS = ("error", "warning", "note")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gt", metavar="GT", type=options.input_file, help="the ground truth")
    parser.add_argument("dt", metavar="DT", type=options.input_file, nargs="?", help="detections")
    options.add_json(parser)
    options.add_evaluation_options(parser)


def run(arguments: argparse.Namespace) -> int:
    findings = check(
        arguments.gt, arguments.dt, options.settings_from(arguments), arguments.threads
    )
    findings.sort(key=lambda finding: _LEVELS.index(finding.level))
    counts = {level: sum(finding.level == level for finding in findings) for level in _LEVELS}
    if arguments.json:
        print_json({"findings": [asdict(finding) for finding in findings], "counts": counts})
    else:
        for finding in findings:
            print(f"{finding.level}: {with_flags(finding.message)}")
        print(", ".join(counted(count, level) for level, count in counts.items()))
    return BAD_INPUT if counts["error"] else 0
