/* Describes each function of a language runtime before its first use in a file. */
#include "record/stage.h"
#include "runtime/readers.h"

struct describing {
    struct stage_context *context;
    struct runtime_names *names;
    struct recording *decoder;
    byte_vec out;
};

static struct error *open_describing(struct stage_context *context, void **out)
{
    if (!context->readers)
        return NULL;
    struct describing *stage = *out = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    stage->context = context;
    stage->names = runtime_readers_names(context->readers);
    return recording_of_events(context->header, &stage->decoder);
}

static struct error *use_functions(const struct describing *stage, struct bytes records)
{
    RECORDS_EACH (record, records) {
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        struct sample sample;
        TRY(sample_decode(stage->decoder, record, &sample));
        TRY(runtime_names_use(stage->names, &sample.ip, 1));
        TRY(runtime_names_use(stage->names, sample.callchain, sample.callchain_size));
    }
    return NULL;
}

static struct error *run_describing(void *context, struct batch *batch)
{
    struct describing *stage = context;
    if (batch->is_held)
        return NULL;
    if (batch->begins_file)
        runtime_names_restart(stage->names);
    if (runtime_names_get(stage->names, 0))
        TRY(use_functions(stage, batch_records(batch)));
    TRY(runtime_names_take_records(stage->names, &stage->out));
    if (!stage->out.count)
        return NULL;
    /* The machine must know the functions, or naming would take their frames for garbage. */
    RECORDS_EACH (record, ((struct bytes){stage->out.items, stage->out.count})) {
        struct side_record decoded;
        TRY(side_record_decode(stage->decoder, record, &decoded));
        if (decoded.extension.kind == EXTENSION_RUNTIME_FUNCTION)
            TRY(machine_apply(stage->context->machine, &decoded, 0));
    }
    TRY_ALLOC(VEC_APPEND(&stage->out, batch->records.items, batch->records.count));
    batch_replace_records(batch, &stage->out);
    return NULL;
}

static void free_describing(void *context)
{
    struct describing *stage = context;
    recording_cleanup(&stage->decoder);
    vec_cleanup(&stage->out);
    free(stage);
}

const struct stage_type describe_stage = {open_describing, run_describing, free_describing};
