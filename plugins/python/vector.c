/* Copies a query into an array that is used again, which costs less than making a view of it. */
#include "vector.h"

static bool is_reusable(const python_client *client, Py_ssize_t length) {
    const array *now = (const array *)client->vector;
    return now && Py_REFCNT(client->vector) == 1 && now->rank == 1 && now->shape[0] == length &&
           now->data == client->fresh.data && now->type == client->fresh.type &&
           now->flags == client->fresh.flags;
}

static void renew(python_client *client, Py_ssize_t length) {
    cpython.Py_DecRef(client->vector);
    client->vector = cpython.PyObject_CallMethod(client->index->driver, "blank", "n", length);
    if (client->vector) {
        client->fresh = *(const array *)client->vector;
    }
}

static void unpack_bits(const uint8_t *packed, size_t count, uint8_t *bits) {
    size_t whole = count / 8;
    for (size_t i = 0; i < whole; i++) {
        /* The product has the byte's top bit at the top of its first byte, and so on. */
        uint64_t spread = htole64(packed[i] * 0x8040201008040201U >> 7 & 0x0101010101010101U);
        memcpy(bits + 8 * i, &spread, sizeof spread);
    }
    for (size_t i = 8 * whole; i < count; i++) {
        bits[i] = packed[whole] >> (7 - i % 8) & 1;
    }
}

static void widen_items(const uint32_t *items, size_t count, int64_t *widened) {
    for (size_t i = 0; i < count; i++) {
        widened[i] = items[i];
    }
}

PyObject *vector_fill(python_client *client, const ann_vectors *query) {
    bool is_set = query->element == ANN_SETS;
    bool is_packed = query->element == ANN_BITS && !client->index->unpacks_bits;
    size_t length = is_set      ? query->offsets[1] - query->offsets[0]
                    : is_packed ? query->row_bytes
                                : query->dimension;
    if (!is_reusable(client, (Py_ssize_t)length)) {
        renew(client, (Py_ssize_t)length);
    }
    if (!client->vector) {
        return NULL;
    }
    if (is_set) {
        widen_items(ann_row(query, 0), length, (int64_t *)client->fresh.data);
    } else if (query->element == ANN_BITS && !is_packed) {
        unpack_bits(query->data, length, (uint8_t *)client->fresh.data);
    } else {
        memcpy(client->fresh.data, query->data, query->row_bytes);
    }
    return client->vector;
}
