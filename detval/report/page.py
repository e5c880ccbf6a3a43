"""A result -> the text of the page."""

import base64
import hashlib
import html
import math
import os
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any

import numpy as np

from detval.analysis.intervals import estimates
from detval.analysis.threshold_search import best_f1_threshold
from detval.analysis.tide import usual_background
from detval.comparison import Comparison
from detval.errors import InputError
from detval.options import OPTIONS
from detval.plot.photos import ImageFolder
from detval.report.contents import class_columns, pictured_images, slice_columns
from detval.report.cuts import LARGEST_SCORE, choose_cuts
from detval.report.drawings import Drawings
from detval.report.packing import pack
from detval.report.records import Records
from detval.result import Result
from detval.settings import NO_LIMIT, Settings
from detval.utils.extras import require
from detval.utils.text import counted, format_value, printable, show
from detval.utils.validation import as_list, instance, number, whole_number
from detval.version import __version__

_ALWAYS_LISTED = ("iou_type", "protocol")
_STRICT_IOU = 0.75
_SCRIPTS = "data counting elements tables matrix charts drawing galleries page"
_WITHOUT_PICTURE = "For the pictures, give --images DIR; add --link to browse them all."


class Report(str):
    """The text of the page. In a notebook it displays itself."""

    def _repr_html_(self) -> str:
        attributes = 'sandbox="allow-scripts" style="width: 100%; height: 800px; border: 0"'
        return f'<iframe {attributes} srcdoc="{html.escape(self)}"></iframe>'

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """A notebook would store the page a second time, as text."""
        printer.text(f"<Report: {len(self):,} characters of HTML>")


def render(
    result: Result,
    *,
    iou: float = 0.5,
    score: float | None = None,
    images: str | os.PathLike[str] | None = None,
    link: str | os.PathLike[str] | None = None,
    worst: int = 12,
    by: str | Iterable[str] = (),
    table: Any = None,
    comparison: Comparison | None = None,
    sources: Mapping[str, str] | None = None,
    warnings: Iterable[str] = (),
) -> Report:
    """The report on a `result`, as HTML. In a notebook it displays itself.

    Args:
        iou: what everything below the summary is matched at.
        score: the confidence threshold to start at; by default, the best F1's.
        images: the folder that the ground truth's file names are relative to, for thumbnails.
        link: instead, that folder's path as seen from the page, which then shows every image.
        worst: how many images to list at first. They and as many examples of each kind of error
            get thumbnails.
        by, table: more attributes to slice by, as in `Result.by`.
        comparison: of a baseline with this result.
        sources: what to call the inputs, as in {"Detections": "epoch_12.json"}.
        warnings: to show besides the result's own.

    >>> render(result, worst=3)[:15]
    '<!doctype html>'
    """
    _check_subjects(result, comparison)
    iou, worst, by = number("iou", iou, 0, 1), whole_number("worst", worst, 0), as_list(by)
    by = [instance("by", name, str, "give the names of attributes") for name in by]
    if link is not None and (not isinstance(link, str | os.PathLike) or "://" in str(link)):
        raise InputError(f"link must be the path of the image folder, not {show(link)}")
    folder = None if images is None else ImageFolder(images)
    # The result keeps only its latest outcomes, so those that are used throughout come last.
    other, outcomes = map(result._outcomes, (_STRICT_IOU if iou < _STRICT_IOU else 0.5, iou))
    best = best_f1_threshold(outcomes)
    start = best if score is None else number("score", score, -LARGEST_SCORE, LARGEST_SCORE)
    cuts, measure = choose_cuts(outcomes.scores, start, best), result.settings.overlap_name
    drawings = Drawings(records := Records(outcomes, cuts, result._threads))
    baseline = None if comparison is None else comparison.results[0]._outcomes(iou)
    contents: dict[str, Any] = {
        "cuts": cuts.scores, "ticks": cuts.ticks, "firstImages": worst,
        "start": 0 if start is None else cuts.scores.index(start),
        "best": None if best is None else cuts.scores.index(best),
        "measure": measure, "overlaps": [f"{measure} {one.iou:g}" for one in (outcomes, other)],
        "withoutPicture": _WITHOUT_PICTURE,
        "classes": class_columns(result, comparison),
        "slices": slice_columns(result, records, by, table, start),
        "objects": records.objects(baseline), "detections": records.detections(other),
        "rivals": records.rivals(), "issues": records.label_issues(), "shapes": drawings.shapes(),
    }  # fmt: skip
    contents["images"] = drawings.images(folder, pictured_images(records, contents, worst), link)
    script = "\n".join(['"use strict";', *(_asset(f"scripts/{n}.js") for n in _SCRIPTS.split())])
    page = (
        _environment()
        .get_template("page.html")
        .render(
            version=__version__,
            style=_asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=pack(contents),
            sources=sources or {},
            description=result.describe(),
            metrics=[(metric.label, value) for metric, value in result._summary.values.items()],
            settings=_list_settings(result.settings),
            warnings=list(dict.fromkeys([*result.warnings, *warnings])),
            overlap=contents["overlaps"][0],
            cuts=cuts,
            gains=result.errors(iou, min(iou, usual_background(iou))).costs if iou else None,
            comparison=comparison,
            has_slices=bool(contents["slices"]),
            has_verdicts=bool(by),
            is_linked=link is not None,
            has_thumbnails=link is None and bool(contents["images"]["urls"]),
            lacks_outlines=drawings.lacks_outlines,
            without_picture=_WITHOUT_PICTURE,
        )
    )
    return Report(page)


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
    return environment
