/* locus doctor */
#include "cli/command.h"
#include "events/checkup.h"

enum { TOPIC_WIDTH = 20, VERDICT_WIDTH = 9 };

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

static struct error *run_doctor(struct invocation *invocation)
{
    if (invocation->argc)
        return error_new(ERROR_USAGE, "doctor takes no argument, but got '%s'",
                         invocation->argv[0]);
    AUTO(checkup) struct checkup checkup = {0};
    TRY(checkup_run(&checkup));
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
    .usage = "",
    .description =
        "Tries what a recording needs: opening events for one's own programs, for the kernel and "
        "for the whole system, hardware counters, kernel addresses, locked memory, tracefs, "
        "probes and debug symbols. It changes nothing.\n\n"
        "Each line is ok, limited or blocked, and each limit comes with its fix. The exit status "
        "is 1 if this user can record nothing at all.",
    .examples = "locus doctor\nsudo locus doctor",
    .run = run_doctor,
};
REGISTER_COMMAND(doctor_command);
