#include "analysis/memory/shared_line.h"

#include "analysis/profile/profile.h"
#include "base/cursor.h"
#include "machine/source.h"
#include "perfdata/format.h"
#include "session/ranges.h"

#include <inttypes.h>

enum { CPUS_MAX = 1 << 16, STACKS_PER_ROW_MAX = 256 };

static struct error *add_node(struct table *node_of_cpu, uint32_t node, struct cursor *text)
{
    AUTO(vec) range_vec cpus = {0};
    struct error *error = ranges_parse_numbers("a node's CPUs", cursor_string(text), &cpus);
    TRY(error_if_fatal(error)); /* the node may have memory but no CPUs */
    VEC_EACH (range, &cpus)
        for (uint64_t cpu = range->first; cpu <= range->last && cpu < CPUS_MAX; cpu++) {
            if (table_get(node_of_cpu, cpu))
                return NULL; /* damage, and a way to make this slow */
            TRY_ALLOC(table_put(node_of_cpu, cpu, node + UINT64_C(1)));
        }
    return NULL;
}

struct error *line_describer_open(struct line_describer *describer, struct session *session,
                                  struct sharing *sharing)
{
    const struct recording_header *header = recording_header(session_recording(session));
    struct bytes topology = header_feature(header, FEATURE_NUMA_TOPOLOGY);
    struct cursor in = cursor_over(topology.data, topology.size);
    in.swapped = header->storage.swapped;
    describer->sharing = sharing;
    for (uint32_t left = cursor_u32(&in); left && !in.overrun; left--) {
        uint32_t node = cursor_u32(&in);
        cursor_take_array(&in, 2, sizeof(uint64_t)); /* its memory, in all and free */
        struct cursor cpus = cursor_slice(&in, cursor_u32(&in));
        TRY(add_node(&describer->node_of_cpu, node, &cpus));
    }
    return resolver_new(session_machine(session), &describer->resolver);
}

void line_describer_cleanup(struct line_describer *describer)
{
    resolver_cleanup(&describer->resolver);
    table_cleanup(&describer->node_of_cpu);
}

static struct error *locate(struct line_describer *describer, const struct line_sample *sample,
                            enum address_kind kind, const struct location **out)
{
    uint64_t address = kind == ADDRESS_DATA ? sample->address : sample->instruction;
    struct moment moment = {sample->thread->process, sample->time};
    enum privilege privilege = machine_privilege_of(resolver_machine(describer->resolver), address);
    return resolve(describer->resolver, &moment, privilege, kind, address, out);
}

/* Keeps `numbers` sorted and without repeats. */
static bool insert_number(u32_vec *numbers, uint32_t number)
{
    size_t at = 0;
    while (at < numbers->count && numbers->items[at] < number)
        at++;
    if (at < numbers->count && numbers->items[at] == number)
        return true;
    if (!VEC_PUSH(numbers, number))
        return false;
    memmove(numbers->items + at + 1, numbers->items + at,
            (numbers->count - at - 1) * sizeof number);
    numbers->items[at] = number;
    return true;
}

static struct line_thread thread_of(const struct line_sample *sample)
{
    return (struct line_thread){sample->thread->pid, sample->thread->tid, sample->thread->comm};
}

static struct error *start_row(struct line_describer *describer, const struct line_sample *sample,
                               struct line_row *row)
{
    row->thread = thread_of(sample);
    row->code.address = sample->instruction;
    TRY(locate(describer, sample, ADDRESS_CODE, &row->code.location));
    if (!describer->sharing->options.with_source)
        return NULL;
    const struct source_frames *frames = NULL;
    TRY(location_source(row->code.location, &frames));
    /* The outermost frame is the user's own line, not that of an inlined atomic. */
    if (frames->count) {
        row->code.file = frames->items[frames->count - 1].file;
        row->code.line = frames->items[frames->count - 1].line;
    }
    return NULL;
}

static struct error *row_key(struct line_describer *describer, const struct line_sample *sample,
                             uint64_t *key)
{
    unsigned keys = describer->sharing->options.row_keys;
    int32_t who = keys & ROWS_BY_THREAD    ? sample->thread->tid
                  : keys & ROWS_BY_PROCESS ? sample->thread->pid
                                           : 0;
    const struct location *code = NULL;
    if (keys & (ROWS_BY_CODE | ROWS_BY_OBJECT))
        TRY(locate(describer, sample, ADDRESS_CODE, &code));
    uint32_t where = !code ? 0 : keys & ROWS_BY_CODE ? code->id : code->module->id;
    *key = (uint64_t)where << (sizeof who * CHAR_BIT) | (uint32_t)who;
    return NULL;
}

static bool count_stack(struct line_row *row, uint32_t id)
{
    VEC_EACH (stack, &row->stacks)
        if (stack->id == id) {
            stack->samples++;
            return true;
        }
    return row->stacks.count == STACKS_PER_ROW_MAX ||
           VEC_PUSH(&row->stacks, (struct line_stack){.samples = 1, .id = id});
}

static struct error *name_stack(struct line_describer *describer, struct line_stack *stack)
{
    const struct stack_table *table = describer->stacks;
    struct arena *arena = &describer->sharing->names;
    AUTO(vec) string_vec names = {0};
    AUTO(output) struct output text = {0};
    for (uint32_t id = stack->id; id != STACK_EMPTY; id = stack_table_caller(table, id)) {
        struct frame frame = stack_table_frame(table, resolver_machine(describer->resolver), id);
        text.size = 0;
        if (frame.location)
            location_describe(frame.location, &text);
        else
            output_string(&text, "[truncated]");
        const char *name = output_text(&text) ? arena_string(arena, text.data) : NULL;
        TRY_ALLOC(name && VEC_PUSH(&names, name));
    }
    stack->depth = names.count;
    TRY_ALLOC(stack->frames = arena_copy(arena, names.items, names.count * sizeof *names.items));
    return NULL;
}

/*
 * One thread interned the stacks in order of time, so their ids break ties the same way each time.
 */
static int compare_stacks(const void *first, const void *second)
{
    const struct line_stack *a = first, *b = second;
    return COMPARE(b->samples, a->samples) ?: COMPARE(a->id, b->id);
}

static struct error *add_to_row(struct line_describer *describer, const struct line_sample *sample,
                                struct table *row_numbers, struct line_field *field)
{
    uint64_t key = 0;
    TRY(row_key(describer, sample, &key));
    if (!table_get(row_numbers, key)) {
        TRY_ALLOC(VEC_PUSH(&field->rows, (struct line_row){0}) &&
                  table_put(row_numbers, key, field->rows.count));
        TRY(start_row(describer, sample, &VEC_LAST(&field->rows)));
    }
    struct line_row *row = &field->rows.items[table_get(row_numbers, key) - 1];
    access_counts_add(&row->counts, sample->class, sample->weight);
    row->thread.samples++;
    row->thread.writes += sample->writes;
    TRY_ALLOC(sample->stack == STACK_EMPTY || count_stack(row, sample->stack));
    if (sample->cpu < 0)
        return NULL;
    uint64_t node = table_get(&describer->node_of_cpu, (uint64_t)sample->cpu);
    TRY_ALLOC(insert_number(&row->cpus, (uint32_t)sample->cpu) &&
              (!node || insert_number(&row->nodes, (uint32_t)(node - 1))));
    return NULL;
}

static int compare_rows(const void *first, const void *second)
{
    const struct line_row *a = first, *b = second;
    if (a->thread.samples != b->thread.samples)
        return COMPARE(b->thread.samples, a->thread.samples);
    if (a->thread.tid != b->thread.tid)
        return COMPARE(a->thread.tid, b->thread.tid);
    return COMPARE(a->code.address, b->code.address);
}

/* "struct pair.left" tells more than the "long" of a bare pointer to it. */
static bool tells_more(const struct data_name *name, const struct data_name *than)
{
    return name && (!than || (name->member && *name->member && !(than->member && *than->member)));
}

/* One field as it is gathered. */
struct field_work {
    struct table row_numbers;
    const struct line_sample *witness; /* the one whose operand has the best name */
};

/* `is_busiest` lets the field name the line too. */
static struct error *name_field(struct line_describer *describer, const struct line_sample *witness,
                                bool is_busiest, struct line_field *field, struct shared_line *line)
{
    const struct location *data = NULL;
    const struct data_name *name = NULL;
    TRY(locate(describer, witness, ADDRESS_DATA, &data));
    TRY(access_name(data, witness->operand, &name, &field->name_is_inferred));
    field->name_is_inferred &= name != NULL;
    const char *symbol = data->function ? function_name(data->function) : NULL;
    uint64_t depth = name ? name->field_offset : location_offset_in_function(data);
    field->name = name ? name->path : symbol;
    field->type = name ? name->field_type : NULL;
    field->depth = field->type ? depth : 0;
    if (depth)
        TRY_ALLOC(field->name = arena_printf(&describer->sharing->names, "%s+0x%" PRIx64,
                                             field->name, depth));
    AUTO(output) struct output site = {0};
    if (!symbol && module_describe_segment(data->module, &site)) {
        TRY_ALLOC(output_text(&site) &&
                  (symbol = arena_string(&describer->sharing->names, site.data)));
        if (!field->name)
            TRY_ALLOC(field->name = arena_printf(&describer->sharing->names, "%s+0x%" PRIx64,
                                                 symbol, data->offset));
        site.size = 0;
    }
    if (witness->block) {
        TRY(allocation_of_block(describer->resolver, witness->block, &field->allocation));
        field->allocation.offset = witness->address - witness->block->start;
        allocation_describe_site(&field->allocation, &site);
        TRY_ALLOC(output_text(&site) &&
                  (symbol = arena_string(&describer->sharing->names, site.data)));
    }
    if (is_busiest) {
        line->module = data->module;
        line->symbol = symbol ? symbol : data->module->name;
        line->type = name ? name->type : NULL;
    }
    return NULL;
}

struct line_work {
    struct field_work fields[2 * CACHE_LINE_SIZE]; /* as many as the line has */
    uint8_t field_at[2 * CACHE_LINE_SIZE];         /* by offset */
    struct table thread_numbers;
};

static void line_work_cleanup(struct line_work *work)
{
    for (size_t i = 0; i < COUNT_OF(work->fields); i++)
        table_cleanup(&work->fields[i].row_numbers);
    table_cleanup(&work->thread_numbers);
}

static struct error *start_fields(const struct line_sample *samples, size_t count,
                                  unsigned line_size, struct line_work *work,
                                  struct shared_line *line)
{
    bool is_used[COUNT_OF(work->field_at)] = {0};
    for (size_t i = 0; i < count; i++)
        is_used[samples[i].address % line_size] = true;
    for (unsigned offset = 0; offset < line_size; offset++) {
        work->field_at[offset] = (uint8_t)line->fields.count;
        if (is_used[offset])
            TRY_ALLOC(VEC_PUSH(&line->fields, (struct line_field){.offset = offset}));
    }
    return NULL;
}

static struct error *add_sample(struct line_describer *describer, const struct line_sample *sample,
                                struct line_work *work, struct shared_line *line)
{
    uint32_t tid = (uint32_t)sample->thread->tid;
    if (!table_get(&work->thread_numbers, tid))
        TRY_ALLOC(VEC_PUSH(&line->threads, thread_of(sample)) &&
                  table_put(&work->thread_numbers, tid, line->threads.count));
    struct line_thread *thread = &line->threads.items[table_get(&work->thread_numbers, tid) - 1];
    thread->comm = sample->thread->comm; /* a thread names itself after it starts */
    thread->samples++;
    thread->writes += sample->writes;

    unsigned number = work->field_at[sample->address % describer->sharing->line_size];
    struct line_field *field = &line->fields.items[number];
    struct field_work *gathered = &work->fields[number];
    field->size = MAX(field->size, sample->size);
    field->samples++;
    field->writes += sample->writes;
    const struct line_sample *witness = gathered->witness;
    if (!witness || (sample->block && !witness->block) ||
        (!sample->block == !witness->block && tells_more(sample->operand, witness->operand)))
        gathered->witness = sample;
    TRY_ALLOC(insert_number(&field->tids, tid));
    return add_to_row(describer, sample, &gathered->row_numbers, field);
}

static bool have_same_threads(const struct line_field *first, const struct line_field *second)
{
    return first->tids.count == second->tids.count &&
           !memcmp(first->tids.items, second->tids.items, first->tids.count * sizeof(uint32_t));
}

/* Whether two names first differ within a subscript, or are one field of two objects. */
static bool are_elements(const char *first, const char *second)
{
    bool in_subscript = false;
    for (; *first && *first == *second; first++, second++)
        in_subscript = *first == '[' || (in_subscript && *first != ']');
    return in_subscript || (!*first && !*second);
}

/* One piece of advice covers a whole array. Without types, even steps give one away. */
static bool continues_array(const struct padding *last, const struct padding *next)
{
    if (last->between_blocks || next->between_blocks)
        return last->between_blocks && next->between_blocks &&
               last->before->allocation.location == next->before->allocation.location &&
               last->after->allocation.location == next->after->allocation.location;
    if (!last->before->type && !next->before->type && !next->after->type)
        return last->bytes == next->bytes;
    return last->between_elements && next->between_elements &&
           are_elements(last->after->name, next->after->name);
}

/* With their starts a line apart, two fields are parted however their object is aligned. */
static struct error *advise(struct shared_line *line, unsigned line_size)
{
    bool has_writes = false;
    VEC_EACH (field, &line->fields)
        has_writes |= field->writes;
    for (size_t i = 1; i < line->fields.count; i++) {
        const struct line_field *before = &line->fields.items[i - 1];
        const struct line_field *after = &line->fields.items[i];
        bool only_read = has_writes && !before->writes && !after->writes;
        bool is_one_field = after->depth >= after->offset - before->offset;
        bool go_together =
            have_same_threads(before, after) &&
            (before->tids.count == 1 || is_one_field || !before->writes == !after->writes);
        if (only_read || go_together || before->offset + before->size > after->offset)
            continue;
        struct padding padding = {before, after, line_size - (after->offset - before->offset),
                                  before->name && after->name &&
                                      are_elements(before->name, after->name)};
        const struct heap_block *first = before->allocation.block,
                                *second = after->allocation.block;
        padding.between_blocks = first && second && first->start != second->start;
        if (line->paddings.count && continues_array(&VEC_LAST(&line->paddings), &padding))
            VEC_LAST(&line->paddings).between_elements = true;
        else
            TRY_ALLOC(VEC_PUSH(&line->paddings, padding));
    }
    return NULL;
}

static int compare_threads(const void *first, const void *second)
{
    const struct line_thread *a = first, *b = second;
    return COMPARE(a->tid, b->tid);
}

struct error *shared_line_describe(struct line_describer *describer,
                                   const struct line_sample *samples, size_t count,
                                   const struct contention *contention, struct shared_line *line)
{
    unsigned line_size = describer->sharing->line_size;
    AUTO(line_work) struct line_work work = {0};
    line->address = samples[0].address - samples[0].address % line_size;
    line->verdict = contention->verdict;
    line->is_concurrent = contention->is_concurrent;
    TRY(start_fields(samples, count, line_size, &work, line));
    for (size_t i = 0; i < count; i++)
        TRY(add_sample(describer, &samples[i], &work, line));
    VEC_SORT(&line->threads, compare_threads);

    uint64_t most_samples = 0;
    for (size_t i = 0; i < line->fields.count; i++) {
        struct line_field *field = &line->fields.items[i];
        const struct line_sample *witness = work.fields[i].witness ?: samples;
        VEC_SORT(&field->rows, compare_rows);
        VEC_EACH (row, &field->rows) {
            access_counts_merge(&line->counts, &row->counts);
            VEC_SORT(&row->stacks, compare_stacks);
            VEC_EACH (stack, &row->stacks)
                TRY(name_stack(describer, stack));
        }
        TRY(name_field(describer, witness, field->samples > most_samples, field, line));
        most_samples = MAX(most_samples, field->samples);
    }
    return contention->has_false_part ? advise(line, line_size) : NULL;
}

void shared_line_cleanup(struct shared_line *line)
{
    VEC_EACH (field, &line->fields) {
        VEC_EACH (row, &field->rows) {
            vec_cleanup(&row->cpus);
            vec_cleanup(&row->nodes);
            vec_cleanup(&row->stacks);
        }
        vec_cleanup(&field->rows);
        vec_cleanup(&field->tids);
    }
    vec_cleanup(&line->fields);
    vec_cleanup(&line->threads);
    vec_cleanup(&line->paddings);
}
