"""The `detval` command. A subcommand's module has `add_arguments` and `run`."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

from detval.cli.output import BAD_INPUT, INTERRUPTED, complain, is_closed_pipe
from detval.errors import InputError
from detval.utils.extras import MissingExtraError
from detval.version import __version__

_COMMANDS = {
    "eval": "score detections: mAP, AP@50, AP@75 and the rest of the summary",
    "check": "list everything that is wrong or odd in the files",
    "at": "count true positives, false positives and misses at a confidence threshold",
    "thresholds": "choose confidence thresholds: the best F1, or the most recall within a limit",
    "curve": "list a precision-recall, ROC or FROC curve, or AP at each IoU threshold",
    "confusion": "count which classes are taken for which",
    "errors": "break the errors into TIDE's six kinds, with the mAP that each costs",
    "calibration": "see whether scores can be read as probabilities",
    "images": "list each image's counts, the worst first",
    "matches": "list the fate of each detection, or of each object",
    "audit": "list likely mistakes in the ground truth, the most likely first",
    "slices": "score each value of an attribute, such as a camera or the objects' size",
    "lrp": "give optimal LRP, its three parts and each class's best confidence threshold",
    "explain": "go from COCO's mAP to that of --protocol, one rule at a time",
    "intervals": "give confidence intervals for one model",
    "compare": "compare models with a baseline, with paired confidence intervals",
    "report": "write one HTML page for exploring the errors by class, threshold and slice",
    "convert": "write ground truth of any format as COCO JSON",
}
_OWN_MODULES = ("eval", "check", "compare", "report", "convert")


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    # Each new argument makes a formatter, and the usual one loads shutil to find its width.
    sized: Any = {"formatter_class": partial(argparse.HelpFormatter, width=80)}
    parser = argparse.ArgumentParser("detval", description="Evaluate object detectors.", **sized)
    parser.add_argument("--version", action="version", version=f"detval {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # Only the chosen command is set up, which keeps the start-up short.
    chosen = [name for name in words[:1] if name in _COMMANDS]
    for name in chosen or _COMMANDS:
        purpose = _COMMANDS[name]
        command = commands.add_parser(name, help=purpose, description=purpose, **sized)
        if chosen:
            module = import_module(f"detval.cli.{name if name in _OWN_MODULES else 'analyses'}")
            module.add_arguments(command, name)
            command.set_defaults(run=module.run, command=name)
    for one in (parser, *commands.choices.values()):
        one.formatter_class = argparse.HelpFormatter
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0, 1 for a failed gate, or 2 for bad input or usage."""
    words = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if sys.stdout is None:
            raise InputError("standard output is closed")
        arguments = _parser(words).parse_args(words)
        status = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except (InputError, MissingExtraError, OSError) as error:
        if not is_closed_pipe(error):  # where the reader has just left
            complain("error", str(error), getattr(error, "advice", None))
    except MemoryError:
        complain("error", "out of memory")
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:  # Python would exit with 1, as if a gate had failed
        complain("error", f"this is a fault in detval\n{import_module('traceback').format_exc()}")
    return BAD_INPUT


def run_and_exit() -> None:
    status = main()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again at exit, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    # Spares the interpreter a last search for garbage, which takes longer than a small evaluation.
    gc.freeze()
    sys.exit(status)
