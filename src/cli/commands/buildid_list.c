/* locus buildid-list */
#include "base/file.h"
#include "cli/input.h"
#include "object/kernel.h"
#include "rewrite/build_id_cache.h"
#include "rewrite/sampled_modules.h"

#include <elf.h>

struct options {
    struct input_options input;
    bool with_hits, kernel;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_spec list_specs[] = {
    {'H', "with-hits", OPTION_FLAG, FIELD(with_hits), NULL,
     "only objects that have samples, perf maps too"},
    {'k', "kernel", OPTION_FLAG, FIELD(kernel), NULL, "the build id of the running kernel"},
    {0},
};

/* `path` may be NULL. */
static void put_line(const struct build_id *id, const char *path, struct output *out)
{
    char text[BUILD_ID_TEXT_SIZE];
    output_printf(out, "%-*s", path ? 2 * BUILD_ID_RECORDED + 1 : 0, build_id_format(id, text));
    output_printable(out, path ? path : "");
    output_char(out, '\n');
}

static struct error *list_kernel(struct output *out)
{
    struct build_id id = {0};
    if (!running_kernel_build_id(&id))
        return error_new(ERROR_NOT_FOUND,
                         "/sys/kernel/notes gives no build id for the running kernel");
    put_line(&id, NULL, out);
    return NULL;
}

static bool is_elf_file(const char *path)
{
    AUTO(fd) int fd = -1;
    error_free(file_open_regular(path, &fd));
    char magic[SELFMAG];
    return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static struct error *list_elf_file(const char *path, struct output *out)
{
    struct build_id id = {0};
    TRY(build_id_of_file(path, &id));
    put_line(&id, NULL, out);
    return NULL;
}

static struct error *list_recording(const struct options *options, struct invocation *invocation,
                                    struct output *out)
{
    AUTO(session) struct session *session = NULL;
    TRY(input_open_for_modules(&options->input, invocation, &session));
    const struct recording_header *header = recording_header(session_recording(session));
    /* Without a table of them, the build ids are those in the mappings. */
    if (header->build_ids.count && !options->with_hits) {
        VEC_EACH (entry, &header->build_ids)
            put_line(&entry->id, entry->path, out);
        return NULL;
    }
    AUTO(vec) module_vec modules = {0};
    TRY(sampled_modules(session, &modules));
    VEC_EACH (module, &modules)
        if ((*module)->build_id.size || (*module)->kind == MODULE_FILE ||
            ((*module)->kind == MODULE_GENERATED && options->with_hits))
            put_line(&(*module)->build_id, (*module)->path, out);
    return NULL;
}

static struct error *run_buildid_list(struct invocation *invocation)
{
    const struct options *options = invocation->options;
    if (invocation->argc)
        return error_new(ERROR_USAGE, "unexpected \"%s\"; name a file with -i",
                         invocation->argv[0]);
    TRY(input_require_one(&options->input));
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    const char *path = input_path(&options->input, 0);
    if (options->kernel)
        TRY(list_kernel(&out));
    else if (is_elf_file(path))
        TRY(list_elf_file(path, &out));
    else
        TRY(list_recording(options, invocation, &out));
    return output_flush(&out);
}

static const struct command buildid_list_command = {
    .name = "buildid-list",
    .summary = "List the build ids in a recording",
    .usage = "[OPTIONS]",
    .description =
        "Prints the build id and the path of each object that the recording names, with which "
        "its binaries and debug files can be fetched. Given an ELF file, it prints that file's "
        "build id.",
    .examples = "locus buildid-list -i perf.data\nlocus buildid-list -i /bin/sh",
    .groups = (const struct option_group[]){{"Options", list_specs},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_size = sizeof(struct options),
    .run = run_buildid_list,
};
REGISTER_COMMAND(buildid_list_command);
