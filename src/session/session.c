/* Opening a session: the first pass, which builds the machine and cuts the file into chunks. */
#include "session/session_internal.h"

#include "arch/registers.h"
#include "base/clock.h"
#include "base/workers.h"
#include "machine/gaps.h"

#include <sys/stat.h>

enum { LARGE_FILE = 4 << 20, LONG_TIMELINE = 4096, LOOKAHEAD = 6, PREFETCH_MAX = 1024 };

static void count_samples(struct session_totals *totals, struct sample_run run)
{
    totals->first_time =
        totals->samples || totals->has_waits ? MIN(totals->first_time, run.earliest) : run.earliest;
    totals->last_time = MAX(totals->last_time, run.latest);
    totals->samples += run.count;
}

struct error *session_skip(void *context, struct error *why)
{
    struct session *session = context;
    const struct recording_options *options = &session->options.recording;
    if (why->kind != ERROR_FORMAT || options->strict)
        return why;
    if (!atomic_exchange(&session->has_skipped, true))
        note(options->notes, NOTE_WARNING, "%s.\nThat record and any others like it are left out.",
             why->message);
    error_free(why);
    return NULL;
}

static struct error *count_losses(struct session *session, const struct perf_event_header *record)
{
    struct side_record decoded;
    struct error *error = side_record_decode(session->recording, record, &decoded);
    if (error)
        return session_skip(session, error);
    const struct event *event = decoded.origin.event;
    struct losses *losses =
        record->type == PERF_RECORD_LOST ? &session->lost_in_rings : &session->lost_by_events;
    *(event && event_is_dummy(event) ? &losses->side_band : &losses->samples) += decoded.lost;
    /*
     * The kernel reports what a ring has lost, under whichever of its events writes next. Recorders
     * add each event's own count at the end, so the two overlap and the second is the more exact.
     */
    struct losses rings = session->lost_in_rings, events = session->lost_by_events;
    uint64_t all = rings.samples + rings.side_band;
    uint64_t side_band = events.side_band ? events.side_band : rings.side_band;
    session->totals.lost_side_band = side_band;
    session->totals.lost_samples = MAX(events.samples, all - MIN(all, side_band));
    return NULL;
}

struct error *session_take_in(struct session *session, const struct perf_event_header *record,
                              uint64_t time, uint64_t position)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        count_samples(&session->totals,
                      (struct sample_run){.count = 1, .earliest = time, .latest = time});
        return NULL;
    }
    if ((record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES) &&
        !record_is_of_filtered_samples(record))
        TRY(count_losses(session, record));
    /*
     * A wait's sample has the time of its end, and the records that go with waits tell the start.
     */
    uint32_t kind = extension_decode(record).kind;
    if (kind >= EXTENSION_FIRST_OF_WAITS && kind < EXTENSION_SEGMENT) {
        count_samples(&session->totals, (struct sample_run){.earliest = time, .latest = time});
        session->totals.has_waits = true;
    }
    return timeline_push(&session->timeline, record, session->timed ? time : position);
}

/* Has the kernel's symbols load on a thread of their own, if the record describes the kernel. */
static struct error *look_ahead(struct session *session, const struct perf_event_header *record)
{
    if (!record_is_of_kernel(record) || session->worker_count < 2 || session->options.no_fast_paths)
        return NULL;
    struct side_record decoded;
    struct error *error = side_record_decode(session->recording, record, &decoded);
    return error ? session_skip(session, error) : machine_look_ahead(session->machine, &decoded);
}

/* The kernel's symbols take as long to load as a large file to read, so both go at once. */
static bool looks_ahead_at_once(const struct session *session)
{
    return recording_data_end(session->recording) >= LARGE_FILE &&
           !recording_header(session->recording)->storage.pipe_format;
}

static struct error *survey_record(struct session *session, const struct perf_event_header *record,
                                   uint64_t position, struct chunk *chunk)
{
    uint64_t time = record_time(session->recording, record);
    if (time)
        chunk->earliest = MIN(chunk->earliest, time);
    TRY(session_take_in(session, record, time, position));
    return machine_wants(record) && looks_ahead_at_once(session) ? look_ahead(session, record)
                                                                 : NULL;
}

/* Another CPU may have found the runs, so the records between them are not in this one's cache. */
static void prefetch_after_run(const struct block *block, size_t index)
{
    if (index >= block->sample_runs.count)
        return;
    const struct sample_run *run = &block->sample_runs.items[index];
    size_t start = run->offset + run->size;
    size_t end = index + 1 < block->sample_runs.count ? run[1].offset : start;
    for (size_t at = start - start % CACHE_LINE; at <= MIN(end, start + PREFETCH_MAX);
         at += CACHE_LINE)
        prefetch(block->records.data + at);
}

static struct error *survey_block(struct session *session, const struct block *block,
                                  uint64_t *position)
{
    struct chunk chunk = {block->place, block->records.size, *position, .earliest = UINT64_MAX};
    uint64_t samples_before = session->totals.samples;
    /* In the pipe format, any block may add an event. */
    session->timed = header_is_timed(recording_header(session->recording));
    session->timeline.borrows = block_is_lasting(session->recording, block);
    for (size_t done = 0, runs_taken = 0; done < block->records.size;) {
        struct sample_run run = block_sample_run(session->recording, block, done, &runs_taken);
        if (!run.count) {
            const struct perf_event_header *record = (const void *)(block->records.data + done);
            TRY(survey_record(session, record, ++*position, &chunk));
            done += ALIGN_UP((size_t)record->size, 8);
            continue;
        }
        prefetch_after_run(block, runs_taken + LOOKAHEAD);
        count_samples(&session->totals, run);
        session->has_kernel_samples |= run.has_kernel_samples;
        chunk.earliest = MIN(chunk.earliest, run.earliest);
        *position += run.count;
        done += run.size;
    }
    session->timeline.borrows = false;
    chunk.sample_count = session->totals.samples - samples_before;
    TRY_ALLOC(VEC_PUSH(&session->chunks, chunk));
    return NULL;
}

/* It follows survey_block. */
static struct error *note_damage(struct session *session, const struct block *block,
                                 struct damage_watch *watch)
{
    AUTO(vec) byte_vec gap = {0};
    TRY(gap_encode_damage(watch, block->follows_damage, VEC_LAST(&session->chunks).earliest,
                          session->totals.last_time, &gap));
    const struct perf_event_header *record = (const void *)gap.items;
    return gap.count
               ? timeline_push(&session->timeline, record, record_time(session->recording, record))
               : NULL;
}

static struct error *survey(struct session *session)
{
    const struct notes *notes = session->options.recording.notes;
    uint64_t end = recording_data_end(session->recording);
    AUTO(block) struct block block = {0};
    struct damage_watch watch = {0};
    for (uint64_t position = 0;;) {
        TRY((session->options.no_fast_paths ? recording_next_block
                                            : recording_skim_block)(session->recording, &block));
        if (!block.records.size)
            break;
        TRY(survey_block(session, &block, &position));
        TRY(note_damage(session, &block, &watch));
        if (block.place.offset < end)
            note_progress(notes, "Reading", block.place.offset, end);
    }
    note_progress(notes, "Reading", end, end);
    struct chunk *chunks = session->chunks.items;
    for (size_t i = session->chunks.count; i > 1; i--)
        chunks[i - 2].earliest = MIN(chunks[i - 2].earliest, chunks[i - 1].earliest);
    return NULL;
}

static void stamp_machine(struct session *session, uint64_t last_time)
{
    const struct recording_options *source = &session->options.recording;
    struct recording_stamp stamp = {.last_time = MAX(last_time, 1), .owner = geteuid()};
    struct stat status;
    bool is_stdin = !source->use_fd && !strcmp(source->path, "-");
    int failed = source->use_fd || is_stdin ? fstat(is_stdin ? STDIN_FILENO : source->fd, &status)
                                            : stat(source->path, &status);
    if (!failed && S_ISREG(status.st_mode)) {
        stamp.modified = timespec_ns(status.st_mtim);
        stamp.owner = status.st_uid;
    }
    machine_set_stamp(session->machine, &stamp);
}

struct building {
    struct session *session;
    atomic_bool is_built;
};

/* The kernel's names do not depend on the timeline, so another worker fetches them meanwhile. */
static struct error *build_or_preload(void *context, UNUSED unsigned worker, size_t task)
{
    struct building *building = context;
    if (task)
        return preload_kernel_names(building->session, &building->is_built);
    struct error *error = timeline_advance(&building->session->timeline, UINT64_MAX);
    building->is_built = true;
    return error;
}

struct error *session_build_machine(struct session *session, unsigned workers)
{
    if (session->is_stream || session->has_machine)
        return NULL;
    session->has_machine = true;
    workers = session->options.no_fast_paths ? 1 : workers;
    recording_set_workers(session->recording, workers);
    TRY(survey(session));
    session->timed = header_is_timed(recording_header(session->recording));
    uint64_t last_time = session->totals.last_time;
    bool looks_ahead = session->has_kernel_samples && !looks_ahead_at_once(session);
    VEC_EACH (pending, &session->timeline.order) {
        last_time = MAX(last_time, pending->key);
        if (looks_ahead)
            TRY(look_ahead(session, keyed_record(pending)));
    }
    stamp_machine(session, last_time);
    bool is_long = session->timeline.order.count >= LONG_TIMELINE;
    return workers_run(workers, 1 + is_long, build_or_preload, &(struct building){session});
}

struct error *session_open(const struct session_options *options, struct session **out)
{
    AUTO(session) struct session *session = calloc(1, sizeof *session);
    TRY_ALLOC(session);
    session->options = *options;
    session->worker_count = workers_count(options->workers);
    TRY_ALLOC(session->workers = calloc(session->worker_count, sizeof *session->workers));
    if (options->no_fast_paths) {
        session->options.recording.map_window = 0;
        session->options.naming.no_kernel_queries = true;
    }
    TRY(recording_open(&session->options.recording, &session->recording));
    TRY(machine_new(recording_header(session->recording), &session->options.naming,
                    &session->machine));
    session->timeline =
        (struct timeline){session->recording, session->machine, session_skip, session};
    session->is_stream = !recording_can_rewind(session->recording);
    if (!options->builds_machine_later)
        TRY(session_build_machine(session, session->worker_count));
    *out = TAKE(session);
    return NULL;
}

void session_close(struct session *session)
{
    if (!session)
        return;
    for (unsigned i = 0; session->workers && i < session->worker_count; i++)
        worker_free(session->workers[i]);
    free(session->workers);
    queue_cleanup(&session->queue);
    timeline_cleanup(&session->timeline);
    vec_cleanup(&session->chunks);
    machine_free(session->machine);
    recording_cleanup(&session->recording);
    free(session);
}

struct recording *session_recording(const struct session *session)
{
    return session->recording;
}

struct machine *session_machine(const struct session *session)
{
    return session->machine;
}

unsigned session_workers(const struct session *session)
{
    return session->worker_count;
}

bool session_has_fast_paths(const struct session *session)
{
    return !session->options.no_fast_paths;
}

const struct session_totals *session_totals(const struct session *session)
{
    return &session->totals;
}

void session_set_totals(struct session *session, struct session_totals totals)
{
    session->totals = totals;
}

struct error *hit_intern_stack(const struct hit *hit, struct stack_table *table, uint32_t *id)
{
    struct stack stack;
    TRY(hit_checked_stack(hit, STACK_UNWOUND_MAX, &stack));
    return stack_table_intern(table, &stack, id);
}

struct error *hit_data_location(const struct hit *hit, uint64_t address,
                                const struct location **out)
{
    const struct machine *machine = resolver_machine(hit->resolver);
    const struct moment *moment = &hit->task.moment;
    enum privilege privilege = machine_privilege_of(machine, address);
    if (privilege_of(hit->sample.cpumode) == PRIVILEGE_GUEST)
        privilege = PRIVILEGE_GUEST;
    const struct register_file *registers = register_file_of(machine_arch(machine));
    struct thread_stack stack = {.tid = hit->sample.tid};
    if (privilege == PRIVILEGE_USER && registers->count &&
        sample_register(&hit->sample.user_registers, (unsigned)registers->sp, &stack.pointer))
        return resolve_data_of_thread(hit->resolver, moment, stack, address, out);
    return resolve(hit->resolver, moment, privilege, ADDRESS_DATA, address, out);
}

bool session_reads_counters(const struct session *session)
{
    VEC_EACH (event, &recording_header(session->recording)->events)
        if ((*event)->attr.sample_type & PERF_SAMPLE_READ)
            return true;
    return false;
}

struct error *session_visit_step(struct session *session, const struct visitor *visitor,
                                 bool *ended)
{
    *ended = true;
    if (session->is_stream)
        return visit_stream(session, visitor, ended);
    /* A counter's growth can be known only in order. */
    return visitor->order == VISIT_UNORDERED && !session_reads_counters(session)
               ? visit_unordered(session, visitor)
               : visit_in_order(session, visitor);
}

struct error *session_visit(struct session *session, const struct visitor *visitor)
{
    for (bool ended = false; !ended;)
        TRY(session_visit_step(session, visitor, &ended));
    return NULL;
}

struct scan {
    hit_visitor *visit;
    void *context;
};

static struct error *scan_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    const struct scan *scan = context;
    return scan->visit(scan->context, hit);
}

struct error *session_scan(struct session *session, enum hit_fields fields, hit_visitor *visit,
                           void *context)
{
    struct scan scan = {visit, context};
    return session_visit(session, &(struct visitor){fields, .hit = scan_hit, .context = &scan});
}
