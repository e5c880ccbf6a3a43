import warnings

import pytest
from support import layouts
from support.oracles import quietly

import detval


@pytest.fixture(autouse=True)
def _warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", detval.InputWarning)
        yield


@pytest.fixture
def data():
    return layouts.data_set()


@pytest.fixture
def expected(data):
    return pytest.approx(quietly(*data).stats, abs=1e-12)
