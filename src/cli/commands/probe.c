/* locus probe: defines, lists and deletes probes, and shows what can be probed. */
#include "cli/input.h"
#include "cli/recording/record_setup.h"
#include "events/system_files.h"
#include "object/elf_files.h"
#include "probe/probe_arguments.h"
#include "probe/probe_description.h"
#include "probe/probe_source.h"
#include "probe/probe_syntax.h"
#include "rewrite/build_id_cache.h"

#include <fnmatch.h>
#include <limits.h>

struct probe_options {
    string_vec additions, deletions, definitions, variables;
    const char *list, *lines, *functions, *filter;
    struct probe_target_options target;
    uint64_t namespace_of, sites_max;
    bool markers, with_globals, no_inlines, no_demangle, force, dry_run, quiet;
    int verbose;
};

#define FIELD(name) offsetof(struct probe_options, name)

static const struct option_spec action_specs[] = {
    {'a', "add", OPTION_STRINGS, FIELD(additions), "PROBE", "define a probe"},
    {'d', "del", OPTION_STRINGS, FIELD(deletions), "[GROUP:]EVENT", "delete the probes that match"},
    {'l', "list", OPTION_STRING, FIELD(list), "[PATTERN]", "list the probes"},
    {'L', "line", OPTION_STRING, FIELD(lines), "LINES",
     "show the source of FUNC[:FROM[-TO]] or FILE[:FROM[-TO]]"},
    {'V', "vars", OPTION_STRINGS, FIELD(variables), "PLACE", "list the variables at a place"},
    {'F', "funcs", OPTION_STRING, FIELD(functions), "[FILTER]", "list the functions"},
    {0, "markers", OPTION_FLAG, FIELD(markers), NULL, "list the SDT markers"},
    {'D', "definition", OPTION_STRINGS, FIELD(definitions), "PROBE",
     "print a probe's definitions, and add nothing"},
    {0},
};

static const struct option_spec setting_specs[] = {
    {'x', "exec", OPTION_STRING, FIELD(target.path), "FILE",
     "probe this program or library, not the kernel"},
    {'k', "vmlinux", OPTION_STRING, FIELD(target.vmlinux), "FILE", "the kernel's vmlinux"},
    {'m', "module", OPTION_STRING, FIELD(target.module), "NAME", "probe this loaded module"},
    {'s', "source", OPTION_STRING, FIELD(target.source_folder), "DIR", "where the source is"},
    {0, "symfs", OPTION_STRING, FIELD(target.search.symfs), "DIR",
     "look for debug files below DIR"},
    {0, "target-ns", OPTION_NUMBER, FIELD(namespace_of), "PID", "find FILE as this process does"},
    {0, "filter", OPTION_STRING, FIELD(filter), "FILTER", "which names -V and -F show"},
    {0, "externs", OPTION_FLAG, FIELD(with_globals), NULL, "with -V, list global variables too"},
    {0, "no-inlines", OPTION_FLAG, FIELD(no_inlines), NULL,
     "leave out a function's inlined copies"},
    {0, "no-demangle", OPTION_FLAG, FIELD(no_demangle), NULL, "with -F, show names as stored"},
    {0, "max-probes", OPTION_NUMBER, FIELD(sites_max), "N",
     "the most sites of a probe (default 128)"},
    {'f', "force", OPTION_FLAG, FIELD(force), NULL, "number an event whose name is in use"},
    {'n', "dry-run", OPTION_FLAG, FIELD(dry_run), NULL, "add and delete nothing"},
    {'q', "quiet", OPTION_FLAG, FIELD(quiet), NULL, "do not say what was done"},
    {'v', "verbose", OPTION_COUNT, FIELD(verbose), NULL, "show each definition as it is added"},
    {0},
};

/* What one run works with. */
struct probing {
    const struct probe_options *options;
    struct probe_target target;
    struct output out, messages; /* as in perf, what was done is said on standard error */
};

static void probing_cleanup(struct probing *probing)
{
    probe_target_cleanup(&probing->target);
    output_cleanup(&probing->out);
    output_cleanup(&probing->messages);
}

/* Like output_printable, but source is indented with tabs. */
static struct error *print_source_text(struct output *out, const char *text)
{
    AUTO(heap) char *copy = strdup(text);
    TRY_ALLOC(copy);
    for (char *rest = copy; rest;) {
        output_printable(out, strsep(&rest, "\t"));
        output_char(out, rest ? '\t' : '\n');
    }
    return NULL;
}

static struct error *show_lines(struct probing *probing)
{
    struct line_range range;
    AUTO(source_listings) struct source_listings listings = {0};
    TRY(line_range_parse(&probing->target.arena, probing->options->lines, &range));
    TRY(source_listings_find(&probing->target, &range, &listings));
    struct output *out = &probing->out;
    *out = paged_stdout();
    VEC_EACH (listing, &listings.list) {
        output_char(out, '<');
        if (listing->function) {
            output_printable(out, listing->function);
            output_char(out, '@');
        }
        output_printable(out, listing->path);
        output_printf(out, ":%u>\n", listing->lines.items->number - listing->origin);
        VEC_EACH (line, &listing->lines) {
            if (line->probeable)
                output_printf(out, "%7u  ", line->number - listing->origin);
            else
                output_printf(out, "%7s  ", "");
            TRY(print_source_text(out, line->text));
        }
        output_char(out, '\n');
    }
    return NULL;
}

static struct error *show_variables_at(struct probing *probing, const struct probe_point *point)
{
    const char *filter = probing->options->filter ? probing->options->filter : "*";
    struct output *out = &probing->out;
    AUTO(vec) listed_variable_vec variables = {0};
    TRY(probe_variables_list(&probing->target, point, probing->options->with_globals, &variables));
    const char *place = probe_target_place_name(&probing->target, point->address);
    TRY_ALLOC(place);
    output_string(out, "\t@<");
    output_printable(out, place);
    output_string(out, ">\n");
    size_t shown = 0;
    VEC_EACH (variable, &variables) {
        if (!name_filter_matches(filter, variable->name))
            continue;
        output_string(out, "\t\t");
        output_printable(out, variable->type);
        output_char(out, '\t');
        output_printable(out, variable->name);
        output_char(out, '\n');
        shown++;
    }
    if (!shown)
        output_string(out, "\t\t(No matched variables)\n");
    return NULL;
}

static struct error *show_variables(struct probing *probing)
{
    probing->out = paged_stdout();
    VEC_EACH (text, &probing->options->variables) {
        struct probe_spec spec;
        TRY(probe_spec_parse(&probing->target.arena, *text, &spec));
        if (spec.argument_count)
            return error_new(ERROR_USAGE, "-V takes a place without arguments");
        TRY(probe_target_need_dwarf(&probing->target, "variables"));
        struct probe_point_options options = {probing->options->no_inlines, true};
        AUTO(probe_points) struct probe_points points = {0};
        TRY(probe_points_find(&probing->target, &spec, &options, &points));
        output_printf(&probing->out, "Available variables at %s\n", *text);
        VEC_EACH (point, &points.list)
            TRY(show_variables_at(probing, point));
    }
    return NULL;
}

static void show_names(struct probing *probing, string_vec *names, const char *filter)
{
    probing->out = paged_stdout();
    VEC_SORT(names, compare_names);
    VEC_EACH (name, names) {
        if (!name_filter_matches(filter, *name) ||
            (name > names->items && !strcmp(*name, name[-1])))
            continue;
        output_printable(&probing->out, *name);
        output_char(&probing->out, '\n');
    }
}

static struct error *show_functions(struct probing *probing)
{
    const struct probe_options *options = probing->options;
    const char *filter = *options->functions ? options->functions
                         : options->filter   ? options->filter
                                             : "!_*";
    TRY(name_filter_check(filter));
    AUTO(vec) string_vec names = {0};
    VEC_EACH (symbol, &probing->target.symbols) {
        AUTO(heap) char *demangled = options->no_demangle ? NULL : demangle(symbol->name, false);
        const char *name =
            demangled ? arena_string(&probing->target.arena, demangled) : symbol->name;
        TRY_ALLOC(name && VEC_PUSH(&names, name));
    }
    show_names(probing, &names, filter);
    return NULL;
}

static struct error *show_markers(struct probing *probing)
{
    if (probing->target.is_kernel)
        return error_new(ERROR_USAGE, "name a program or a library with -x");
    AUTO(vec) sdt_marker_vec markers = {0};
    AUTO(vec) string_vec names = {0};
    TRY(sdt_markers_read(elf_object_main_file(probing->target.finder.object), &markers));
    VEC_EACH (marker, &markers) {
        const char *name =
            arena_printf(&probing->target.arena, "%%sdt_%s:%s", marker->provider, marker->name);
        TRY_ALLOC(name && VEC_PUSH(&names, name));
    }
    show_names(probing, &names, probing->options->filter ? probing->options->filter : "*");
    return NULL;
}

static void print_event_name(struct output *out, const char *group, const char *name)
{
    enum { NAME_COLUMNS = 20 };
    size_t length = strlen(group) + 1 + strlen(name);
    output_printf(out, "  %s:%s", group, name);
    output_repeat(out, ' ', NAME_COLUMNS - MIN(length, NAME_COLUMNS) + 1);
}

static struct error *list_probes(struct probing *probing)
{
    const struct probe_options *options = probing->options;
    AUTO(defined_probes) struct defined_probes probes = {0};
    TRY(defined_probes_read(*options->list ? options->list : "*", &probes));
    AUTO(probe_describer) struct probe_describer describer = {.options = options->target};
    probing->out = paged_stdout();
    VEC_EACH (probe, &probes.list) {
        AUTO(output) struct output description = {0};
        TRY(probe_describe(&describer, probe, &description));
        TRY_ALLOC(output_text(&description));
        print_event_name(&probing->out, probe->group, probe->name);
        output_char(&probing->out, '(');
        output_printable(&probing->out, description.data);
        output_string(&probing->out, ")\n");
    }
    return NULL;
}

static struct error *delete_probes(struct probing *probing, const char *filter, bool must_match)
{
    AUTO(defined_probes) struct defined_probes probes = {0};
    TRY(defined_probes_read(filter, &probes));
    if (!probes.list.count && must_match)
        return error_new(ERROR_NOT_FOUND, "no probe matches '%s'. List them: locus probe -l",
                         filter);
    struct error *refusal = NULL;
    VEC_EACH (probe, &probes.list) {
        if (probe > probes.list.items && defined_probes_share_event(probe, probe - 1))
            continue;
        /* One that is in use does not keep the others. */
        struct error *error = probing->options->dry_run ? NULL : probe_event_remove(probe);
        if (error) {
            error_free(refusal);
            refusal = error;
            continue;
        }
        output_printf(&probing->messages, "%s event: %s:%s\n",
                      probing->options->dry_run ? "Would remove" : "Removed", probe->group,
                      probe->name);
    }
    return refusal;
}

static struct error *make_plan(struct probing *probing, const string_vec *texts,
                               struct probe_plan *plan)
{
    plan->no_inlines = probing->options->no_inlines;
    plan->sites_max = probing->options->sites_max;
    VEC_EACH (text, texts)
        TRY(probe_plan_add(plan, &probing->target, *text));
    return NULL;
}

static void print_definitions(const struct probe_plan *plan, struct output *out)
{
    VEC_EACH (event, &plan->events)
        for (size_t i = 0; i < event->site_count; i++)
            probe_definition_write(event, &event->sites[i], out);
}

static struct error *show_definitions(struct probing *probing)
{
    AUTO(probe_plan) struct probe_plan plan = {0};
    TRY(make_plan(probing, &probing->options->definitions, &plan));
    print_definitions(&plan, &probing->out);
    return NULL;
}

static void print_added(const struct planned_event *event, struct output *out)
{
    print_event_name(out, event->group, event->name);
    output_string(out, "(on ");
    output_printable(out, event->place);
    if (event->path) {
        output_string(out, " in ");
        output_printable(out, event->path);
    }
    output_printf(out, "%s%s)\n", *event->arguments ? " with" : "", event->arguments);
    if (event->site_count == 1)
        return;
    output_printf(out, "    %zu sites: ", event->site_count);
    for (size_t i = 0; i < event->site_count; i++) {
        output_printable(out, event->sites[i].name);
        output_string(out, i + 1 < event->site_count ? ", " : "\n");
    }
}

static struct error *add_probes(struct probing *probing, struct probe_plan *plan)
{
    const struct probe_options *options = probing->options;
    struct output *out = &probing->messages;
    TRY(probe_events_name(plan, options->force, &probing->target.arena));
    if (options->verbose)
        print_definitions(plan, out);
    if (!options->dry_run)
        TRY(probe_events_add(plan));
    output_printf(out, "%s new event%s:\n", options->dry_run ? "Would add" : "Added",
                  plan->events.count > 1 ? "s" : "");
    VEC_EACH (event, &plan->events)
        print_added(event, out);
    if (!options->dry_run)
        output_printf(out,
                      "\nWatch the hits and their callers with, for example:\n\n"
                      "\tlocus trace -a -e %s:%s/max-stack=8/\n\n",
                      VEC_LAST(&plan->events).group, VEC_LAST(&plan->events).name);
    return NULL;
}

/* The new probes are worked out first, so that a mistake in one deletes nothing. */
static struct error *change_probes(struct probing *probing)
{
    const struct probe_options *options = probing->options;
    AUTO(probe_plan) struct probe_plan plan = {0};
    TRY(make_plan(probing, &options->additions, &plan));
    VEC_EACH (filter, &options->deletions)
        TRY(delete_probes(probing, *filter, !plan.events.count));
    return plan.events.count ? add_probes(probing, &plan) : NULL;
}

static struct error *has_marker(const struct cached_file *file, const struct probe_spec *spec,
                                const struct search_paths *search, bool *found)
{
    AUTO(elf_object) struct elf_object *object = NULL;
    TRY(error_if_fatal(elf_object_open(file->path, search, &object)));
    AUTO(vec) sdt_marker_vec markers = {0};
    if (object)
        TRY(sdt_markers_read(elf_object_main_file(object), &markers));
    VEC_EACH (marker, &markers)
        *found |= !fnmatch(spec->function, marker->name, 0) &&
                  (!spec->provider || !fnmatch(spec->provider, marker->provider, 0));
    return NULL;
}

/* As in perf, a marker with no -x is in a file that `buildid-cache --add` was given. */
static struct error *find_file_of_marker(struct invocation *invocation, struct arena *arena)
{
    struct probe_options *options = invocation->options;
    if (options->target.path || !options->additions.count)
        return NULL;
    struct probe_spec spec = {0};
    TRY(probe_spec_parse(arena, options->additions.items[0], &spec));
    struct input_options input = {.quiet = options->quiet, .verbose = options->verbose};
    const char *cache = input_session_options(&input, 0, invocation).naming.build_id_cache;
    AUTO(vec) cached_file_vec files = {0};
    if (spec.place == PROBE_AT_MARKER && cache)
        TRY(build_id_cache_list(cache, arena, &files));
    VEC_EACH (file, &files) {
        bool found = false;
        TRY(has_marker(file, &spec, &options->target.search, &found));
        if (found && options->target.path && strcmp(options->target.path, file->path) != 0)
            return error_new(ERROR_USAGE, "both %s and %s have that marker; choose one with -x",
                             options->target.path, file->path);
        options->target.path = found ? file->path : options->target.path;
    }
    return NULL;
}

static struct error *act(struct probing *probing)
{
    const struct probe_options *options = probing->options;
    if (options->list)
        return list_probes(probing);
    if (options->additions.count || !options->deletions.count)
        TRY(probe_target_open(&probing->target, &options->target));
    if (options->lines)
        return show_lines(probing);
    if (options->variables.count)
        return show_variables(probing);
    if (options->functions)
        return show_functions(probing);
    if (options->markers)
        return show_markers(probing);
    return options->definitions.count ? show_definitions(probing) : change_probes(probing);
}

/* The words after the options are one probe, perhaps after the absolute path of its file. */
static struct error *take_words(const struct invocation *invocation, struct output *probe)
{
    struct probe_options *options = invocation->options;
    char **word = invocation->argv;
    if (*word && **word == '/' && !options->target.path && !access(*word, F_OK))
        options->target.path = *word++;
    for (; *word; word++)
        output_printf(probe, "%s%s", probe->size ? " " : "", *word);
    if (probe->size)
        TRY_ALLOC(output_text(probe) && VEC_PUSH(&options->additions, probe->data));
    return NULL;
}

static struct error *check_options(const struct probe_options *options)
{
    int actions = (options->additions.count || options->deletions.count) + !!options->list +
                  !!options->lines + !!options->variables.count + !!options->functions +
                  options->markers + !!options->definitions.count;
    if (actions != 1)
        return error_new(ERROR_USAGE,
                         "give one of: a probe to add, -d, -l, -L, -V, -F, -D and "
                         "--markers.\nA probe with arguments needs quotes after a flag.");
    if (options->target.path && (options->target.module || options->target.vmlinux))
        return error_new(ERROR_USAGE, "-x names a program, and -m and -k the kernel: give one");
    if (options->target.module && strpbrk(options->target.module, "/."))
        return error_new(ERROR_USAGE, "-m takes the name of a loaded module, not a file");
    if (options->namespace_of > INT_MAX)
        return error_new(ERROR_USAGE, "--target-ns takes a process id");
    return options->filter ? name_filter_check(options->filter) : NULL;
}

static struct error *run(struct invocation *invocation)
{
    struct probe_options *options = invocation->options;
    invocation_set_verbosity(invocation, options->quiet, options->verbose);
    AUTO(output) struct output words = {0};
    TRY(take_words(invocation, &words));
    TRY(check_options(options));
    probe_search_complete(&options->target.search, invocation->notes);
    options->target.namespace_of = (pid_t)options->namespace_of;
    options->target.offline = !options->additions.count;
    AUTO(arena) struct arena arena = {0};
    TRY(find_file_of_marker(invocation, &arena));

    AUTO(probing) struct probing probing = {options};
    probing.out = output_to(STDOUT_FILENO, "standard output");
    if (!options->quiet)
        probing.messages = output_to(STDERR_FILENO, "standard error");
    struct error *error = act(&probing);
    if (!options->quiet)
        error_free(output_flush(&probing.messages));
    return error ? error : output_flush(&probing.out);
}

static const struct option_group groups[] = {
    {"Actions", action_specs, 0}, {"Settings", setting_specs, 0}, {0}};

static const struct command probe_command = {
    .name = "probe",
    .summary = "Define events on functions and source lines",
    .usage = "[OPTIONS] [PROBE]",
    .description =
        "Turns a function, a source line or an SDT marker into an event for record, stat and "
        "trace: a uprobe with -x, and otherwise a kprobe. A line that the compiler inlined or "
        "copied gets a probe at every site, under one name.\n\n"
        "A probe is [[GROUP:]NAME=]PLACE [ARGUMENT...]. A place is FUNC, FUNC:LINE, FILE:LINE, "
        "FUNC+OFFSET, FUNC%return, FUNC;PATTERN or %PROVIDER:MARKER. An argument is "
        "[NAME=]VALUE[:TYPE], where a value is a variable with members and indexes, $retval, "
        "$params, $vars or %REGISTER.",
    .examples = "locus probe -x ./app -L find\n"
                "locus probe -x ./app 'find:4 key item->name:string'\n"
                "locus probe 'vfs_read%return $retval'\n"
                "locus probe -d 'probe_app:*'",
    .groups = groups,
    .options_size = sizeof(struct probe_options),
    .run = run,
};
REGISTER_COMMAND(probe_command);
