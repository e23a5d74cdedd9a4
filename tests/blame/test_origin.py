from importlib.metadata import Distribution

import pytest

from mlperf_track.blame.origin import package_folder, repository_url
from mlperf_track.history.git import Repository
from tests import toy


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["Home-page: https://github.com/a/b.git"], "https://github.com/a/b"),
        (["Project-URL: Bug Tracker, https://github.com/a/b/issues"], "https://github.com/a/b"),
        (["Project-URL: Source, https://gitlab.com/a/group/b/-/tree/main"], "https://gitlab.com/a/group/b"),
        (
            ["Home-page: https://github.com/a/site", "Project-URL: Source Code, https://git.example/b"],
            "https://git.example/b",
        ),
        (["Project-URL: Funding, https://github.com/sponsors/a", "Home-page: https://example.org"], None),
    ],
)
def test_the_repository_is_read_from_the_metadata(tmp_path, lines, expected):
    (tmp_path / "METADATA").write_text("\n".join(["Metadata-Version: 2.1", "Name: b", "Version: 1", *lines]))
    assert repository_url(Distribution.at(tmp_path)) == expected


def test_a_package_is_found_in_a_repository_of_several(tmp_path):
    files = {"libs/core/pyproject.toml": '[project]\nname = "Toy_Core"\n', "old/setup.py": "setup(name='toy-old')"}
    (commit,) = toy.library(tmp_path / "repo", [files])
    repository = Repository(tmp_path / "repo", tmp_path / "cache")
    folders = {name: package_folder(repository, commit, name) for name in ("toy", "toy-core", "toy-old")}
    assert folders == {"toy": None, "toy-core": "libs/core", "toy-old": "old"}
