import re
import sys
from types import ModuleType

import pytest
from support.doc_examples import PAGES, ROOT, blocks, failures, page_name, pages_with_examples
from support.oracles import quietly

from detval import geometry, protocols
from detval.io import formats


@pytest.mark.parametrize("page", pages_with_examples(with_torch=False), ids=page_name)
def test_the_examples_run(page, tmp_path):
    assert failures(page, tmp_path) == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
        ]


def test_the_contributors_examples_plug_in(monkeypatch, write):
    module = ModuleType("boxes")
    exec("\n".join(blocks(ROOT / "CONTRIBUTING.md", "python")), vars(module))
    monkeypatch.setitem(sys.modules, "detval.io.formats.boxes", module)
    monkeypatch.setattr(formats, "FORMATS", ("boxes", *formats.FORMATS))
    monkeypatch.setitem(geometry.GEOMETRIES, "grown", module.GrownBoxes())
    monkeypatch.setattr(protocols, "PROTOCOLS", (*protocols.PROTOCOLS, module.LENIENT))
    files = write("gt.boxes", b"a.jpg cat 0 0 4 4"), write("dt.boxes", b"a.jpg cat 2 0 6 4 0.9")
    choices = {"protocol": "voc"}, {"protocol": "lenient"}, {"protocol": "voc", "iou_type": "grown"}
    assert [quietly(*files, **options).map for options in choices] == pytest.approx([0, 1, 1])
