"""Fixtures that run the real annb-host in a folder of its own.

ANNB_BINARIES names the folder that holds it, and ANNB_FIXTURES the one with the test plugins.
"""

import pytest
from support import Host, write_dataset


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """2,000 rows and 50 queries of 16 dimensions, euclidean, without truth."""
    return write_dataset(tmp_path_factory.mktemp("data") / "small.hdf5")
