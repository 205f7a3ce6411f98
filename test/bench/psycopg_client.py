"""Prints the QPS of queries that are sent as ann-benchmarks' pgvector client sends them.

usage: psycopg_client.py CONNECTION STATEMENT QUERIES.npy SECONDS
"""

import itertools
import sys
import time

import numpy
import psycopg
from pgvector.psycopg import register_vector


def main(address: str, statement: str, queries_path: str, seconds: str) -> None:
    queries = list(numpy.load(queries_path))
    with psycopg.connect(address, autocommit=True) as connection:
        register_vector(connection)
        cursor = connection.cursor()

        def search(vector: object) -> list[int]:
            cursor.execute(statement, (vector, 10), binary=True, prepare=True)
            return [row[0] for row in cursor.fetchall()]

        for query in queries:
            search(query)
        start = time.perf_counter()
        for done, query in enumerate(itertools.cycle(queries), 1):
            search(query)
            if (elapsed := time.perf_counter() - start) > float(seconds):
                print(done / elapsed)
                return


if __name__ == "__main__":
    main(*sys.argv[1:])
