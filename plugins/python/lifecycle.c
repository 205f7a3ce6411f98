/* Passes each call on to annb_driver.Index, and caches what queries need of it. */
#include "bridge.h"

#include "lifecycle.h"

#include "index.h"

/* For the calls that cannot fail: the traceback goes to the plugin's output. */
static void leave_and_print(void) {
    ann_message error;
    if (bridge_leave(&error) != ANN_OK) {
        fprintf(stderr, "%s\n", error.text);
    }
}

static int64_t read_integer(const python_index *self, const char *name) {
    return cpython.PyErr_Occurred()
               ? 0
               : bridge_integer(cpython.PyObject_GetAttrString(self->driver, name));
}

static PyTypeObject *type_of(PyObject *sample) {
    PyTypeObject *type = sample ? Py_TYPE(sample) : NULL;
    cpython.Py_DecRef(sample);
    return type;
}

static PyObject *new_driver(const ann_setup *setup) {
    cpython_owned arguments = bridge_value(setup->arguments);
    cpython_owned folder =
        arguments ? cpython.PyUnicode_DecodeFSDefault(setup->scratch_folder) : NULL;
    return folder ? cpython.PyObject_CallMethod(bridge_driver, "Index", "OIIIIOi", arguments,
                                                setup->element, setup->dimension,
                                                setup->build_threads, setup->batch_threads, folder,
                                                (int)ann_integer(setup->options, "keep_rows"))
                  : NULL;
}

ann_status lifecycle_create(const ann_setup *setup, void **index, ann_message *error) {
    python_index *self = calloc(1, sizeof *self);
    if (!self) {
        return ann_fail(error, ANN_OUT_OF_MEMORY, "no memory for the index");
    }
    self->own_client.index = self;
    cpython_enter();
    if ((self->driver = new_driver(setup))) {
        self->list_type = type_of(cpython.PyList_New(0));
        self->array_type = type_of(cpython.PyObject_CallMethod(self->driver, "blank", "i", 0));
        self->unpacks_bits = read_integer(self, "unpacks_bits");
    }
    ann_status status = bridge_leave(error);
    if (status != ANN_OK) {
        free(self);
        return status;
    }
    *index = self;
    return ANN_OK;
}

/* Looks the methods up anew, since a class may rebind them; or, without a driver, drops them. */
static void bind_methods(python_index *self, PyObject *driver) {
    const struct {
        const char *name;
        PyObject **place;
    } methods[] = {
        {"query", &self->query},
        {"filtered_query", &self->filtered_query},
        {"prepare_query", &self->prepare_query},
        {"run_prepared_query", &self->run_prepared_query},
        {"get_prepared_query_results", &self->get_prepared_results},
    };
    for (size_t i = 0; i < ANN_COUNT(methods) && !cpython.PyErr_Occurred(); i++) {
        cpython.Py_DecRef(*methods[i].place);
        *methods[i].place =
            driver ? cpython.PyObject_CallMethod(driver, "method", "s", methods[i].name) : NULL;
    }
    self->is_prepared = read_integer(self, "is_prepared");
}

/* Follows each call that may have changed the class, and takes over what that call returned. */
static ann_status refresh_and_leave(python_index *self, PyObject *returned, ann_message *error) {
    cpython.Py_DecRef(returned);
    bind_methods(self, self->driver);
    self->ids = (const ann_id *)read_integer(self, "id_address"); /* NOLINT(*-int-to-ptr) */
    self->id_count = (uint64_t)read_integer(self, "row_count");
    return bridge_leave(error);
}

void lifecycle_destroy(void *index) {
    python_index *self = index;
    cpython_enter();
    bind_methods(self, NULL);
    cpython.Py_DecRef(cpython.PyObject_CallMethod(self->driver, "close", NULL));
    cpython.Py_DecRef(self->own_client.vector);
    cpython.Py_DecRef(self->driver);
    leave_and_print();
    free(self);
}

/* `folder` is a last argument, unless it is NULL. */
static ann_status give_rows(python_index *self, const char *method, const ann_rows *rows,
                            const char *folder, ann_message *error) {
    cpython_enter();
    PyObject *returned = cpython.PyObject_CallMethod(
        self->driver, method, folder ? "NnnIy" : "NnnI", bridge_vectors(rows->vectors),
        (Py_ssize_t)rows->ids, (Py_ssize_t)rows->columns, rows->column_count, folder);
    return refresh_and_leave(self, returned, error);
}

ann_status lifecycle_fit(void *index, const ann_rows *rows, ann_message *error) {
    return give_rows(index, "fit", rows, NULL, error);
}

ann_status lifecycle_load(void *index, const char *folder, const ann_rows *rows,
                          ann_message *error) {
    return give_rows(index, "load", rows, folder, error);
}

ann_status lifecycle_save(void *index, const char *folder, ann_message *error) {
    python_index *self = index;
    cpython_enter();
    PyObject *returned = cpython.PyObject_CallMethod(self->driver, "save", "y", folder);
    return refresh_and_leave(self, returned, error);
}

ann_status lifecycle_insert(void *client, const ann_rows *rows, ann_message *error) {
    return give_rows(((python_client *)client)->index, "insert", rows, NULL, error);
}

ann_status lifecycle_remove(void *client, const ann_id *ids, uint64_t count, ann_message *error) {
    python_index *self = ((python_client *)client)->index;
    cpython_enter();
    PyObject *returned = cpython.PyObject_CallMethod(self->driver, "remove", "nn", (Py_ssize_t)ids,
                                                     (Py_ssize_t)count);
    return refresh_and_leave(self, returned, error);
}

ann_status lifecycle_configure(void *index, const ann_value *arguments, ann_message *error) {
    python_index *self = index;
    cpython_enter();
    PyObject *returned =
        cpython.PyObject_CallMethod(self->driver, "configure", "(N)", bridge_value(arguments));
    return refresh_and_leave(self, returned, error);
}

ann_status lifecycle_open_client(void *index, void **client, ann_message *error) {
    python_client *self = calloc(1, sizeof *self);
    if (!self) {
        return ann_fail(error, ANN_OUT_OF_MEMORY, "no memory for a client");
    }
    self->index = index;
    *client = self;
    return ANN_OK;
}

void lifecycle_close_client(void *client) {
    cpython_enter();
    cpython.Py_DecRef(((python_client *)client)->vector);
    cpython_leave();
    free(client);
}

static uint64_t ask_figure(const python_index *self, const char *method) {
    cpython_enter();
    int64_t figure = bridge_integer(cpython.PyObject_CallMethod(self->driver, method, NULL));
    leave_and_print();
    return (uint64_t)figure;
}

uint64_t lifecycle_memory_usage(void *index) {
    return ask_figure(index, "memory_usage");
}

void lifecycle_count_distances(void *client, uint64_t *totals) {
    totals[0] = ask_figure(((python_client *)client)->index, "count_distances");
}

void lifecycle_label(void *index, ann_message *label) {
    cpython_enter();
    bridge_text(cpython.PyObject_CallMethod(((python_index *)index)->driver, "label", NULL), label);
    leave_and_print();
}
