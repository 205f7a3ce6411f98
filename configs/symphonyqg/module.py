"""SymphonyQG, from the RaBitQ library: a graph with the codes of a node's neighbours beside it."""

from typing import Any

from rabitqlib import SymqgIndex

from ..adapter import Array, BatchAdapter, require_rows, widen

FEWEST_DIMENSIONS = 64
METRICS: dict[str, Any] = {"euclidean": "l2", "angular": "cosine", "ip": "ip"}


class SymphonyQG(BatchAdapter):
    supports_concurrent_queries = True
    needs_unit_rows = False

    def build(
        self, rows: Array, degree: int = 32, efConstruction: int = 200, bits: int = 32
    ) -> None:
        require_rows(rows, degree + 1)
        self.is_narrow = rows.shape[1] < FEWEST_DIMENSIONS
        rows = widen(rows, FEWEST_DIMENSIONS)
        self.index = SymqgIndex(
            rows.shape[1],
            nbits=bits,
            max_degree=degree,
            ef_construction=efConstruction,
            metric=METRICS[self.metric],
            seed=1,
        )
        self.index.add(rows, num_threads=self.build_threads)

    def tune(self, ef: int = 40) -> None:
        self.ef = ef

    def query(self, vector: Array, k: int) -> Any:
        if self.is_narrow:
            vector = widen(vector, FEWEST_DIMENSIONS)
        return self.index.search(vector[None], k, self.ef)[0]

    def search_all(self, queries: Array, k: int) -> Any:
        queries = widen(queries, FEWEST_DIMENSIONS)
        return self.index.search(queries, k, self.ef, num_threads=self.batch_threads)[0]
