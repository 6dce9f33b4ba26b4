#include "probe/probe_points.h"

#include "arch/flow_graph.h"
#include "base/output.h"
#include "debuginfo/probes/probe_sites.h"
#include "object/elf_files.h"
#include "probe/probe_source.h"

#include <fnmatch.h>
#include <inttypes.h>

struct search {
    struct probe_target *target;
    const struct probe_spec *spec;
    const struct probe_point_options *options;
    struct probe_points *points;
};

static struct error *add_addresses(struct search *search, const struct source_function *function,
                                   uint32_t line, const u64_vec *addresses)
{
    const char *asked = search->spec->function;
    /* An alias keeps the name that it was asked for by. */
    bool is_alias = asked && probe_name_is_valid(asked) && strncmp(asked, "_Z", 2) != 0;
    VEC_EACH (address, addresses)
        TRY_ALLOC(VEC_PUSH(
            &search->points->list,
            (struct probe_point){*address, is_alias ? asked : function->name, line, function}));
    return NULL;
}

static struct error *add_entries(struct search *search, const struct source_function *function,
                                 uint32_t line)
{
    bool returns = search->spec->place == PROBE_AT_RETURN;
    struct entry_options options = {search->options->no_inlines || returns,
                                    search->options->reads_variables && !returns};
    AUTO(vec) u64_vec addresses = {0};
    TRY(entry_sites_find(&search->target->finder, function, &options, &addresses));
    return add_addresses(search, function, line, &addresses);
}

/* gcc's NAME.cold and NAME.part.N are jumped to, and the kernel's __pfx_NAME is padding. */
static bool is_fragment(const char *symbol)
{
    return strstr(symbol, ".cold") || strstr(symbol, ".part.") ||
           !strncmp(symbol, "__pfx_", strlen("__pfx_"));
}

static bool is_wanted_symbol(const char *pattern, const char *symbol)
{
    if (!strcmp(pattern, symbol))
        return true;
    if (is_fragment(symbol))
        return false;
    size_t length = strlen(pattern);
    bool is_clone = !strncmp(symbol, pattern, length) && symbol[length] == '.' &&
                    (strstr(symbol, ".isra.") || strstr(symbol, ".constprop.") ||
                     strstr(symbol, ".llvm.") || strstr(symbol, ".lto_priv."));
    return is_clone || symbol_name_matches(pattern, symbol);
}

static struct error *add_symbols(struct search *search, struct table *known_entries)
{
    struct probe_target *target = search->target;
    VEC_EACH (symbol, &target->symbols) {
        if (table_get(known_entries, symbol->address) ||
            !is_wanted_symbol(search->spec->function, symbol->name))
            continue;
        if (symbol->address)
            TRY_ALLOC(table_put(known_entries, symbol->address, true));
        if (symbol->is_ifunc)
            note(target->notes, NOTE_WARNING,
                 "%s only chooses an implementation, once, when the program starts.\n"
                 "To see the calls, probe the implementations, such as '__%s_*'.",
                 symbol->name, search->spec->function);
        AUTO(heap) char *demangled = demangle(symbol->name, false);
        const char *name = demangled ? demangled : symbol->name;
        const char *scope_end = strchr(name, '<') ? NULL : strrchr(name, ':');
        name = scope_end ? scope_end + 1 : name;
        if (probe_name_is_valid(search->spec->function) && !demangled)
            name = search->spec->function;
        TRY_ALLOC(name = arena_text(&target->arena, name, strcspn(name, "@")));
        struct probe_point point = {symbol->address + search->spec->number, name, .symbol = symbol};
        TRY_ALLOC(VEC_PUSH(&search->points->list, point));
    }
    return NULL;
}

static struct error *explain_inlined(const struct search *search, size_t inlined)
{
    const char *name = search->spec->function, *plural = inlined == 1 ? "" : "s";
    bool returns = search->spec->place == PROBE_AT_RETURN;
    if (search->points->list.count) {
        if (returns && inlined)
            note(search->target->notes, NOTE_WARNING,
                 "%s is also inlined in %zu place%s, where it has no return to catch.", name,
                 inlined, plural);
        return NULL;
    }
    if (!inlined)
        return probe_target_lacks(search->target, name, search->spec->file);
    return error_new(ERROR_UNSUPPORTED,
                     "%s is inlined in %zu place%s and is never called, so it has %s.\n"
                     "Probe one of its lines (-L %s lists them), or mark it noinline.",
                     name, inlined, plural,
                     returns ? "no return address for %return to catch" : "no address of its own",
                     name);
}

/* A function's entry, its return or an offset in it. */
static struct error *find_in_function(struct search *search)
{
    const struct probe_spec *spec = search->spec;
    AUTO(table) struct table known_entries = {0};
    size_t inlined = 0;
    VEC_EACH (function, &search->points->functions.list) {
        VEC_EACH (instance, &function->instances) {
            uint64_t entry = 0;
            inlined += instance->inlined;
            if (instance->inlined || !die_entry_address(&instance->die, &entry))
                continue;
            TRY_ALLOC(table_put(&known_entries, entry, true));
            const struct probe_symbol *symbol = probe_target_symbol_at(search->target, entry);
            if (spec->place == PROBE_AT_OFFSET && !(symbol && is_fragment(symbol->name)))
                TRY_ALLOC(VEC_PUSH(&search->points->list,
                                   (struct probe_point){entry + spec->number, function->name, 0,
                                                        function, symbol}));
        }
        if (spec->place != PROBE_AT_OFFSET)
            TRY(add_entries(search, function, 0));
    }
    if (!spec->file)
        TRY(add_symbols(search, &known_entries));
    return explain_inlined(search, inlined);
}

static uint32_t origin_of(const struct search *search, const struct source_function *function)
{
    return search->spec->function ? function->first_line : 0;
}

static struct error *add_line(struct search *search, const struct source_function *function,
                              const struct function_lines *lines, uint32_t line)
{
    bool is_probeable = false;
    VEC_EACH (probeable, &lines->probeable)
        is_probeable |= *probeable == line;
    if (!is_probeable)
        return NULL;
    if (line == function->first_line)
        return add_entries(search, function, line - origin_of(search, function));
    AUTO(vec) u64_vec addresses = {0};
    TRY(line_sites_find(&search->target->finder, function, lines, line, &addresses));
    return add_addresses(search, function, line - origin_of(search, function), &addresses);
}

static struct error *suggest_lines(struct search *search, const struct source_function *function)
{
    AUTO(function_lines) struct function_lines lines = {0};
    TRY(function_lines_find(&search->target->finder, function, &lines));
    const struct probe_spec *spec = search->spec;
    const char *scope = spec->function ? spec->function : spec->file;
    uint32_t origin = origin_of(search, function);
    uint64_t line = origin + spec->number;
    const uint32_t *before = NULL, *after = NULL;
    VEC_EACH (probeable, &lines.probeable) {
        if (*probeable < line)
            before = probeable;
        else if (*probeable > line && !after)
            after = probeable;
    }
    AUTO(output) struct output nearest = {0};
    if (before)
        output_printf(&nearest, "%s:%u%s", scope, *before - origin, after ? " and " : "");
    if (after)
        output_printf(&nearest, "%s:%u", scope, *after - origin);
    TRY_ALLOC(output_text(&nearest));
    return error_new(
        ERROR_NOT_FOUND, "%s:%" PRIu64 " %s.\nThe nearest %s in %s that can be probed: %s", scope,
        spec->number, line >= lines.limit ? "is past the function's end" : "has no code of its own",
        before && after ? "lines" : "line", function->name, output_text(&nearest));
}

static struct error *find_function_line(struct search *search)
{
    VEC_EACH (function, &search->points->functions.list) {
        AUTO(function_lines) struct function_lines lines = {0};
        TRY(function_lines_find(&search->target->finder, function, &lines));
        TRY(add_line(search, function, &lines,
                     function->first_line + (uint32_t)search->spec->number));
    }
    if (search->points->list.count)
        return NULL;
    return suggest_lines(search, search->points->functions.list.items);
}

/* Functions nest, so the line is the last one's that begins above it and has code there. */
static struct error *find_file_line(struct search *search)
{
    const struct source_function *functions = search->points->functions.list.items;
    const struct source_function *nearest = NULL;
    const char *done_file = NULL;
    uint32_t line = (uint32_t)search->spec->number;
    for (size_t i = search->points->functions.list.count; i-- > 0;) {
        if (functions[i].first_line > line || functions[i].file == done_file)
            continue;
        nearest = nearest ? nearest : &functions[i];
        AUTO(function_lines) struct function_lines lines = {0};
        size_t before = search->points->list.count;
        TRY(function_lines_find(&search->target->finder, &functions[i], &lines));
        TRY(add_line(search, &functions[i], &lines, line));
        if (search->points->list.count > before)
            done_file = functions[i].file;
    }
    return done_file ? NULL : suggest_lines(search, nearest ? nearest : functions);
}

static struct error *line_matches(const char *pattern, const char *line, bool *matches)
{
    AUTO(output) struct output squeezed = {0};
    for (; *line; line++)
        if (*line != ' ' && *line != '\t')
            output_char(&squeezed, *line);
    TRY_ALLOC(output_text(&squeezed));
    *matches = !fnmatch(pattern, output_text(&squeezed), 0);
    return NULL;
}

static struct error *find_matching_lines(struct search *search)
{
    AUTO(vec) string_vec text = {0};
    const char *file = NULL;
    VEC_EACH (function, &search->points->functions.list) {
        if (function->file != file) {
            text.count = 0;
            TRY(probe_source_read(search->target, file = function->file, &text));
        }
        AUTO(function_lines) struct function_lines lines = {0};
        TRY(function_lines_find(&search->target->finder, function, &lines));
        VEC_EACH (line, &lines.probeable) {
            bool matches = false;
            if (*line && *line <= text.count)
                TRY(line_matches(search->spec->pattern, text.items[*line - 1], &matches));
            if (matches)
                TRY(add_line(search, function, &lines, *line));
        }
    }
    if (search->points->list.count)
        return NULL;
    return error_new(ERROR_NOT_FOUND, "no line that can be probed matches '%s'",
                     search->spec->pattern);
}

static struct error *find_markers(struct search *search)
{
    const struct probe_spec *spec = search->spec;
    struct probe_target *target = search->target;
    if (target->is_kernel)
        return error_new(ERROR_USAGE, "name the program that has the marker %s with -x",
                         spec->function);
    TRY(sdt_markers_read(elf_object_main_file(target->finder.object), &search->points->markers));
    VEC_EACH (marker, &search->points->markers)
        if (!fnmatch(spec->function, marker->name, 0) &&
            (!spec->provider || !fnmatch(spec->provider, marker->provider, 0)) &&
            elf_object_bytes_at(target->finder.object, marker->address).size)
            TRY_ALLOC(
                VEC_PUSH(&search->points->list,
                         (struct probe_point){marker->address, marker->name, .marker = marker}));
    if (search->points->list.count)
        return NULL;
    return error_new(ERROR_NOT_FOUND,
                     "%s has no marker '%s'.\nList them: locus probe -x %s --markers", target->name,
                     spec->function, target->name);
}

static struct error *find_address(struct search *search)
{
    struct probe_point point = {.address = search->spec->number};
    point.symbol = probe_target_symbol_at(search->target, point.address);
    TRY_ALLOC(point.name = arena_printf(&search->target->arena, "abs_%" PRIx64, point.address));
    TRY_ALLOC(VEC_PUSH(&search->points->list, point));
    return NULL;
}

/* The kernel checks this for its own code; in a program, such a probe would corrupt it. */
static struct error *check_boundary(struct probe_target *target, const struct probe_point *point)
{
    const struct probe_symbol *symbol = point->symbol;
    if (!symbol || !symbol->size || point->address == symbol->address)
        return NULL;
    uint64_t offset = point->address - symbol->address;
    if (offset >= symbol->size)
        return error_new(ERROR_USAGE, "%s has only %" PRIu64 " bytes", symbol->name, symbol->size);
    struct bytes code = elf_object_bytes_at(target->finder.object, symbol->address);
    code.size = MIN(code.size, symbol->size);
    AUTO(flow_graph) struct flow_graph graph = {0};
    TRY(flow_graph_add(&graph, target->arch, code, symbol->address));
    if (!graph.steps.count || flow_graph_find(&graph, point->address) != NO_STEP)
        return NULL;
    uint64_t start = 0;
    VEC_EACH (step, &graph.steps)
        if (step->address < point->address)
            start = step->address - symbol->address;
    return error_new(ERROR_USAGE, "%s+%" PRIu64 " is inside the instruction at %s+%" PRIu64,
                     symbol->name, offset, symbol->name, start);
}

static struct error *find_points(struct search *search)
{
    const struct probe_spec *spec = search->spec;
    struct probe_target *target = search->target;
    if (spec->place == PROBE_AT_MARKER)
        return find_markers(search);
    if (spec->place == PROBE_AT_ADDRESS)
        return find_address(search);
    if (spec->place == PROBE_AT_RETURN && !target->is_kernel &&
        elf_image_section(elf_object_main_file(target->finder.object), ".gopclntab"))
        return error_new(ERROR_UNSUPPORTED,
                         "%%return would crash %s, because Go moves its stacks.\n"
                         "Probe the lines that return instead.",
                         target->name);
    bool is_line = spec->place == PROBE_AT_LINE || spec->place == PROBE_AT_PATTERN;
    if (is_line || spec->file)
        TRY(probe_target_need_dwarf(target, "probes on lines and in files"));
    TRY(probe_target_functions(target, spec->function, spec->file, &search->points->functions));
    if (!is_line)
        return find_in_function(search);
    if (!search->points->functions.list.count)
        return probe_target_lacks(target, spec->function, spec->file);
    if (spec->place == PROBE_AT_PATTERN)
        return find_matching_lines(search);
    return spec->function ? find_function_line(search) : find_file_line(search);
}

static int compare_points(const void *first, const void *second)
{
    const struct probe_point *a = first, *b = second;
    int order = a->marker && b->marker ? strcmp(a->marker->provider, b->marker->provider) : 0;
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : COMPARE(a->line, b->line);
    return order ? order : COMPARE(a->address, b->address);
}

struct error *probe_points_find(struct probe_target *target, const struct probe_spec *spec,
                                const struct probe_point_options *options, struct probe_points *out)
{
    TRY(find_points(&(struct search){target, spec, options, out}));
    VEC_SORT(&out->list, compare_points);
    size_t kept = 0;
    VEC_EACH (point, &out->list) {
        TRY(check_boundary(target, point));
        if (!kept || compare_points(point, &out->list.items[kept - 1]))
            out->list.items[kept++] = *point;
    }
    out->list.count = kept;
    return NULL;
}

void probe_points_cleanup(struct probe_points *points)
{
    vec_cleanup(&points->list);
    source_functions_cleanup(&points->functions);
    vec_cleanup(&points->markers);
}
