"""Fixtures for end-to-end tests. support/nodes.py and support/namespaces.py have the classes."""

import pytest
from jobs import KERNELS, Desk
from namespaces import Lan, why_unavailable
from nodes import Nodes


@pytest.fixture
def nodes(tmp_path):
    """Makes nodes for one test."""
    with Nodes(tmp_path) as made:
        yield made


@pytest.fixture(scope="session")
def shared_nodes(tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("pool")) as made:
        yield made


@pytest.fixture(scope="session")
def worker(shared_nodes):
    """The node "big": a running admin that allows the shipped kernels. It is shared, so take nothing from it."""
    return shared_nodes.worker()


@pytest.fixture(scope="session")
def client(shared_nodes, worker):
    """The node "laptop": a user in the pool of `worker`."""
    return shared_nodes("laptop").join(worker)


@pytest.fixture
def lan():
    if reason := why_unavailable():
        pytest.skip(reason)
    with Lan() as made:
        yield made


@pytest.fixture(scope="session")
def job_kernels(worker):
    worker.clpool("allow", KERNELS)


@pytest.fixture
def desk(client, job_kernels, tmp_path):
    """Runs jobs as `client` in a folder of the test's own. The worker also allows support/jobs.cl."""
    return Desk(client, tmp_path)
