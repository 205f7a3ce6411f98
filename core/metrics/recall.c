/* Counts hits. */
#include "metrics/recall.h"

#include "base/tie.h"

size_t annb_recall_hits(const double *truth, size_t k, const double *found, size_t found_count) {
    double edge = truth[k - 1];
    double slack = annb_tie_slack(edge);
    size_t places_for_ties = 0;
    while (places_for_ties < k && truth[k - 1 - places_for_ties] >= edge - slack) {
        places_for_ties++;
    }
    size_t closer = 0;
    size_t tied = 0;
    for (size_t i = 0; i < found_count; i++) {
        closer += found[i] < edge - slack;
        tied += fabs(found[i] - edge) <= slack;
    }
    size_t hits = closer + (tied < places_for_ties ? tied : places_for_ties);
    return hits < k ? hits : k;
}

size_t annb_recall_within(float kth, float factor, float margin, const float *found,
                          size_t found_count) {
    float threshold = kth * factor + margin;
    size_t hits = 0;
    for (size_t i = 0; i < found_count; i++) {
        hits += found[i] <= threshold;
    }
    return hits;
}
