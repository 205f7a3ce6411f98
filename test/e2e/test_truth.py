"""Shipped truth is checked and never trusted, and `dataset verify` describes the data."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from dataset_files import QUERIES, distances, numbers, report, truth, write, write_dense

TRAIN, TEST = numbers()
RIGHT = truth("euclidean", TRAIN, TEST)


def write_with(folder, **arrays):
    return write(
        folder / "set.hdf5", {"distance": "euclidean"}, {"train": TRAIN, "test": TEST, **arrays}
    )


@pytest.mark.parametrize(
    ("arrays", "fault"),
    [
        ({"neighbors": truth("angular", TRAIN, TEST)["neighbors"]}, "belongs"),
        ({"neighbors": RIGHT["neighbors"] + 2**32}, "names row"),
        ({"neighbors": RIGHT["neighbors"].ravel()}, "two axes"),
        ({"neighbors": np.full((QUERIES, 5), b"x")}, "numbers"),
        ({**RIGHT, "distances": RIGHT["distances"] ** 2}, "'distances' gives"),
        ({**RIGHT, "distances": RIGHT["distances"] * np.nan}, "'distances' gives nan"),
    ],
)
def test_wrong_truth_fails_verification(host, tmp_path, arrays, fault):
    path = write_with(tmp_path, **arrays)
    before = path.read_bytes()
    for _ in range(2):
        found = report(host, "verify", path, status=1)
        assert found["truth"] == "wrong" and fault in found["truth_fault"]
    assert path.read_bytes() == before


def test_wrong_truth_flatters_no_plugin(host, tmp_path):
    """The file claims that the first rows are the nearest, which is what noop answers."""
    path = write_with(tmp_path, neighbors=np.tile(np.arange(20), (QUERIES, 1)))
    for _ in range(2):
        records = host.records("--plugin", "noop", "--dataset", path, "--runs", 1, "--force")
        assert records[0]["recall"] == pytest.approx((RIGHT["neighbors"][:, :10] < 10).mean())
        assert "shipped_truth_wrong" in records[0]["flags"]


@pytest.mark.parametrize(("rows", "queries"), [(40, 5), (10**6, 5), (10**6, 10**6)])
def test_a_subset_has_its_own_truth(host, tmp_path, rows, queries):
    subset = ["--dataset", write_with(tmp_path, **RIGHT), "--rows", rows, "--queries", queries]
    record = host.records("--plugin", "noop", *subset, "--runs", 1)[0]
    nearest = truth("euclidean", TRAIN[:rows], TEST[:queries], 10)["neighbors"]
    assert record["recall"] == pytest.approx((nearest < 10).mean())
    assert "shipped_truth_wrong" not in record["flags"]


def test_absent_and_shallow_truth_are_no_fault(host, tmp_path):
    assert report(host, "verify", write_with(tmp_path))["truth"] == "absent"
    found = report(host, "verify", write_with(tmp_path, neighbors=RIGHT["neighbors"][:, :1]))
    assert (found["truth"], found["truth_depth_checked"]) == ("right", 1)


def test_hosts_share_a_cache(host, tmp_path):
    path = write_dense(tmp_path / "set.hdf5", "ip", *numbers(dimension=64, rows=3000), chunks=True)
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: report(host, "verify", path), range(4)))
    assert reports[0]["truth"] == "right" and reports == reports[:1] * 4
    assert not list(tmp_path.rglob("*.part"))


def test_oddities_are_counted(host, tmp_path):
    train, test = TRAIN.copy(), TEST.copy()
    train[[10, 20, 30]] = test[[0, 1]] = 50
    train[40], train[41], test[5] = 0.0, -0.0, train[7]
    path = write_dense(tmp_path / "set.hdf5", "euclidean", train, test)
    nearest = truth("euclidean", train, test)["distances"]
    expected = {"duplicate_rows": 3, "duplicate_queries": 1, "zero_rows": 2, "zero_queries": 0}
    expected.update(queries_among_rows=3, ties_at_k=(nearest[:, 1] == nearest[:, 2]).sum())
    found = report(host, "verify", path, "-k", 2)
    assert {key: found[key] for key in expected} == expected


def test_hardness_follows_its_definitions(host, tmp_path):
    table = np.sort([distances("euclidean", query, TRAIN) for query in TEST])
    contrasts = table.mean(axis=1) / table[:, 9]
    dimensions = -1 / np.log(table[:, :100] / table[:, 99:100]).mean(axis=1)
    found = report(host, "verify", write_with(tmp_path))
    assert found["relative_contrast"] == pytest.approx(np.median(contrasts))
    assert found["local_intrinsic_dimension"] == pytest.approx(np.median(dimensions))
    products = report(host, "verify", write_dense(tmp_path / "ip.hdf5", "ip", TRAIN, TEST))
    assert products["relative_contrast"] is products["local_intrinsic_dimension"] is None
