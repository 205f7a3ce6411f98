/* Refuses values that no index can take, converts numbers, and packs bits. */
#include "dataset/import/encode.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "dataset/element.h"

/* The least double that rounds to infinity in float32. */
static const double FLOAT_OVERFLOW = 0x1.ffffffp127;

static bool refuse_value(const annb_reader *reader, size_t index, const char *what,
                         GError **error) {
    return annb_refuse(error, "%s, row %" PRIu64 " (from 0): value %zu of %u is %s", reader->path,
                       reader->first + index / reader->dimension, index % reader->dimension + 1,
                       reader->dimension, what);
}

/* Most indexes take float32, so float64 must fit that too. */
static bool check_range(const annb_reader *reader, GError **error) {
    size_t count = reader->count * reader->dimension;
    size_t bad = annb_element_find_nonfinite(reader->element, reader->values, count);
    if (bad < count) {
        return refuse_value(reader, bad, "NaN or infinite", error);
    }
    const double *doubles = reader->values;
    for (size_t i = 0; reader->element == ANN_F64 && i < count; i++) {
        if (fabs(doubles[i]) >= FLOAT_OVERFLOW) {
            return refuse_value(reader, i, "too large for float32", error);
        }
    }
    return true;
}

/* Packs as many whole bytes as hold only 0 and 1, and returns how many values that was. */
static uint32_t pack_bytes(const uint8_t *values, uint32_t dimension, uint8_t *bits) {
    uint32_t done = 0;
    for (; done + 8 <= dimension; done += 8) {
        uint64_t eight;
        memcpy(&eight, values + done, sizeof eight);
        if (eight & ~0x0101010101010101ULL) {
            break;
        }
        /* The product gathers the lowest bit of each byte in its top byte, in reverse. */
        bits[done / 8] = (uint8_t)(GUINT64_FROM_LE(eight) * 0x8040201008040201ULL >> 56);
    }
    return done;
}

static bool pack_row(annb_encoder *encoder, const annb_reader *reader, size_t row, uint8_t *bits,
                     GError **error) {
    uint32_t dimension = reader->dimension;
    size_t size = annb_matrix_row_bytes(reader->element, 1);
    const uint8_t *values = (const uint8_t *)reader->values + row * dimension * size;
    uint32_t done = size == 1 ? pack_bytes(values, dimension, bits) : 0;
    annb_element_widen(reader->element, values + done * size, dimension - done,
                       encoder->wide + done);
    for (uint32_t i = done; i < dimension; i++) {
        double value = encoder->wide[i];
        if (value * (value - 1) != 0) {
            g_autofree char *what = g_strdup_printf(
                "%g, but hamming and jaccard take only 0 and 1%s", value,
                reader->element == ANN_U8 ? "; --packed reads each byte as eight bits" : "");
            return refuse_value(reader, row * dimension + i, what, error);
        }
        annb_element_put_bit(bits, i, value != 0);
    }
    return true;
}

static bool convert_row(annb_encoder *encoder, const annb_reader *reader, size_t row, void *target,
                        GError **error) {
    if (encoder->element == ANN_BITS) {
        memset(target, 0, annb_matrix_row_bytes(ANN_BITS, reader->dimension));
        return pack_row(encoder, reader, row, target, error);
    }
    const char *values = (const char *)reader->values +
                         row * annb_matrix_row_bytes(reader->element, reader->dimension);
    annb_element_widen(reader->element, values, reader->dimension,
                       encoder->element == ANN_F64 ? target : encoder->wide);
    for (uint32_t i = 0; encoder->element == ANN_F32 && i < reader->dimension; i++) {
        ((float *)target)[i] = (float)encoder->wide[i];
    }
    return true;
}

bool annb_encoder_run(annb_encoder *encoder, const annb_reader *reader, ann_vectors *vectors,
                      GError **error) {
    annb_matrix block = {.data.data = reader->values};
    annb_matrix_shape(&block, encoder->element, reader->count, encoder->dimension);
    *vectors = block.vectors;
    if (!check_range(reader, error)) {
        return false;
    }
    if (encoder->element == reader->element || encoder->dimension != reader->dimension) {
        return true;
    }
    if (!encoder->converted) {
        encoder->converted = g_malloc(reader->capacity * vectors->row_bytes);
        encoder->wide = g_new(double, reader->dimension);
    }
    vectors->data = encoder->converted;
    for (size_t row = 0; row < reader->count; row++) {
        if (!convert_row(encoder, reader, row,
                         (char *)encoder->converted + row * vectors->row_bytes, error)) {
            return false;
        }
    }
    return true;
}

void annb_encoder_clear(annb_encoder *encoder) {
    g_free(encoder->converted);
    g_free(encoder->wide);
}
