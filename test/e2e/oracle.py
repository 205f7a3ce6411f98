"""Distances and recall in NumPy, as a check that shares no code with the product."""

import h5py
import numpy as np

TIE = 1e-5


def distances(metric, query, rows):
    query, rows = np.asarray(query, "f8"), np.asarray(rows, "f8")
    if metric == "euclidean":
        return np.sqrt(((rows - query) ** 2).sum(axis=1))
    if metric == "ip":
        return -(rows @ query)
    assert metric == "angular"
    return 1 - rows @ query / (np.linalg.norm(rows, axis=1) * np.linalg.norm(query))


def query_recall(true, found, k):
    """From the sorted true distances, and those of the answer's distinct, eligible ids."""
    k = min(k, len(true))
    edge = true[k - 1]
    slack = max(TIE * abs(edge), 1e-12)
    closer = int((found < edge - slack).sum())
    tied = int((abs(found - edge) <= slack).sum())
    return (closer + min(tied, k - int((true[:k] < edge - slack).sum()))) / k


def recall(record, dataset, eligible=None):
    """The recall of the ids in a record's file. `eligible` is a mask of the rows."""
    with h5py.File(dataset) as file:
        rows, queries = file["train"][: record["rows"]], file["test"][: record["queries"]]
    with h5py.File(record["file"]) as file:
        answers = file["neighbors"][:]
        queries = queries[file["sampled_queries"][:]] if "sampled_queries" in file else queries
    eligible = np.ones(len(rows), bool) if eligible is None else eligible
    scores = []
    for query, ids in zip(queries, answers, strict=True):
        full = distances(record["metric"], query, rows)
        ids = np.unique(ids[(ids >= 0) & (ids < len(rows))])
        scores.append(query_recall(np.sort(full[eligible]), full[ids[eligible[ids]]], record["k"]))
    return float(np.mean(scores))
