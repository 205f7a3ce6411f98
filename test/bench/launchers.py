"""What the launchers cost: QPS in Apptainer beside a local run, and a large plan for Slurm.

It borrows the ordinary user, the image and the cluster of test/launchers.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from harness import REAL_SETS, ROOT, Targets, dataset

sys.path += [str(ROOT / "test/e2e"), str(ROOT / "test/launchers")]

import cluster
import images
import workplace

ROUNDS = 45
EFFORTS = [16, 64]
# Builds, and query settings of each. Slurm holds 10,000 tasks by default.
PLANS = [(100, 1000), (1000, 100), (5000, 20)]


def compare_speeds(place: Any, data: Path, targets: Targets) -> None:
    """QPS is the best pass, as in a record, but over many short runs that take turns."""
    host = workplace.UserHost(place)
    image = images.make_image(place.folder / "image", place.binaries / "annb-worker")
    sweep = ["--plugin", "hnsw", "--dataset", data, "--rows", 100_000, "--queries", 1000]
    sweep += ["--args", "{M: 16}", "--query-args", json.dumps({"ef": EFFORTS})]
    sweep += ["--index-cache", "saved", "--force", "--runs", 20]
    ways = {"local": sweep, "apptainer": [*sweep, "--container", "apptainer", "--image", image]}
    speeds: dict[str, list[list[float]]] = {name: [] for name in ways}
    for turn in range(ROUNDS + 1):
        for name in sorted(ways, reverse=turn % 2 == 0):
            speeds[name].append([record["qps"] for record in host.records(*ways[name])])
    for position, effort in enumerate(EFFORTS):
        # The first round built the index, and the others loaded it.
        local, inside = ([turn[position] for turn in speeds[name][1:]] for name in ways)
        print(
            f"ef {effort}: {max(local):.0f} QPS locally (median of the rounds "
            f"{statistics.median(local):.0f}), {max(inside):.0f} in Apptainer "
            f"({statistics.median(inside):.0f})"
        )
        difference = 100 * abs(max(inside) / max(local) - 1)
        targets.at_most(f"percent between Apptainer and local at ef {effort}", difference, 3)


def time_plans(place: Any, data: Path, targets: Targets) -> None:
    """From the start of the command until Slurm has every task. Truth is in the cache."""
    with cluster.running(place, largest_array=1001) as slurm:
        host = workplace.UserHost(place, slurm.entry, slurm.env)
        common = ["--plugin", "hnsw", "--dataset", data, "--queries", 2000, "--launcher", "slurm"]
        common += ["--detach", "--sbatch-option=--hold"]
        host.run(*common)
        for builds, settings in PLANS:
            grid = ["--args", json.dumps({"M": 16, "efConstruction": list(range(1, builds + 1))})]
            grid += ["--query-args", json.dumps({"ef": list(range(1, settings + 1))})]
            start = time.perf_counter()
            said = host.run(*common, *grid, "--results", builds).stderr
            seconds = time.perf_counter() - start
            assert f"submitted {builds} of" in said and "100000 not reached" in said, said
            targets.at_most(f"seconds to submit {builds} builds of {settings} points", seconds, 1)


def main() -> None:
    targets = Targets()
    with workplace.workplace() as place:
        data = place.folder / "data.hdf5"
        workplace.link_or_copy(dataset(REAL_SETS[1]).resolve(), data)
        time_plans(place, data, targets)
        compare_speeds(place, data, targets)
    targets.finish()


if __name__ == "__main__":
    main()
