/* Numbered rows kept as codes and as points, and distances to them from a probe.
 *
 * A distance is a squared one between points, a count of bits, or for ip the negated product of
 * points. Codes estimate it, and points give it to float precision. */
#ifndef COMMON_CODE_STORE_H
#define COMMON_CODE_STORE_H

#include <stdatomic.h>

#include "common/arena.h"
#include "common/candidate.h"
#include "common/quantizer.h"

typedef struct {
    quantizer quantizer;
    arena codes;
    arena points;        /* Untouched where the code is exact */
    arena corrections;   /* Eight more bits for each code, once they have replaced the points */
    arena spare_factors; /* Used when the padding of a code has no room for them */
    char *factors;
    size_t factor_stride;
    atomic_bool has_points;
    size_t exception_count; /* Points that were kept beside the corrections */
} code_store;

/* What distances are measured from. It belongs to one thread. */
typedef struct {
    encoding vector;
    encoding scratch;
    bool is_precise; /* Measure between points, not codes */
    bool is_product;
    uint64_t distance_count;
} probe;

/* These three return false if memory is short. Reserving may move the rows. */
bool code_store_fit(code_store *self, isa set, uint32_t metric, const ann_vectors *rows);
bool code_store_reserve(code_store *self, size_t capacity);
bool probe_allocate(probe *self, const code_store *store);
void code_store_free(code_store *self);
void probe_free(probe *self);

size_t code_store_bytes(const code_store *self, size_t row_count);

/* Replaces the points of the first rows, which are all that it will hold, with corrections of a
 * quarter their size, which leave 1/254 of a code's error. It keeps the points of the exceptions,
 * and all if those are most. Returns false if memory is short. */
bool code_store_shrink(code_store *self, size_t row_count, const bool *exceptions,
                       unsigned threads);

/* Threads may put different rows at once. The probe is left at the row. */
void code_store_put(code_store *self, uint32_t row, const void *vector, probe *from);
/* Of a store of floats: writes a vector that gives the same point. It changes the probe. */
void code_store_get(const code_store *self, uint32_t row, float *vector, probe *scratch);
bool code_store_equal(const code_store *self, uint32_t left, uint32_t right, probe *scratch);
/* Of a probe that was just left at a row. Equal rows have equal hashes. */
uint32_t probe_hash(const probe *self, const code_store *store);

void probe_set_query(probe *self, const code_store *store, const void *vector);
/* For a probe at a query. It stays precise where codes would save nothing. */
void probe_set_precision(probe *self, const code_store *store, bool is_precise);
/* For ip it takes the row's direction alone, so that distances from different rows compare. */
void probe_set_row(probe *self, const code_store *store, uint32_t row, bool is_precise);
/* The same without that exception, and on codes: it measures squared distances under any metric. */
void probe_set_start(probe *self, const code_store *store, uint32_t row);

void code_store_prefetch(const code_store *self, const probe *from, const uint32_t *rows,
                         size_t count);

/* Writes the candidates that are below `bound`, in the order of the rows, and returns how many.
 * `results` has room for `count`. */
size_t code_store_score(const code_store *self, probe *from, const uint32_t *rows, size_t count,
                        candidate bound, candidate *results);

/* Whether this probe's distances to codes are those to points. */
bool code_store_is_exact(const code_store *self, const probe *from);
/* How far the distance of a candidate that this probe scored may plausibly be off. */
float code_store_margin(const code_store *self, const probe *from, candidate scored);

#endif
