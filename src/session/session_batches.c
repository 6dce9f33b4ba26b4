/* Locating samples a batch at a time, so that memory fetches for many of them at once. */
#include "session/session_internal.h"

static struct error *locate(const struct session *session, struct worker *worker,
                            struct hit_batch *batch)
{
    struct lookup lookups[BATCH_HITS];
    size_t count = batch->count;
    if (!count)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const struct outline *sample = &batch->samples[i];
        const struct task *task = NULL;
        TRY(worker_task(session, worker, sample->pid, sample->tid, sample->time, &task));
        batch->comms[i] = task->comm;
        lookups[i] = (struct lookup){
            {task->moment.process, sample->time}, sample->ip, privilege_of(sample->cpumode)};
    }
    if (session->grain == GRAIN_FUNCTION)
        functions_look_up(worker->functions, lookups, count, batch->locations, &ALL_TIME);
    for (size_t i = 0; i < count; i++)
        if (session->grain == GRAIN_ADDRESS || !batch->locations[i].location)
            TRY(worker_locate(session, worker, &lookups[i].moment, lookups[i].privilege,
                              lookups[i].address, &batch->locations[i]));
    return NULL;
}

static struct error *deliver(const struct session *session, struct worker *worker,
                             struct hit_batch *batch, batch_visitor *visit, void *context)
{
    TRY(locate(session, worker, batch));
    return visit(context, batch);
}

static void put_off_kernel_samples(struct worker *worker, struct hit_batch *batch)
{
    size_t waiting = worker->put_off_outlines.count;
    /* Growing would copy them, and what is never used costs nothing. */
    size_t most = PUT_OFF_LIMIT / sizeof(struct outline);
    if (waiting + batch->count > most || !VEC_RESERVE(&worker->put_off_outlines, most))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->samples[i].cpumode == PERF_RECORD_MISC_KERNEL)
            worker->put_off_outlines.items[waiting++] = batch->samples[i];
        else
            batch->samples[kept++] = batch->samples[i];
    }
    worker->put_off_outlines.count = waiting;
    batch->count = kept;
}

struct error *batches_of_block(struct session *session, struct worker *worker, batch_visitor *visit,
                               void *context)
{
    struct hit_batch batch = {.worker = worker->hit.worker};
    for (struct bytes rest = worker->block.records; rest.size;) {
        struct error *malformed =
            outlines_take(session->recording, &rest, batch.samples, BATCH_HITS, &batch.count);
        if (malformed)
            TRY(session_skip(session, malformed));
        if (machine_kernel_is_loading(session->machine))
            put_off_kernel_samples(worker, &batch);
        TRY(deliver(session, worker, &batch, visit, context));
    }
    return NULL;
}

struct error *batches_put_off(struct session *session, struct worker *worker, batch_visitor *visit,
                              void *context)
{
    size_t count = worker->put_off_outlines.count;
    if (!count)
        return NULL;
    struct hit_batch batch = {.worker = worker->hit.worker};
    worker->put_off_outlines.count = 0;
    for (size_t done = 0; done < count; done += batch.count) {
        batch.count = MIN(count - done, BATCH_HITS);
        memcpy(batch.samples, worker->put_off_outlines.items + done,
               batch.count * sizeof *batch.samples);
        TRY(deliver(session, worker, &batch, visit, context));
    }
    vec_cleanup(&worker->put_off_outlines);
    return NULL;
}
