/* locus version */
#include "cli/command.h"

#include <errno.h>

/* The version of perf whose flags and output we follow. */
#define PERF_VERSION "6.1"

static struct error *run_version(UNUSED struct invocation *invocation)
{
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    /* Tools that run perf parse this line to choose their flags. */
    if (!strcmp(program_invocation_short_name, "perf"))
        output_string(&out, "perf version " PERF_VERSION " (locus " LOCUS_VERSION ")\n");
    else
        output_string(&out, "locus version " LOCUS_VERSION "\n");
    return output_flush(&out);
}

static const struct command version_command = {
    .name = "version",
    .summary = "Print the version",
    .usage = "",
    .description = "Called through a link named perf, it starts with the version of perf that "
                   "locus follows, for the tools that check it.",
    .examples = "locus version",
    .run = run_version,
};
REGISTER_COMMAND(version_command);
