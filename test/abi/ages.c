/* A plugin of another age than the host, or with a slip in its tables, as the variable AGE says.
 *
 * `early` ends every struct as soon as it may, and what follows would crash a host that read on.
 * `late` makes each longer, and declares what no host knows yet. It answers with its first rows. */
#include <ann/sdk.h>
#include <stdlib.h>

#define UNKNOWN 0x40000000U
#define LONGER(type)                                                                               \
    struct {                                                                                       \
        type known;                                                                                \
        const char *later[9];                                                                      \
    }

static int64_t reach = 3;
static ann_id first_ids[10];

static ann_status create(const ann_setup *setup, void **index, ann_message *error) {
    *index = first_ids;
    return setup->element == ANN_F32 && setup->build_mode == ANN_BUILD_BULK
               ? ANN_OK
               : ann_fail(error, ANN_FAILED, "the host chose what it does not know");
}

static void destroy(void *index) {}

static ann_status fit(void *index, const ann_rows *rows, ann_message *error) {
    memcpy(first_ids, rows->ids, sizeof first_ids);
    return ANN_OK;
}

static ann_status query(void *index, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error) {
    memcpy(ids, first_ids, reach * sizeof *ids);
    return reach < 10 ? ANN_OK : ann_fail(error, 77, "a later status");
}

static ann_status set_query_arguments(void *index, const ann_value *arguments, ann_message *error) {
    reach = ann_integer(arguments, "reach");
    return ANN_OK;
}

static ann_status save(void *index, const char *folder, ann_message *error) {
    return ANN_OK;
}

static ann_status load(void *index, const char *folder, const ann_rows *rows, ann_message *error) {
    return fit(index, rows, error);
}

static LONGER(ann_parameter) parameters[] = {
    {{sizeof parameters[0], ANN_INTEGER, "unused", ANN_FOR_BUILD | UNKNOWN, .default_value = "1"}},
    {{sizeof parameters[0], ANN_INTEGER, "reach", ANN_FOR_QUERY | UNKNOWN, 1, 10, "7"}},
};
static LONGER(ann_save_v1) saving = {{sizeof saving, UNKNOWN, save, load}, {"later"}};
static ann_counters_v1 counters = {sizeof counters, ANN_MOST_COUNTERS + 1};
static ann_capability capabilities[] = {{"save/2", "later"}, {ANN_CAPABILITY_SAVE, &saving}, {0}};

static LONGER(ann_description) description = {{
    .size = sizeof description,
    .flags = UNKNOWN,
    .name = "ages",
    .metrics = ANN_EUCLIDEAN | UNKNOWN,
    .elements = ANN_F32 | UNKNOWN,
    .parameters = &parameters[0].known,
    .parameter_count = ANN_COUNT(parameters),
    .build_modes = ANN_BUILD_BULK | UNKNOWN,
    .capabilities = capabilities,
}};

/* Against the rule, as is easily done, it assigns the whole description. */
static ann_status describe(const ann_value *definition, const ann_value *options,
                           ann_description *copy, ann_message *error) {
    memset(description.later, 0xff, sizeof description.later);
    memcpy(copy, &description, sizeof description);
    return ANN_OK;
}

static LONGER(ann_plugin_v1) plugin = {
    {sizeof plugin, ANN_ABI_VERSION, &description.known, create, destroy, fit, query,
     set_query_arguments, .describe = describe},
    {"later"},
};

static void cut(void *table, uint32_t size, size_t room) {
    memcpy(table, &size, sizeof size);
    memset((char *)table + size, 0xff, room - size);
}

static int is(const char *age) {
    return strcmp(getenv("AGE"), age) == 0;
}

const ann_plugin_v1 *ann_plugin_entry(void) {
    if (is("early")) {
        cut(&description, offsetof(ann_description, parameters), sizeof description);
        cut(&plugin, offsetof(ann_plugin_v1, set_query_arguments), sizeof plugin);
    } else if (is("only_later_metrics")) {
        description.known.metrics = UNKNOWN;
    } else if (is("later_type")) {
        parameters[1].known.type = 77;
    } else if (is("half_a_range")) {
        parameters[1].known.maximum = 0;
    } else if (is("no_size")) {
        saving.known.size = 0;
    } else if (is("many_counters")) {
        capabilities[0] = (ann_capability){ANN_CAPABILITY_COUNTERS, &counters};
    }
    return &plugin.known;
}
