#include "record/stage.h"

/* Fewer samples than this take less time than starting a thread is worth. */
enum { SAMPLES_PER_SLICE = 64, SLICES_PER_WORKER = 4 };

struct slice {
    struct bytes records;
    byte_vec out;
};

struct visit {
    struct stage_context *context;
    const struct record_visitor *visitor;
    bool rewrites;
    VEC(struct slice) slices;
};

static void visit_cleanup(struct visit *visit)
{
    VEC_EACH (slice, &visit->slices)
        vec_cleanup(&slice->out);
    vec_cleanup(&visit->slices);
}

void batch_replace_records(struct batch *batch, byte_vec *records)
{
    byte_vec old = batch->records;
    batch->records = *records;
    *records = old;
    records->count = 0;
}

static struct error *prepare_worker(struct stage_context *context, unsigned worker)
{
    if (!context->hits[worker])
        TRY_ALLOC(context->hits[worker] = calloc(1, sizeof(struct hit)));
    struct hit *hit = context->hits[worker];
    hit->worker = worker;
    hit->task = (struct task){0};
    if (!hit->resolver)
        TRY(resolver_new(context->machine, &hit->resolver));
    return hit->walker ? NULL : stack_walker_new(context->machine, hit->resolver, &hit->walker);
}

void stage_free_workers(struct stage_context *context)
{
    for (size_t i = 0; i < WORKERS_MAX; i++) {
        if (!context->hits[i])
            continue;
        stack_walker_free(context->hits[i]->walker);
        resolver_free(context->hits[i]->resolver);
        free(TAKE(context->hits[i]));
    }
}

static struct error *visit_records(const struct visit *visit, unsigned worker, struct bytes records,
                                   byte_vec *out)
{
    const struct record_visitor *visitor = visit->visitor;
    TRY(prepare_worker(visit->context, worker));
    struct hit *hit = visit->context->hits[worker];
    const struct sample *sample = &hit->sample;
    RECORDS_EACH (record, records) {
        if (record->type != PERF_RECORD_SAMPLE) {
            TRY_ALLOC(!out || VEC_APPEND(out, record, ALIGN_UP(record->size, 8U)));
            continue;
        }
        int32_t last_pid = sample->pid, last_tid = sample->tid;
        TRY(sample_decode(visitor->decoder, record, &hit->sample));
        if (sample->pid != last_pid || sample->tid != last_tid ||
            !span_holds(hit->task.valid, sample->time))
            TRY(machine_task(visit->context->machine, sample->pid, sample->tid, sample->time,
                             &hit->task));
        hit->task.moment.time = sample->time;
        hit->location = NULL;
        TRY(visitor->visit(visitor->context, hit, out));
    }
    return NULL;
}

static struct error *visit_slice(void *context, unsigned worker, size_t index)
{
    const struct visit *visit = context;
    struct slice *slice = &visit->slices.items[index];
    return visit_records(visit, worker, slice->records, visit->rewrites ? &slice->out : NULL);
}

static struct error *cut_into_slices(struct visit *visit, struct bytes records)
{
    size_t samples = SAMPLES_PER_SLICE;
    RECORDS_EACH (record, records) {
        if (samples == SAMPLES_PER_SLICE) {
            TRY_ALLOC(VEC_PUSH(&visit->slices, (struct slice){{(const uint8_t *)record}}));
            samples = 0;
        }
        VEC_LAST(&visit->slices).records.size += ALIGN_UP(record->size, 8U);
        samples += record->type == PERF_RECORD_SAMPLE;
    }
    return NULL;
}

struct error *stage_visit_samples(struct stage_context *context, struct bytes records,
                                  const struct record_visitor *visitor, byte_vec *out)
{
    AUTO(visit) struct visit visit = {context, visitor, out != NULL};
    TRY(cut_into_slices(&visit, records));
    size_t wanted = visit.slices.count / SLICES_PER_WORKER;
    if (wanted < 2)
        return records.size ? visit_records(&visit, 0, records, out) : NULL;
    TRY(workers_run((unsigned)MIN(wanted, workers_count(0)), visit.slices.count, visit_slice,
                    &visit));
    VEC_EACH (slice, &visit.slices)
        TRY_ALLOC(!out || VEC_APPEND(out, slice->out.items, slice->out.count));
    return NULL;
}
