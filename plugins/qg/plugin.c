/* Offers the quantized graph as a plugin. */
#include "common/hnsw/parameters.h"
#include "qg/qg.h"

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const index_library library = {
        .prepare = qg_prepare,
        .fill = qg_fill,
        .transfer = qg_transfer,
        .destroy = qg_destroy,
        .bytes = qg_bytes,
        .open = qg_open,
        .close = qg_close,
        .search = qg_search,
        .distance_count = qg_distance_count,
    };
    enum { DEGREE, BUILD_WIDTH, BITS, EFFORT, PARAMETER_COUNT };
    static ann_parameter parameters[PARAMETER_COUNT];
    parameters[DEGREE] = hnsw_parameters[0];
    parameters[DEGREE].sweep = "[8, 16]";
    parameters[BUILD_WIDTH] = hnsw_parameters[1];
    parameters[BITS] = short_bits_parameter;
    parameters[EFFORT] = hnsw_parameters[2];
    parameters[EFFORT].sweep = "[10, 15, 22, 32, 46, 68, 100, 150, 230, 380, 700, 1500]";
    parameters[EFFORT].help = "About how many nodes a search expands; an ef below k means k";
    static const ann_description description = {
        .name = "qg",
        .family = "graph",
        .metrics = ANN_EUCLIDEAN | ANN_ANGULAR | ANN_IP,
        .elements = ANN_F32,
        .parameters = parameters,
        .parameter_count = PARAMETER_COUNT,
    };
    return library_plugin(&library, description);
}
