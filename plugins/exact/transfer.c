/* Lists what a store holds, for saving and loading it. */
#include "exact/store.h"

/* `centres` holds that of the rows, and then the origin. */
static void encoding_transfer(archive *file, encoding *rules, const double *centres) {
    size_t centre = file->is_loading ? 0 : (size_t)(rules->centre - centres);
    encoding plain = *rules;
    plain.centre = NULL;
    ARCHIVE_VALUE(file, centre);
    ARCHIVE_VALUE(file, plain);
    if (archive_has_loaded(file)) {
        *rules = plain;
        rules->centre = centres + centre;
    }
}

static void codes_transfer(archive *file, code_table *codes, size_t dimension) {
    codes->centres = archive_array(file, codes->centres, 2 * dimension * sizeof *codes->centres);
    encoding_transfer(file, &codes->of_rows, codes->centres);
    encoding_transfer(file, &codes->of_queries, codes->centres);
    ARCHIVE_VALUE(file, codes->steps);
    archive_arena(file, &codes->panels);
}

void store_transfer(archive *file, row_store *store) {
    ARCHIVE_VALUE(file, store->count);
    ARCHIVE_VALUE(file, store->row_bytes);
    archive_arena(file, &store->rows);
    archive_arena(file, &store->ids);
    archive_arena(file, &store->attributes);
    ARCHIVE_VALUE(file, store->pool.used);
    archive_arena(file, &store->pool.items);
    if (codes_apply(&store->settings)) {
        codes_transfer(file, &store->codes, store->settings.dimension);
    }
}
