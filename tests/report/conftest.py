import pytest

from engagecat import simulate


@pytest.fixture(scope="session")
def data():
    return simulate.synthetic_data(300, 16)


@pytest.fixture(scope="session")
def study(data):
    return simulate.study(data, lengths=[4, 8], progress=False)
