"""`tune` against a full grid: its QPS over the grid's best, and its time over the grid's."""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

from harness import HOST, REAL_SETS, Record, Targets, dataset, records, timed

RECALL = 0.95


class Grid(NamedTuple):
    rows: int
    queries: int
    builds: dict[str, list[int]]
    efforts: dict[str, list[int]]
    options: tuple[str, ...] = ()


# The efforts are those of configs/, up to where recall 0.95 is safely passed on these subsets.
GRIDS = {
    "hnsw": Grid(
        20000,
        2000,
        {"M": [8, 16, 32, 64], "efConstruction": [100, 200, 400]},
        {"ef": [10, 14, 20, 32, 56, 100, 200, 400]},
    ),
    "ivf": Grid(
        20000,
        2000,
        {"nlist": [32, 64, 128, 256, 512, 1024, 2048]},
        {"nprobe": [1, 2, 4, 8, 16, 32, 64, 128, 256]},
    ),
    "pgvector": Grid(
        5000,
        1000,
        {"M": [8, 16, 32], "efConstruction": [64, 128]},
        {"ef": [10, 20, 40, 80, 160, 320]},
        ("--profile", "normalized"),
    ),
}


def point(record: Record, prefix: str) -> list[str]:
    return [
        *(f"--{prefix}args", json.dumps(record["args"])),
        *(f"--{prefix}query-args", json.dumps(record["query_args"])),
    ]


def describe(record: Record) -> str:
    settings = {**record["args"], **record["query_args"]}
    numbers = " ".join(f"{key}={value}" for key, value in settings.items() if type(value) is int)
    return f"{numbers}, recall {record['recall']:.4f}"


def run_grid(plugin: str, task: Sequence[object]) -> tuple[float, Record]:
    grid = GRIDS[plugin]
    # The truth is found off both clocks.
    records("--plugin", "noop", *task, "--runs", 1)
    start = time.perf_counter()
    points = records(
        *("--plugin", plugin, *task, "--runs", 3, "--args", json.dumps(grid.builds)),
        *("--query-args", json.dumps(grid.efforts)),
    )
    seconds = time.perf_counter() - start
    good = [p for p in points if p["recall"] >= RECALL and p["index_used"] is not False]
    return seconds, max(good, key=lambda p: p["qps"])


def judge(targets: Targets, plugin: str, name: str, scale: float) -> None:
    grid = GRIDS[plugin]
    task = [
        *("--dataset", dataset(name), "--build-mode", "bulk", *grid.options),
        *("--rows", int(scale * grid.rows), "--queries", grid.queries),
    ]
    grid_seconds, best = run_grid(plugin, task)
    print(f"{plugin} on {name}\n  grid, {grid_seconds:.1f} s: {describe(best)}", flush=True)
    with tempfile.TemporaryDirectory() as results:
        goal = ("--recall", RECALL, "--budget", grid_seconds / 10, "--results", results)
        seconds, output = timed(
            [HOST, "tune", "--plugin", plugin, *task, *goal, "--format", "json"]
        )
    chosen = json.loads(output)
    print(f"  tune, {seconds:.1f} s, {chosen['tuning']['builds']} builds: {describe(chosen)}")
    # The two were measured at different times, so they meet side by side, each at its own setting.
    sides = (*point(best, ""), *point(chosen, "new-"), "--recall", 0.5)
    budget = ("--budget", grid_seconds / 4)
    _, output = timed([HOST, "compare", plugin, plugin, *task, *sides, *budget, "--format", "json"])
    found = json.loads(output)
    targets.at_least(
        f"QPS over the grid's best, in {found['rounds']} rounds", found["qps_ratio"], 0.95
    )
    targets.at_most("time over the grid's", seconds / grid_seconds, 0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plugin", choices=GRIDS, action="append")
    parser.add_argument("--dataset", choices=REAL_SETS, action="append")
    parser.add_argument("--scale", type=float, default=1, help="of the number of rows")
    options = parser.parse_args()
    targets = Targets()
    for plugin in options.plugin or GRIDS:
        for name in options.dataset or REAL_SETS:
            judge(targets, plugin, name, options.scale)
    targets.finish()


if __name__ == "__main__":
    main()
