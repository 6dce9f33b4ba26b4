/* The public handle on a recording. */
#include "api/common.h"
#include "session/session.h"

struct locus_recording {
    struct settings settings;
    struct session *session;
    struct resolver *resolver;
};
DEFINE_CLEANUP(locus_recording, locus_recording_close)

/* Callers see only the first member. */
struct sample_with_hit {
    struct locus_sample sample;
    const struct hit *hit;
};

struct visit {
    locus_sample_visitor *visitor;
    void *context;
    bool stop;
};

static struct error *open_recording(const char *path, const struct locus_options *options,
                                    struct locus_recording **out)
{
    AUTO(locus_recording) struct locus_recording *recording = calloc(1, sizeof *recording);
    TRY_ALLOC(recording);
    struct settings *settings = &recording->settings;
    TRY(settings_init(settings, options));
    struct session_options session = {
        .recording = {.path = arena_string(&settings->strings, path),
                      .spool = true,
                      .strict = settings->flags & LOCUS_STRICT,
                      .force = settings->flags & LOCUS_ANY_OWNER,
                      .notes = settings->naming.notes},
        .naming = settings->naming,
        .workers = 1,
    };
    TRY_ALLOC(session.recording.path);
    TRY(session_open(&session, &recording->session));
    TRY(resolver_new(session_machine(recording->session), &recording->resolver));
    *out = TAKE(recording);
    return NULL;
}

struct locus_error *locus_recording_open(const char *path, const struct locus_options *options,
                                         struct locus_recording **out)
{
    return public_error(open_recording(path, options, out));
}

static struct error *visit_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct visit *visit = context;
    const struct sample_with_hit shown = {
        .sample = {.time = hit->sample.time,
                   .period = hit->sample.period,
                   .address = hit->sample.ip,
                   .location = public_location(hit->location),
                   .event = hit->sample.event->name,
                   .command = hit->task.comm,
                   .pid = hit->sample.pid,
                   .tid = hit->sample.tid,
                   .cpu = hit->sample.cpu},
        .hit = hit,
    };
    /* One record may hold the hits of a whole group, which the replay does not stop between. */
    if (!visit->stop)
        visit->stop = visit->visitor(visit->context, &shown.sample);
    return NULL;
}

struct locus_error *locus_recording_each_sample(struct locus_recording *recording,
                                                locus_sample_visitor *visit, void *context)
{
    struct visit state = {visit, context, false};
    AUTO(output) struct output nothing = {0};
    const struct visitor visitor = {HIT_EVERYTHING,    VISIT_SERIAL,    .hit = visit_hit,
                                    .context = &state, .out = &nothing, .stop = &state.stop};
    return public_error(session_visit(recording->session, &visitor));
}

struct locus_error *locus_sample_frames(const struct locus_sample *sample,
                                        struct locus_frame *frames, size_t capacity, size_t *count)
{
    const struct hit *hit = ((const struct sample_with_hit *)sample)->hit;
    struct stack stack = {0};
    struct error *error = capacity ? hit_stack(hit, MIN(capacity, UINT32_MAX), &stack) : NULL;
    if (error)
        return public_error(error);
    *count = MIN(capacity, stack.count);
    for (size_t i = 0; i < *count; i++)
        frames[i] = (struct locus_frame){stack.frames[i].address,
                                         public_location(stack.frames[i].location)};
    return NULL;
}

struct locus_error *locus_recording_resolve(struct locus_recording *recording, int32_t pid,
                                            uint64_t time, uint64_t address,
                                            enum locus_address_kind kind,
                                            const struct locus_location **out)
{
    struct machine *machine = session_machine(recording->session);
    struct task task;
    struct error *error = machine_task(machine, pid, pid, time, &task);
    if (!error)
        error = resolve_for_caller(recording->resolver, &task.moment,
                                   machine_privilege_of(machine, address), kind, address, out);
    return public_error(error);
}

void locus_recording_close(struct locus_recording *recording)
{
    if (!recording)
        return;
    resolver_cleanup(&recording->resolver);
    session_cleanup(&recording->session);
    settings_cleanup(&recording->settings);
    free(recording);
}
