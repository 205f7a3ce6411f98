/* Applies the float32 test to a panel of rows. */
#ifndef EXACT_SCREEN_H
#define EXACT_SCREEN_H

#include "exact/codes.h"

/* For each of up to 32 queries, sets a bit in `survivors` for every row that is not ruled out.
 * Returns a bit for every query that has a survivor. */
typedef uint32_t (*screen_kernel)(const panel_terms *terms, int32_t (*dots)[BYTE_PANEL_ROWS],
                                  const row_test *tests, size_t count, uint64_t *survivors);

ISA_DECLARE(screen_kernel, screen_panel);

#endif
