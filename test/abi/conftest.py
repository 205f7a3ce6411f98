"""Fixtures that run the real annb-host, and compile plugins as an outside author would."""

import pytest
from authoring import HERE, compile_plugin
from support import Host, write_dataset


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data") / "small.hdf5")


@pytest.fixture(scope="session")
def flawed(tmp_path_factory):
    """A sound plugin with every capability, until `--option flaw=NAME` breaks it."""
    path = tmp_path_factory.mktemp("flawed") / "libflawed.so"
    return compile_plugin(HERE / "flawed.c", path, "-D_GNU_SOURCE")
