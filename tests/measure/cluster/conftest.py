import pytest

from tests import dask_cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Two workers as a user starts them, with several threads and a nanny. Tests must leave them alive."""
    with dask_cluster.running(tmp_path_factory.mktemp("cluster")) as started:
        for name in ("ann", "bob"):
            started.add_worker(name, "--nthreads", "4", env={"MKL_NUM_THREADS": "3"})
        yield started.wait()


@pytest.fixture
def empty_cluster(tmp_path):
    with dask_cluster.running(tmp_path / "cluster") as started:
        yield started
