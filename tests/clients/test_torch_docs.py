import pytest
from support.doc_examples import failures, page_name, pages_with_examples
from support.docstrings import assert_documented, name_of, with_methods

import detval

pytestmark = pytest.mark.clients
pytest.importorskip("torchmetrics")


@pytest.mark.parametrize("page", pages_with_examples(with_torch=True), ids=page_name)
def test_the_examples_that_need_torch_run(page, tmp_path):
    assert failures(page, tmp_path) == []


@pytest.mark.usefixtures("beside_examples")
@pytest.mark.parametrize(
    "thing", [*with_methods(detval.training.MeanAveragePrecision)], ids=name_of
)
def test_the_metrics_docstrings(thing):
    image = {"boxes": [[0, 0, 40, 30]], "labels": [1], "scores": [0.9]}
    metric = detval.training.MeanAveragePrecision()
    metric.update([image], [image])
    assert_documented(thing, metric=metric, image=image)
