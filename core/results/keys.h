/* Texts that are equal for records that belong together, and differ otherwise. */
#ifndef ANNB_RESULTS_KEYS_H
#define ANNB_RESULTS_KEYS_H

#include "results/record.h"

/* Of the named fields. The names end with NULL. */
char *annb_keys_of(const ann_value *fields, const char *const *names);
#define ANNB_KEY(fields, ...) annb_keys_of(fields, (const char *const[]){__VA_ARGS__, NULL})

/* What must be equal for two records to be compared at all: data, k, mode, budget and machine. */
char *annb_keys_conditions(const ann_value *fields);
/* One index under one workload, with all but the workload's own variable held fixed. */
char *annb_keys_line(const ann_value *fields);
/* What was asked for, however often, for however long and with whatever outcome. */
char *annb_keys_point(const ann_value *fields);

#endif
