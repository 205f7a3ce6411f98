/* Finds the file that a request means. */
#include "dataset/load.h"

annb_dataset *annb_dataset_peek(const annb_dataset_request *request, GError **error) {
    return annb_load_header(request->name, request, error);
}

annb_dataset *annb_dataset_open(const annb_dataset_request *request, const annb_searcher *searcher,
                                GError **error) {
    g_autoptr(annb_dataset) dataset = annb_load_header(request->name, request, error);
    return dataset && annb_load_vectors(dataset, true, error) ? g_steal_pointer(&dataset) : NULL;
}
