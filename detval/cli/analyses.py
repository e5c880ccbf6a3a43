"""The commands that print one analysis of a result."""

import argparse
from collections.abc import Callable
from typing import Any

from detval.analysis.threshold_search import best_f1_threshold
from detval.cli import options
from detval.cli.output import Answer, print_answer
from detval.errors import InputError
from detval.result import Result
from detval.utils.table import Table
from detval.utils.text import show
from detval.utils.validation import split_words, whole_number

_SCORES = [step / 20 for step in range(21)]
# For each curve: what it shows, its method, and why it takes no --iou if it does not.
_CURVES: dict[str, tuple[str, Callable[..., Any], str | None]] = {
    "pr": ("precision against recall", Result.pr_curve, None),
    "roc": ("per image, whether the class is present", Result.roc, "it disregards where boxes lie"),
    "froc": ("recall against false positives per image", Result.froc, None),
    "sweep": ("the rates at the scores 0, 0.05, ... 1", lambda r, **k: r.sweep(_SCORES, **k), None),
    "ap": ("AP and AR by IoU", Result.ap_by_iou, "it has a row for each of --iou-thresholds"),
}


def _curve(result: Result, kind: str, **keywords: Any) -> Any:
    _, method, reason = _CURVES[kind]
    if reason and "iou" in keywords:
        raise InputError(f"curve {kind} takes no --iou: {reason}")
    return method(result, **keywords)


def _thresholds(result: Result, single: bool, **goal: Any) -> Any:
    return result.thresholds(per_class=not single, **goal)


def _matches(result: Result, objects: bool, **keywords: Any) -> Table:
    return (result.objects if objects else result.matches)(**keywords)


def _audit(result: Result, top: int | None = None) -> Table:
    limit = None if top is None else whole_number("--top", top, 0)
    return Table({name: column[:limit] for name, column in result.label_issues().items()})


def _slices(result: Result, by: str, edges: str | None = None, **keywords: Any) -> Table:
    if edges is not None:
        keywords["bins"] = int(edges) if edges.isdecimal() else split_words("--bins", [edges])
    return result.by(by, **keywords)


# fmt: off
_OWN_FLAGS: dict[str, dict[str, Any]] = {
    "kind": {"choices": _CURVES, "help": "; ".join(f"{k}: {v[0]}" for k, v in _CURVES.items())},
    "--score": {"action": "append", "metavar": "SCORE|CLASS=SCORE", "help": "keep the detections "
                "that reach it, or 'all'; for a threshold in each class, repeat CLASS=SCORE or "
                "list them with commas in the order of the ids"},
    "--beta": {"type": float, "help": "seek the best F-beta (default: 1)"},
    "--min-precision": {"type": float, "metavar": "P", "help": "the least precision to allow"},
    "--max-fp-per-image": {"type": float, "metavar": "N", "help": "the most FP per image to allow"},
    "--single": {"action": "store_true", "help": "one threshold for all classes"},
    "--background-iou": {"type": float, "metavar": "IOU", "help": "a detection that overlaps "
                         "nothing by more is background (default: 0.1)"},
    "--bins": {"type": int, "metavar": "N", "help": "default: 10"},
    "--objects": {"action": "store_true", "help": "list the objects instead"},
    "--top": {"type": int, "metavar": "N", "help": "only the most likely"},
    "--by": {"required": True, "metavar": "ATTRIBUTE", "help": "a field of the images or "
             "annotations, a column of --table, or size, aspect_ratio, objects_in_image or folder"},
    "--intervals": {"action": "store_true", "help": "add confidence intervals"},
}
_VARIANTS: dict[tuple[str, str], dict[str, Any]] = {
    ("at", "--score"): {"required": True},
    ("slices", "--bins"): {"type": str, "dest": "edges", "metavar": "N|EDGE,...", "help": "for "
                           "numbers: how many bins, or their edges; 0 for a row for each number"},
    ("slices", "--resamples"): {"default": None, "help": "default: 100"},
}
_ANALYSES: dict[str, tuple[Callable[..., Any], str]] = {
    "at": (Result.at, "--score --iou"),
    "thresholds": (_thresholds, "--beta --min-precision --max-fp-per-image --single --iou"),
    "curve": (_curve, "kind --category --iou"),
    "confusion": (Result.confusion_matrix, "--score --iou"),
    "errors": (Result.errors, "--background-iou --iou"),
    "calibration": (Result.calibration, "--bins --category --score --iou"),
    "images": (Result.per_image, "--score --iou"),
    "matches": (_matches, "--objects --score --iou"),
    "audit": (_audit, "--top"),
    "slices": (_slices, "--by --table --bins --score --iou --intervals --resamples --seed "
               "--confidence"),
    "lrp": (Result.lrp, "--iou"),
    "explain": (Result.explain, ""),
    "intervals": (Result.intervals, "--resamples --seed --confidence"),
}
# fmt: on
_AT_THE_BEST_F1 = ("confusion", "images", "slices")  # unless they are given a score


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    known, keywords = options.FLAGS | _OWN_FLAGS, []
    for flag in _ANALYSES[command][1].split():
        form = known[flag] | _VARIANTS.get((command, flag), {})
        keywords.append(parser.add_argument(flag, **form).dest)
    parser.set_defaults(keywords=keywords, per_class=False)
    options.add_forms(parser)
    options.add_arguments(parser, "gt", "dt", *["--per-class"] * (command == "intervals"))


def run(arguments: argparse.Namespace) -> int:
    given = {
        key: value for key in arguments.keywords if (value := vars(arguments)[key]) is not None
    }
    if "score" in given:
        given["score"] = _score_from(given["score"])
    if arguments.command == "explain" and arguments.protocol is None:
        raise InputError("explain needs --protocol, whose difference from coco it shows")
    fields = [given["by"]] if "by" in given else []
    result, chosen = options.evaluate_files(arguments, options.settings_from(arguments), fields), {}
    if arguments.command in _AT_THE_BEST_F1 and "score" not in given:
        chosen["score"] = best_f1_threshold(result._outcomes(given.get("iou", 0.5)))
    answer = _ANALYSES[arguments.command][0](result, **given, **chosen)
    texts = [answer, answer.per_class] if arguments.per_class else [answer]
    if chosen.get("score") is not None:
        texts.insert(0, f"score {chosen['score']!r}, which has the best F1; --score sets another")
    document = {"rows": answer} if isinstance(answer, Table) else answer.document()
    table = texts[-1] if isinstance(texts[-1], Table) else answer.table()
    print_answer(
        arguments.form,
        Answer(texts, chosen | document, table),
        result._findings.of_level("warning"),
    )
    return 0


def _score_from(words: list[str]) -> Any:
    if words == ["all"]:
        return None
    try:
        entries = [word.rpartition("=") for word in words]
        scores = {
            k: list(map(float, v.split(","))) if "," in v else float(v) for k, _, v in entries
        }
    except ValueError:
        scores = {}
    if len(scores) != len(words) or ("" in scores and len(scores) > 1):
        raise InputError(
            "--score takes one number, a list with commas, or CLASS=SCORE once for each class, "
            f"not {show(' '.join(words))}"
        )
    return scores.get("", scores)
