#include "analysis/explain/address_search.h"

#include <inttypes.h>
#include <sys/mman.h>

/* From the worst to the best. */
enum fit { FIT_NONE, FIT_ANY_SAMPLE, FIT_MAPPED, FIT_SAMPLED };

struct search {
    struct machine *machine;
    const struct address_query *query;
    struct address_context best;
    enum fit fit;
    uint64_t distance; /* from the query's time */
};

static void offer(struct search *search, const struct address_context *context, enum fit fit)
{
    uint64_t time = context->task.moment.time;
    uint64_t distance = MAX(time, search->query->time) - MIN(time, search->query->time);
    if (fit < search->fit || (fit == search->fit && distance >= search->distance))
        return;
    search->best = *context;
    search->best.was_sampled = fit == FIT_SAMPLED;
    search->fit = fit;
    search->distance = distance;
}

static void consider(struct search *search, struct address_context context, uint64_t address)
{
    const struct address_query *query = search->query;
    context.address = address;
    if (!query->object) {
        if (address == query->address)
            offer(search, &context, FIT_SAMPLED);
        return;
    }
    const struct mapping *mapping = moment_mapping(&context.task.moment, address);
    if (!mapping || context.privilege != PRIVILEGE_USER ||
        (strcmp(mapping->module->name, query->object) != 0 &&
         strcmp(mapping->module->path, query->object) != 0) ||
        query->address - mapping->offset >= mapping->end - mapping->start)
        return;
    context.address = query->address - mapping->offset + mapping->start;
    offer(search, &context, context.address == address ? FIT_SAMPLED : FIT_MAPPED);
}

static void consider_unsampled(struct search *search, struct address_context context)
{
    context.address = search->query->address;
    context.privilege = machine_privilege_of(search->machine, context.address);
    const struct mapping *mapping = moment_mapping(&context.task.moment, context.address);
    context.kind = mapping && !(mapping->prot & PROT_EXEC) ? ADDRESS_DATA : ADDRESS_CODE;
    offer(search, &context, mapping ? FIT_MAPPED : FIT_ANY_SAMPLE);
}

static struct error *consider_sample(struct search *search, const struct sample *sample,
                                     uint64_t time)
{
    struct address_context context = {.pid = sample->pid,
                                      .privilege = privilege_of(sample->cpumode)};
    TRY(machine_task(search->machine, sample->pid, sample->tid, time, &context.task));
    consider(search, context, sample->ip);
    for (uint32_t i = 0; i < sample->callchain_size; i++) {
        uint64_t entry = sample->callchain[i];
        if (entry == PERF_CONTEXT_USER || entry == PERF_CONTEXT_KERNEL)
            context.privilege = entry == PERF_CONTEXT_USER ? PRIVILEGE_USER : PRIVILEGE_KERNEL;
        else
            consider(search, context, entry);
    }
    context.privilege = machine_privilege_of(search->machine, sample->address);
    context.kind = ADDRESS_DATA;
    if (sample->address)
        consider(search, context, sample->address);
    if (!search->query->object && search->fit < FIT_SAMPLED)
        consider_unsampled(search, context);
    return NULL;
}

static struct error *search_samples(struct search *search, struct recording *recording)
{
    bool timed = header_is_timed(recording_header(recording));
    AUTO(block) struct block block = {0};
    uint64_t position = 0;
    TRY(recording_rewind(recording));
    do {
        TRY(recording_next_block(recording, &block));
        RECORDS_EACH (record, block.records) {
            position++;
            if (record->type != PERF_RECORD_SAMPLE)
                continue;
            struct sample sample;
            TRY(sample_decode(recording, record, &sample));
            if (search->query->pid < 0 || search->query->pid == sample.pid)
                TRY(consider_sample(search, &sample, timed ? sample.time : position));
        }
    } while (block.records.size);
    return NULL;
}

struct error *address_search(struct session *session, const struct address_query *query,
                             struct address_context *out)
{
    struct search search = {session_machine(session), query};
    const char *name = recording_name(session_recording(session));
    TRY(search_samples(&search, session_recording(session)));
    if (!search.fit && query->object)
        return error_new(ERROR_NOT_FOUND, "%s has no sample near offset 0x%" PRIx64 " of %s", name,
                         query->address, query->object);
    if (!search.fit && query->pid >= 0)
        return error_new(ERROR_NOT_FOUND, "%s has no sample of process %d", name, query->pid);
    if (!search.fit)
        return error_new(ERROR_NOT_FOUND, "%s has no samples", name);
    *out = search.best;
    if (!query->time)
        return NULL;
    return machine_task(search.machine, out->pid, out->pid, query->time, &out->task);
}
