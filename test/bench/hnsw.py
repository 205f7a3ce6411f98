"""hnsw against hnswlib 0.8: the same grid, in one run, at equal recall."""

import json

from harness import (
    FLOORS,
    HUGE_PAGES,
    REAL_SETS,
    Record,
    Targets,
    dataset,
    geometric_mean,
    qps_at,
    records,
)

# Each set's M, and its ef from below recall 0.90 to above 0.99.
GRIDS = {
    "fashion-mnist-784-euclidean": ([8, 16], [10, 12, 15, 20, 26, 34, 48, 64]),
    "photo-sift-128-euclidean": ([16, 32], [12, 18, 26, 36, 50, 70, 100, 140, 200]),
    "words-300-angular": ([16, 32], [16, 24, 36, 56, 84, 128, 200, 320, 500, 800, 1300]),
}


def measure(name: str) -> tuple[list[Record], list[Record]]:
    degrees, efforts = GRIDS[name]
    # Both cores build. One client asks.
    points = records(
        *("--plugin", "hnsw", "--plugin", "hnswlib", "--dataset", dataset(name)),
        *("--args", json.dumps({"M": degrees, "efConstruction": 200})),
        *("--query-args", json.dumps({"ef": efforts}), "--threads", 2, "--runs", 3),
        env=HUGE_PAGES,
    )
    ours, theirs = ([p for p in points if p["series"] == side] for side in ("hnsw", "hnswlib"))
    print(f"{name}: hnswlib {theirs[0]['plugin']['version']}")
    for flag in sorted({flag for point in points for flag in point["flags"]}):
        print(f"  {sum(flag in point['flags'] for point in points)} points are flagged {flag}")
    return ours, theirs


def judge_builds(targets: Targets, ours: list[Record], theirs: list[Record]) -> None:
    builds = {own["args"]["M"]: (own, peer) for own, peer in zip(ours, theirs, strict=True)}
    for degree, (own, peer) in builds.items():
        costs = [f"{p['build_s']:.1f} s, {p['index_bytes'] / 1e6:.0f} MB" for p in (own, peer)]
        name = f"build speed at M = {degree} ({' against '.join(costs)})"
        targets.at_least(name, peer["build_s"] / own["build_s"], 2)


def main() -> None:
    targets = Targets()
    ratios = []
    for name in REAL_SETS:
        ours, theirs = measure(name)
        for floor in FLOORS:
            own, peer = qps_at(ours, floor), qps_at(theirs, floor)
            ratios.append(own / peer)
            targets.at_least(f"QPS at {floor:.2f} ({own:.0f} against {peer:.0f})", own / peer, 1.5)
        judge_builds(targets, ours, theirs)
    targets.at_least("geometric mean of the QPS ratios", geometric_mean(ratios), 2)
    targets.finish()


if __name__ == "__main__":
    main()
