/* Scores a point's answers against ground truth. */
#ifndef ANNB_RUNNER_MEASURING_SCORING_H
#define ANNB_RUNNER_MEASURING_SCORING_H

#include "protocol/commands.h"
#include "results/record.h"
#include "runner/bench.h"

/* Churn removes rows in a fixed order, and gives the row of turn t the id row_count + t. */
typedef struct {
    annb_buffer turns; /* uint32_t: the turn of each row */
    annb_buffer order; /* int64_t: the row of each turn */
    uint64_t done;
} annb_renewal;

/* The rows that a query may find. */
typedef struct {
    const annb_filter *filter;   /* Or NULL */
    const annb_renewal *renewal; /* Or NULL */
} annb_corpus;

typedef struct annb_scorer annb_scorer;

/* Adds the arrays `neighbors`, `distances` and `recalls` to the record, for so many answers. */
annb_scorer *annb_scorer_new(const annb_bench *bench, annb_corpus corpus, uint64_t answers,
                             annb_record *record, GError **error);
void annb_scorer_add(annb_scorer *scorer, uint64_t query, const ann_id *ids);
/* For an answer that came while rows were being renewed. */
void annb_scorer_add_during_writes(annb_scorer *scorer, const annb_sample *sample);
/* Puts the figures and flags in the record, and frees the scorer. */
void annb_scorer_finish(annb_scorer *scorer);

#endif
