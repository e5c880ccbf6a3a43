"""Fixtures that any test may use."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from detval import parallel

settings.register_profile(
    "detval",
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("detval")

pytest.register_assert_rewrite("oracles")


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
