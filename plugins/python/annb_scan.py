"""The class that runs when no definition names one, which shows that an environment works."""

from __future__ import annotations

from typing import Any

import numpy


class NumPyScan:
    supported_metrics = ("euclidean",)
    supported_elements = ("f32",)

    def fit(self, rows: Any) -> None:
        self.rows = rows

    def query(self, vector: Any, k: int) -> Any:
        differences = self.rows - vector
        distances = numpy.einsum("ij,ij->i", differences, differences)
        nearest = numpy.argpartition(distances, min(k, len(distances)) - 1)[:k]
        return nearest[numpy.argsort(distances[nearest])]
