"""Each public function and method names its arguments, and has an example that runs."""

import pytest
from support.docstrings import assert_documented, name_of, with_methods

import detval
from detval import compat, mask, metrics, plot, report
from detval.analysis.operating import Sweep
from detval.comparison import Comparison
from detval.utils.table import Table


def functions_of(*modules):
    members = (getattr(module, name) for module in modules for name in module.__all__)
    return [member for member in members if type(member).__name__ == "function"]


PUBLIC = [
    *functions_of(detval, mask, metrics, plot, report, compat, compat.mask),
    *with_methods(detval.Result, detval.Evaluator, compat.COCO, compat.COCOeval, compat.Params),
    detval.GroundTruth.from_columns, detval.Detections.from_columns,
    metrics.Confusion.fbeta, metrics.ConfusionMatrix.per_class, metrics.Roc.at, metrics.PRCurve.ap,
    metrics.Roc.to_dict, Sweep.recall_at, Comparison.to_markdown, Table.rows,
]  # fmt: skip


@pytest.mark.usefixtures("beside_examples")
@pytest.mark.parametrize("thing", PUBLIC, ids=name_of)
def test_the_docstring(thing):
    assert_documented(thing)
