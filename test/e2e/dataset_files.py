"""Dataset files as other tools write them, with truth from NumPy, and a way to inspect them."""

import h5py
import numpy as np

ROWS, QUERIES, DEPTH = 300, 12, 20


def distances(metric, query, rows):
    """From one query to each row. Bits and sets are columns of 0 and 1."""
    query, rows = np.asarray(query, "f8"), np.asarray(rows, "f8")
    products = rows @ query
    if metric == "euclidean":
        return np.linalg.norm(rows - query, axis=1)
    if metric == "ip":
        return -products
    if metric == "hamming":
        return (rows != query).mean(axis=1)
    if metric == "angular":
        divisors = np.linalg.norm(rows, axis=1) * np.linalg.norm(query)
    else:
        divisors = rows.sum(axis=1) + query.sum() - products
    return 1 - products / np.where(divisors > 0, divisors, np.inf)


def truth(metric, train, test, depth=DEPTH):
    table = np.array([distances(metric, query, train) for query in test])
    nearest = table.argsort(axis=1, kind="stable")[:, :depth]
    return {"neighbors": nearest, "distances": np.take_along_axis(table, nearest, 1).astype("f4")}


def numbers(dtype="f4", dimension=10, rows=ROWS, seed=1):
    """Rows and queries that use much of the type's range."""
    random = np.random.default_rng(seed)
    shape = (rows + QUERIES, dimension)
    if np.dtype(dtype).kind == "f":
        values = random.normal(size=shape)
    else:
        limits = np.iinfo(dtype)
        values = random.integers(max(limits.min, -(2**40)), min(limits.max, 2**40), shape)
    return values[:rows].astype(dtype), values[rows:].astype(dtype)


def bits(dimension=70, rows=ROWS):
    return [part > 0.3 for part in numbers(dimension=dimension, rows=rows)]


def write(path, attributes, arrays, file_options=None, **array_options):
    with h5py.File(path, "w", **(file_options or {})) as file:
        file.attrs.update(attributes)
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **array_options)
    return path


def write_dense(path, metric, train, test, **options):
    arrays = {"train": train, "test": test, **truth(metric, train, test)}
    return write(path, {"distance": metric}, arrays, **options)


def report(host, action, *arguments, status=0):
    """What `dataset ACTION` says about one dataset."""
    (found,) = host.records("dataset", action, *arguments, status=status)
    return found
