"""Fixtures for real runtimes and a real Slurm. They need `make launchers` and `make engines`."""

import numpy as np
import pytest
import workplace
from images import make_image
from support import write_dataset


@pytest.fixture(scope="session")
def place():
    with workplace.workplace() as made:
        yield made


@pytest.fixture
def host(place):
    return workplace.UserHost(place)


@pytest.fixture(scope="session")
def dataset(place):
    """It is angular, which every engine takes."""
    train = np.random.default_rng(1).normal(size=(1000, 16))
    return write_dataset(place.folder / f"{workplace.ODD_NAME}.hdf5", train, metric="angular")


@pytest.fixture(scope="session")
def euclidean(place):
    return write_dataset(place.folder / "small.hdf5")


@pytest.fixture(scope="session")
def image(place):
    """It has the libraries of the worker and of the engines' plugins, and no libstdc++."""
    users = ["annb-worker", *(f"plugins/lib{name}.so" for name in ("pgvector", "mariadb", "redis"))]
    folder = place.folder / f"image {workplace.ODD_NAME}"
    return make_image(folder, *(place.binaries / name for name in users))
