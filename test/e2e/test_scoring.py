"""Answers, right and wrong, get the recall and the flags that they deserve."""

import h5py
import numpy as np
import oracle
import pytest
from support import write_dataset


@pytest.fixture
def score(host):
    """Scores a fixed answer on rows of one dimension."""

    def run(rows, answer, k, *arguments, query=0, metric="euclidean", **options):
        path = write_dataset(host.folder / "line.hdf5", np.c_[rows], [[query]], metric)
        return host.scripted(path, "-k", k, *arguments, query={"answer": answer}, **options)[0]

    return run


def test_a_repeated_id_counts_once(score):
    record = score([1, 2, 3, 4], "0 0 0", 3)
    assert record["recall"] == record["recall_annb"] == pytest.approx(1 / 3)
    assert "duplicate_ids" in record["flags"]


@pytest.mark.parametrize("answer", ["0 -1 2", "0 4 2", "0 -7 2", "0 99999999999 2"])
def test_an_id_of_no_row_is_a_flagged_miss(score, answer):
    record = score([1, 2, 3, 4], answer, 3)
    assert record["recall"] == pytest.approx(2 / 3)
    assert "invalid_ids" in record["flags"]


def test_padding_is_short_but_not_invalid(score):
    record = score([1, 2, 3, 4], "0 1 -1", 3)
    assert record["recall"] == pytest.approx(2 / 3)
    assert "short_results" in record["flags"] and "invalid_ids" not in record["flags"]


def test_ties_do_not_replace_a_closer_row(score):
    assert score([0, 1, -1], "1 2", 2)["recall"] == 0.5


@pytest.mark.parametrize(("answer", "recall"), [("0 2", 1), ("0 3", 0.5)])
def test_inner_products_tie(score, answer, recall):
    assert score([9, 8, 8, 1], answer, 2, query=1, metric="ip")["recall"] == recall


def test_inner_products_have_no_relative_error_and_lenience_widens(score):
    rows = [1000, 995, 950, 1]
    records = [score(rows, str(row), 1, query=1, metric="ip") for row in range(4)]
    assert [record["epsilon"] for record in records] == [1, 1, 0, 0]
    assert [record["largeepsilon"] for record in records] == [1, 1, 1, 0]
    assert all(record["rel"] is None for record in records)


def test_small_distances_are_not_forgiven(score):
    record = score([0.0001, 0.0009], "1", 1)
    assert (record["recall"], record["recall_annb"]) == (0, 1)


def test_one_bit_in_1024_is_a_miss(host):
    rows = np.zeros((2, 1024), bool)
    rows[0, :500] = rows[1, :501] = True
    path = write_dataset(host.folder / "bits.hdf5", rows, np.zeros((1, 1024), bool), "hamming")
    records = host.scripted(path, "-k", 1, query={"answer": ["0", "1"]})
    assert [record["recall"] for record in records] == [1, 0]


def test_a_batch_that_answers_one_query_of_eight(host, dataset):
    (record,) = host.scripted(
        dataset, "--batch", "--queries", 8, calls="batch", query={"act": "first_only"}
    )
    assert (record["recall"], record["short_results"]) == (1 / 8, 7)


@pytest.mark.parametrize("k", [1, 10, 150])
def test_exact_search_has_relative_error_one(host, dataset, k):
    (record,) = host.records("--plugin", "exact", "--dataset", dataset, "-k", k)
    assert record["rel"] == pytest.approx(1, abs=1e-12)
    assert record["recall"] == record["epsilon"] == record["largeepsilon"] == 1
    assert record["candidates"] == k


def test_short_answers_are_counted_apart_from_wrong_ones(score):
    short = score(range(20), "0 1 2 3 4 5", 10)
    wrong = score(range(20), "0 1 2 3 4 5 16 17 18 19", 10)
    assert short["recall"] == wrong["recall"] == 0.6
    assert (short["short_results"], short["wrong_results"]) == (1, 0)
    assert (wrong["short_results"], wrong["wrong_results"]) == (0, 1)


def test_k_above_the_rows_is_cut(score):
    record = score([1, 2], "0 1", 5)
    assert (record["recall"], record["short_results"]) == (1, 0)


def test_recall_zero_stays_and_is_flagged(host, score):
    assert "zero_recall" in score([1, 2, 3], "2", 1)["flags"]
    path = write_dataset(host.folder / "far.hdf5", np.c_[[9, 1]], [[0]])
    assert "0.0000" in host.run("--plugin", "noop", "--dataset", path, "-k", 1).stdout


def test_a_subset_has_its_own_truth(host, dataset):
    (record,) = host.scripted(dataset, "--rows", 300, "--queries", 20, query={"ef": 700})
    assert 0.5 < record["recall"] < 0.9
    assert record["recall"] == pytest.approx(oracle.recall(record, dataset))
    assert record["file"].suffix == ".h5"


def test_a_large_k_is_scored(host):
    rows = np.random.default_rng(2).normal(size=(30000, 2))
    path = write_dataset(host.folder / "wide.hdf5", rows, rows[:10] + 0.1)
    (record,) = host.records("--plugin", "exact", "--dataset", path, "-k", 10000, "--runs", 1)
    assert record["recall"] == 1


@pytest.mark.parametrize("metric", ["euclidean", "angular", "ip"])
@pytest.mark.parametrize("seed", range(3))
def test_recall_agrees_with_the_oracle_on_tied_data(host, metric, seed):
    random = np.random.default_rng(seed)
    rows, queries = random.integers(1, 4, (60, 3)), random.integers(1, 4, (25, 3))
    path = write_dataset(host.folder / "ties.hdf5", rows, queries, metric)
    for record in host.records("--plugin", "noop", "--dataset", path, "-k", 20):
        record["file"] = host.folder / record["file"]
        assert record["recall"] == pytest.approx(oracle.recall(record, path))


def test_a_record_is_a_result_file_of_ann_benchmarks(host, dataset):
    (record,) = host.scripted(dataset, "--runs", 3, calls="clients counters", query={"ef": 600})
    assert record["file"].relative_to(host.results).parts[:3] == ("small", "10", "scripted")
    assert record["file"].suffix == ".hdf5"
    with h5py.File(dataset) as file:
        rows, queries = file["train"][:], file["test"][:]
    with h5py.File(record["file"]) as file:
        attributes = dict(file.attrs)
        ids, found, times = file["neighbors"][:], file["distances"][:], file["times"][:]
    assert (ids.dtype, found.dtype, times.dtype) == ("i4", "f4", "f4")
    full = np.array([oracle.distances("euclidean", query, rows) for query in queries])
    assert found == pytest.approx(np.take_along_axis(full, ids, 1))
    threshold = np.sort(full)[:, 9:10] + 0.001
    assert record["recall_annb"] == pytest.approx((found <= threshold).mean())
    assert attributes["batch_mode"] is np.False_ and attributes["expect_extra"] is np.False_
    assert (attributes["algo"], attributes["dataset"]) == ("scripted", "small")
    assert (attributes["count"], attributes["run_count"], attributes["candidates"]) == (10, 3, 10)
    assert 1 / attributes["best_search_time"] == pytest.approx(record["qps"])
    assert attributes["index_size"] == record["index_bytes"] / 1024
    assert attributes["dist_comps"] / (3 * 50) == record["distcomps"] == 7
    assert record["p99_ms"] == pytest.approx(1000 * np.percentile(times, 99), rel=1e-4)
