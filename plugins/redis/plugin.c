/* Redis with its vector sets, which are HNSW graphs under cosine distance. */
#include "redis/redis.h"

static const ann_parameter parameters[] = {
    ENGINE_M_PARAMETER(4, 4096),
    {
        .size = sizeof(ann_parameter),
        .type = ANN_INTEGER,
        .name = "efConstruction",
        .flags = ANN_FOR_BUILD,
        .minimum = 1,
        .maximum = REDIS_MOST_EF,
        .default_value = "200",
        .help = "Candidates among which a new node chooses its links",
    },
    {
        .size = sizeof(ann_parameter),
        .type = ANN_TEXT,
        .name = "quantization",
        .flags = ANN_FOR_BUILD,
        .default_value = "NOQUANT",
        .choices = "[NOQUANT, Q8, BIN]",
        .help = "Keeps float32, or int8 as Redis does unless told, or one bit for each number",
    },
    ENGINE_EF_PARAMETER(REDIS_MOST_EF),
    {
        .size = sizeof(ann_parameter),
        .type = ANN_INTEGER,
        .name = "filter_ef",
        .flags = ANN_FOR_QUERY,
        .minimum = 0,
        .maximum = INT32_MAX,
        .default_value = "0",
        .help = "Candidates after which a filtered search gives up; 0 means 100 times k",
    },
    {
        .size = sizeof(ann_parameter),
        .type = ANN_TEXT,
        .name = "thread",
        .flags = ANN_FOR_QUERY,
        .default_value = "always",
        .choices = "[always, when_shared, never]",
        .help =
            "When a search starts a thread; when_shared is for several clients on several cores",
    },
    ENGINE_SERVER_OPTION,
};

static const ann_description description = {
    .size = sizeof description,
    .name = "redis",
    .family = "hnsw",
    .metrics = ANN_ANGULAR,
    .elements = ANN_F32,
    .parameters = parameters,
    .parameter_count = ANN_COUNT(parameters),
    .build_modes = ANN_BUILD_INCREMENTAL,
};

static const char *const settings[] = {
    "maxmemory",
    "maxmemory-policy",
    "appendonly",
    "appendfsync",
    "save",
    "io-threads",
    "vset-force-single-threaded-execution",
    NULL,
};

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const engine_driver driver = {
        .description = &description,
        .recipe = &redis_recipe,
        .most_dimensions = REDIS_MOST_DIMENSIONS,
        .connect = redis_connect,
        .disconnect = redis_disconnect,
        .identify = redis_identify,
        .settings = settings,
        .read_setting = redis_read_setting,
        .admit = redis_admit,
        /* The first VADD makes the set. */
        .insert = redis_insert,
        .remove = redis_remove,
        .measure = redis_measure,
        .drop = redis_drop,
        .configure = redis_configure,
        .prepare = redis_prepare,
        .search = redis_search,
        .explain = redis_explain,
    };
    return engine_plugin(&driver);
}
