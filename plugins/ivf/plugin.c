/* Offers the inverted file as a plugin. */
#include "ivf/ivf.h"

static const ann_parameter list_count = {
    .size = sizeof(ann_parameter),
    .type = ANN_INTEGER,
    .name = "nlist",
    .flags = ANN_FOR_BUILD,
    .minimum = 0,
    .maximum = 1 << 20,
    .default_value = "0",
    .help = "Lists, at most as many as rows; 0 means four times the square root of the rows",
};

static const ann_parameter probe_count = {
    .size = sizeof(ann_parameter),
    .type = ANN_INTEGER,
    .name = "nprobe",
    .flags = ANN_FOR_QUERY | ANN_EFFORT,
    .minimum = 1,
    .maximum = 1 << 20,
    .default_value = "16",
    .sweep = "[1, 2, 4, 7, 12, 20, 32, 56, 100, 180, 320, 600, 1200]",
    .help = "Lists that a search scans, or more if they hold too few rows; from twice nlist up, it "
            "is exact",
};

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const index_library library = {
        .prepare = ivf_prepare,
        .fill = ivf_fill,
        .transfer = ivf_transfer,
        .destroy = ivf_destroy,
        .bytes = ivf_bytes,
        .open = ivf_open,
        .close = ivf_close,
        .search = ivf_search,
        .distance_count = ivf_distance_count,
        .insert = ivf_insert,
        .remove = ivf_remove,
    };
    enum { LISTS, BITS, EFFORT, PARAMETER_COUNT };
    static ann_parameter parameters[PARAMETER_COUNT];
    parameters[LISTS] = list_count;
    parameters[BITS] = short_bits_parameter;
    parameters[EFFORT] = probe_count;
    static const ann_description description = {
        .name = "ivf",
        .family = "ivf",
        .metrics = ANN_EUCLIDEAN | ANN_ANGULAR | ANN_IP,
        .elements = ANN_F32,
        .parameters = parameters,
        .parameter_count = PARAMETER_COUNT,
    };
    return library_plugin(&library, description);
}
