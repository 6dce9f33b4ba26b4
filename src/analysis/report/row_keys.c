/* The keys of rows. Each is a tuple of interned texts, made once for each context or site. */
#include "analysis/report/code_keys.h"
#include "analysis/report/row_builder.h"
#include "base/clock.h"
#include "base/pages.h"

#include <inttypes.h>

enum { PID_DIGITS = 7, CPU_DIGITS = 3, NS_PER_US = 1000, KNOWN_PLACE_BIAS = 2, KEY_BATCH = 32 };

static struct error *take_scratch(struct row_builder *builder, const char **text)
{
    const char *written = output_text(&builder->scratch);
    TRY_ALLOC(written && (*text = intern(&builder->rows->texts, written)));
    builder->scratch.size = 0;
    return NULL;
}

static void describe_time(uint64_t time, bool nanoseconds, struct output *out)
{
    uint64_t fraction = time % NS_PER_SECOND;
    output_printf(out, nanoseconds ? "%" PRIu64 ".%09" PRIu64 : "%" PRIu64 ".%06" PRIu64,
                  time / NS_PER_SECOND, nanoseconds ? fraction : fraction / NS_PER_US);
}

/* A process goes by the name of its first thread, or else by the least of its threads' names. */
static struct error *name_processes(const struct profile *profile, struct table *leaders)
{
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        uint64_t key = pack_pair(thread->recording, (uint32_t)thread->pid);
        const struct profile_thread *best = table_get_pointer(leaders, key);
        int order = best ? COMPARE(thread->tid != thread->pid, best->tid != best->pid) : -1;
        if ((order ? order : strcmp(thread->comm, best->comm)) < 0)
            TRY_ALLOC(table_put_pointer(leaders, key, thread));
    }
    return NULL;
}

static struct error *context_text(struct row_builder *builder, const struct table *leaders,
                                  uint32_t id, const struct column *column, const char **text)
{
    const struct profile *profile = builder->rows->profile;
    const struct profile_context *context = &profile->contexts.items[id];
    const struct profile_thread *thread = &profile->threads.items[context->thread];
    struct output *out = &builder->scratch;
    switch (column->kind) {
    case COLUMN_THREAD:
        output_printf(out, "%*d:%s", PID_DIGITS, thread->tid, thread->comm);
        break;
    case COLUMN_PROCESS:
        thread = table_get_pointer(leaders, pack_pair(thread->recording, (uint32_t)thread->pid));
        output_printf(out, "%*d:%s", PID_DIGITS, thread->pid, thread->comm);
        break;
    case COLUMN_CPU:
        output_printf(out, "%.*d", CPU_DIGITS, context->cpu);
        break;
    case COLUMN_TIME:
        describe_time(context->time, builder->rows->options.nanoseconds, out);
        break;
    default:
        *text = column->key ? profile_labels(profile, id)[column->label] : thread->comm;
        return NULL;
    }
    return take_scratch(builder, text);
}

static bool context_is_shown(const struct row_builder *builder,
                             const struct profile_context *context)
{
    const struct zoom *zoom = &builder->rows->options.zoom;
    const struct profile_thread *thread = &builder->rows->profile->threads.items[context->thread];
    return builder->member_of_event.items[context->event] &&
           (!zoom->comm || zoom->comm == thread->comm) &&
           (!zoom->by_thread || zoom->tid == thread->tid);
}

static struct error *key_contexts(struct row_builder *builder, u32_vec *key_of_context)
{
    struct rows *rows = builder->rows;
    const struct layout *layout = rows->options.layout;
    AUTO(table) struct table leaders = {0};
    if (layout_find(layout, COLUMN_PROCESS))
        TRY(name_processes(rows->profile, &leaders));
    TRY_ALLOC(VEC_RESIZE(key_of_context, rows->profile->contexts.count));
    for (uint32_t id = 0; id < rows->profile->contexts.count; id++) {
        if (!context_is_shown(builder, &rows->profile->contexts.items[id]))
            continue;
        uint64_t words[COLUMNS_MAX] = {0};
        for (const struct column *column = layout->columns;
             column < layout->columns + layout->count; column++) {
            const char *text = NULL;
            if (column_is_sum(column) || column_is_of_place(column))
                continue;
            TRY(context_text(builder, &leaders, id, column, &text));
            words[column->slot] = (uintptr_t)text;
        }
        TRY_ALLOC(tuples_intern(&rows->context_keys, words, &key_of_context->items[id]));
        key_of_context->items[id]++;
    }
    return NULL;
}

/* The table outgrows the CPU's cache, so a batch of slots is fetched before any is needed. */
static bool number_batch(struct rows *rows, const struct profile_entry *entries, uint32_t *keys,
                         size_t count)
{
    const struct layout *layout = rows->options.layout;
    struct tuples *numbered = &rows->numbered_keys;
    uint64_t words[KEY_BATCH][1 + SAMPLE_KEYS_MAX];
    uint64_t hashes[KEY_BATCH];
    uint64_t is_shown[SAMPLE_KEYS_MAX] = {0};
    for (unsigned column = 0; column < layout->count; column++)
        if (column_number_format(&layout->columns[column]))
            is_shown[layout->columns[column].number] = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *numbers =
            entries[i].numbers ? entry_numbers(rows->profile, &entries[i]) : NULL;
        words[i][0] = keys[i] - 1;
        for (size_t index = 0; index + 1 < numbered->width; index++)
            words[i][1 + index] = numbers ? numbers[index] & is_shown[index] : 0;
        hashes[i] = tuples_hash(numbered, words[i]);
        table_prefetch(&numbered->ids, hashes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!keys[i])
            continue;
        if (!tuples_intern_hashed(numbered, words[i], hashes[i], &keys[i]))
            return false;
        keys[i]++;
    }
    return true;
}

static struct error *number_entries(void *context)
{
    struct row_builder *builder = context;
    const entry_vec *entries = &builder->rows->profile->entries;
    struct tuples *numbered = &builder->rows->numbered_keys;
    TRY_ALLOC(table_reserve(&numbered->ids, numbered->words.capacity / numbered->width));
    for (size_t i = 0; i < entries->count; i += KEY_BATCH)
        TRY_ALLOC(number_batch(builder->rows, entries->items + i, builder->key_of_entry.items + i,
                               MIN(entries->count - i, KEY_BATCH)));
    table_cleanup(&numbered->ids);
    return NULL;
}

struct error *builder_key_entries(struct row_builder *builder)
{
    struct rows *rows = builder->rows;
    const entry_vec *entries = &rows->profile->entries;
    AUTO(vec) u32_vec key_of_context = {0};
    TRY(key_contexts(builder, &key_of_context));
    TRY_ALLOC(VEC_RESIZE(&builder->key_of_entry, entries->count));
    uint32_t *keys = builder->key_of_entry.items;
    size_t shown = 0;
    for (size_t i = 0; i < entries->count; i++) {
        keys[i] = key_of_context.items[entries->items[i].context];
        shown += keys[i] != 0;
    }
    struct tuples *numbered = &rows->numbered_keys;
    if (rows->options.layout->numbers) {
        numbered->width = 1 + rows->profile->options.number_count;
        TRY_ALLOC(VEC_RESERVE(&numbered->words, shown * numbered->width));
        struct bytes words = {(void *)numbered->words.items,
                              shown * numbered->width * sizeof *numbered->words.items};
        TRY(pages_populate_during(rows->profile->workers, words, (struct bytes){0}, number_entries,
                                  builder));
    }
    TRY_ALLOC(
        VEC_RESIZE(&builder->first_of_context, MAX(numbered->count, rows->context_keys.count)));
    return NULL;
}

static const char *shown_file(const struct row_builder *builder, const struct profile_frame *frame)
{
    return !frame->file || builder->rows->options.whole_source_paths ? frame->file
                                                                     : basename(frame->file);
}

struct error *builder_line_text(struct row_builder *builder, const struct profile_site *site,
                                const struct profile_frame *frame, const char **text)
{
    source_line_describe(site->location, shown_file(builder, frame), frame->line,
                         &builder->scratch);
    return take_scratch(builder, text);
}

static struct error *object_text(struct row_builder *builder, const struct profile_module *module,
                                 const char **text)
{
    const char **known = &builder->object_names.items[module->id];
    if (!*known)
        TRY_ALLOC(*known = intern(&builder->rows->texts, builder->rows->options.whole_paths
                                                             ? module->module->path
                                                             : module->module->name));
    *text = *known;
    return NULL;
}

static struct error *place_text(struct row_builder *builder, const struct profile_site *site,
                                const struct profile_frame *frame, enum column_kind kind,
                                const char **text)
{
    if (kind == COLUMN_OBJECT)
        return object_text(builder, frame->function->module, text);
    const struct function *symbol = site->location->function;
    struct output *out = &builder->scratch;
    switch (kind) {
    case COLUMN_SOURCE_LINE:
        return builder_line_text(builder, site, frame, text);
    case COLUMN_SOURCE_FILE:
        output_string(out, frame->file ? shown_file(builder, frame) : "??");
        break;
    case COLUMN_SYMBOL_SIZE:
        output_printf(out, symbol ? "%" PRIu64 : "unknown", symbol ? symbol->size : 0);
        break;
    default:
        output_string(out, privilege_mark(site->location->in_kernel));
        output_string(out, profile_function_name(site->frame.function));
        if (symbol)
            output_printf(out, "+0x%" PRIx64, location_offset_in_function(site->location));
    }
    return take_scratch(builder, text);
}

static bool function_is_shown(const struct zoom *zoom, const struct profile_function *function)
{
    return function->kind != FRAME_CUT && (!zoom->module || zoom->module == function->module) &&
           !(function->in_kernel ? zoom->hide_kernel : zoom->hide_user) &&
           !(zoom->hide_unnamed && function->kind == FRAME_UNNAMED) &&
           (!zoom->search || strstr(profile_function_name(function), zoom->search));
}

static struct error *make_place(struct row_builder *builder, const struct profile_site *site,
                                const struct profile_frame *frame, uint32_t *place)
{
    struct rows *rows = builder->rows;
    const struct layout *layout = rows->options.layout;
    *place = NO_PLACE;
    if (!function_is_shown(&rows->options.zoom, frame->function))
        return NULL;
    uint64_t words[COLUMNS_MAX];
    words[0] = 0;
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        const char *text = NULL;
        if (column->kind == COLUMN_SYMBOL) {
            words[column->slot] = (uintptr_t)frame->function;
        } else if (column_is_of_place(column)) {
            TRY(place_text(builder, site, frame, column->kind, &text));
            words[column->slot] = (uintptr_t)text;
        }
    }
    bool is_new = builder->rows->places_are_functions && layout_find(layout, COLUMN_SYMBOL);
    TRY_ALLOC((is_new ? tuples_append : tuples_intern)(&rows->place_keys, words, place));
    TRY_ALLOC(*place < builder->first_of_place.count ||
              VEC_PUSH(&builder->first_of_place, (struct first_row){0}));
    return NULL;
}

struct error *builder_find_place(struct row_builder *builder, const struct profile_site *site,
                                 const struct profile_frame *frame, uint32_t *place)
{
    *place = NO_PLACE;
    if (site->filtered_out)
        return NULL;
    if (!builder->rows->places_are_functions)
        return make_place(builder, site, frame, place);
    uint32_t *known = &builder->place_of_function.items[frame->function->id];
    if (!*known) {
        TRY(make_place(builder, site, frame, place));
        *known = *place + KNOWN_PLACE_BIAS;
    }
    *place = *known - KNOWN_PLACE_BIAS;
    return NULL;
}

struct error *builder_site_place(struct row_builder *builder, uint32_t site, uint32_t *place)
{
    uint32_t *known = &builder->place_of_site.items[site];
    if (!*known) {
        const struct profile_site *at = &builder->rows->profile->sites.items[site];
        struct profile_frame frame = site_as_one_frame(at);
        TRY(builder_find_place(builder, at, &frame, place));
        *known = *place + KNOWN_PLACE_BIAS;
    }
    *place = *known - KNOWN_PLACE_BIAS;
    return NULL;
}

struct error *builder_add_row(struct row_builder *builder, uint32_t context_key, uint32_t place,
                              uint32_t *row)
{
    struct rows *rows = builder->rows;
    struct first_row *of_place = &builder->first_of_place.items[place];
    struct first_row *of_context = &builder->first_of_context.items[context_key];
    uint64_t key = pack_pair(context_key, place);
    uint64_t known = of_context->other_key == place ? of_context->row : 0;
    if (!known && of_place->row && of_context->row)
        known = table_get(&builder->later_rows, key);
    *row = (uint32_t)(known ? known - 1 : rows->all.count);
    if (known)
        return NULL;
    if (!of_place->row)
        *of_place = (struct first_row){context_key, *row + 1};
    else if (!of_context->row)
        *of_context = (struct first_row){place, *row + 1};
    else
        TRY_ALLOC(table_put(&builder->later_rows, key, *row + 1));
    struct row added = {context_key, place, UINT32_MAX};
    TRY_ALLOC(VEC_PUSH(&rows->all, added));
    for (size_t i = 0; i < rows->events.count; i++)
        TRY_ALLOC(VEC_PUSH(&rows->sums, (struct row_sums){0}));
    return NULL;
}
