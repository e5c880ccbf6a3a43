import re

import pytest
from support.doc_examples import PAGES, failures, page_name, pages_with_examples


@pytest.mark.parametrize("page", pages_with_examples(with_torch=False), ids=page_name)
def test_the_examples_run(page, tmp_path):
    assert failures(page, tmp_path) == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
