/* Turns what a class returns into the host's ids. */
#ifndef PYTHON_ANSWER_H
#define PYTHON_ANSWER_H

#include "index.h"

/* Both take over the reference, which may be NULL, and leave an exception if they fail. */
void answer_read(const python_index *index, PyObject *answer, uint32_t k, ann_id *ids);
/* `answers` is an array with a row for each query, or a list with an answer for each. */
void answer_read_batch(const python_index *index, PyObject *answers, uint64_t count, uint32_t k,
                       ann_id *ids);

#endif
