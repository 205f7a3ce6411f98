"""ScaNN: partitions, anisotropic 4-bit codes, and exact rescoring."""

import math
from typing import Any

import numpy
import scann

from ..adapter import CODE_VALUES, Array, BatchAdapter, count_lists, require_rows

# ScaNN's default for k, which each query overrides.
USUAL_K = 10


class ScaNN(BatchAdapter):
    supports_concurrent_queries = True

    def build(
        self,
        rows: Array,
        lists_per_root: float = 2,
        dimensions_per_code: int = 2,
        anisotropic_threshold: float = math.nan,
    ) -> None:
        require_rows(rows, CODE_VALUES)
        distance = "squared_l2" if self.metric == "euclidean" else "dot_product"
        builder = scann.scann_ops_pybind.builder(rows, USUAL_K, distance)
        builder.set_n_training_threads(self.build_threads)
        builder.tree(
            count_lists(rows, lists_per_root),
            num_leaves_to_search=1,
            training_sample_size=len(rows),
            spherical=self.metric != "euclidean",
            quantize_centroids=True,
        )
        builder.score_ah(
            dimensions_per_code, anisotropic_quantization_threshold=anisotropic_threshold
        )
        self.index = builder.reorder(USUAL_K).build()
        self.index.set_num_threads(self.batch_threads)
        self.search = self.index.searcher.search

    def tune(self, leaves: int = 16, k_factor: float = 10) -> None:
        self.leaves, self.k_factor = leaves, k_factor

    def query(self, vector: Array, k: int) -> Any:
        return self.search(vector, k, int(k * self.k_factor), self.leaves)[0]

    def search_all(self, queries: Array, k: int) -> Any:
        is_parallel = self.batch_threads > 1
        search = self.index.search_batched_parallel if is_parallel else self.index.search_batched
        ids, distances = search(queries, k, int(k * self.k_factor), self.leaves)
        # A short answer is padded with row 0 at no distance.
        return numpy.where(numpy.isnan(distances), -1, ids.astype(numpy.int64))
