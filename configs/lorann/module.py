"""LoRANN: partitions that are scored by reduced-rank regression, and exact rescoring."""

from typing import Any

import lorann

from ..adapter import Array, BatchAdapter, count_lists, widen

FEWEST_DIMENSIONS = 64
DIMENSION_STEP = 32


class LoRANN(BatchAdapter):
    supports_concurrent_queries = True

    def build(
        self, rows: Array, lists_per_root: float = 1, most_dimensions: int = 128, rank: int = 32
    ) -> None:
        self.is_narrow = rows.shape[1] < FEWEST_DIMENSIONS
        # The library rescores from these very rows.
        self.rows = widen(rows, FEWEST_DIMENSIONS)
        self.lists = count_lists(rows, lists_per_root)
        self.index = lorann.LorannIndex(
            self.rows,
            n_clusters=self.lists,
            global_dim=min(most_dimensions, self.rows.shape[1] // DIMENSION_STEP * DIMENSION_STEP),
            rank=rank,
            distance=lorann.L2 if self.metric == "euclidean" else lorann.IP,
        )
        self.index.build(n_threads=self.build_threads)
        self.search = self.index.index.search

    def tune(self, clusters: int = 16, k_factor: float = 10) -> None:
        self.clusters, self.k_factor = min(clusters, self.lists), k_factor

    def query(self, vector: Array, k: int) -> Any:
        if self.is_narrow:
            vector = widen(vector, FEWEST_DIMENSIONS)
        return self.search(vector, k, self.clusters, int(k * self.k_factor), False, 1)

    def search_all(self, queries: Array, k: int) -> Any:
        queries = widen(queries, FEWEST_DIMENSIONS)
        rescored = int(k * self.k_factor)
        return self.search(queries, k, self.clusters, rescored, False, self.batch_threads)
