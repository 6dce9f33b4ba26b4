/* locus buildid-cache: manages the copies of binaries in ~/.debug. */
#include "cli/input.h"
#include "rewrite/build_id_cache.h"

struct cache_options {
    const char *add, *update, *remove, *purge, *missing;
    bool purges_all, lists;
    struct input_options input;
};

#define FIELD(name) offsetof(struct cache_options, name)

static const struct option_spec cache_specs[] = {
    {'a', "add", OPTION_STRING, FIELD(add), "FILES", "copy these files into the cache"},
    {'u', "update", OPTION_STRING, FIELD(update), "FILES", "the same as --add"},
    {'r', "remove", OPTION_STRING, FIELD(remove), "FILES",
     "remove the copies of these very builds"},
    {'p', "purge", OPTION_STRING, FIELD(purge), "FILES", "remove every build of these paths"},
    {'P', "purge-all", OPTION_FLAG, FIELD(purges_all), NULL, "remove every copy"},
    {'l', "list", OPTION_FLAG, FIELD(lists), NULL, "list the build id and path of each copy"},
    {'M', "missing", OPTION_STRING, FIELD(missing), "RECORDING",
     "list the build ids of RECORDING that the cache lacks"},
    {'f', "force", OPTION_FLAG, FIELD(input.force), NULL, "read another user's recording"},
    {'v', "verbose", OPTION_COUNT, FIELD(input.verbose), NULL, "say more"},
    {0},
};

typedef struct error *file_action(const char *cache, const char *path);

static struct error *for_each_file(const char *cache, const char *list, file_action *act)
{
    AUTO(heap) char *copy = strdup(list ?: "");
    TRY_ALLOC(copy);
    char *rest = NULL;
    for (char *path = strtok_r(copy, ",", &rest); path; path = strtok_r(NULL, ",", &rest))
        TRY(act(cache, path));
    return NULL;
}

/* A NULL `build_id` or `path` matches any. */
static struct error *remove_matches(const char *cache, const char *build_id, const char *path,
                                    size_t *count)
{
    AUTO(arena) struct arena arena = {0};
    AUTO(vec) cached_file_vec files = {0};
    TRY(build_id_cache_list(cache, &arena, &files));
    VEC_EACH (file, &files) {
        if ((build_id && strcmp(file->build_id, build_id) != 0) ||
            (path && strcmp(file->path, path) != 0))
            continue;
        TRY(build_id_cache_remove(file));
        ++*count;
    }
    return NULL;
}

static struct error *remove_build(const char *cache, const char *path)
{
    struct build_id id = {0};
    TRY(build_id_of_file(path, &id));
    id.size = MIN(id.size, BUILD_ID_RECORDED);
    char text[BUILD_ID_TEXT_SIZE];
    size_t count = 0;
    TRY(remove_matches(cache, build_id_format(&id, text), NULL, &count));
    return count ? NULL : error_new(ERROR_NOT_FOUND, "this build of %s is not in %s", path, cache);
}

static struct error *purge_path(const char *cache, const char *path)
{
    char real[PATH_MAX];
    size_t count = 0;
    TRY(remove_matches(cache, NULL, realpath(path, real) ?: path, &count));
    return count ? NULL : error_new(ERROR_NOT_FOUND, "%s is not in %s", path, cache);
}

static void put_line(const char *build_id, const char *path, struct output *out)
{
    output_printf(out, "%s ", build_id);
    output_printable(out, path);
    output_char(out, '\n');
}

static struct error *list_missing(const struct recording_options *source,
                                  const cached_file_vec *files, struct output *out)
{
    AUTO(recording) struct recording *recording = NULL;
    TRY(recording_open(source, &recording));
    TRY(recording_read_whole_header(recording));
    VEC_EACH (entry, &recording_header(recording)->build_ids) {
        char text[BUILD_ID_TEXT_SIZE];
        build_id_format(&entry->id, text);
        bool is_cached = false;
        VEC_EACH (file, files)
            is_cached |= !strcmp(file->build_id, text);
        if (!is_cached)
            put_line(text, entry->path, out);
    }
    return NULL;
}

static struct error *run(struct invocation *invocation)
{
    const struct cache_options *options = invocation->options;
    if (invocation->argc ||
        !(options->add || options->update || options->remove || options->purge ||
          options->missing || options->purges_all || options->lists))
        return error_new(ERROR_USAGE, "give one of --add, --remove, --purge, --list and --missing");
    struct session_options defaults = input_session_options(&options->input, 0, invocation);
    const char *cache = defaults.naming.build_id_cache;
    if (!cache)
        return error_new(ERROR_USAGE, "there is no cache; set $HOME or give --buildid-dir");
    TRY(for_each_file(cache, options->remove, remove_build));
    TRY(for_each_file(cache, options->purge, purge_path));
    if (options->purges_all)
        TRY(remove_matches(cache, NULL, NULL, &(size_t){0}));
    TRY(for_each_file(cache, options->add, build_id_cache_add));
    TRY(for_each_file(cache, options->update, build_id_cache_add));

    AUTO(arena) struct arena arena = {0};
    AUTO(vec) cached_file_vec files = {0};
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    TRY(build_id_cache_list(cache, &arena, &files));
    for (size_t i = 0; options->lists && i < files.count; i++)
        put_line(files.items[i].build_id, files.items[i].path, &out);
    defaults.recording.path = options->missing;
    if (options->missing)
        TRY(list_missing(&defaults.recording, &files, &out));
    return output_flush(&out);
}

static const struct command buildid_cache_command = {
    .name = "buildid-cache",
    .summary = "Keep copies of binaries for later reports",
    .usage = "[OPTIONS]",
    .description =
        "A recording by locus holds its names, but source lines and disassembly need the very "
        "build that ran. This keeps copies in ~/.debug, where locus and perf both look. FILES is a "
        "comma-separated list.",
    .examples = "locus buildid-cache --add ./app,./libapp.so\nlocus buildid-cache --list",
    .groups = (const struct option_group[]){{"Options", cache_specs}, {0}},
    .options_size = sizeof(struct cache_options),
    .run = run,
};
REGISTER_COMMAND(buildid_cache_command);
