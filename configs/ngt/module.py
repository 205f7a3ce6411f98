"""NGT's ONNG: a neighbourhood graph whose degrees and paths are then optimised."""

import platform
import shutil
import tempfile
from pathlib import Path
from typing import Any

import ngtpy

from ..adapter import Adapter, Array

DISTANCES = {"euclidean": "L2", "angular": "Normalized Cosine"}
# Lets NGT choose from epsilon how many of a node's edges to follow.
DYNAMIC_EDGES = -2
# The wheel has no AVX, unlike a build from source, and a record should say so.
IS_WHEEL = Path(ngtpy.__file__).with_name("ngt.libs").is_dir()


class ONNG(Adapter):
    supported_metrics = tuple(DISTANCES)
    needs_unit_rows = False
    instruction_set = "baseline" if IS_WHEEL and platform.machine() == "x86_64" else ""

    def without_zero_rows(self, rows: Array) -> Array:
        """Under the cosine, NGT would drop them itself and misnumber all the rows that follow."""
        self.row_count = len(rows)
        self.positions: Any = None
        if self.metric != "angular" or (is_usable := rows.any(axis=1)).all():
            return rows
        self.positions = is_usable.nonzero()[0]
        return rows.compress(is_usable, axis=0)

    def build(
        self,
        rows: Array,
        edges: int = 100,
        outdegree: int = 10,
        indegree: int = 120,
        calibrate: bool = True,
    ) -> None:
        """`calibrate` lets NGT time searches to set its own parameters, which takes minutes."""
        folder = tempfile.mkdtemp()
        plain, optimized = f"{folder}/anng", f"{folder}/onng"
        ngtpy.create(plain, rows.shape[1], edges, 0, DISTANCES[self.metric])
        graph = ngtpy.Index(plain)
        graph.batch_insert(self.without_zero_rows(rows), num_threads=self.build_threads)
        graph.save()
        graph.close()
        optimizer = ngtpy.Optimizer(num_of_outgoings=outdegree, num_of_incomings=indegree)
        optimizer.set_processing_modes(
            search_parameter_optimization=calibrate,
            prefetch_parameter_optimization=calibrate,
            accuracy_table_generation=False,
        )
        optimizer.execute(plain, optimized)
        self.index = ngtpy.Index(optimized, read_only=True)
        shutil.rmtree(folder)

    def tune(self, epsilon: float = 0.05, edges: int = DYNAMIC_EDGES) -> None:
        self.epsilon, self.edges = epsilon, edges

    def query(self, vector: Array, k: int) -> Any:
        try:
            found = self.index.search(vector, k, self.epsilon, self.edges, -1.0, False)
        except RuntimeError:
            if self.metric != "angular" or vector.any():
                raise
            # NGT cannot normalise a zero query, to which all rows are equally near.
            return range(min(k, self.row_count))
        return found if self.positions is None else self.positions[found]
