"""Each place that annb writes to, on a disk that is really full or read-only."""

import json
import os
import subprocess

import numpy as np
import pytest
from support import BINARIES, scripted

UNSHARE = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
CAUSES = {"full": "No space left on device", "read-only": "Read-only file system"}
# It has room for folders, and 4 KiB of data for each page that is asked for.
SCRIPT = """
mount -t tmpfs -o size=256k none disk
mkdir disk/folder && echo old > disk/old
head -c $((252 - 4 * $1))k /dev/zero > disk/ballast
[ "$2" = full ] || mount -o remount,ro disk
shift 2
"$@" && status=0 || status=$?
cp -r disk left && rm left/ballast
exit $status
"""

either_trouble = pytest.mark.parametrize("trouble", CAUSES)


@pytest.fixture(scope="module", autouse=True)
def _can_mount(tmp_path_factory):
    trial = [*UNSHARE, "mount", "-t", "tmpfs", "none", tmp_path_factory.mktemp("trial")]
    if subprocess.run(trial, capture_output=True, check=False).returncode != 0:
        pytest.skip("this user may not mount a tmpfs in a namespace of its own")


def run(host, trouble, *arguments, status, pages=0, env=None):
    """Runs annb-host beside the folder `disk`. What that holds in the end is copied to `left`."""
    (host.folder / "disk").mkdir()
    command = [*UNSHARE, "sh", "-ec", SCRIPT, "sh", pages, trouble, BINARIES / "annb-host"]
    done = subprocess.run(
        [*map(str, [*command, *arguments])],
        cwd=host.folder,
        env={**host.env, **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == status, done.stderr
    assert (host.folder / "left/old").read_text() == "old\n"
    assert not host.processes() and not list(host.scratch.iterdir())
    return done


def files_left(host):
    left = host.folder / "left"
    return [path for path in left.rglob("*") if path.is_file() and path != left / "old"]


@either_trouble
def test_results_that_cannot_be_kept_are_not_measured(host, dataset, trouble):
    done = run(host, trouble, *scripted(dataset, "-v", "--results", "disk"), status=2)
    assert CAUSES[trouble] in done.stderr and "fit in mode" not in done.stderr
    assert files_left(host) == []


def test_results_that_fill_the_disk_keep_the_points_before(host, dataset):
    sweep = {"ef": list(range(900, 910))}
    arguments = scripted(dataset, "--format", "json", query=sweep)
    done = run(host, "full", *arguments, "--results", "disk", pages=12, status=2)
    kept = len(done.stdout.splitlines())
    assert CAUSES["full"] in done.stderr and 0 < kept < 10
    assert len(files_left(host)) == kept + 1
    assert f"{kept} skipped as already done" in host.run(*arguments, "--results", "left").stderr


@either_trouble
def test_the_truth_needs_no_cache(host, dataset, trouble):
    cache = {"XDG_CACHE_HOME": str(host.folder / "disk")}
    done = run(host, trouble, *scripted(dataset, "--format", "json"), env=cache, status=0)
    assert json.loads(done.stdout)["recall"] == 1 and files_left(host) == []


@either_trouble
def test_an_index_that_cannot_be_saved_is_still_measured(host, dataset, trouble):
    arguments = ("--plugin", "hnsw", "--args", "{M: 4}", "--query-args", "{ef: 10}")
    cache = ("--dataset", dataset, "--index-cache", "disk/folder")
    done = run(host, trouble, *arguments, *cache, pages=2, status=0)
    assert "is not saved" in done.stderr and CAUSES[trouble] in done.stderr
    assert list((host.folder / "left/folder").iterdir()) == []


def test_a_library_needs_no_room_in_its_scratch_folder(host, dataset):
    run(host, "full", *scripted(dataset), env={"TMPDIR": "disk/folder"}, status=0)
    assert list((host.folder / "left/folder").iterdir()) == []


def test_a_scratch_folder_that_cannot_be_made_is_named(host, dataset):
    done = run(host, "read-only", *scripted(dataset), env={"TMPDIR": "disk/folder"}, status=2)
    assert f"scratch folder in disk/folder: {CAUSES['read-only']}" in done.stderr


@pytest.mark.parametrize(("trouble", "pages"), [("read-only", 0), ("full", 0), ("full", 20)])
def test_an_import_that_cannot_be_written_leaves_nothing(host, trouble, pages):
    np.save(host.folder / "rows.npy", np.random.default_rng(1).normal(size=(1000, 16)).astype("f4"))
    arguments = ("dataset", "import", "rows.npy", "--holdout", 100, "--metric", "euclidean")
    done = run(host, trouble, *arguments, "--output", "disk/new.hdf5", pages=pages, status=2)
    assert CAUSES[trouble] in done.stderr and files_left(host) == []


@either_trouble
@pytest.mark.parametrize("words", ["report", "export --format csv", "plot"])
def test_an_output_that_cannot_be_written_is_an_error(host, dataset, trouble, words):
    host.scripted(dataset)
    output = "disk/new.svg" if words == "plot" else "disk/old"
    done = run(host, trouble, *words.split(), "--output", output, status=2)
    assert CAUSES[trouble] in done.stderr and files_left(host) == []


def test_a_full_stdout_is_an_error_that_loses_no_record(host, dataset):
    with open("/dev/full", "w") as full:
        for arguments in (scripted(dataset), ["export"]):
            done = host.run(*arguments, stdout=full, status=1)
            assert f"cannot write the output: {CAUSES['full']}" in done.stderr
    assert len(host.records("export")) == 1
