/* Expands a run group's grids into lists of positional arguments, as ann-benchmarks does. */
#ifndef ANNB_CONFIG_GRID_H
#define ANNB_CONFIG_GRID_H

#include "base/error.h"
#include "base/value.h"

enum { ANNB_MOST_POINTS = 1000000 };

/* Gives a list with a list of arguments for each combination. Each begins with `base`, and text
 * that is a key of `variables` is replaced. `is_groups` is for arg_groups and query_arg_groups,
 * whose maps are expanded first. No grid gives one combination. */
bool annb_grid_expand(const ann_value *grid, bool is_groups, const ann_value *base,
                      const ann_value *variables, ann_value *combinations, GError **error);

#endif
