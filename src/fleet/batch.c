#include "fleet/batch.h"

#include "analysis/heap/heap_events.h"
#include "analysis/profile/frame_set.h"
#include "analysis/profile/timing.h"
#include "base/clock.h"
#include "machine/source.h"

#define HOST_LABEL "host="

/* A row has the samples of one event and command, of at most so long. */
#define ROW_NS (10 * NS_PER_SECOND)

/* These are a row's arrays, in order. The last is empty unless the recording is of a heap. */
enum { SUM_STACK, SUM_SAMPLES, SUM_PERIOD, SUM_BLOCKS, SUM_FIELDS };

struct stack_sum {
    uint64_t fields[SUM_FIELDS];
};

struct encoder {
    struct batch *batch;
    const struct batch_options *options;
    const struct profile *profile;
    const struct profile *blocks; /* For a heap, this has the same entries, which count blocks. */
    const struct session *session;
    const char *host;
    uint64_t segment, lost;
    uint64_t day;
    u64_vec frame_ids; /* These are by site, and 0 until the frame has a row on this day. */
    u64_vec frames;
    VEC(struct stack_sum) sums; /* These are the row's. */
    struct table stack_places;  /* It leads from an id to its index in `sums`, plus 1. */
    struct output frame, text;
};

static void encoder_cleanup(struct encoder *encoder)
{
    vec_cleanup(&encoder->frame_ids);
    vec_cleanup(&encoder->frames);
    vec_cleanup(&encoder->sums);
    table_cleanup(&encoder->stack_places);
    output_cleanup(&encoder->frame);
    output_cleanup(&encoder->text);
}

/* Ids are stored, so every release must hash alike, which a test checks. */
static uint64_t id_of(const struct output *contents)
{
    return hash_bytes(contents->data, contents->size);
}

/* Gives the id of a frame or a stack, and adds its row unless the batch has it for this day. */
static struct error *define(struct encoder *encoder, enum table_kind kind,
                            const struct output *columns, uint64_t *id)
{
    TRY_ALLOC(!columns->failure);
    *id = id_of(columns);
    struct batch *batch = encoder->batch;
    uint64_t key = hash_pair(*id, encoder->day);
    if (table_get(&batch->known, key))
        return NULL;
    TRY_ALLOC(table_put(&batch->known, key, 1));
    row_number(&batch->rows[kind], encoder->day, sizeof(uint16_t));
    row_number(&batch->rows[kind], *id, sizeof *id);
    output_bytes(&batch->rows[kind], columns->data, columns->size);
    return NULL;
}

static struct error *put_inlined(struct output *row, const struct profile_site *site)
{
    const struct source_frames *source = NULL;
    if (site->inlined_count)
        TRY(location_source(site->location, &source));
    output_uleb(row, site->inlined_count);
    for (uint32_t i = 0; i < site->inlined_count; i++)
        row_string(row, source->items[i].function ?: "??");
    return NULL;
}

/* What differs between processes and boots is left out, so that hosts share their frames. */
static struct error *put_frame(struct output *row, const struct profile_site *site)
{
    static const struct module NO_MODULE = {.path = "", .name = ""};
    const struct profile_function *function = site->frame.function;
    const struct function *symbol = function->symbol;
    const struct module *module = function->module ? function->module->module : &NO_MODULE;
    const char *object = module_lasting_name(module);
    bool has_address = !symbol || function->kind == FRAME_USER || function->kind == FRAME_UNNAMED;
    char build_id[BUILD_ID_TEXT_SIZE];
    row_string(row, profile_function_name(function));
    row_string(row, symbol ? symbol->raw_name : "");
    TRY(put_inlined(row, site));
    row_string(row, object);
    row_string(row, module->kind == MODULE_GENERATED ? object : module->path);
    row_string(row, build_id_format(&module->build_id, build_id));
    row_string(row, function->module ? module_kind_text(module->kind) : CUT_KIND);
    row_number(row, symbol ? symbol->source : SOURCE_NONE, 1);
    row_number(row, function->reason, 1);
    row_number(row, function->in_kernel, 1);
    row_number(row, has_address ? function->start : 0, sizeof(uint64_t));
    return NULL;
}

static struct error *define_frame(struct encoder *encoder, uint32_t site, uint64_t *id)
{
    uint64_t *known = VEC_SLOT(&encoder->frame_ids, site);
    TRY_ALLOC(known);
    if (!*known) {
        encoder->frame.size = 0;
        TRY(put_frame(&encoder->frame, &encoder->profile->sites.items[site]));
        TRY(define(encoder, TABLE_FRAMES, &encoder->frame, known));
    }
    *id = *known;
    return NULL;
}

static struct error *define_stack(struct encoder *encoder, const struct profile_entry *entry,
                                  uint64_t *id)
{
    const struct stack_node *nodes = encoder->profile->stacks.items;
    u64_vec *frames = &encoder->frames;
    uint64_t frame = 0;
    frames->count = 0;
    for (uint32_t at = entry->stack; at; at = nodes[at].caller) {
        TRY(define_frame(encoder, nodes[at].site, &frame));
        TRY_ALLOC(VEC_PUSH(frames, frame));
    }
    TRY(define_frame(encoder, entry->site, &frame));
    encoder->text.size = 0;
    row_number(&encoder->text, frame, sizeof frame);
    output_uleb(&encoder->text, frames->count);
    for (size_t i = frames->count; i--;)
        row_number(&encoder->text, frames->items[i], sizeof frame);
    return define(encoder, TABLE_STACKS, &encoder->text, id);
}

/* Entries that differ only in their addresses have one stack. */
static struct error *add_entry(struct encoder *encoder, const struct profile_entry *entry)
{
    uint64_t id = 0;
    TRY(define_stack(encoder, entry, &id));
    uint64_t place = table_get(&encoder->stack_places, id);
    if (!place) {
        place = encoder->sums.count + 1;
        TRY_ALLOC(VEC_PUSH(&encoder->sums, (struct stack_sum){{[SUM_STACK] = id}}) &&
                  table_put(&encoder->stack_places, id, place));
    }
    uint64_t *sum = encoder->sums.items[place - 1].fields;
    sum[SUM_SAMPLES] += entry->tally.samples;
    sum[SUM_PERIOD] += entry->tally.period;
    if (encoder->blocks)
        sum[SUM_BLOCKS] +=
            encoder->blocks->entries.items[entry - encoder->profile->entries.items].tally.samples;
    encoder->batch->samples += entry->tally.samples;
    return NULL;
}

static bool is_host_label(const char *label)
{
    return !strncmp(label, HOST_LABEL, strlen(HOST_LABEL));
}

static void put_labels(struct output *row, const string_vec *labels)
{
    size_t count = 0;
    VEC_EACH (label, labels)
        count += !is_host_label(*label);
    output_uleb(row, count);
    VEC_EACH (label, labels)
        if (!is_host_label(*label))
            row_string(row, *label);
}

static void put_event(struct output *row, const struct profile *profile, uint32_t index)
{
    const struct profile_event *event = &profile->events.items[index];
    const struct perf_event_attr *attr = &event->event->attr;
    row_string(row, event->event->name);
    row_number(row, index, sizeof index);
    row_number(row, attr->type, sizeof attr->type);
    row_number(row, attr->config, sizeof attr->config);
    row_number(row,
               (attr->exclude_user ? EVENT_EXCLUDES_USER : 0) |
                   (attr->exclude_kernel ? EVENT_EXCLUDES_KERNEL : 0) |
                   (event->has_stacks ? EVENT_HAS_STACKS : 0) |
                   (event->has_user_stacks ? EVENT_IS_UNWOUND : 0),
               1);
}

static void put_sums(struct output *row, const struct encoder *encoder)
{
    for (size_t field = 0; field < SUM_FIELDS; field++) {
        size_t count = field == SUM_BLOCKS && !encoder->blocks ? 0 : encoder->sums.count;
        output_uleb(row, count);
        for (size_t i = 0; i < count; i++)
            row_number(row, encoder->sums.items[i].fields[field], sizeof(uint64_t));
    }
}

/* Takes all the entries of one context. */
static struct error *add_row(struct encoder *encoder, const struct profile_entry *entries,
                             size_t count)
{
    const struct profile *profile = encoder->profile;
    const struct profile_context *context = &profile->contexts.items[entries->context];
    const char *comm = profile->threads.items[context->thread].comm;
    uint64_t first = session_totals(encoder->session)->first_time;
    uint64_t elapsed = MIN(MAX(context->time, first) - first, session_duration(encoder->session));
    uint32_t time = (uint32_t)((session_wall_start(encoder->session) + elapsed) / NS_PER_SECOND);
    if (encoder->day != time / SECONDS_PER_DAY)
        encoder->frame_ids.count = 0;
    encoder->day = time / SECONDS_PER_DAY;
    encoder->sums.count = 0;
    table_cleanup(&encoder->stack_places);
    for (size_t i = 0; i < count; i++)
        TRY(add_entry(encoder, &entries[i]));

    /* No function's name is part of this, since a later upload may know more of them. */
    struct output *part = &encoder->text, *row = &encoder->batch->rows[TABLE_SAMPLES];
    part->size = 0;
    row_number(part, context->event, sizeof context->event);
    row_number(part, context->time, sizeof context->time);
    row_string(part, comm);
    TRY_ALLOC(!part->failure);
    row_number(row, encoder->day, sizeof(uint16_t));
    row_number(row, time, sizeof time);
    row_string(row, encoder->host);
    put_labels(row, encoder->options->labels);
    row_string(row, comm);
    put_event(row, profile, context->event);
    row_number(row, encoder->segment, sizeof encoder->segment);
    row_number(row, id_of(part), sizeof(uint64_t));
    row_number(row, encoder->lost, sizeof encoder->lost);
    put_sums(row, encoder);
    encoder->lost = 0;
    return NULL;
}

/* A recording keeps its id when it is renamed, copied, compressed or archived. */
static struct error *identify(struct encoder *encoder)
{
    const struct recording_header *header = recording_header(session_recording(encoder->session));
    const struct session_totals *totals = session_totals(encoder->session);
    encoder->host = header->hostname ?: "";
    VEC_EACH (label, encoder->options->labels)
        if (is_host_label(*label))
            encoder->host = *label + strlen(HOST_LABEL);
    const uint64_t facts[] = {header->wall_clock_ns, totals->first_time, totals->last_time,
                              totals->samples};
    row_string(&encoder->text, encoder->host);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        row_number(&encoder->text, facts[i], sizeof facts[i]);
    VEC_EACH (event, &encoder->profile->events)
        row_number(&encoder->text, event->total.period, sizeof event->total.period);
    TRY_ALLOC(!encoder->text.failure);
    encoder->segment = id_of(&encoder->text);
    return NULL;
}

static struct error *read_profile(struct session *session, struct profile_options options,
                                  struct profile **out)
{
    TRY(profile_new(&options, out));
    TRY(profile_add(*out, &session, 1));
    if (!options.whole_functions)
        TRY(profile_add_sources(*out));
    return profile_order(*out);
}

struct error *batch_add(struct batch *batch, struct session *session,
                        const struct batch_options *options)
{
    bool is_unwound = false, has_heap = false;
    VEC_EACH (event, &recording_header(session_recording(session))->events) {
        is_unwound |= attr_is_unwound(&(*event)->attr);
        has_heap |= event_counts_bytes(*event);
    }
    struct profile_options wanted = {.stacks = true,
                                     .whole_functions = !options->has_inlines || !is_unwound,
                                     .time_quantum = ROW_NS};
    AUTO(profile) struct profile *profile = NULL, *blocks = NULL;
    TRY(read_profile(session, wanted, &profile));
    wanted.counts_blocks = true;
    if (has_heap)
        TRY(read_profile(session, wanted, &blocks));
    if (blocks && blocks->entries.count != profile->entries.count)
        return error_new(ERROR_FORMAT, "%s changed while it was read",
                         recording_name(session_recording(session)));
    AUTO(encoder)
    struct encoder encoder = {batch,  options, profile,
                              blocks, session, .lost = profile->lost_samples};
    TRY(identify(&encoder));
    const struct profile_entry *entries = profile->entries.items;
    for (size_t start = 0, end = 0; start < profile->entries.count; start = end) {
        while (end < profile->entries.count && entries[end].context == entries[start].context)
            end++;
        TRY(add_row(&encoder, entries + start, end - start));
    }
    for (size_t i = 0; i < TABLE_COUNT; i++)
        TRY_ALLOC(!batch->rows[i].failure);
    return NULL;
}

size_t batch_size(const struct batch *batch)
{
    size_t size = 0;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        size += batch->rows[i].size;
    return size;
}

void batch_cleanup(struct batch *batch)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        output_cleanup(&batch->rows[i]);
    table_cleanup(&batch->known);
    *batch = (struct batch){0};
}
