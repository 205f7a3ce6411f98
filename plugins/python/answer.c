/* Reads arrays and lists of integers directly, and leaves all else to annb_driver.as_list. */
#include "answer.h"

#include "bridge.h"

/* What a position outside the index becomes, for the host to flag. */
static const ann_id FOREIGN_ID = -2;

/* NumPy writes the machine's own order as '=', or by its name. */
static const char SWAPPED = BYTE_ORDER == LITTLE_ENDIAN ? '>' : '<';

static void translate(const python_index *index, size_t count, ann_id *ids) {
    for (size_t i = 0; index->ids && i < count; i++) {
        if (ids[i] != ANN_NO_ID) {
            ids[i] = (uint64_t)ids[i] < index->id_count ? index->ids[ids[i]] : FOREIGN_ID;
        }
    }
}

/* The bytes of one integer of an array that can be read directly, or 0. */
static size_t integer_bytes(const python_index *index, PyObject *object) {
    if (Py_TYPE(object) != index->array_type) {
        return 0;
    }
    const array *values = (const array *)object;
    if (values->type->byte_order == SWAPPED || values->rank < 1 || values->rank > 2) {
        return 0;
    }
    switch (values->type->code | ('a' - 'A')) {
    case 'i':
        return sizeof(int32_t);
    case 'l':
    case 'q':
        return sizeof(int64_t);
    default:
        return 0;
    }
}

/* Unsigned types are read as signed, so that padding with all bits set becomes ANN_NO_ID. */
static void read_row(const array *values, size_t bytes, uint64_t row, uint32_t k, ann_id *ids) {
    const char *at = values->data + (Py_ssize_t)row * values->strides[0];
    Py_ssize_t length = values->shape[values->rank - 1];
    Py_ssize_t stride = values->strides[values->rank - 1];
    for (Py_ssize_t i = 0; i < length && i < k; i++, at += stride) {
        if (bytes == sizeof(int32_t)) {
            int32_t narrow;
            memcpy(&narrow, at, sizeof narrow);
            ids[i] = narrow;
        } else {
            memcpy(&ids[i], at, sizeof ids[i]);
        }
    }
}

static bool read_list(PyObject *list, uint32_t k, ann_id *ids) {
    Py_ssize_t length = cpython.PyList_Size(list);
    for (Py_ssize_t i = 0; i < length && i < k; i++) {
        PyObject *item = cpython.PyList_GetItem(list, i);
        ids[i] = item ? cpython.PyLong_AsLongLong(item) : -1;
        if (ids[i] == -1 && cpython.PyErr_Occurred()) {
            return false;
        }
    }
    return true;
}

static bool read_one(const python_index *index, PyObject *answer, uint32_t k, ann_id *ids) {
    size_t bytes = integer_bytes(index, answer);
    const array *values = (const array *)answer;
    if (bytes && (values->rank == 1 || values->shape[0] == 1)) {
        read_row(values, bytes, 0, k, ids);
        return true;
    }
    if (Py_TYPE(answer) == index->list_type && read_list(answer, k, ids)) {
        return true;
    }
    cpython.PyErr_Clear();
    cpython_owned list = cpython.PyObject_CallMethod(bridge_driver, "as_list", "(O)", answer);
    return list && read_list(list, k, ids);
}

void answer_read(const python_index *index, PyObject *answer, uint32_t k, ann_id *ids) {
    if (answer && read_one(index, answer, k, ids)) {
        translate(index, k, ids);
    }
    cpython.Py_DecRef(answer);
}

void answer_read_batch(const python_index *index, PyObject *answers, uint64_t count, uint32_t k,
                       ann_id *ids) {
    size_t bytes = answers ? integer_bytes(index, answers) : 0;
    bool is_read = answers != NULL;
    for (uint64_t i = 0; is_read && i < count; i++) {
        if (bytes) {
            read_row((const array *)answers, bytes, i, k, ids + i * k);
        } else {
            PyObject *answer = cpython.PyList_GetItem(answers, (Py_ssize_t)i);
            is_read = answer && read_one(index, answer, k, ids + i * k);
        }
    }
    translate(index, count * k, ids);
    cpython.Py_DecRef(answers);
}
