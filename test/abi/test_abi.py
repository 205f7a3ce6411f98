"""The headers stay portable, plugins of any age run, and nothing extra is linked or exported."""

import re

import pytest
from authoring import HERE, SDK, compile_plugin, exported_symbols, shell
from support import BINARIES, SANITIZED

HEADERS = sorted(SDK.glob("ann/**/*.h"))
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wpadded", "-Werror", "-fsyntax-only"]


def test_each_header_is_c99_by_itself():
    shell("cc", "-std=c99", *STRICT, "-x", "c", *HEADERS)


def test_each_header_is_cpp11_by_itself():
    shell("c++", "-std=c++11", *STRICT, "-Wno-padded", "-x", "c++", *HEADERS, SDK / "ann/guard.hpp")


@pytest.fixture(scope="module")
def ages(tmp_path_factory):
    return compile_plugin(HERE / "ages.c", tmp_path_factory.mktemp("ages") / "libages.so")


def run_at_age(host, dataset, ages, age, *arguments, **options):
    arguments = ["--plugin", ages, "--dataset", dataset, "--runs", 1, *arguments]
    return host.records(*arguments, env={"AGE": age}, **options)


def test_shortest_tables_run(host, dataset, ages):
    [record] = run_at_age(host, dataset, ages, "early")
    assert (record["status"], record["candidates"]) == ("ok", 3)


def test_what_a_later_plugin_adds_is_ignored(host, dataset, ages):
    [info] = host.records("plugin", "info", ages, env={"AGE": "late"})
    declared = [info[key] for key in ["metrics", "elements", "build_modes", "capabilities"]]
    assert declared == [["euclidean"], ["f32"], ["bulk"], ["save"]]
    grid = ["--query-args", "{reach: [5, 10]}"]
    good, bad = run_at_age(host, dataset, ages, "late", *grid, status=1)
    assert (good["status"], good["candidates"]) == ("ok", 5)
    assert (bad["status"], bad["error"]) == ("failed", "a later status")


@pytest.mark.parametrize(
    ("age", "cause"),
    [
        ("only_later_metrics", "need a later annb"),
        ("later_type", "needs a type"),
        ("half_a_range", "give both, or neither"),
        ("no_size", "claims `save`, but lacks the size"),
        ("many_counters", "33 counters"),
    ],
)
def test_table_that_cannot_be_used_is_refused(host, ages, age, cause):
    assert cause in host.refusal("plugin", "check", ages, env={"AGE": age})


@pytest.mark.parametrize("path", sorted(BINARIES.glob("plugins/*.so")), ids=lambda path: path.stem)
def test_bundled_plugin_exports_one_symbol(path):
    assert exported_symbols(path) == ["ann_plugin_entry"]


@pytest.mark.skipif(SANITIZED, reason="a sanitizer brings its own libraries")
def test_worker_needs_only_the_c_library():
    needed = re.findall(r"NEEDED\s+(\S+)", shell("objdump", "-p", BINARIES / "annb-worker"))
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.match(r"lib(c|m|dl)\.so|ld-linux", name)] == []
