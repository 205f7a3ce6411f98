/* A plugin as a vendor may have shipped it: built from the first release's headers, and never
 * again.
 *
 * With -DSHORT every struct ends as early as it may, and what follows it would crash a host that
 * read on. It answers with the first `reach` rows that pass, whatever the query. */
#include <ann/sdk.h>

enum { MOST_ROWS = 4096, MOST_COLUMNS = 8 };

static ann_id ids[MOST_ROWS];
static int64_t tags[MOST_COLUMNS][MOST_ROWS];
static uint64_t count;
static int64_t reach = 3;

static ann_status create(const ann_setup *setup, void **index, ann_message *error) {
    *index = ids;
    setup->host->log("created");
    return setup->metric == ANN_EUCLIDEAN && setup->dimension == 16 && setup->row_count <= MOST_ROWS
               ? ANN_OK
               : ann_fail(error, ANN_FAILED, "the setup is not where it was");
}

static void destroy(void *index) {}

static ann_status fit(void *index, const ann_rows *rows, ann_message *error) {
    count = rows->vectors->count;
    memcpy(ids, rows->ids, count * sizeof *ids);
    for (uint32_t column = 0; column < rows->column_count; column++) {
        memcpy(tags[column], rows->columns[column], count * sizeof(int64_t));
    }
    return ANN_OK;
}

static ann_status filtered_query(void *client, const ann_vectors *queries, uint32_t k,
                                 const ann_filter *filter, ann_id *answer, ann_message *error) {
    for (uint64_t row = 0, found = 0; row < count && found < k && (int64_t)found < reach; row++) {
        if (!filter || tags[filter->column][row] < filter->below) {
            answer[found++] = ids[row];
        }
    }
    return ANN_OK;
}

static ann_status query(void *client, const ann_vectors *queries, uint32_t k, ann_id *answer,
                        ann_message *error) {
    return filtered_query(client, queries, k, NULL, answer, error);
}

static ann_status set_query_arguments(void *index, const ann_value *arguments, ann_message *error) {
    reach = ann_integer(arguments, "reach");
    return ANN_OK;
}

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const ann_parameter parameter = {
        sizeof parameter, ANN_INTEGER, "reach", ANN_FOR_QUERY, 1, 10, "7"};
    static const ann_filter_v1 filter = {sizeof filter, 0, filtered_query};
    static const ann_capability capabilities[] = {
        {"unheard-of/1", "of a later release"}, {ANN_CAPABILITY_FILTER, &filter}, {NULL, NULL}};
    static ann_description description = {sizeof description, 0,       "early",    "1.0", NULL,
                                          ANN_EUCLIDEAN,      ANN_F32, &parameter, 1,     0,
                                          capabilities};
    static ann_plugin_v1 plugin = {
        sizeof plugin, ANN_ABI_VERSION, &description,       create, destroy,
        fit,           query,           set_query_arguments};
#ifdef SHORT
    description.size = offsetof(ann_description, parameters);
    plugin.size = offsetof(ann_plugin_v1, set_query_arguments);
    memset((char *)&description + description.size, 0xff, sizeof description - description.size);
    memset((char *)&plugin + plugin.size, 0xff, sizeof plugin - plugin.size);
#endif
    return &plugin;
}
