"""A result -> the text of the page."""

import base64
import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any

import numpy as np

from detval.analysis.intervals import estimates
from detval.analysis.threshold_search import best_f1_threshold
from detval.comparison import Comparison
from detval.errors import InputError
from detval.options import OPTIONS
from detval.plot.simplify import condensed
from detval.report.charts import chart_data
from detval.report.thumbnails import ImageFolder
from detval.report.worst import worst_images
from detval.result import Result
from detval.settings import NO_LIMIT, Settings
from detval.utils.extras import require
from detval.utils.text import counted, format_value, printable, show
from detval.utils.validation import instance, number, whole_number
from detval.version import __version__

_MATRIX_CLASSES = 20
_ALWAYS_LISTED = ("iou_type", "protocol")
_BACKGROUND_IOU = 0.1


def render(
    result: Result,
    *,
    iou: float = 0.5,
    score: float | None = None,
    images: str | os.PathLike[str] | None = None,
    worst: int = 12,
    comparison: Comparison | None = None,
    sources: Mapping[str, str] | None = None,
    warnings: Iterable[str] = (),
) -> str:
    """The report on a `result`, as HTML.

    Args:
        iou: what everything below the summary is matched at.
        score: the threshold for the confusion matrix and the images; by default, the best F1's.
        images: the folder that the ground truth's file names are relative to.
        worst: how many images to show.
        comparison: of a baseline with this result.
        sources: what to call the inputs, as in {"Detections": "epoch_12.json"}.
        warnings: to show besides the result's own.

    >>> render(result, worst=3)[:15]
    '<!doctype html>'
    """
    _check_subjects(result, comparison)
    iou, worst = number("iou", iou, 0, 1), whole_number("worst", worst, 0)
    folder = None if images is None else ImageFolder(images)
    best = best_f1_threshold(result._outcomes(iou))
    min_score = best if score is None else number("score", score, -1e300, 1e300)
    script = _asset("page.js")
    template = _environment().get_template("page.html")
    return template.render(
        version=__version__,
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        sources=sources or {},
        description=result.describe(),
        metrics=[(metric.label, value) for metric, value in result._summary.values.items()],
        settings=_list_settings(result.settings),
        warnings=list(dict.fromkeys([*result.warnings, *warnings])),
        drawing_note=result.settings.geometry.drawing_note,
        overlap=f"{result.settings.overlap_name} {iou:g}",
        cut=min_score,
        is_best_cut=min_score == best,
        classes=result.per_class().rows(),
        matrix=condensed(result.confusion_matrix(min_score, iou), _MATRIX_CLASSES),
        errors=result.errors(iou, min(iou, _BACKGROUND_IOU)) if iou else None,
        worst=worst_images(result, min_score, iou, worst, folder) if worst else None,
        has_folder=folder is not None,
        comparison=comparison,
        charts=chart_data(result, iou, min_score, best),
    )


def _list_settings(settings: Settings) -> dict[str, str]:
    """The options that are in force, in words."""

    def words(value: Any) -> str:
        if isinstance(value, tuple) and value and isinstance(value[0], tuple):
            return ", ".join(f"{name} {low:g} to {high:g}" for name, low, high in value)
        if isinstance(value, tuple) and len(value) < 100:
            return ", ".join(
                "none" if v == NO_LIMIT else f"{v:g}" if type(v) is float else str(v) for v in value
            )
        return "yes" if value is True else value if isinstance(value, str) else show(value)

    return {
        name: words(value)
        for name, value in settings.options.items()
        if value is not None and (value != OPTIONS[name].default or name in _ALWAYS_LISTED)
    }


def _check_subjects(result: Any, comparison: Any) -> None:
    instance("result", result, Result, "call detval.evaluate first")
    if comparison is None:
        return
    advice = "give detval.compare(baseline, result)"
    instance("comparison", comparison, Comparison, advice)
    candidate = np.append(comparison.metrics["candidate"], comparison.per_class["candidate"])
    if not np.array_equal(candidate, estimates(result._summary), equal_nan=True):
        raise InputError(f"the comparison's candidate is not this result; {advice}")


def _asset(name: str) -> str:
    return resources.files("detval.report").joinpath(name).read_text("utf-8")


def _environment() -> Any:
    jinja = require("jinja2")
    environment = jinja.Environment(
        loader=jinja.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": lambda value: printable(str(value)),
        "figure": format_value,
        "signed": lambda value: "n/a" if math.isnan(value) else f"{value:+.3f}",
        "whole": "{:,}".format,
        "counted": counted,
    }
    environment.tests["finite"] = math.isfinite
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
