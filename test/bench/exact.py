"""exact against faiss's IndexFlat: one batch at k = 100, on the same threads."""

import json

from harness import PEER_PYTHON, REAL_SETS, ROOT, Targets, dataset, peer_environment, records, timed


def main() -> None:
    targets = Targets()
    for name in REAL_SETS:
        for threads in (1, 2):
            options = ("--threads", threads, "--count", 100, "--runs", 3)
            (ours,) = records("--plugin", "exact", "--dataset", dataset(name), "--batch", *options)
            command = [PEER_PYTHON, ROOT / "test/bench/faiss_flat.py", dataset(name), *options]
            peer = json.loads(timed(command, env=peer_environment())[1])
            print(f"  exact {ours['qps']:.0f} QPS at recall {ours['recall']}; faiss {peer}")
            ratio = ours["qps"] / peer["qps"]
            targets.at_least(f"{name} on {threads} thread(s): QPS over faiss's", ratio, 3)
    targets.finish()


if __name__ == "__main__":
    main()
