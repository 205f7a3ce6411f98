/* The last steps of every search, and one thread's memory for them: keeps the nearest rows by their
 * codes, ranks the close calls on points, and writes the ids. */
#ifndef COMMON_RANKER_H
#define COMMON_RANKER_H

#include "common/beam.h"
#include "common/code_store.h"
#include "common/library.h"
#include "common/roster.h"

typedef struct {
    const code_store *store;
    const roster *roster;
    probe probe;
    beam beam;
    arena listed; /* Rows on their way to being scored */
} ranker;

/* These two return false if memory is short. A ranker is freed even then. */
bool ranker_init(ranker *self, isa set, const code_store *store, const roster *rows);
/* Makes room for the rows as they are now, for a beam of this width, and for a scan for k. */
bool ranker_reserve(ranker *self, size_t width, size_t k);
void ranker_free(ranker *self);

/* Of a beam that holds the nearest k and the close calls behind them. */
size_t ranker_width(const ranker *self, size_t k);

/* Merges the rows into the beam. */
void ranker_score(ranker *self, const uint32_t *rows, size_t count, bool skips_removed);

/* Whether the codes' error could span the beam from place `first` to its end. */
bool ranker_is_blurred(const ranker *self, size_t first);

/* Whether rows that may be among the nearest k could have been pushed out of the beam. */
bool ranker_overflows(const ranker *self, size_t k);

/* Answers from the beam, whose rows stand for their twins too. Returns the number of ids. */
size_t ranker_answer(ranker *self, const index_query *query, ann_id *ids);
/* Answers from all rows that pass. The probe is at the query. */
void ranker_answer_by_scan(ranker *self, const index_query *query, ann_id *ids);

#endif
