/* Walks along frontiers. */
#include "metrics/interpolation.h"

#include <math.h>

double annb_interpolation_speed(annb_frontier frontier, double recall) {
    const annb_frontier_point *above =
        annb_frontier_at_floor(frontier.points, frontier.count, recall);
    if (!above) {
        return NAN;
    }
    if (above == &frontier.points[frontier.count - 1] || above->recall <= recall) {
        return above->speed;
    }
    const annb_frontier_point *below = above + 1;
    double share = (above->recall - recall) / (above->recall - below->recall);
    return above->speed * pow(below->speed / above->speed, share);
}

/* The lowest recall of a point that is above `recall`, or infinity. */
static double next_recall(annb_frontier frontier, double recall) {
    double next = INFINITY;
    for (size_t i = 0; i < frontier.count && frontier.points[i].recall > recall; i++) {
        next = frontier.points[i].recall;
    }
    return next;
}

size_t annb_interpolation_crossings(annb_frontier first, annb_frontier second, double margin,
                                    annb_crossing *crossings) {
    if (first.count == 0 || second.count == 0) {
        return 0;
    }
    double end = fmin(first.points[0].recall, second.points[0].recall);
    double recall = fmin(next_recall(first, -INFINITY), next_recall(second, -INFINITY));
    double last_recall = recall;
    double last_gap = 0;
    double level_at = recall;
    double last_lead = 0;
    size_t count = 0;
    while (recall <= end) {
        double gap =
            log(annb_interpolation_speed(first, recall) / annb_interpolation_speed(second, recall));
        if (gap * last_gap <= 0 && gap != last_gap) {
            level_at = last_recall + (recall - last_recall) * last_gap / (last_gap - gap);
        }
        if (fabs(gap) > log(margin)) {
            if (gap * last_lead < 0) {
                crossings[count++] = (annb_crossing){level_at, gap > 0};
            }
            last_lead = gap;
        }
        last_recall = recall;
        last_gap = gap;
        recall = fmin(next_recall(first, recall), next_recall(second, recall));
    }
    return count;
}
