/* Calls the class's query methods, with no Python of ours in between for a single query. */
#include "bridge.h"

#include "search.h"

#include "answer.h"
#include "vector.h"

static PyObject *ask(python_client *client, PyObject *method, const ann_vectors *query, uint32_t k,
                     const ann_filter *filter) {
    PyObject *vector = vector_fill(client, query);
    cpython_owned count = vector ? cpython.PyLong_FromLongLong(k) : NULL;
    if (!filter) {
        return count ? cpython.PyObject_CallFunctionObjArgs(method, vector, count, NULL) : NULL;
    }
    cpython_owned column = count ? cpython.PyLong_FromLongLong((int64_t)filter->column) : NULL;
    cpython_owned below = column ? cpython.PyLong_FromLongLong(filter->below) : NULL;
    return below ? cpython.PyObject_CallFunctionObjArgs(method, vector, count, column, below, NULL)
                 : NULL;
}

static PyObject *run_prepared(const python_index *index) {
    cpython_owned done = cpython.PyObject_CallFunctionObjArgs(index->run_prepared_query, NULL);
    return done ? cpython.PyObject_CallFunctionObjArgs(index->get_prepared_results, NULL) : NULL;
}

static bool prepare_batch(const python_index *index, const ann_vectors *queries, uint32_t k) {
    cpython_owned done = cpython.PyObject_CallMethod(index->driver, "prepare_batch", "NI",
                                                     bridge_vectors(queries), k);
    return done != NULL;
}

/* A batch of one looks like a single query here, and is prepared when it runs. */
ann_status search_prepare(void *client, const ann_vectors *queries, uint32_t k,
                          ann_message *error) {
    python_client *self = client;
    cpython_enter();
    self->has_prepared_batch = queries->count > 1 && prepare_batch(self->index, queries, k);
    if (queries->count == 1 && self->index->is_prepared) {
        cpython.Py_DecRef(ask(self, self->index->prepare_query, queries, k, NULL));
    }
    return bridge_leave(error);
}

ann_status search_one(void *client, const ann_vectors *query, uint32_t k, ann_id *ids,
                      ann_message *error) {
    const python_index *index = ((python_client *)client)->index;
    cpython_enter();
    PyObject *answer =
        index->is_prepared ? run_prepared(index) : ask(client, index->query, query, k, NULL);
    answer_read(index, answer, k, ids);
    return bridge_leave(error);
}

ann_status search_filtered(void *client, const ann_vectors *query, uint32_t k,
                           const ann_filter *filter, ann_id *ids, ann_message *error) {
    const python_index *index = ((python_client *)client)->index;
    cpython_enter();
    answer_read(index, ask(client, index->filtered_query, query, k, filter), k, ids);
    return bridge_leave(error);
}

ann_status search_batch(void *client, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error) {
    python_client *self = client;
    cpython_enter();
    if (self->has_prepared_batch || prepare_batch(self->index, queries, k)) {
        PyObject *answers = cpython.PyObject_CallMethod(self->index->driver, "run_batch", NULL);
        answer_read_batch(self->index, answers, queries->count, k, ids);
    }
    self->has_prepared_batch = false;
    return bridge_leave(error);
}
