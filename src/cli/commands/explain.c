/* locus explain: why samples have no name, or how one address got its name. */
#include "analysis/explain/unnamed_search.h"
#include "base/arena.h"
#include "base/clock.h"
#include "cli/input.h"
#include "view/text/explain_text.h"

#include <ctype.h>
#include <errno.h>

struct explain_arguments {
    struct input_options input;
    bool json;
    uint64_t pid;
    const char *time;
};

#define UNNAMED "[unnamed@"
#define NO_PID UINT64_MAX
#define FIELD(name) offsetof(struct explain_arguments, name)

static const struct option_spec explain_specs[] = {
    {0, "json", OPTION_FLAG, FIELD(json), NULL, "print JSON"},
    {'p', "pid", OPTION_NUMBER, FIELD(pid), "PID", "the process that ADDRESS is in"},
    {0, "time", OPTION_STRING, FIELD(time), "SECONDS", "when, as locus script prints times"},
    {0},
};

struct step_log {
    struct arena arena;
    string_vec steps;
    bool is_incomplete;
};

static void step_log_cleanup(struct step_log *log)
{
    arena_cleanup(&log->arena);
    vec_cleanup(&log->steps);
}

static void log_step(void *context, UNUSED enum note_level level, const char *text)
{
    struct step_log *log = context;
    const char *kept = arena_string(&log->arena, text);
    log->is_incomplete |= !kept || !VEC_PUSH(&log->steps, kept);
}

static struct error *parse_time(const char *text, uint64_t *time)
{
    char *end = NULL;
    *time = strtoull(text, &end, 10) * NS_PER_SECOND;
    uint64_t unit = NS_PER_SECOND;
    if (*end == '.')
        for (end++; isdigit((unsigned char)*end); end++)
            *time += (unit /= 10) * (uint64_t)(*end - '0');
    if (*end || !isdigit((unsigned char)*text))
        return error_new(ERROR_USAGE, "--time takes seconds such as 1234.567890, not '%s'", text);
    return NULL;
}

/* Whether `text` is a hexadecimal number and then `ending`. */
static bool parse_hex(const char *text, const char *ending, uint64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoull(text, &end, 16);
    return !errno && isxdigit((unsigned char)*text) && !strcmp(end, ending);
}

/* `text` is cut in two if it names an object. */
static struct error *parse_query(const struct explain_arguments *arguments, char *text,
                                 struct address_query *query, bool *is_function)
{
    *query = (struct address_query){.pid = -1};
    if (arguments->pid != NO_PID)
        query->pid = (int32_t)MIN(arguments->pid, INT32_MAX);
    char *plus = strrchr(text, '+');
    /* script follows a function with an offset, which adds nothing to why it has no name. */
    if (plus && strstr(text, UNNAMED) && plus > strstr(text, UNNAMED) &&
        parse_hex(plus + 1, "", &query->address)) {
        *plus = 0;
        plus = strrchr(text, '+');
    }
    const char *place = plus ? plus + 1 : text;
    *is_function = !strncmp(place, UNNAMED, strlen(UNNAMED));
    if (*is_function ? !parse_hex(place + strlen(UNNAMED), "]", &query->address)
                     : !parse_hex(place, "", &query->address))
        return error_new(ERROR_USAGE,
                         "'%s' is neither a hexadecimal address nor OBJECT+OFFSET nor "
                         "[unnamed@ADDRESS]; name a recording with -i",
                         text);
    if (plus) {
        *plus = 0;
        query->object = text;
    }
    return arguments->time ? parse_time(arguments->time, &query->time) : NULL;
}

/*
 * The search names every frame, and a session tells its steps only once. So it has its own, and if
 * that used up a pipe, it leaves a copy in `*spool`.
 */
static struct error *find_function(struct session_options options,
                                   const struct address_query *query, struct address_context *out,
                                   int *spool)
{
    options.recording.notes = options.naming.notes = NULL;
    AUTO(session) struct session *session = NULL;
    TRY(session_open(&options, &session));
    struct address_context found;
    TRY(unnamed_search(session, query, &found));
    *out = found;
    out->task = (struct task){.moment.time = found.task.moment.time};
    return recording_share_spool(session_recording(session), spool);
}

static struct error *explain_address(struct invocation *invocation)
{
    const struct explain_arguments *arguments = invocation->options;
    struct address_query query;
    bool is_function = false;
    TRY(parse_query(arguments, invocation->argv[0], &query, &is_function));
    TRY(input_require_one(&arguments->input));
    AUTO(step_log) struct step_log log = {0};
    struct notes steps = {log_step, .context = &log};
    struct session_options options = input_session_options(&arguments->input, 0, invocation);
    struct explanation explanation = {0};
    struct address_context *context = &explanation.context;
    AUTO(fd) int spool = -1;
    if (is_function)
        TRY(find_function(options, &query, context, &spool));
    options.recording.use_fd = spool >= 0;
    options.recording.fd = spool;
    options.naming.steps = &steps;
    AUTO(session) struct session *session = NULL;
    TRY(session_open(&options, &session));

    if (is_function)
        TRY(machine_task(session_machine(session), context->pid, context->pid,
                         context->task.moment.time, &context->task));
    else
        TRY(address_search(session, &query, context));
    AUTO(resolver) struct resolver *resolver = NULL;
    TRY(resolver_new(session_machine(session), &resolver));
    TRY(resolve(resolver, &context->task.moment, context->privilege, context->kind,
                context->address, &explanation.location));
    TRY_ALLOC(!log.is_incomplete);
    explanation.steps = log.steps;

    AUTO(output) struct output out = paged_stdout();
    (arguments->json ? explain_address_json : explain_address_text)(&out, &explanation);
    return output_flush(&out);
}

static struct error *run_explain(struct invocation *invocation)
{
    const struct explain_arguments *arguments = invocation->options;
    if (invocation->argc > 1)
        return error_new(ERROR_USAGE, "explain takes one address, not %d", invocation->argc);
    if (invocation->argc)
        return explain_address(invocation);
    if (arguments->pid != NO_PID || arguments->time)
        return error_new(ERROR_USAGE, "--pid and --time go with an address");
    AUTO(session) struct session *session = NULL;
    AUTO(unnamed) struct unnamed unnamed = {0};
    TRY(input_open(&arguments->input, invocation, &session));
    TRY(unnamed_count(session, &unnamed));
    AUTO(output) struct output out = paged_stdout();
    (arguments->json ? explain_summary_json : explain_summary_text)(&out, &unnamed);
    return output_flush(&out);
}

static const struct command explain_command = {
    .name = "explain",
    .summary = "Say why samples have no name, and what to do",
    .usage = "[OPTIONS] [ADDRESS | OBJECT+OFFSET | FUNCTION]",
    .description =
        "With no argument, prints the share of samples that have no name or an unnamed caller, and "
        "of stacks that were "
        "cut short, by object and reason, each with a fix.\n\n"
        "With a hexadecimal address, shows how it is named: the mapping, the offset in the file, "
        "each file that was tried and why it was taken or refused, and the symbol. Without --pid "
        "and --time, it takes the first sample that has the address. FUNCTION is one that a report "
        "shows as [unnamed@0x1130].",
    .examples = "locus explain\n"
                "locus explain --json -i other.data\n"
                "locus explain 0x7f3a12c01130 --pid 4242 --time 8123.25\n"
                "locus explain libfoo.so+0x1130\n"
                "locus explain '[unnamed@0x1130]'",
    .groups = (const struct option_group[]){{"Options", explain_specs},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_size = sizeof(struct explain_arguments),
    .defaults = &(const struct explain_arguments){.pid = NO_PID},
    .run = run_explain,
};
REGISTER_COMMAND(explain_command);
