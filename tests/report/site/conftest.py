import pytest

from tests.report.site import faults
from tests.report.site.browser import chromium, page

__all__ = ["chromium", "page"]


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """The project of `faults`, published. `index` is its front page."""
    folder = faults.build(tmp_path_factory.mktemp("faults"))
    folder.cli("publish")
    folder.index = folder.path / "html/index.html"
    return folder
