/* locus doctor */
#include "analysis/explain/runtime_advice.h"
#include "cli/command.h"
#include "events/checkup.h"
#include "record/runtime_survey.h"

#include <errno.h>

enum { TOPIC_WIDTH = 20, VERDICT_WIDTH = 9 };

struct doctor_options {
    uint64_t pid;
};

static const struct option_spec doctor_specs[] = {
    {'p', "pid", OPTION_NUMBER, offsetof(struct doctor_options, pid), "PID",
     "also say whether this process's language runtime can be read"},
    {0},
};

static void print_finding(struct output *out, const struct finding *finding)
{
    static const char *const verdicts[] = {
        [VERDICT_OK] = "ok", [VERDICT_LIMITED] = "limited", [VERDICT_BLOCKED] = "blocked"};
    output_printf(out, "%-*s%-*s", VERDICT_WIDTH, verdicts[finding->verdict], TOPIC_WIDTH,
                  finding->topic);
    output_printable(out, finding->state);
    output_char(out, '\n');
    if (finding->verdict != VERDICT_OK)
        output_printf(out, "%*sFix: %s\n", VERDICT_WIDTH + TOPIC_WIDTH, "", finding->fix);
}

static struct error *add_notice(struct checkup *checkup, const struct runtime_notice *notice)
{
    AUTO(output) struct output state = {0};
    AUTO(output) struct output fix = {0};
    output_printf(&state, "%s, %s. ", reason_name(notice->reason), notice->detail);
    notice_describe(&state, notice);
    notice_advise(&fix, notice);
    TRY_ALLOC(output_text(&state) && output_text(&fix));
    struct finding finding = {arena_string(&checkup->arena, notice->runtime), VERDICT_LIMITED,
                              arena_string(&checkup->arena, output_text(&state)),
                              arena_string(&checkup->arena, output_text(&fix))};
    TRY_ALLOC(finding.topic && finding.state && finding.fix &&
              VEC_PUSH(&checkup->findings, finding));
    return NULL;
}

static struct error *check_process(struct checkup *checkup, int32_t pid)
{
    AUTO(runtime_survey) struct runtime_survey survey = {0};
    struct error *error = runtime_survey_run(&survey, pid);
    if (error && (error->errno_value == EACCES || error->errno_value == EPERM)) {
        error_free(error);
        return add_notice(checkup,
                          &(struct runtime_notice){pid, REASON_RUNTIME_REFUSED, "the process",
                                                   "its mappings are hidden"});
    }
    TRY(error);
    size_t count = 0;
    const struct runtime_notice *notices = machine_runtime_notices(survey.machine, &count);
    for (size_t i = 0; i < count; i++)
        TRY(add_notice(checkup, &notices[i]));
    const char *state =
        survey.has_reader ? "has a runtime that can be read" : "has no runtime that locus knows";
    if (survey.has_reader || !count)
        TRY_ALLOC(VEC_PUSH(&checkup->findings, (struct finding){"the process", VERDICT_OK, state}));
    return NULL;
}

static struct error *run_doctor(struct invocation *invocation)
{
    if (invocation->argc)
        return error_new(ERROR_USAGE, "doctor takes no argument, but got '%s'",
                         invocation->argv[0]);
    AUTO(checkup) struct checkup checkup = {0};
    TRY(checkup_run(&checkup));
    const struct doctor_options *options = invocation->options;
    if (options->pid)
        TRY(check_process(&checkup, (int32_t)MIN(options->pid, INT32_MAX)));
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    VEC_EACH (finding, &checkup.findings) {
        print_finding(&out, finding);
        if (finding->verdict == VERDICT_BLOCKED)
            invocation->exit_status = EXIT_FAILURE;
    }
    return output_flush(&out);
}

static const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what this machine and user can profile, and how to lift each limit",
    .usage = "[-p PID]",
    .description =
        "Tries what a recording needs: opening events for one's own programs, for the kernel and "
        "for the whole system, hardware counters, kernel addresses, locked memory, tracefs, "
        "probes, the memory of language runtimes and debug symbols. It changes nothing.\n\n"
        "Each line is ok, limited or blocked, and each limit comes with its fix. The exit status "
        "is 1 if this user can record nothing at all.",
    .examples = "locus doctor\nsudo locus doctor\nlocus doctor -p 1234",
    .groups = (const struct option_group[]){{"Options", doctor_specs}, {0}},
    .options_size = sizeof(struct doctor_options),
    .run = run_doctor,
};
REGISTER_COMMAND(doctor_command);
