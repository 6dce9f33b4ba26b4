/*
 * pprof's gzipped protocol buffer. Messages that follow each other are merged by their reader, so
 * each item is packed as a profile of its own, and none has to be kept.
 */
#include "analysis/heap/heap_events.h"
#include "analysis/profile/timing.h"
#include "analysis/profile/tuples.h"
#include "view/export/export.h"
#include "view/export/gzip.h"
#include "view/export/pprof.pb-c.h"
#include "view/export/pprof_chain.h"

#include <errno.h>
#include <stdio.h>

enum {
    VALUES_PER_EVENT = 2, /* samples, and period */
    NUMBER_TEXT_SIZE = 16,
    LONGEST_VARINT = 10,
    FIELD_ROOM = 64, /* more than a packed Label with its heading, or a Sample's own headings */
};

struct module_facts {
    uint64_t lowest, highest;
    bool has_lines;
};

struct writer {
    const struct profile *profile;
    const struct export_options *options;
    struct output packed; /* a failure of any allocation is noted here */
    struct interner strings;
    struct output text;
    struct table function_ids; /* by function and file */
    struct arena labels_arena;
    VEC(ProtobufCBinaryData) labels; /* of the current thread */
    u32_vec first_value;             /* of each event, plus 1 */
    VEC(int64_t) values;
    struct pprof_chain chain;
};

static void writer_cleanup(struct writer *writer)
{
    output_cleanup(&writer->packed);
    interner_cleanup(&writer->strings);
    output_cleanup(&writer->text);
    table_cleanup(&writer->function_ids);
    arena_cleanup(&writer->labels_arena);
    vec_cleanup(&writer->labels);
    vec_cleanup(&writer->first_value);
    vec_cleanup(&writer->values);
    pprof_chain_cleanup(&writer->chain);
}

/* Takes what is in `writer->text`. */
static int64_t scratch_id(struct writer *writer)
{
    const char *text = output_text(&writer->text);
    const char *interned = text ? intern(&writer->strings, text) : NULL;
    writer->text.size = 0;
    if (!interned)
        writer->packed.failure = ENOMEM;
    return interned ? interned_id(interned) : 0;
}

/* The format's strings must be UTF-8. */
static int64_t string_id(struct writer *writer, const char *text)
{
    output_printable(&writer->text, text ? text : "");
    return scratch_id(writer);
}

static void pack_within(struct writer *writer, const Pprof__Profile *part, size_t room)
{
    char *at = output_reserve(&writer->packed, room);
    if (at)
        writer->packed.size += pprof__profile__pack(part, (uint8_t *)at);
}

static void pack(struct writer *writer, const Pprof__Profile *part)
{
    pack_within(writer, part, pprof__profile__get_packed_size(part));
}

#define PART(...)                                                                                  \
    (&(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__})
#define PART_WITH(list, item) PART(.n_##list = 1, .list = (__typeof__(item)[]){item})

/* The first event has the names that Go's own profiles have, which servers look for. */
static void write_value_types(struct writer *writer, const struct profile_event *event,
                              bool is_first)
{
    const char *name = event->event->name;
    bool is_time = event_counts_time(event->event);
    bool is_cpu_time = is_time && event->event->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
    Pprof__ValueType samples = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType period = PPROF__VALUE_TYPE__INIT;
    static const char *const heap_names[HEAP_EVENTS][VALUES_PER_EVENT] = {
        {"alloc_objects", "alloc_space"},
        {"inuse_objects", "inuse_space"},
        {"peak_objects", "peak_space"}};
    enum heap_event heap = heap_event_of(event->event);
    if (heap != HEAP_NONE) {
        samples.name = string_id(writer, heap_names[heap][0]);
        period.name = string_id(writer, heap_names[heap][1]);
    } else {
        output_printable(&writer->text, is_first ? "" : name);
        samples.name = string_id(writer, is_first ? "samples" : "_samples");
        period.name = string_id(writer, is_first && is_cpu_time ? "cpu" : name);
    }
    samples.unit = string_id(writer, "count");
    period.unit = string_id(writer, heap != HEAP_NONE ? "bytes"
                                    : is_time         ? "nanoseconds"
                                                      : "count");
    pack(writer, PART_WITH(value_types, &samples));
    pack(writer, PART_WITH(value_types, &period));
    if (is_first)
        pack(writer, PART(.period_type = &period, .default_value_type = period.name,
                          .period = (int64_t)(event->total.period / MAX(event->total.samples, 1))));
}

static struct error *write_events(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    TRY_ALLOC(VEC_RESIZE(&writer->first_value, profile->events.count));
    for (uint32_t i = 0; i < profile->events.count; i++) {
        if (!export_takes_event(profile, writer->options, i))
            continue;
        write_value_types(writer, &profile->events.items[i], !writer->values.count);
        writer->first_value.items[i] = (uint32_t)writer->values.count + 1;
        TRY_ALLOC(VEC_RESIZE(&writer->values, writer->values.count + VALUES_PER_EVENT));
    }
    return NULL;
}

static void write_times(struct writer *writer)
{
    uint64_t start = UINT64_MAX;
    uint64_t duration = 0;
    VEC_EACH (session, &writer->profile->sessions) {
        start = MIN(start, session_wall_start(*session));
        duration = MAX(duration, session_duration(*session));
    }
    pack(writer, PART(.start_ns = (int64_t)start, .duration_ns = (int64_t)duration));
}

static struct error *add_label(struct writer *writer, int64_t key, const char *text)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = key;
    label.text = string_id(writer, text);
    uint8_t *packed = arena_alloc(&writer->labels_arena, pprof__label__get_packed_size(&label));
    TRY_ALLOC(packed && VEC_PUSH(&writer->labels, (ProtobufCBinaryData){
                                                      pprof__label__pack(&label, packed), packed}));
    return NULL;
}

/* A --label of the same name takes its place. */
static struct error *add_own_label(struct writer *writer, const char *key, const char *text)
{
    VEC_EACH (label, writer->options->labels)
        if (!strncmp(*label, key, strlen(key)) && (*label)[strlen(key)] == '=')
            return NULL;
    return text && *text ? add_label(writer, string_id(writer, key), text) : NULL;
}

static struct error *label_thread(struct writer *writer, const struct profile_thread *thread)
{
    const struct profile *profile = writer->profile;
    char pid[NUMBER_TEXT_SIZE];
    char tid[NUMBER_TEXT_SIZE];
    snprintf(pid, sizeof pid, "%d", thread->pid);
    snprintf(tid, sizeof tid, "%d", thread->tid);
    writer->labels.count = 0;
    TRY(add_own_label(writer, "comm", thread->comm));
    TRY(add_own_label(writer, "pid", pid));
    TRY(add_own_label(writer, "tid", tid));
    const struct recording *recording =
        session_recording(profile->sessions.items[thread->recording]);
    if (profile->sessions.count > 1)
        TRY(add_own_label(writer, "host", recording_header(recording)->hostname));
    VEC_EACH (label, writer->options->labels) {
        size_t key_length = strcspn(*label, "=");
        AUTO(heap) char *key = strndup(*label, key_length);
        TRY_ALLOC(key);
        TRY(add_label(writer, string_id(writer, key), *label + key_length + 1));
    }
    return NULL;
}

static struct error *write_sample(struct writer *writer, const struct profile_entry *entry,
                                  size_t first_value)
{
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    struct bytes locations;
    TRY_ALLOC(pprof_chain_pack(&writer->chain, writer->profile, entry, &locations));
    sample.locations = (ProtobufCBinaryData){locations.size, (uint8_t *)locations.data};
    int64_t *values = writer->values.items + first_value;
    values[0] = (int64_t)entry->tally.samples;
    values[1] = (int64_t)entry->tally.period;
    sample.n_values = writer->values.count;
    sample.values = writer->values.items;
    sample.n_labels = writer->labels.count;
    sample.labels = writer->labels.items;
    /* Measuring a sample would take as long as packing it. */
    size_t room = sample.locations.len + sample.n_values * LONGEST_VARINT +
                  (sample.n_labels + 1) * FIELD_ROOM;
    pack_within(writer, PART_WITH(samples, &sample), room);
    values[0] = values[1] = 0;
    return NULL;
}

static struct error *write_samples(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    uint32_t labelled = UINT32_MAX;
    VEC_EACH (entry, &profile->entries) {
        const struct profile_context *context = &profile->contexts.items[entry->context];
        uint32_t first_value = writer->first_value.items[context->event];
        if (!first_value)
            continue;
        if (context->thread != labelled)
            TRY(label_thread(writer, &profile->threads.items[context->thread]));
        labelled = context->thread;
        TRY(write_sample(writer, entry, first_value - 1));
    }
    return NULL;
}

/* pprof has the file in the function, so one with lines from two files is two. */
static struct error *find_function(struct writer *writer, const struct profile_frame *frame,
                                   uint64_t *id)
{
    const struct profile_function *ours = frame->function;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.file = string_id(writer, frame->file);
    uint64_t key = pack_pair(ours->id, (uint32_t)function.file);
    *id = table_get(&writer->function_ids, key);
    if (*id)
        return NULL;
    *id = function.id = writer->function_ids.count + 1;
    function.name = string_id(writer, profile_function_name(ours));
    /* pprof shortens a name that is the same as its raw name, taking it for one to demangle. */
    function.raw_name = ours->symbol ? string_id(writer, ours->symbol->raw_name) : 0;
    pack(writer, PART_WITH(functions, &function));
    TRY_ALLOC(table_put(&writer->function_ids, key, *id));
    return NULL;
}

static struct error *write_location(struct writer *writer, uint32_t id)
{
    const struct profile_site *site = &writer->profile->sites.items[id];
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id + 1;
    location.n_lines = site->inlined_count + 1;
    if (site->location) {
        location.mapping = site->frame.function->module->id + 1;
        location.address = site->location->offset;
    }
    AUTO(heap) Pprof__Line *lines = calloc(location.n_lines, sizeof *lines);
    AUTO(vec) VEC(Pprof__Line *) pointers = {0};
    TRY_ALLOC(lines);
    for (uint32_t i = 0; i < location.n_lines; i++) {
        pprof__line__init(&lines[i]);
        lines[i].number = site_frame(site, i)->line;
        TRY(find_function(writer, site_frame(site, i), &lines[i].function));
        TRY_ALLOC(VEC_PUSH(&pointers, &lines[i]));
    }
    location.lines = pointers.items;
    pack(writer, PART_WITH(locations, &location));
    return NULL;
}

/* Processes map a file at different places, so each is shown at its own offsets. */
static void write_mapping(struct writer *writer, const struct profile_module *ours,
                          const struct module_facts *facts)
{
    char build_id[BUILD_ID_TEXT_SIZE];
    const struct module *module = ours->module;
    bool has_offsets = module->kind == MODULE_FILE || module->kind == MODULE_VDSO;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = ours->id + 1;
    mapping.start = has_offsets ? 0 : facts->lowest;
    mapping.end = facts->highest + (facts->highest < UINT64_MAX);
    mapping.path = string_id(writer, module->path);
    mapping.build_id = string_id(writer, build_id_format(&module->build_id, build_id));
    mapping.has_functions = true;
    mapping.has_files = mapping.has_lines = mapping.has_inlines = facts->has_lines;
    pack(writer, PART_WITH(mappings, &mapping));
}

/* pprof takes the first mapping for the program: here the busiest file that is not a library. */
static struct error *find_program(const struct profile *profile, uint32_t *program)
{
    AUTO(vec) u64_vec samples = {0};
    TRY_ALLOC(VEC_RESIZE(&samples, profile->modules.count));
    VEC_EACH (entry, &profile->entries) {
        const struct profile_module *at = profile->sites.items[entry->site].frame.function->module;
        if (at->module->kind == MODULE_FILE && !strstr(at->module->name, ".so"))
            samples.items[at->id] += entry->tally.samples;
    }
    for (uint32_t i = 0; i < samples.count; i++)
        if (samples.items[i] > samples.items[*program])
            *program = i;
    return NULL;
}

static struct error *write_places(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO(vec) VEC(struct module_facts) modules = {0};
    TRY_ALLOC(VEC_RESIZE(&modules, profile->modules.count));
    VEC_EACH (facts, &modules)
        facts->lowest = UINT64_MAX;
    for (uint32_t i = 0; i < profile->sites.count; i++) {
        const struct profile_site *site = &profile->sites.items[i];
        TRY(write_location(writer, i));
        if (!site->location)
            continue;
        struct module_facts *facts = &modules.items[site->frame.function->module->id];
        facts->lowest = MIN(facts->lowest, site->location->offset);
        facts->highest = MAX(facts->highest, site->location->offset);
        facts->has_lines |= site->frame.file != NULL;
    }
    uint32_t program = 0;
    TRY(find_program(profile, &program));
    for (size_t i = 0; i < modules.count; i++) {
        size_t id = (program + i) % modules.count;
        write_mapping(writer, profile->modules.items[id], &modules.items[id]);
    }
    return NULL;
}

struct error *export_pprof(const struct profile *profile, const struct export_options *options,
                           struct output *out)
{
    AUTO(writer) struct writer writer = {.profile = profile, .options = options};
    TRY_ALLOC(intern(&writer.strings, ""));
    TRY(write_events(&writer));
    write_times(&writer);
    TRY(write_samples(&writer));
    TRY(write_places(&writer));
    pack(&writer, PART(.n_strings = writer.strings.by_id.count,
                       .strings = (char **)writer.strings.by_id.items));
    return gzip_append(&writer.packed, out);
}
