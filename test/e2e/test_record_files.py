"""A damaged record is never taken for a whole one, and hosts can share their folders."""

import json
import os
import random
import shutil

import h5py
import numpy as np
import pytest
from support import scripted, wait_for, write_dataset

FLIPS = int(os.environ.get("ANNB_FLIPS", "150"))
# HDF5 1.10 does not free a header whose checksum is wrong.
LEAKY = {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0"}


def content(path):
    with h5py.File(path) as file:
        numbers = [file.attrs[name] for name in ("best_search_time", "build_time", "count")]
        return numbers, {name: file[name][()].tobytes() for name in file}


def flip(whole, chance):
    damaged = bytearray(whole)
    damaged[chance.randrange(len(whole))] ^= chance.choice([1 << chance.randrange(8), 255])
    return damaged


def test_a_flipped_bit_gives_no_reader_a_wrong_number(host, dataset):
    [record] = host.scripted(dataset, "-k", 2)
    whole, expected = record["file"].read_bytes(), content(record["file"])
    [exported] = host.records("export")
    record["file"].unlink()
    chance = random.Random(1)
    refused = 0
    for number in range(FLIPS):
        path = host.results / f"{number}.h5"
        path.write_bytes(flip(whole, chance))
        try:
            assert content(path) == expected
        except (OSError, KeyError, RuntimeError):
            refused += 1
    done = host.run("export", "--format", "json", env=LEAKY)
    assert refused > FLIPS / 4 and "hangs or crashes" not in done.stderr
    unplaced = dict.fromkeys(["file", "superseded", "frontier"])
    survivors = [{**json.loads(line), **unplaced} for line in done.stdout.splitlines()]
    assert 0 < len(survivors) < FLIPS
    for survivor in survivors:
        assert survivor == {**exported, **unplaced}


def test_a_rerun_measures_again_or_prints_the_very_same(host, dataset):
    sweep = {"query": {"ef": list(range(100, 100 + min(FLIPS // 4, 900)))}}
    first = host.scripted(dataset, "--queries", 2, **sweep)
    chance = random.Random(2)
    for record in first:
        record["file"].write_bytes(flip(record["file"].read_bytes(), chance))
    second = host.scripted(dataset, "--queries", 2, **sweep, env=LEAKY)
    pairs = zip(first, second, strict=True)
    kept = [(old, new) for old, new in pairs if old["manifest"] == new["manifest"]]
    assert 0 < len(kept) < len(first) and all(old == new for old, new in kept)


def test_a_record_too_long_for_a_header_is_checked_too(host, dataset):
    entry = {"name": "noop", "plugin": "noop", "family": "x" * 70_000}
    (host.folder / "config.yml").write_text(json.dumps({"float": {"any": [entry]}}))
    arguments = ("--dataset", dataset, "--definitions", "config.yml")
    [record] = host.records(*arguments)
    assert host.records(*arguments) == [record]
    path = host.folder / record["file"]
    path.write_bytes(path.read_bytes().replace(b'"k": 10', b'"k": 11'))
    assert "has changed since it was written" in host.run(*arguments).stderr


def test_an_array_of_several_chunks_is_whole(host):
    data = write_dataset(host.folder / "many.hdf5", np.eye(400, 2), np.ones((701, 2)))
    [record] = host.records("--plugin", "noop", "--dataset", data, "-k", 400, "--runs", 1)
    with h5py.File(host.folder / record["file"]) as file:
        assert file["neighbors"].chunks[0] < 701 and file["neighbors"].fletcher32
        assert np.array_equal(file["neighbors"], np.tile(np.arange(400), (701, 1)))


def test_what_ann_benchmarks_adds_to_a_record_is_no_damage(host, dataset):
    [record] = host.scripted(dataset)
    with h5py.File(record["file"], "r+") as file:
        file.create_group("metrics/knn")["recalls"] = np.ones(50)
        file.flush()
        left_open = shutil.copy(record["file"], host.folder / "copy")
    assert host.scripted(dataset) == [record]
    shutil.copy(left_open, record["file"])
    assert host.scripted(dataset) == [record]


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 100)])
def test_a_point_whose_manifest_is_lost_is_measured_again(host, dataset, damage):
    [record] = host.scripted(dataset)
    damage(host.results / f"manifests/{record['manifest']}.json")
    assert "its manifest is missing or damaged" in host.run(*scripted(dataset)).stderr
    assert [record["manifest_missing"] for record in host.records("export")] == [False]


def test_other_filters_supersede_nothing(host, dataset):
    for selectivity in (0.1, 0.003):
        filtered = ("--workload", "filtered", "--selectivity", selectivity)
        host.scripted(dataset, *filtered, calls="filter", query={"ef": 1000})
    assert [record["superseded"] for record in host.records("export")] == [False] * 4


def test_two_hosts_share_results_and_caches(host, dataset):
    sweep = {"build": {"fit_amount": [1, 2, 3]}, "query": {"ef": [700, 800, 900, 1000]}}
    arguments = scripted(dataset, "--index-cache", "indexes", calls="save", **sweep)
    for process in [host.start(*arguments) for _ in range(2)]:
        messages = process.communicate()[1]
        assert process.returncode == 0 and "warning" not in messages, messages
    assert len(host.records("export")) == len(list(host.results.rglob("*.hdf5"))) == 12
    assert len(list(host.folder.glob("indexes/*"))) == 3 and not list(host.folder.rglob(".*"))
    assert "12 skipped as already done" in host.run(*arguments).stderr


def test_of_two_hosts_curves_ann_benchmarks_sees_one_whole(host, dataset):
    query = {"act": ["search", "await_file"], "ef": 1000}
    with host.start(*scripted(dataset, query=query)) as first:
        try:
            wait_for(lambda: list(host.results.rglob("*.hdf5")))
            host.scripted(dataset, "--runs", 2)
        finally:
            (host.folder / "go").touch()
        first.communicate(timeout=60)
    shown = [record for record in host.records("export") if record["file"].endswith(".hdf5")]
    assert [record["runs"] for record in shown] == [1, 1]


def test_an_output_may_be_a_pipe_or_a_link(host, dataset):
    host.scripted(dataset)
    expected = host.run("export", "--format", "csv").stdout
    os.mkfifo(host.folder / "pipe")
    with host.start("export", "--format", "csv", "--output", "pipe") as process:
        assert (host.folder / "pipe").read_text() == expected
        process.communicate(timeout=60)
    (host.folder / "old.csv").touch()
    (host.folder / "link.csv").symlink_to("old.csv")
    host.run("export", "--output", "link.csv")
    assert (host.folder / "pipe").is_fifo() and (host.folder / "old.csv").read_text() == expected
