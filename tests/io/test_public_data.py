"""Every expectation in the public data, and in the folders of cases that lie beside it."""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import pytest
from support.oracles import assert_mentions, quietly, refusal

_ROOT = os.environ.get("DETVAL_TEST_DATA")
_DATA = Path(_ROOT or ".").resolve()
_FOLDERS = [_DATA, _DATA.with_name("cases"), _DATA.with_name("misreads")] if _ROOT else []
# The one other set with detections has areas that are really wrong.
_SOUND = {path.name for path in _DATA.iterdir()} - {"sahi"}
EXPECTATIONS = [path for folder in _FOLDERS for path in sorted(folder.glob("*/expect*.json"))]


def parsed(path):
    """The file's objects, or its path if it holds none."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in content.splitlines()]
    try:
        return json.loads(content)
    except ValueError:
        return path


def test_the_folder_holds_expectations(data_dir):
    assert any(path.is_relative_to(data_dir) for path in EXPECTATIONS)


@pytest.mark.parametrize("load", [Path, parsed], ids=["files", "memory"])
@pytest.mark.parametrize("path", EXPECTATIONS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_expectation(path, load):
    expect = json.loads(path.read_bytes())
    inputs = [load(path.with_name(expect[side])) for side in ("gt", "dt")]
    options = {k: expect[k] for k in ("iou_type", "max_dets", "iou_thresholds") if k in expect}
    if "error_mentions" in expect:
        with refusal(*expect["error_mentions"]):
            quietly(*inputs, **options)
        return
    result = quietly(*inputs, **options)
    np.testing.assert_allclose(result.stats, np.array(expect["stats"], float), rtol=0, atol=1e-12)
    if "warning_mentions" in expect:
        assert len(result.warnings) == 1
        assert_mentions(result.warnings[0], *expect["warning_mentions"])
    elif path.parent.name.startswith("clean-") or path.parent.name in _SOUND:
        assert not result.warnings
