"""A kill at any moment loses no finished record, and leaves nothing that a rerun does not clear."""

import os
import signal

import h5py
import kills
import numpy as np
import pytest
from support import scripted, wait_for, write_dataset

WORKLOADS = (
    *("--workload", "all", "--clients", "1,2", "--selectivity", 0.5, "--churn", 0.1),
    *("--rate", 2000, "--duration", 0.02),
)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Vectors to import, and doubles, whose converted copy is large enough to be cached."""
    folder = tmp_path_factory.mktemp("inputs")
    rows = np.random.default_rng(1).normal(size=(3000, 32))
    np.savetxt(folder / "rows.csv", rows, delimiter=",", fmt="%.4f")
    with h5py.File(folder / "doubles.hdf5", "w") as file:
        file.attrs["distance"] = "euclidean"
        file["train"], file["test"] = rows[20:], rows[:20]
    write_dataset(folder / "tiny.hdf5", rows[20:500, :8], rows[:20, :8])
    return folder


@pytest.mark.parametrize("name", ["import", "sweep", "index_cache", "workloads"])
def test_a_kill_at_a_random_moment(host, inputs, name):
    hnsw = ("--plugin", "hnsw", "--args", "{M: [4, 6], efConstruction: 10}", "--runs", 1)
    doubles = ("--dataset", inputs / "doubles.hdf5", "--query-args")
    commands = {
        "import": (
            *("dataset", "import", inputs / "rows.csv", "--holdout", 100, "--metric", "angular"),
            *("--output", "made.hdf5", "--force"),
        ),
        "sweep": (*hnsw, *doubles, "{ef: [10, 11, 12, 13, 14, 15, 16, 17]}"),
        "index_cache": (*hnsw, *doubles, "{ef: 10}", "--index-cache", "indexes"),
        "workloads": scripted(
            inputs / "tiny.hdf5", *WORKLOADS, calls="filter mutate clients", query={"ef": 1000}
        ),
    }
    kills.torment(host, name, commands[name])


def hang(host, dataset):
    """Starts a run whose second point hangs, beside a child that has left its session."""
    run = host.start(*scripted(dataset, query={"act": ["search", "hang_with_child", "sleep"]}))
    wait_for(lambda: list(host.results.rglob("*.hdf5")) and len(host.processes()) == 4)
    return run, kills.cast(run.pid)


def test_the_host_does_the_work_of_a_killed_keeper(host, dataset):
    run, roles = hang(host, dataset)
    os.kill(roles["keeper"], signal.SIGKILL)
    try:
        assert "2 points measured" in run.communicate(timeout=60)[1] and run.returncode == 1
    finally:
        run.kill()
    assert host.processes() == [] and list(host.scratch.iterdir()) == []


def test_the_next_run_clears_what_was_abandoned_and_nothing_else(host, dataset):
    stem = f"annb-scratch-{os.uname().nodename}-"
    kept = [host.scratch / name for name in ("annb-master", stem + "mine", "annb-scratch-x-abcdef")]
    run, _ = hang(host, dataset)
    with run:
        try:
            [in_use] = host.scratch.iterdir()
            [series] = host.results.glob("small/10/*")
            left = [host.scratch / f"{stem}abcdef/file", series / ".a.h5.part"]
            left += [
                host.results / "manifests/.a.json.part",
                host.folder / "cache/annb/truth/.a.part",
            ]
            for path in [*left, *(folder / "file" for folder in kept)]:
                path.parent.mkdir(exist_ok=True)
                path.touch()
            host.scripted(dataset, "--rows", 1000)
            assert set(host.scratch.iterdir()) == {in_use, *kept}
            assert not any(path.exists() for path in left)
        finally:
            run.kill()
