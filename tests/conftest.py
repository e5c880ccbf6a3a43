"""Fixtures that any test may use."""

import json
import os
import shutil
import warnings
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import detval
from detval.utils import parallel

settings.register_profile(
    "detval",
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("detval")

pytest.register_assert_rewrite("support.oracles", "support.processes")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets."""
    if not os.environ.get("DETVAL_TEST_DATA"):
        pytest.skip("DETVAL_TEST_DATA is not set")
    return Path(os.environ["DETVAL_TEST_DATA"]).resolve()


@pytest.fixture
def write(tmp_path):
    """write(name, content) -> path. Content other than bytes is written as JSON."""

    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return write_file


@pytest.fixture
def eager_threads(monkeypatch):
    """Makes even the smallest input use all the threads that it is given."""
    monkeypatch.setattr(parallel, "ROWS_PER_THREAD", 1)


@pytest.fixture(params=["files", "memory"])
def score(request, write):
    """`detval.evaluate` on two documents, given once as files and once as they are.

    It checks that the documents are left alone, and that the result keeps the warnings issued.
    """

    def evaluate(gt, detections, **options):
        before = repr((gt, detections))
        given = (gt, detections)
        if request.param == "files":
            given = write("gt.json", gt), write("dt.json", detections)
        with warnings.catch_warnings(record=True) as issued:
            warnings.simplefilter("always")
            result = detval.evaluate(*given, **options)
        assert [(w.category, str(w.message)) for w in issued] == [
            (detval.InputWarning, message) for message in result.warnings
        ]
        assert repr((gt, detections)) == before
        return result

    return evaluate


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    """Works in a new folder that has a copy of the sample files."""
    shutil.copytree(Path(__file__).parents[1] / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
