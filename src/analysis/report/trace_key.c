#include "analysis/report/trace_key.h"

#include "base/intern.h"
#include "base/workers.h"

struct payloads {
    pthread_mutex_t lock;
    struct tracepoints *tracepoints;
    struct interner texts;
    struct output scratch;
};

static void close_payloads(void *state)
{
    struct payloads *payloads = state;
    if (payloads->tracepoints)
        tracepoints_free(payloads->tracepoints);
    interner_cleanup(&payloads->texts);
    output_cleanup(&payloads->scratch);
    free(payloads);
}

static struct error *open_payloads(struct session *session, void **state)
{
    struct payloads *payloads = malloc(sizeof *payloads);
    TRY_ALLOC(*state = payloads);
    *payloads = (struct payloads){.lock = PTHREAD_MUTEX_INITIALIZER};
    return tracepoints_new(recording_header(session_recording(session)), &payloads->tracepoints);
}

static const char *name_kernel_address(void *context, uint64_t address, uint64_t *start)
{
    const struct hit *hit = context;
    const struct location *location = NULL;
    error_free(resolve(hit->resolver, &hit->task.moment, PRIVILEGE_KERNEL, ADDRESS_CODE, address,
                       &location));
    if (!location || !location->function)
        return NULL;
    *start = address - (location->address - location->function->start);
    return function_name(location->function);
}

struct error *hit_payload_text(const struct hit *hit, struct tracepoints *tracepoints,
                               struct output *out)
{
    return tracepoints_text(tracepoints, &hit->sample, name_kernel_address, (void *)hit, out);
}

static struct error *payload_of(void *state, const struct key_input *input, uint64_t *out)
{
    struct payloads *payloads = state;
    HOLD(&payloads->lock);
    payloads->scratch.size = 0;
    TRY(hit_payload_text(input->hit, payloads->tracepoints, &payloads->scratch));
    const char *text = output_text(&payloads->scratch);
    TRY_ALLOC(text && (text = intern(&payloads->texts, *text ? text : "N/A")));
    *out = (uintptr_t)text;
    return NULL;
}

static struct error *describe_payload(UNUSED void *state, uint64_t value, struct output *out)
{
    output_string(out, (const char *)(uintptr_t)value);
    return NULL;
}

const struct sample_key *trace_key_find(const char *name)
{
    static const struct sample_key KEYS[] = {
        {"trace", "Trace output", false, open_payloads, close_payloads, payload_of,
         describe_payload},
        {0},
    };
    return sample_key_in(KEYS, name);
}
