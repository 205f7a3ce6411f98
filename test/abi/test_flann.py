"""The flann plugin reaches a stated recall with each tree, and its dial works."""

import numpy as np
import pytest
from support import BINARIES, write_dataset

pytestmark = pytest.mark.skipif(
    not (BINARIES / "plugins/libflann.so").exists(), reason="libflann-dev is not installed"
)


@pytest.mark.parametrize("metric", ["euclidean", "angular"])
def test_recall_rises_with_checks(host, metric):
    random = np.random.default_rng(1)
    vectors = random.normal(size=(2100, 17)) * random.uniform(0.2, 3, (2100, 1))
    # Their angular distance of 1 is far, but the origin is nearer to a unit vector than most are.
    vectors[:20] = 0
    dataset = write_dataset(host.folder / "data.hdf5", vectors[:2000], vectors[2000:], metric)
    grid = ["--args", "{algorithm: [kmeans, kdtree]}", "--query-args", "{checks: [10, 2000]}"]
    batch = ["--batch"] if metric == "angular" else []
    records = host.records("--plugin", "flann", "--dataset", dataset, "--runs", 1, *grid, *batch)
    assert len(records) == 4
    for record in records:
        is_thorough = record["query_args"]["checks"] == 2000
        assert record["recall"] > 0.95 if is_thorough else record["recall"] < 0.8
        assert record["args"]["algorithm"] in record["label"]


def test_config_is_valid(host, dataset):
    builds = host.records("--algorithm", "flann", "--dataset", dataset, "--dry-run")
    assert [build["skipped"] for build in builds] == [None] * 5
