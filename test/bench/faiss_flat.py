"""Times faiss's exact search on a dataset, as the peer of the exact plugin."""

import argparse
import importlib
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a dense HDF5 file in ann-benchmarks' format")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--count", type=int, default=100, help="neighbours for each query")
    parser.add_argument("--runs", type=int, default=3)
    return parser.parse_args()


def load_faiss() -> Any:
    """Imports faiss with the best BLAS kernels that the CPU can run.

    The wheel's OpenBLAS falls back to SSE on CPUs newer than itself, and reads its settings from
    the environment once, as it loads.
    """
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    features = Path("/proc/cpuinfo").read_text().split()
    if "avx512vl" in features:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    elif "avx2" in features:
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
    return importlib.import_module("faiss")


def blas_kernel() -> str:
    """The kernel of the BLAS that faiss calls. NumPy loads another copy."""
    pools = importlib.import_module("threadpoolctl").threadpool_info()
    libraries = [pool for pool in pools if pool["user_api"] == "blas"]
    own = [pool for pool in libraries if "faiss" in Path(pool["filepath"]).parent.name]
    names = [pool.get("architecture") or pool["internal_api"] for pool in own or libraries]
    return str(names[0]) if names else "unknown"


def read_dataset(path: str) -> tuple[str, Any, Any]:
    """The metric, the rows and the queries."""
    with importlib.import_module("h5py").File(path, "r") as file:
        metric = file.attrs["distance"]
        name = metric.decode() if isinstance(metric, bytes) else str(metric)
        return name, file["train"].astype("f4")[:], file["test"].astype("f4")[:]


def build_index(faiss: Any, metric: str, rows: Any, queries: Any) -> Any:
    """Normalises for the cosine here, off faiss's clock."""
    if metric in ("angular", "cosine", "normalized"):
        faiss.normalize_L2(rows)
        faiss.normalize_L2(queries)
    elif metric not in ("euclidean", "ip"):
        raise SystemExit(f"IndexFlat has no metric '{metric}'")
    index = (faiss.IndexFlatL2 if metric == "euclidean" else faiss.IndexFlatIP)(rows.shape[1])
    index.add(rows)
    return index


def measure_qps(faiss: Any, index: Any, queries: Any, count: int, threads: list[int]) -> float:
    """Shares the queries among calls that run side by side, with these numbers of threads."""

    def search(call: int) -> None:
        faiss.omp_set_num_threads(threads[call])
        begin, end = (len(queries) * part // len(threads) for part in (call, call + 1))
        index.search(queries[begin:end], count)

    with ThreadPoolExecutor(len(threads)) as pool:
        start = time.perf_counter()
        list(pool.map(search, range(len(threads))))
        return len(queries) / (time.perf_counter() - start)


def main() -> None:
    arguments = parse_arguments()
    faiss = load_faiss()
    faiss.omp_set_num_threads(arguments.threads)
    metric, rows, queries = read_dataset(arguments.dataset)
    index = build_index(faiss, metric, rows, queries)
    # faiss's own threads may scale worse than one call on each, so it gets the better of the two.
    layouts = [[arguments.threads]] + ([[1] * arguments.threads] if arguments.threads > 1 else [])
    qps = max(
        measure_qps(faiss, index, queries, arguments.count, threads)
        for threads in layouts
        for _ in range(arguments.runs)
    )
    print(json.dumps({"qps": qps, "version": faiss.__version__, "blas": blas_kernel()}))


if __name__ == "__main__":
    main()
