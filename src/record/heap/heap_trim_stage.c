#include "record/heap/heap_sample.h"
#include "record/heap/heap_stages.h"

struct trimming {
    struct stage_context *context;
    struct recording *decoder;
    byte_vec spare;
};

static struct error *open_trimming(struct stage_context *context, void **stage)
{
    if (!context->options->heap.interval)
        return NULL;
    struct trimming *trimming = *stage = calloc(1, sizeof *trimming);
    TRY_ALLOC(trimming);
    trimming->context = context;
    TRY(recording_of_events(context->header, &trimming->decoder));
    VEC_EACH (event, &context->header->events)
        if (heap_event_of(*event) == HEAP_ALLOCATED)
            heap_sample_describe(&(*event)->attr);
    return NULL;
}

static struct error *trim_hit(void *stage, struct hit *hit, byte_vec *out)
{
    /* The decoder's events have no names. */
    const struct recording_header *header = ((struct trimming *)stage)->context->header;
    if (heap_event_of(header->events.items[hit->sample.event->index]) == HEAP_ALLOCATED)
        return heap_sample_trim(hit, out);
    TRY_ALLOC(VEC_APPEND(out, hit->sample.record, ALIGN_UP(hit->sample.record->size, 8U)));
    return NULL;
}

static struct error *trim_batch(void *stage, struct batch *batch)
{
    struct trimming *trimming = stage;
    TRY(stage_visit_samples(trimming->context, batch_records(batch),
                            &(struct record_visitor){trimming->decoder, trim_hit, trimming},
                            &trimming->spare));
    batch_replace_records(batch, &trimming->spare);
    return NULL;
}

static void free_trimming(void *stage)
{
    struct trimming *trimming = stage;
    recording_cleanup(&trimming->decoder);
    vec_cleanup(&trimming->spare);
    free(trimming);
}

const struct stage_type heap_trim_stage = {open_trimming, trim_batch, free_trimming};
