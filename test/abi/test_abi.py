"""The headers stay portable, old plugins keep running, and nothing extra is linked or exported."""

import re

import h5py
import pytest
from authoring import HERE, SDK, compile_plugin, exported_symbols, shell
from support import BINARIES, SANITIZED

# The headers of the first release. They are never edited.
FROZEN = HERE / "v1"
HEADERS = sorted(SDK.glob("ann/**/*.h"))
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-fsyntax-only", f"-I{SDK}"]


def test_each_header_is_c99_by_itself():
    shell("cc", "-std=c99", *STRICT, "-x", "c", *HEADERS)


def test_each_header_is_cpp11_by_itself():
    shell("c++", "-std=c++11", *STRICT, "-x", "c++", *HEADERS, SDK / "ann/guard.hpp")


def constants(sdk):
    macros = shell("cc", "-E", "-dM", sdk / "ann/sdk.h")
    return set(re.findall(r"^#define ANN_\w+ \S.*", macros, re.MULTILINE))


def pins(sdk):
    text = "".join(path.read_text() for path in sdk.glob("ann/**/*.h"))
    return set(re.findall(r"^ANN_PIN_.*", text, re.MULTILINE))


@pytest.mark.parametrize("promises", [constants, pins])
def test_frozen_promises_are_kept(promises):
    assert len(promises(FROZEN)) > 30
    assert promises(FROZEN) <= promises(SDK)


def answer_length(record):
    with h5py.File(record["file"]) as file:
        return set((file["neighbors"][:] >= 0).sum(axis=1))


def run_early(host, dataset, flags, *arguments):
    plugin = compile_plugin(HERE / "early.c", host.folder / "libearly.so", *flags, sdk=FROZEN)
    options = ["--dataset", dataset, "--runs", 1, "--results", host.results]
    return host.records("--plugin", plugin, *options, *arguments)


def test_plugin_from_frozen_headers_runs(host, dataset):
    workloads = ["--workload", "search,filtered", "--selectivity", 0.5]
    records = run_early(host, dataset, [], *workloads, "--query-args", "{reach: 5}")
    assert {record["workload"] for record in records} == {"search", "filtered"}
    for record in records:
        assert record["status"] == "ok"
        assert "filter_violated" not in record["flags"]
        assert answer_length(record) == {5}


def test_plugin_with_shorter_table_runs(host, dataset):
    [record] = run_early(host, dataset, ["-DSHORT"])
    assert record["status"] == "ok"
    assert answer_length(record) == {3}


@pytest.mark.parametrize("path", sorted(BINARIES.glob("plugins/*.so")), ids=lambda path: path.stem)
def test_bundled_plugin_exports_one_symbol(path):
    assert exported_symbols(path) == ["ann_plugin_entry"]


@pytest.mark.skipif(SANITIZED, reason="a sanitizer brings its own libraries")
def test_worker_needs_only_the_c_library():
    needed = re.findall(r"NEEDED\s+(\S+)", shell("objdump", "-p", BINARIES / "annb-worker"))
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.match(r"lib(c|m|dl)\.so|ld-linux", name)] == []
