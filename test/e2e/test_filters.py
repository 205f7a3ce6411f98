"""The bounds of filters on a dataset's own column, and the operating point under them."""

import json

import h5py
import numpy as np
import pytest
from support import write_dataset
from test_python import define

LIMITS = np.iinfo("i8")


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_is_the_one_that_comes_nearest(host, seed):
    random = np.random.default_rng(seed)
    choices = [LIMITS.min, LIMITS.max, *random.integers(LIMITS.min, LIMITS.max, 3 * 5**seed)]
    values = random.choice(np.array(choices, "i8"), 2000)
    path = write_dataset(host.folder / "own.hdf5")
    with h5py.File(path, "a") as file:
        file["columns/stamp"] = values
    shares = [0.001, 0.1234, 0.5, 1]
    records = host.records(
        *("--plugin", "exact", "--dataset", path, "--runs", 1, "--workload", "filtered"),
        *("--filter-column", "stamp", "--selectivity", ",".join(map(str, shares))),
    )
    counts = {int((values <= it).sum()): int(it) + 1 for it in np.unique(values)[:-1]}
    nearest = {min(counts, key=lambda count: abs(count - 2000 * share)) for share in shares}
    found = {record["eligible_rows"]: record["filter_below"] for record in records}
    assert found == {count: counts[count] for count in nearest}


@pytest.mark.parametrize(("needed", "effort", "flagged"), [(12, 12, False), (99, 14, True)])
def test_a_setting_that_slips_when_it_is_timed_is_raised(host, dataset, needed, effort, flagged):
    """An effort of 10 is enough until it is set for the second time, which is for the timing."""
    body = f"""
    seen, needed = (), 10
    def set_query_arguments(self, effort):
        self.needed = {needed} if effort in self.seen else self.needed
        self.seen, self.effort = (*self.seen, effort), effort
    def add_columns(self, columns):
        self.columns = [np.array(column) for column in columns]
    def fit(self, rows):
        self.kept = np.array(rows)
    def filtered_query(self, vector, k, column, below):
        passing = np.flatnonzero(self.columns[column] < below)
        order = np.argsort(((self.kept[passing] - vector) ** 2).sum(axis=1))
        return passing[order][: k if self.effort >= self.needed else k - 1]
    """
    options = define(host, body, extra="effort: 0")
    config = host.folder / "project/algorithms/little/config.yml"
    config.write_text(config.read_text().replace("args: []", "args: [], query_args: [[1, 100]]"))
    filtered = ["--workload", "filtered", "--selectivity", 0.1]
    record, _ = host.records(*options, "--dataset", dataset, *filtered)
    assert (record["query_args"], record["recall"] < 0.95) == ([effort], flagged)
    assert ("recall_not_reached" in record["flags"]) == flagged


def test_the_operating_point_has_the_recall_asked_for_and_no_effort_below_k(host, dataset):
    run = ["--plugin", "hnsw", "--dataset", dataset, "--workload", "filtered", "--selectivity", 1]
    for record in host.records(*run, "--recall", 0.01, "-k", 7):
        assert (record["target_recall"], record["query_args"]["ef"]) == (0.01, 7)
    assert [record["recall"] >= 0.999 for record in host.records(*run, "--recall", 0.999)] == [
        True
    ] * 2


def test_a_raw_file_is_filtered_on_a_text_category(host):
    rows = np.random.default_rng(1).normal(size=(500, 4)).tolist()
    kinds = ["rare", *["usual"] * 4] * 100
    lines = [
        json.dumps({"kind": kind, "embedding": row}) for kind, row in zip(kinds, rows, strict=True)
    ]
    (host.folder / "docs.jsonl").write_text("\n".join(lines))
    (record,) = host.records(
        *("--plugin", "exact", "--dataset", "docs.jsonl", "--metric", "angular"),
        *("--workload", "filtered", "--filter-column", "kind", "--selectivity", 0.2),
    )
    assert (record["filter_below"], record["recall"]) == (1, 1)
    assert record["selectivity"] == pytest.approx(0.2, abs=0.03)
