import pytest

from tests import package_index


@pytest.fixture
def index(monkeypatch):
    with package_index.serving(monkeypatch) as index:
        yield index
