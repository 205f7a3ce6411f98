"""The dataset that the `tunable` fixture can search."""

import numpy as np
from support import fixture_plugin, write_dataset

TUNABLE = fixture_plugin("tunable")
QUERIES = 400


def write_line(path, hard=()):
    """The queries at the positions `hard` need twice the effort."""
    train = np.stack([np.arange(QUERIES + 100), np.zeros(QUERIES + 100)], axis=1)
    test = train[50:-50] + [0.25, 0]
    test[list(hard), 1] = 1
    return write_dataset(path, train, test)
