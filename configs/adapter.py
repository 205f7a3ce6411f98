"""What the adapters of Python libraries share: metrics, arguments, threads, batches and files."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Training needs a row for each value of a 4-bit code.
CODE_VALUES = 16


def call_with(function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    """A map binds by name and all else by position, as for a native plugin."""
    maps = [argument for argument in arguments if isinstance(argument, dict)]
    named = {key: value for each in maps for key, value in each.items()}
    function(*(argument for argument in arguments if not isinstance(argument, dict)), **named)


def normalize(rows: Array) -> None:
    """Scales each row to length 1 in place, and leaves a zero row as it is."""
    lengths = numpy.sqrt(numpy.einsum("ij,ij->i", rows, rows))
    lengths[lengths == 0] = 1
    rows /= lengths[:, None]


def widen(vectors: Array, width: int) -> Array:
    """Appends zeros, which change no distance, for a library that needs this many dimensions."""
    if vectors.shape[-1] >= width:
        return vectors
    widened = numpy.zeros((*vectors.shape[:-1], width), vectors.dtype)
    widened[..., : vectors.shape[-1]] = vectors
    return widened


def count_lists(rows: Array, lists_per_root: float) -> int:
    """Grids give partitions as a multiple of the root of the row count, so they suit any size."""
    return max(1, min(len(rows), round(lists_per_root * math.sqrt(len(rows)))))


def require_rows(rows: Array, fewest: int) -> None:
    if len(rows) < fewest:
        raise NotImplementedError(f"this index needs {fewest} rows or more")


class Adapter:
    """A subclass has `build`, `query`, and `tune` with a default for each query argument."""

    supported_metrics: tuple[str, ...] = ("euclidean", "angular", "ip")
    supported_elements: tuple[str, ...] = ("f32",)
    # Among rows of length 1, the inner product ranks as the cosine does, for any query.
    needs_unit_rows = True

    build: Callable[..., None]
    tune: Callable[..., None] = staticmethod(lambda: None)

    def __init__(self, metric: str, *arguments: Any) -> None:
        self.metric = "angular" if metric in ("cosine", "normalized") else metric
        self.arguments = arguments
        self.query_arguments: tuple[Any, ...] = ()
        self.build_threads = self.batch_threads = 1

    def set_budget(self, build_threads: int, batch_threads: int) -> None:
        self.build_threads, self.batch_threads = build_threads, batch_threads

    def scaled(self, rows: Array) -> Array:
        if self.metric == "angular" and self.needs_unit_rows:
            normalize(rows)
        return rows

    def fit(self, rows: Array) -> None:
        call_with(self.build, (self.scaled(rows), *self.arguments))
        self.tune()

    def set_query_arguments(self, *arguments: Any) -> None:
        self.query_arguments = arguments
        call_with(self.tune, arguments)

    def __str__(self) -> str:
        listed = ", ".join(map(str, self.arguments + self.query_arguments))
        return f"{type(self).__name__}({listed})"


class SavingAdapter(Adapter):
    """For `--index-cache`. The library may make `path` a file or a folder."""

    def save(self, path: str) -> None:
        raise NotImplementedError

    def load(self, path: str, rows: Array) -> None:
        """The rows are not scaled yet, since few libraries read them again."""
        raise NotImplementedError

    def annb_save(self, folder: str) -> None:
        self.save(f"{folder}/index")

    def annb_load(self, folder: str, rows: Array) -> None:
        self.load(f"{folder}/index", rows)
        self.tune()


class BatchAdapter(Adapter):
    """For a library that takes many queries in one call."""

    def search_all(self, queries: Array, k: int) -> Any:
        raise NotImplementedError

    def batch_query(self, queries: Array, k: int) -> None:
        self.answers = self.search_all(queries, k)

    def get_batch_results(self) -> Any:
        return self.answers
