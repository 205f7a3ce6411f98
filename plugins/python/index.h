/* What the plugin holds of an index and of its clients. */
#ifndef PYTHON_INDEX_H
#define PYTHON_INDEX_H

#include "array.h"

typedef struct python_index python_index;

typedef struct {
    python_index *index;
    PyObject *vector; /* Carries each query in turn, until the class keeps or reshapes it */
    array fresh;      /* Its fields when it was made */
    bool has_prepared_batch;
} python_client;

struct python_index {
    python_client own_client; /* First, since without `open_client` the index is the client */
    PyObject *driver;         /* An annb_driver.Index */
    PyTypeObject *array_type, *list_type;
    bool unpacks_bits, is_prepared;
    /* Bound methods of the class. */
    PyObject *query, *filtered_query, *prepare_query, *run_prepared_query, *get_prepared_results;
    /* The id of each position, which `driver` owns. NULL while they are equal. */
    const ann_id *ids;
    uint64_t id_count;
};

#endif
