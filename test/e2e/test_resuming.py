"""A point is measured again exactly when something that could change it has changed."""

import json
import shutil

import pytest
from support import BINARIES, fixture_plugin, scripted, write_dataset


def measured(host, *arguments, **options):
    summary = host.run(*arguments, **options).stderr.splitlines()[-1]
    return int(summary.split()[0])


def test_the_same_command_twice_builds_nothing(host, dataset):
    arguments = scripted(dataset, "-v", "--format", "json", query={"ef": [500, 1000]})
    first, second = host.run(*arguments), host.run(*arguments)
    assert "fit in mode" in first.stderr and "fit in mode" not in second.stderr
    assert "2 skipped as already done" in second.stderr
    assert second.stdout == first.stdout
    assert measured(host, *arguments, "--force") == 2
    assert len(list(host.results.rglob("*.hdf5"))) == 2


def test_a_wider_grid_measures_what_is_new(host, dataset):
    host.scripted(dataset, query={"ef": [500]})
    assert measured(host, *scripted(dataset, query={"ef": [400, 500.0, 600]})) == 2


@pytest.mark.parametrize(
    "change",
    [
        ["-k", 5],
        ["--rows", 1000],
        ["--queries", 20],
        ["--runs", 2],
        ["--batch"],
        ["--memory-limit", "1G"],
        ["--profile", "normalized"],
        ["--option", "connect_ms=1"],
        ["--args", "{fit_amount: 1}"],
    ],
)
def test_another_setting_is_another_point(host, dataset, change):
    host.scripted(dataset)
    assert measured(host, *scripted(dataset, *change)) == 1
    assert measured(host, *scripted(dataset)) == 0


def test_profiles_are_measured_apart(host, dataset):
    host.scripted(dataset, "--profile", "normalized")
    assert measured(host, *scripted(dataset, "--profile", "normalized,tuned")) == 1


def test_a_regenerated_dataset_supersedes(host):
    path = host.folder / "same-name.hdf5"
    (old,) = host.scripted(write_dataset(path, seed=1))
    (new,) = host.scripted(write_dataset(path, seed=2))
    assert new["recall"] == 1 and new["identity"] != old["identity"]
    assert list(host.results.rglob("*.hdf5")) == [new["file"]]
    assert old["file"].with_suffix(".h5").exists()


def test_a_rebuilt_plugin_is_measured_afresh(host, dataset):
    copy = shutil.copy(BINARIES / "plugins/libnoop.so", host.folder / "libcopy.so")
    arguments = ("--plugin", copy, "--dataset", dataset)
    assert [measured(host, *arguments), measured(host, *arguments)] == [1, 0]
    with open(copy, "ab") as file:
        file.write(b"\0")
    assert measured(host, *arguments) == 1
    both = host.records(*arguments, "--plugin", "noop")
    assert len({record["series"] for record in both}) == 2


def test_failures_are_tried_again_and_never_replace_a_success(host, dataset):
    arguments = scripted(dataset, query={"act": "sleep", "amount": 30})
    host.run(*arguments, "--timeout", 0.7, status=1)
    assert measured(host, *arguments) == 1
    assert list(host.results.rglob("*.h5")) == []
    host.run(*arguments, "--timeout", 0.7, "--force", status=1)
    assert len(list(host.results.rglob("*.hdf5"))) == 1
    assert [measured(host, *arguments), measured(host, *arguments)] == [1, 0]


def test_a_half_written_file_does_not_count(host, dataset):
    arguments = scripted(dataset, query={"ef": [500, 600, 700]})
    first, second, _ = host.scripted(dataset, query={"ef": [500, 600, 700]})
    draft = first["file"].with_name(f".{first['file'].name}.part")
    first["file"].rename(draft)
    second["file"].write_bytes(second["file"].read_bytes()[:1000])
    assert measured(host, *arguments) == 2
    assert not draft.exists() and measured(host, *arguments) == 0


def test_awkward_names_give_distinct_files_inside_the_folder(host, dataset):
    groups = {
        "a": {"args": ["1.5"], "query_args": [2]},
        "b": {"args": ["1"], "query_args": [5]},
        "c": {"args": {"fit": "1", "fit_amount": [5.2, 5.25]}},
        "d": {"args": [["x" * 300, "x" * 301, "../../y"]]},
    }
    entry = {"name": "../x", "plugin": str(fixture_plugin("scripted")), "run_groups": groups}
    (host.folder / "config.yml").write_text(json.dumps({"float": {"any": [entry]}}))
    records = host.records("--definitions", "config.yml", "--dataset", dataset)
    files = {(host.folder / record["file"]).resolve() for record in records}
    assert len(files) == 7 and all(path.exists() for path in files)
    assert {path.parent.parent for path in files} == {host.results / "small/10"}


def test_the_manifest_describes_the_run_but_no_secret(host, dataset):
    (record,) = host.scripted(dataset, "--option", "token=hunter2", "--option=token=hunter2")
    manifest = json.loads((host.results / f"manifests/{record['manifest']}.json").read_text())
    machine = manifest["machine"]
    assert machine["cpu_model"] and machine["vector_features"] and machine["topology"]["cores"]
    assert {"governor", "huge_pages", "memory_bytes", "kernel"} <= set(machine)
    assert all(manifest["host"][key] for key in ("version", "hash", "worker_hash", "compiler"))
    assert manifest["plugins"]["scripted"]["hash"] == record["plugin"]["hash"]
    assert len(manifest["plugins"]["scripted"]["pinning"][0]["narrow"]["worker"]) == 1
    assert manifest["dataset"]["hash"] == record["dataset_hash"]
    assert manifest["limits"]["timeout_s"] == 7200
    assert manifest["command_line"][:2] == ["annb-host", "--plugin"]
    assert "token=SECRET" in manifest["command_line"]
    files = [path for path in host.results.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in path.read_bytes() for path in files)


@pytest.mark.parametrize("probe", [["--runs", 2], ["--memory-limit", "1M"]])
def test_a_rerun_brings_a_curve_back_after_a_probe(host, dataset, probe):
    curve = host.scripted(dataset, query={"ef": [500, 600]})
    hungry = {"fit": "hold", "fit_amount": 8}
    host.scripted(dataset, *probe, build=hungry, query={"ef": 500}, status=int("1M" in probe))
    assert host.scripted(dataset, query={"ef": [500, 600]}) == curve
    assert set(host.results.rglob("*.hdf5")) == {record["file"] for record in curve}
    current = {record["identity"] for record in host.records("export") if not record["superseded"]}
    assert current == {record["identity"] for record in curve}


def test_what_a_plugin_refused_is_asked_again(host, dataset):
    arguments = scripted(dataset, "-v", build={"fit": "refuse"})
    assert all("fit in mode" in host.run(*arguments).stderr for _ in range(2))


def test_names_that_no_path_can_hold_stay_apart(host, dataset):
    entries = [{"name": name, "plugin": "noop"} for name in ("a b", "a_b", "граф", "скан")]
    (host.folder / "config.yml").write_text(json.dumps({"float": {"any": entries}}))
    records = host.records("--definitions", "config.yml", "--dataset", dataset)
    assert len({path.parent for path in host.results.rglob("*.hdf5")}) == len(records) == 4
