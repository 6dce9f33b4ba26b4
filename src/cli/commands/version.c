/* locus version */
#include "cli/options.h"
#include "features.gen.h"

#include <errno.h>

/* The version of perf whose flags and output we follow. */
#define PERF_VERSION "7.2"

struct version_options {
    bool build_options;
};

static const struct option_spec version_option_specs[] = {
    {0, "build-options", OPTION_FLAG, offsetof(struct version_options, build_options), NULL,
     "also list the libraries that it was built with"},
    {0},
};

/* In perf's form, which tools search. Meson defines the two lists. */
static void print_libraries(struct output *out, const char *names, const char *state)
{
    const char *name = NULL;
    for (size_t length = 0; (length = next_word(&names, &name));)
        output_printf(out, "%22.*s: [ %-3s ]\n", (int)length, name, state);
}

static struct error *run_version(struct invocation *invocation)
{
    const struct version_options *options = invocation->options;
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    /* Tools that run perf parse this line to choose their flags. */
    if (!strcmp(program_invocation_short_name, "perf"))
        output_string(&out, "perf version " PERF_VERSION " (locus " LOCUS_VERSION ")\n");
    else
        output_string(&out, "locus version " LOCUS_VERSION "\n");
    if (options->build_options) {
        print_libraries(
            &out,
            "aio dwarf dwarf-unwind libelf libtraceevent zlib lzma zstd zydis " LOCUS_BUILT_WITH,
            "on");
        print_libraries(&out, LOCUS_BUILT_WITHOUT, "OFF");
    }
    return output_flush(&out);
}

static const struct command version_command = {
    .name = "version",
    .summary = "Print the version",
    .usage = "[--build-options]",
    .description = "Called through a link named perf, it starts with the version of perf that "
                   "locus follows, for the tools that check it.",
    .examples = "locus version\nlocus version --build-options",
    .groups = (const struct option_group[]){{"Options", version_option_specs, 0}, {0}},
    .options_size = sizeof(struct version_options),
    .run = run_version,
};
REGISTER_COMMAND(version_command);
