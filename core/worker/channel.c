/* Replies, and the log and progress that plugins are offered. */
#include "worker/channel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "protocol/commands.h"

static const uint64_t PROGRESS_INTERVAL = ANNB_NANOSECONDS / 4;

bool annb_channel_send(const annb_message *message) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool sent = annb_message_send(ANNB_CHANNEL_DESCRIPTOR, message);
    pthread_mutex_unlock(&lock);
    return sent;
}

static void log_line(const char *line) {
    fprintf(stderr, "%s\n", line);
}

static void report_progress(uint64_t done, uint64_t total) {
    static _Atomic uint64_t last;
    uint64_t now = annb_clock_read(CLOCK_MONOTONIC_COARSE);
    if (total == 0 || now - last < PROGRESS_INTERVAL) {
        return;
    }
    last = now;
    annb_auto_message message = {.body = annb_value_map()};
    annb_put_real(&message.body, "progress", (double)done / (double)total);
    annb_channel_send(&message);
}

const ann_host annb_channel_host = {
    .size = sizeof(ann_host),
    .log = log_line,
    .progress = report_progress,
};
