"""NGT's neighbourhood graphs: ONNG, and QG, which has the codes of a node's neighbours."""

import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import ngtpy

from ..adapter import Array, SavingAdapter, require_rows

DISTANCES = {"euclidean": "L2", "angular": "Normalized Cosine"}
# Lets NGT choose from epsilon how many of a node's edges to follow.
DYNAMIC_EDGES = -2
MOST_QUANTIZED_EDGES = 96
# QG learns its codes from this many rows.
SAMPLE = 4000
# The wheel has no AVX, unlike a build from source, and a record should say so.
IS_WHEEL = Path(ngtpy.__file__).with_name("ngt.libs").is_dir()


class NGT(SavingAdapter):
    path: str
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

    def open(self, path: str) -> None:
        """Reads an index into memory, and notes `self.path`."""
        raise NotImplementedError

    def save(self, path: str) -> None:
        shutil.copytree(self.path, path)

    def load(self, path: str, rows: Array) -> None:
        self.without_zero_rows(rows)
        self.open(path)


class ONNG(NGT):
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
        shutil.rmtree(plain)
        self.open(optimized)

    def open(self, path: str) -> None:
        self.path = path
        self.index = ngtpy.Index(path, read_only=True)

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


class QG(NGT):
    """Built by the programs `ngt` and `qbg`, in the steps that NGT's author gave VIBE."""

    def run(self, *command: object) -> None:
        threads = {"OMP_NUM_THREADS": str(self.build_threads)}
        subprocess.run(list(map(str, command)), check=True, env=os.environ | threads)

    def build(
        self,
        rows: Array,
        edges: int = 20,
        epsilon: float = 0.06,
        outdegree: int = 20,
        indegree: int = 40,
        leaf_size: int = 2000,
        hop_edges: int = 60,
    ) -> None:
        if IS_WHEEL or not shutil.which("qbg"):
            raise NotImplementedError("QG needs NGT built from source, with `ngt` and `qbg`")
        require_rows(rows, MOST_QUANTIZED_EDGES)
        plain, refined, forest, final = (f"{tempfile.mkdtemp()}/index" for _ in range(4))
        self.link(plain, self.without_zero_rows(rows), edges, epsilon, leaf_size)
        self.run("ngt", "refine-anng", "-e0.1", "-k0", plain, refined)
        degrees = (f"-o{outdegree}", f"-i{indegree}", f"-O{outdegree}", f"-I{indegree}")
        shape = ("-EH", f"-H1:{hop_edges}", "-ms", "-Mg", "-e0.0")
        self.run("ngt", "construct-forest", *shape, *degrees, forest, refined)
        self.run("ngt", "reconstruct-graph", "-mS", "-sp", forest, final)
        for step in (plain, refined, forest):
            shutil.rmtree(step)
        self.run("qbg", "create-qg", "-R-:o", "-k0", final)
        training = (f"-o{min(SAMPLE, len(rows))}", "-M1", "-ib", "-I400", "-Gz", "-Pn")
        self.run("qbg", "build-qg", *training, f"-E{MOST_QUANTIZED_EDGES}", final)
        self.open(final)

    def link(self, path: str, rows: Array, edges: int, epsilon: float, leaf_size: int) -> None:
        space = ("-oauto", "-D2" if self.metric == "euclidean" else "-DE", f"-d{rows.shape[1]}")
        shape = ("-ga", f"-E{edges}", f"-e{epsilon}", "-rd", f"-L{leaf_size}:2", "-sf96")
        self.run("ngt", "create", f"-p{self.build_threads}", "-b500", *space, *shape, path)
        # NGT chooses the narrowest type that holds the rows, and uses it once they are read back.
        graph = ngtpy.Index(path)
        graph.batch_insert(rows, num_threads=self.build_threads, build=False)
        graph.save()
        graph.close()
        graph = ngtpy.Index(path)
        graph.build_index(num_threads=self.build_threads)
        graph.save()
        graph.close()

    def open(self, path: str) -> None:
        self.path = path
        self.index = ngtpy.QuantizedIndex(path, MOST_QUANTIZED_EDGES)
        self.index.set_with_distance(False)
        self.search = self.index.search

    def tune(self, epsilon: float = 0.05, k_factor: float = 3) -> None:
        self.index.set(epsilon=epsilon, result_expansion=k_factor)

    def query(self, vector: Array, k: int) -> Any:
        found = self.search(vector, k)
        return found if self.positions is None else self.positions[found]
