"""How often `compare` parts a plugin from itself, and how often it catches a slowdown of 5%."""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

from harness import BINARIES, HOST, ROOT, Record, Targets, dataset, geometric_mean, timed

FIXTURES = Path(os.environ.get("ANNB_FIXTURES", ROOT / "build/release/fixtures")).resolve()
PLUGIN = BINARIES / "plugins/libhnsw.so"
# A query that takes 100/95 of the time gives 95% of the QPS.
SLOWED = {**os.environ, "SLOWED_PLUGIN": str(PLUGIN), "SLOWED_SHARE": str(100 / 95 - 1)}
# The tries take turns among these.
TASKS = (
    ("fashion-mnist-784-euclidean", 0.99),
    ("photo-sift-128-euclidean", 0.95),
    ("words-300-angular", 0.95),
)


def try_once(old: Path, new: Path, number: int, rows: int) -> Record:
    name, recall = TASKS[number % len(TASKS)]
    task = ("--dataset", dataset(name), "--rows", rows, "--queries", 2000, "--recall", recall)
    command = [HOST, "compare", old, new, *task, "--format", "json"]
    seconds, output = timed(command, env={**SLOWED, "SLOWED_EXCEPT": str(old)})
    found: Record = {**json.loads(output), "seconds": seconds}
    print(
        f"  {name}: {found['qps_ratio']:.3f} ({found['qps_ratio_low']:.3f} to "
        f"{found['qps_ratio_high']:.3f}), {found['verdict']}, "
        f"{found['rounds']} rounds in {seconds:.1f} s",
        flush=True,
    )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["same", "slowed"], action="append")
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--rows", type=int, default=20000)
    options = parser.parse_args()
    targets = Targets()
    for part in options.part or ["same", "slowed"]:
        with tempfile.TemporaryDirectory() as folder:
            source = PLUGIN if part == "same" else FIXTURES / "libslowed.so"
            old, new = (Path(shutil.copy(source, f"{folder}/{name}.so")) for name in ("old", "new"))
            tries = [try_once(old, new, number, options.rows) for number in range(options.tries)]
        verdicts = [found["verdict"] for found in tries]
        if part == "same":
            parted = len(tries) - verdicts.count("not distinguishable")
            targets.at_most(
                "share of tries that part a plugin from itself", parted / len(tries), 0.05
            )
        else:
            caught = verdicts.count("slower")
            print(f"  on average: {geometric_mean([found['qps_ratio'] for found in tries]):.3f}")
            targets.at_least("share of tries that catch 5%", caught / len(tries), 0.95)
        targets.at_most("seconds of the longest try", max(found["seconds"] for found in tries), 60)
    targets.finish()


if __name__ == "__main__":
    main()
