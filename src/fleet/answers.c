#include "fleet/answers.h"

#include "base/clock.h"
#include "fleet/schema.h"
#include "machine/imported.h"
#include "perfdata/writer.h"

#include <errno.h>
#include <sys/mman.h>

enum { EVENTS_MAX = 4096, STACK_BYTES = 8192 };

/* Until the frames are read, a site is an index into `frame_ids` plus 1, or else this. */
enum { NO_FRAME = 0 };

void answers_cleanup(struct answers *answers)
{
    session_cleanup(&answers->session);
    sums_cleanup(&answers->sums);
    vec_cleanup(&answers->stack_ids);
    vec_cleanup(&answers->frame_ids);
    interner_cleanup(&answers->texts);
    arena_cleanup(&answers->arena);
    table_cleanup(&answers->events);
    table_cleanup(&answers->stacks);
    table_cleanup(&answers->frames);
}

static struct error *malformed(const char *what)
{
    return error_new(ERROR_FORMAT, "its answer about %s is not what locus asked for", what);
}

static struct error *read_text(struct answers *answers, struct cursor *in, const char **text)
{
    struct cursor bytes = cursor_slice(in, cursor_uleb(in));
    const char *start = (const char *)bytes.at;
    TRY_ALLOC(*text = intern_text(&answers->texts, start, strnlen(start, cursor_left(&bytes))));
    return NULL;
}

/* Gives the id's index in `ids` plus 1, and adds it if it is new. */
static struct error *meet(struct table *places, u64_vec *ids, uint64_t id, uint32_t *place)
{
    *place = (uint32_t)table_get(places, id);
    if (*place)
        return NULL;
    TRY_ALLOC(VEC_PUSH(ids, id) && table_put(places, id, ids->count));
    *place = (uint32_t)ids->count;
    return NULL;
}

static struct error *read_event(struct answers *answers, struct cursor *in, uint32_t index,
                                struct event **out)
{
    struct event *event = *out = ARENA_NEW(&answers->arena, struct event);
    uint64_t *id = arena_copy(&answers->arena, &(uint64_t){index + 1}, sizeof *id);
    TRY_ALLOC(event && id);
    *event = (struct event){.index = index, .leader = index, .ids = id, .id_count = 1};
    TRY(read_text(answers, in, &event->name));
    struct perf_event_attr *attr = &event->attr;
    attr->size = sizeof *attr;
    attr->type = cursor_u32(in);
    attr->config = cursor_u64(in);
    uint8_t flags = cursor_u8(in);
    attr->exclude_user = !!(flags & EVENT_EXCLUDES_USER);
    attr->exclude_kernel = !!(flags & EVENT_EXCLUDES_KERNEL);
    attr->sample_stack_user = flags & EVENT_IS_UNWOUND ? STACK_BYTES : 0;
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                        PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                        (flags & EVENT_HAS_STACKS ? PERF_SAMPLE_CALLCHAIN : 0);
    attr->sample_id_all = attr->use_clockid = true;
    attr->clockid = CLOCK_REALTIME;
    TRY_ALLOC(table_put(&answers->events, interned_id(event->name), *id));
    return NULL;
}

/* Every view asks a session for its events, name and times, so the server gets one too. */
static struct error *open_session(struct answers *answers, const struct recording_header *header,
                                  struct session_options options)
{
    AUTO(fd) int fd = memfd_create("locus-fleet", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot create a file in memory");
    AUTO(writer) struct writer *writer = NULL;
    TRY(writer_open(&(struct writer_options){fd, options.recording.path}, header, &writer));
    TRY(writer_end_round(writer));
    TRY(writer_finish(writer));
    lseek(fd, 0, SEEK_SET);
    options.recording.use_fd = true;
    options.recording.fd = fd;
    TRY(session_open(&options, &answers->session));
    bool is_whole =
        recording_header(session_recording(answers->session))->events.count == header->events.count;
    return is_whole ? NULL : malformed("events");
}

static void header_events_cleanup(struct recording_header *header)
{
    vec_cleanup(&header->events);
}

struct error *answers_read_events(struct answers *answers, struct bytes rows,
                                  struct session_options options)
{
    struct cursor in = rows_cursor(rows);
    AUTO(header_events) struct recording_header header = {0};
    struct session_totals totals = {.first_time = UINT64_MAX};
    while (cursor_left(&in) && header.events.count < EVENTS_MAX) {
        struct event *event = NULL;
        TRY(read_event(answers, &in, (uint32_t)header.events.count, &event));
        TRY_ALLOC(VEC_PUSH(&header.events, event));
        uint64_t first = cursor_u32(&in) * NS_PER_SECOND, last = cursor_u32(&in) * NS_PER_SECOND;
        totals.first_time = MIN(totals.first_time, first);
        totals.last_time = MAX(totals.last_time, last);
        totals.lost_samples += cursor_u64(&in);
    }
    if (in.overrun || cursor_left(&in))
        return malformed("events");
    if (!header.events.count)
        return error_new(ERROR_NOT_FOUND, "it has no samples of those times and labels");
    header.clock_ns = header.wall_clock_ns = totals.first_time;
    TRY(open_session(answers, &header, options));
    session_set_totals(answers->session, totals);
    return NULL;
}

struct error *answers_read_sums(struct answers *answers, struct bytes rows)
{
    struct cursor in = rows_cursor(rows);
    struct session_totals totals = *session_totals(answers->session);
    uint64_t period = 0;
    while (cursor_left(&in)) {
        struct sum row = {0};
        const char *event = NULL;
        TRY(read_text(answers, &in, &event));
        TRY(read_text(answers, &in, &row.comm));
        row.time = cursor_u64(&in);
        uint64_t stack = cursor_u64(&in);
        row.tally.samples = cursor_u64(&in);
        row.tally.period = cursor_u64(&in);
        /* An event may have had its first upload since the events were read. */
        row.event = (uint32_t)table_get(&answers->events, interned_id(event));
        if (!row.event-- || !row.tally.samples)
            continue;
        if (__builtin_add_overflow(totals.samples, row.tally.samples, &totals.samples) ||
            __builtin_add_overflow(period, row.tally.period, &period) || totals.samples > INT64_MAX)
            return error_new(ERROR_LIMIT, "its sums do not fit in 64 bits; choose less");
        TRY(meet(&answers->stacks, &answers->stack_ids, stack, &row.stack));
        row.stack--;
        TRY_ALLOC(VEC_PUSH(&answers->sums.rows, row));
    }
    session_set_totals(answers->session, totals);
    TRY_ALLOC(VEC_RESIZE(&answers->sums.stacks, answers->stack_ids.count));
    return in.overrun ? malformed("samples") : NULL;
}

struct error *answers_read_stacks(struct answers *answers, struct bytes rows)
{
    struct cursor in = rows_cursor(rows);
    u32_vec *sites = &answers->sums.sites;
    while (cursor_left(&in)) {
        uint64_t place = table_get(&answers->stacks, cursor_u64(&in));
        struct summed_stack stack = {.first = (uint32_t)sites->count};
        TRY(meet(&answers->frames, &answers->frame_ids, cursor_u64(&in), &stack.sampled));
        uint64_t count = cursor_uleb(&in);
        if (!place || count > PROFILE_MAX_FRAMES + 1)
            return malformed("stacks");
        for (; stack.count < count && !in.overrun; stack.count++) {
            uint32_t frame = NO_FRAME;
            TRY(meet(&answers->frames, &answers->frame_ids, cursor_u64(&in), &frame));
            TRY_ALLOC(VEC_PUSH(sites, frame));
        }
        answers->sums.stacks.items[place - 1] = stack;
    }
    return in.overrun ? malformed("stacks") : NULL;
}

static struct error *read_inlined(struct answers *answers, struct cursor *in,
                                  const struct source_frames **out)
{
    uint64_t count = cursor_uleb(in);
    if (count > MIN(cursor_left(in), PROFILE_MAX_FRAMES))
        return malformed("frames");
    /* The last of them is the function itself. */
    struct source_frames *source =
        arena_alloc(&answers->arena, sizeof *source + (count + 1) * sizeof *source->items);
    TRY_ALLOC(*out = source);
    source->count = count ? (uint32_t)count + 1 : 0;
    for (size_t i = 0; i < count; i++)
        TRY(read_text(answers, in, &source->items[i].function));
    return NULL;
}

static struct error *read_module(struct answers *answers, struct cursor *in, struct module *module,
                                 bool *is_cut)
{
    const char *kind = NULL;
    TRY(read_text(answers, in, &module->name));
    TRY(read_text(answers, in, &module->path));
    struct cursor build_id = cursor_slice(in, cursor_uleb(in));
    module->build_id = build_id_from(build_id.at, cursor_left(&build_id));
    TRY(read_text(answers, in, &kind));
    module->kind = module_kind_of_text(kind);
    *is_cut = !strcmp(kind, CUT_KIND);
    return NULL;
}

/* A later release may have more sources and reasons, which does not make its names unfit. */
static struct error *read_frame(struct answers *answers, struct cursor *in, uint64_t place,
                                uint32_t *site)
{
    struct module module = {0};
    struct function function = {.module = &module};
    const struct source_frames *source = NULL;
    bool is_cut = false;
    TRY(read_text(answers, in, &function.raw_name));
    TRY(read_inlined(answers, in, &source));
    TRY(read_module(answers, in, &module, &is_cut));
    uint8_t origin = cursor_u8(in), reason = cursor_u8(in);
    struct location named = {.module = &module, .function = origin ? &function : NULL};
    named.reason = reason < REASON_COUNT ? reason : REASON_NONE;
    named.in_kernel = cursor_u8(in);
    named.offset = cursor_u64(in);
    if (is_cut) {
        bool is_known = named.offset > STACK_COMPLETE && named.offset < STACK_END_COUNT;
        *site = cut_site(is_known ? (enum stack_end)named.offset : STACK_CUT_CORRUPT);
        return NULL;
    }
    function.source = origin < SOURCE_COUNT ? origin : SOURCE_SYMTAB;
    /* Functions are told apart by their addresses, and so are the inlined parts of one. */
    function.start = named.offset ?: hash_bytes(function.raw_name, strlen(function.raw_name)) >> 1;
    named.address = origin ? function.start + (source->count ? place : 0) : named.offset;
    const struct location *location = NULL;
    TRY(machine_import_location(session_machine(answers->session), &named, source, &location));
    *site = location->id;
    return NULL;
}

static struct error *import_missing(struct answers *answers, uint32_t *site)
{
    static const struct source_frames NO_SOURCE;
    static const struct module MODULE = {.path = "[unknown]", .name = "[unknown]"};
    static const struct function FUNCTION = {.source = SOURCE_SYMTAB,
                                             .raw_name = "[missing on the server]"};
    const struct location *location = NULL;
    TRY(machine_import_location(session_machine(answers->session),
                                &(struct location){.module = &MODULE, .function = &FUNCTION},
                                &NO_SOURCE, &location));
    *site = location->id;
    return NULL;
}

/* Replaces each frame's place by its site. Only the outermost frame of several can be a cut. */
static struct error *link_frames(struct answers *answers, const uint32_t *site_of)
{
    uint32_t *sites = answers->sums.sites.items;
    VEC_EACH (site, &answers->sums.sites)
        *site = site_of[*site];
    VEC_EACH (stack, &answers->sums.stacks) {
        answers->missing += stack->sampled == NO_FRAME;
        stack->sampled = site_of[stack->sampled];
        bool is_wrong = stack->sampled >= FIRST_CUT_SITE;
        for (uint32_t i = stack->count > 1; i < stack->count; i++)
            is_wrong |= sites[stack->first + i] >= FIRST_CUT_SITE;
        if (is_wrong)
            return malformed("stacks");
    }
    return NULL;
}

struct error *answers_read_frames(struct answers *answers, struct bytes rows)
{
    struct cursor in = rows_cursor(rows);
    AUTO(vec) u32_vec site_of = {0};
    uint32_t missing = 0;
    TRY(import_missing(answers, &missing));
    TRY_ALLOC(VEC_RESIZE(&site_of, answers->frame_ids.count + 1));
    VEC_EACH (site, &site_of)
        *site = missing;
    while (cursor_left(&in)) {
        uint64_t place = table_get(&answers->frames, cursor_u64(&in));
        if (!place)
            return malformed("frames");
        TRY(read_frame(answers, &in, place, &site_of.items[place]));
    }
    for (size_t i = 1; i < site_of.count; i++)
        answers->missing += site_of.items[i] == missing;
    return in.overrun ? malformed("frames") : link_frames(answers, site_of.items);
}
