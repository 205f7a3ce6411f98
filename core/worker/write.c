/* Removes rows and inserts others, with readers beside the writer if the command asks for them. */
#include "worker/rows.h"
#include "worker/window.h"

typedef struct {
    annb_worker *worker;
    annb_lent_rows *rows;
    const ann_id *removed_ids;
    annb_write_progress progress;
} writer;

static ann_status write_all(writer *self, bool inserting, ann_value *reply, ann_message *error) {
    const ann_mutate_v1 *mutate = &self->worker->mutate;
    void *client = self->worker->clients[0];
    uint64_t total = self->rows->matrix.vectors.count;
    uint64_t start = annb_clock_now();
    for (uint64_t first = 0; first < total; first += ANNB_WRITE_BATCH) {
        uint64_t count = total - first < ANNB_WRITE_BATCH ? total - first : ANNB_WRITE_BATCH;
        ann_rows rows = annb_lent_rows_view(self->rows, first, count);
        ann_status status = inserting
                                ? mutate->insert(client, &rows, error)
                                : mutate->remove(client, self->removed_ids + first, count, error);
        if (status != ANN_OK) {
            return status;
        }
        *(inserting ? &self->progress.inserted : &self->progress.removed) += count;
    }
    annb_put_real(reply, inserting ? "insert_seconds" : "remove_seconds", annb_clock_since(start));
    return ANN_OK;
}

ann_status annb_worker_write(annb_worker *worker, annb_message *command, ann_value *reply,
                             ann_message *error) {
    annb_auto_lent_rows rows = {0};
    annb_auto_buffer removed_ids = {0};
    annb_auto_buffer turns = {0};
    if (!annb_lent_rows_map(&rows, command, worker->setup.column_count) ||
        !annb_message_map_buffer(command, "removed_ids", false, &removed_ids) ||
        !annb_message_map_buffer(command, "turns", false, &turns)) {
        return annb_worker_fail("map the rows", error);
    }
    annb_worker_watch_peak(worker);
    uint32_t done = ann_integer(&command->body, "done");
    writer self = {
        worker, &rows, removed_ids.data, {turns.data, turns.bytes / sizeof(uint32_t), done, done}};
    annb_auto_window window = {.writes = &self.progress};
    annb_crew *readers = NULL;
    const ann_value *reader_cpus = ann_find(&command->body, "reader_cpus");
    ann_status status =
        reader_cpus ? annb_window_open(&window, worker, command, reader_cpus, &readers, error)
                    : annb_worker_open_clients(worker, 1, error);
    status = status != ANN_OK ? status : write_all(&self, false, reply, error);
    status = status != ANN_OK ? status : write_all(&self, true, reply, error);
    if (readers) {
        *annb_crew_stop_flag(readers) = true;
        ann_status reading = annb_crew_finish(readers, reply, error);
        status = reading != ANN_OK ? reading : status;
    }
    return status;
}

ann_status annb_worker_repair(annb_worker *worker, annb_message *command, ann_value *reply,
                              ann_message *error) {
    annb_worker_close_clients(worker);
    annb_worker_watch_peak(worker);
    uint64_t start = annb_clock_now();
    ann_status status = worker->mutate.repair(worker->index, error);
    annb_put_real(reply, "seconds", annb_clock_since(start));
    return status;
}
