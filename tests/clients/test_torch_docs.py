import pytest
from support.doc_examples import failures, pages_with_examples

pytestmark = pytest.mark.clients
pytest.importorskip("torchmetrics")


@pytest.mark.parametrize("page", pages_with_examples(with_torch=True), ids=lambda page: page.name)
def test_the_examples_that_need_torch_run(page, tmp_path):
    assert failures(page, tmp_path) == []
