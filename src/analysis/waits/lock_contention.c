#include "analysis/waits/lock_contention.h"

#include "analysis/profile/sample_key.h"
#include "analysis/profile/tuples.h"
#include "analysis/waits/causes.h"
#include "perfdata/tracepoints/tracepoint_fields.h"
#include "session/filter.h"

#include <inttypes.h>

const char *const lock_measure_names[] = {"contended", "wait_total", "wait_max",
                                          "wait_min",  "avg_wait",   NULL};

enum { ROW_KEY_WORDS = 2, FRAMES_MAX = 64 };

struct lock_tracepoint {
    const struct event *event;
    const struct tep_format_field *address, *flags;
};

struct waiter {
    uint64_t since;
    uint32_t row;
};

struct finder {
    const struct lock_options *options;
    struct lock_contention *out;
    struct tracepoints *tracepoints;
    struct filter *filter;
    struct lock_tracepoint begin, end;
    struct tuples row_keys;
    VEC(struct waiter) waiters;
    struct table open; /* It leads from a thread and a lock to 1 + an index of the waiters. */
    u32_vec free_waiters;
    byte_vec is_locking; /* For each location, it has 1 for no and 2 for yes. */
    struct output text;
};

static void finder_cleanup(struct finder *finder)
{
    tracepoints_cleanup(&finder->tracepoints);
    filter_free(finder->filter);
    tuples_cleanup(&finder->row_keys);
    vec_cleanup(&finder->waiters);
    table_cleanup(&finder->open);
    vec_cleanup(&finder->free_waiters);
    vec_cleanup(&finder->is_locking);
    output_cleanup(&finder->text);
}

static struct error *find_tracepoint(struct finder *finder, const struct recording *recording,
                                     const char *name, struct lock_tracepoint *out)
{
    VEC_EACH (event, &recording_header(recording)->events) {
        struct tep_event *format = NULL;
        TRY(tracepoints_format(finder->tracepoints, *event, &format));
        if (format && !strcmp(format->system, "lock") && !strcmp(format->name, name))
            *out = (struct lock_tracepoint){*event, tep_find_field(format, "lock_addr"),
                                            tep_find_field(format, "flags")};
    }
    return out->address
               ? NULL
               : error_new(ERROR_NOT_FOUND, "%s has no lock:%s.\nRecord with `locus lock record`",
                           recording_name(recording), name);
}

static const char *type_of(uint64_t flags)
{
    enum { SPIN = 1, READ = 2, WRITE = 4, RT = 8, PERCPU = 16, MUTEX = 32 };
    static const char *const names[] = {[0] = "semaphore",
                                        [SPIN] = "spinlock",
                                        [SPIN | READ] = "rwlock:R",
                                        [SPIN | WRITE] = "rwlock:W",
                                        [READ] = "rwsem:R",
                                        [WRITE] = "rwsem:W",
                                        [RT] = "rt-mutex",
                                        [RT | READ] = "rwlock-rt:R",
                                        [RT | WRITE] = "rwlock-rt:W",
                                        [PERCPU | READ] = "pcpu-sem:R",
                                        [PERCPU | WRITE] = "pcpu-sem:W",
                                        [MUTEX] = "mutex",
                                        [MUTEX | SPIN] = "mutex"};
    return flags < COUNT_OF(names) && names[flags] ? names[flags] : "unknown";
}

/* An item also stands for the names that go on after it with a colon, as "rwsem" does. */
static bool is_listed(const char *list, const char *name)
{
    for (size_t length = 0; *list; list += length + (list[length] != 0)) {
        length = strcspn(list, ",");
        if (length && !strncmp(list, name, length) && strchr(":", name[length]))
            return true;
    }
    return false;
}

static bool lists_address(const char *list, uint64_t address)
{
    for (char *end = NULL; list; list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL)
        if (strtoull(list, &end, 16) == address && end > list && strchr(",", *end))
            return true;
    return false;
}

static struct error *take_text(struct finder *finder, const char **out)
{
    const char *text = output_text(&finder->text);
    TRY_ALLOC(text && (*out = intern(&finder->out->names, text)));
    finder->text.size = 0;
    return NULL;
}

static struct error *name_frame(struct finder *finder, const struct location *location,
                                const char **out)
{
    location_describe(location, &finder->text);
    if (location->function)
        output_printf(&finder->text, "+%#" PRIx64, location->address - location->function->start);
    return take_text(finder, out);
}

/* Leaves in `stack` the frames from the first that is not part of taking the lock. */
static struct error *skip_locking(struct finder *finder, struct stack *stack)
{
    for (; stack->count; stack->frames++, stack->count--) {
        const struct location *location = stack->frames->location;
        uint8_t *verdict = VEC_SLOT(&finder->is_locking, location->id);
        TRY_ALLOC(verdict);
        if (!*verdict)
            *verdict = 1 + (location->function &&
                            kernel_function_takes_locks(function_name(location->function)));
        if (*verdict == 1)
            break;
    }
    return NULL;
}

static bool has_listed_caller(const char *list, const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct function *function = stack->frames[i].location->function;
        if (function && is_listed(list, function_name(function)))
            return true;
    }
    return false;
}

static struct error *add_row(struct finder *finder, struct lock_row row, const struct stack *stack)
{
    row.caller_count = (uint32_t)MIN(stack->count, finder->options->max_stack);
    const char **callers =
        arena_array(&finder->out->names.arena, row.caller_count + 1, sizeof *callers);
    TRY_ALLOC(row.callers = callers);
    for (uint32_t i = 0; i < row.caller_count; i++)
        TRY(name_frame(finder, stack->frames[i].location, &callers[i]));
    if (!row.name && stack->count)
        TRY(name_frame(finder, stack->frames->location, &row.name));
    row.name = row.name ?: "Unknown";
    row.measures[LOCK_SHORTEST] = UINT64_MAX;
    TRY_ALLOC(VEC_PUSH(&finder->out->rows, row));
    return NULL;
}

/* `*index` stays UINT32_MAX if the filters refuse the wait. */
static struct error *find_row(struct finder *finder, const struct hit *hit, uint64_t address,
                              uint32_t *index)
{
    const struct lock_options *options = finder->options;
    struct lock_row row = {
        .type = type_of(tracepoint_field_number(finder->begin.flags, hit->sample.raw))};
    const struct location *lock = NULL;
    if (options->locks || options->grouping == LOCKS_BY_ADDRESS)
        TRY(hit_data_location(hit, address, &lock));
    const char *lock_name = lock && lock->function ? function_name(lock->function) : "";
    struct stack stack = {0};
    if (event_has_stacks(hit->sample.event))
        TRY(hit_stack(hit, FRAMES_MAX, &stack));
    if (!filter_takes(finder->filter, hit) ||
        (options->types && !is_listed(options->types, row.type)) ||
        (options->locks && !is_listed(options->locks, lock_name) &&
         !lists_address(options->locks, address)) ||
        (options->callers && !has_listed_caller(options->callers, &stack)))
        return NULL;
    TRY(skip_locking(finder, &stack));
    uint64_t key[ROW_KEY_WORDS] = {stack.count ? (uintptr_t)stack.frames->location : 0,
                                   (uintptr_t)row.type};
    if (options->grouping != LOCKS_BY_CALLER) {
        bool by_thread = options->grouping == LOCKS_BY_THREAD;
        key[0] = row.id = by_thread ? (uint32_t)hit->sample.tid : address;
        key[1] = 0;
        row.name = by_thread ? hit->task.comm : lock_name;
    }
    TRY_ALLOC(tuples_intern(&finder->row_keys, key, index));
    return *index < finder->out->rows.count ? NULL : add_row(finder, row, &stack);
}

static struct error *begin_wait(struct finder *finder, const struct hit *hit, uint64_t address,
                                uint64_t key)
{
    struct waiter waiter = {hit->sample.time, UINT32_MAX};
    TRY(find_row(finder, hit, address, &waiter.row));
    size_t place = finder->free_waiters.count
                       ? finder->free_waiters.items[--finder->free_waiters.count]
                       : finder->waiters.count;
    struct waiter *slot = VEC_SLOT(&finder->waiters, place);
    TRY_ALLOC(slot && table_put(&finder->open, key, place + 1));
    *slot = waiter;
    return NULL;
}

static struct error *take_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct finder *finder = context;
    const struct sample *sample = &hit->sample;
    bool begins = sample->event == finder->begin.event;
    if (!begins && sample->event != finder->end.event)
        return NULL;
    uint64_t address =
        tracepoint_field_number((begins ? &finder->begin : &finder->end)->address, sample->raw);
    /* Every CPU's idle task has the tid 0. */
    uint64_t key = hash_pair(address, sample->tid ? (uint32_t)sample->tid
                                                  : pack_pair(1, (uint32_t)sample->cpu));
    uint64_t place = table_get(&finder->open, key);
    /* A mutex begins twice: as it spins, and as it goes to sleep. */
    if (begins || !place)
        return begins && !place ? begin_wait(finder, hit, address, key) : NULL;
    table_remove(&finder->open, key);
    TRY_ALLOC(VEC_PUSH(&finder->free_waiters, (uint32_t)place - 1));
    const struct waiter *waiter = &finder->waiters.items[place - 1];
    if (waiter->row == UINT32_MAX)
        return NULL;
    uint64_t *measures = finder->out->rows.items[waiter->row].measures;
    uint64_t length = sample->time - waiter->since;
    measures[LOCK_TOTAL] += length;
    measures[LOCK_LONGEST] = MAX(measures[LOCK_LONGEST], length);
    measures[LOCK_SHORTEST] = MIN(measures[LOCK_SHORTEST], length);
    measures[LOCK_MEAN] = measures[LOCK_TOTAL] / ++measures[LOCK_CONTENDED];
    return NULL;
}

/* A wait's end may be among what was lost, and must not be paired with a later one's. */
static struct error *take_side(void *context, UNUSED const struct perf_event_header *record,
                               const struct side_record *side, UNUSED const struct task *task,
                               UNUSED struct output *out)
{
    struct finder *finder = context;
    if (side->type == PERF_RECORD_LOST) {
        table_cleanup(&finder->open);
        finder->waiters.count = finder->free_waiters.count = 0;
    }
    return NULL;
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct lock_row *a = first, *b = second;
    enum lock_measure order = ((const struct finder *)context)->options->order;
    return COMPARE(b->measures[order], a->measures[order])
               ?: strcmp(a->name, b->name) ?: COMPARE(a->id, b->id) ?: strcmp(a->type, b->type);
}

struct error *lock_contention_find(struct session *session, const struct lock_options *options,
                                   struct lock_contention *out)
{
    const struct recording *recording = session_recording(session);
    AUTO(finder) struct finder finder = {options, out, .row_keys.width = ROW_KEY_WORDS};
    TRY(tracepoints_new(recording_header(recording), &finder.tracepoints));
    TRY(find_tracepoint(&finder, recording, "contention_begin", &finder.begin));
    TRY(find_tracepoint(&finder, recording, "contention_end", &finder.end));
    TRY(filter_new(
        &(struct filter_spec){.pids = options->pids, .tids = options->tids, .cpus = options->cpus},
        session, &finder.filter));
    TRY(session_visit(session, &(struct visitor){HIT_EVERYTHING, VISIT_SERIAL, .hit = take_hit,
                                                 .side = take_side, .context = &finder}));
    size_t kept = 0;
    VEC_EACH (row, &out->rows)
        if (row->measures[LOCK_CONTENDED])
            out->rows.items[kept++] = *row;
    if ((out->rows.count = kept))
        qsort_r(out->rows.items, kept, sizeof *out->rows.items, compare_rows, &finder);
    return NULL;
}

void lock_contention_cleanup(struct lock_contention *contention)
{
    vec_cleanup(&contention->rows);
    interner_cleanup(&contention->names);
}
