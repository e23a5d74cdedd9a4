from tests import toy
from tests.sides import write


def test_a_worker_runs_the_clients_tests_on_the_commits_code(cluster, tmp_path):
    repo = tmp_path / "library"
    hashes = toy.library(repo, [{"pyproject.toml": "", "model.py": "ORIGIN = 'commit'", "data/words.txt": "a b"}])
    suite = {
        "model.py": "ORIGIN = 'working tree'",
        "pytest.ini": "[pytest]\npython_functions = check_*",
        "conftest.py": "import pytest\n@pytest.fixture\ndef words(): return open('data/words.txt').read()",
        "test_speed.py": """
            import model
            def check_it(benchmark, words):
                assert (model.ORIGIN, benchmark(words.split)) == ("commit", ["a", "b"])
        """,
    }
    project = toy.Project(write(repo, suite), repo, hashes)
    (result,) = project.json("run", "main", "--pytest", "test_speed.py", "--scheduler", cluster.address)["results"]
    assert result["benchmark"] == "test_speed.py::check_it"
    assert result["value"] > 0
