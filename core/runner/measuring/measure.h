/* The two ways to time queries. Each fills a record with speed, and with the recall of the very
 * answers that were timed. */
#ifndef ANNB_RUNNER_MEASURING_MEASURE_H
#define ANNB_RUNNER_MEASURING_MEASURE_H

#include "runner/index/session.h"

/* Every query once in each of `runs` passes, of which the fastest is scored. */
bool annb_measure_passes(annb_session *session, annb_corpus corpus, uint64_t runs,
                         annb_record *record, GError **error);

/* One pass over some queries, which it neither scores nor records. */
bool annb_measure_ask(annb_session *session, annb_corpus corpus, const annb_matrix *queries,
                      bool warm_up, const annb_pass_output *output, ann_value *reply,
                      GError **error);

typedef struct {
    uint64_t clients;
    double duration; /* In seconds */
    double rate;     /* Arrivals a second; 0 for clients that ask as fast as they can */
} annb_window_shape;

bool annb_measure_window(annb_session *session, annb_window_shape shape, annb_record *record,
                         GError **error);

/* The two halves of that, for readers beside a writer. The first puts a window's keys in a
 * command; the second scores what its clients did in `seconds`. */
bool annb_measure_put_window(const annb_session *session, annb_window_shape shape,
                             annb_message *command, annb_buffer *tallies, GError **error);
bool annb_measure_read_window(const annb_session *session, const annb_message *command,
                              const annb_buffer *tallies, double seconds, annb_record *record,
                              GError **error);

#endif
