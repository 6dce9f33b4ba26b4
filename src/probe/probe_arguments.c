#include "probe/probe_arguments.h"

#include "arch/registers.h"
#include "debuginfo/probes/probe_fetch.h"
#include "probe/marker_arguments.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

enum { ARGUMENT_NAME_MAX = 32 };

/* The same number as perf's, which scripts may test for. */
static const char missing_number[] = "\\0xdeade12d", missing_string[] = "\\\"<optimized-out>\"";

/* The arguments of one event, as they are written. */
struct writing {
    struct probe_target *target;
    const struct probe_spec *spec;
    const struct probe_point *points;
    size_t count;
    struct output *texts, *names;
    VEC(struct variable_scope) scopes; /* for each point */
    VEC(struct fetch) fetches;         /* likewise, of the argument at hand */
    string_vec used_names;
};

static void writing_cleanup(struct writing *writing)
{
    VEC_EACH (scope, &writing->scopes)
        variable_scope_cleanup(scope);
    vec_cleanup(&writing->scopes);
    vec_cleanup(&writing->fetches);
    vec_cleanup(&writing->used_names);
}

static bool is_variable_set(const struct probe_argument *argument)
{
    return !strcmp(argument->expression, "$vars") || !strcmp(argument->expression, "$params");
}

static bool is_string(const struct probe_argument *argument)
{
    return argument->type &&
           (!strcmp(argument->type, "string") || !strcmp(argument->type, "ustring"));
}

static bool is_of_marker(const struct probe_spec *spec, const struct probe_argument *argument)
{
    return spec->place == PROBE_AT_MARKER && marker_argument_number(argument->expression);
}

bool probe_reads_variables(const struct probe_spec *spec)
{
    for (size_t i = 0; i < spec->argument_count; i++)
        if (is_variable_set(&spec->arguments[i]) || !(probe_argument_is_raw(&spec->arguments[i]) ||
                                                      is_of_marker(spec, &spec->arguments[i])))
            return true;
    return false;
}

static const char *register_of(const struct probe_target *target, const struct fetch *fetch)
{
    int number = register_from_dwarf(target->arch, fetch->number);
    return number == NO_REGISTER ? NULL
                                 : register_file_of(target->arch)->registers[number].probe_name;
}

static bool can_fetch(const struct probe_target *target, const struct fetch *fetch)
{
    /* The kernel follows a pointer in memory as one of its own width. */
    if (fetch->load_count > 1 && !target->is_kernel &&
        register_file_of(target->arch)->word_size < register_file_of(arch_of_host())->word_size)
        return false;
    return fetch->base == FETCH_REGISTER ? register_of(target, fetch) != NULL
                                         : fetch->base != FETCH_UNAVAILABLE;
}

static bool name_is_used(const struct writing *writing, const char *name)
{
    VEC_EACH (used, &writing->used_names)
        if (!strcmp(*used, name))
            return true;
    return false;
}

/* As perf does: the last member, with "_string" for a string, or else argN. */
static struct error *write_name(struct writing *writing, const struct probe_argument *argument)
{
    struct arena *arena = &writing->target->arena;
    const char *name = argument->name;
    if (name && name_is_used(writing, name))
        return error_new(ERROR_USAGE, "two arguments are named '%s'", name);
    if (!name && !probe_argument_is_raw(argument)) {
        const char *last = argument->expression;
        for (const char *at = last; *at; at++)
            if (*at == '.' || *at == '>')
                last = at + 1;
        TRY_ALLOC(name = arena_printf(
                      arena, "%.*s%s", (int)strcspn(last, "["), last,
                      is_string(argument) && last == argument->expression ? "_string" : ""));
        if (name_is_used(writing, name))
            TRY_ALLOC(name = arena_printf(arena, "%s_%zu", name, writing->used_names.count + 1));
    }
    if (!name || (!argument->name && strlen(name) > ARGUMENT_NAME_MAX))
        TRY_ALLOC(name = arena_printf(arena, "arg%zu", writing->used_names.count + 1));
    TRY_ALLOC(VEC_PUSH(&writing->used_names, name));
    if (writing->used_names.count > PROBE_ARGUMENTS_MAX)
        return error_new(ERROR_LIMIT, "a probe has at most %d arguments", PROBE_ARGUMENTS_MAX);
    for (size_t i = 0; i < writing->count; i++)
        output_printf(&writing->texts[i], " %s=", name);
    bool is_raw = probe_argument_is_raw(argument) && !argument->name;
    output_printf(writing->names, " %s", is_raw ? argument->expression : name);
    return NULL;
}

static struct error *write_raw(struct writing *writing, const struct probe_argument *argument)
{
    const char *value = argument->expression;
    /* The kernel reads a string only from memory, so a pointer must be followed. */
    bool is_pointer = is_string(argument) && strchr("%$", *value) && strcmp(value, "$comm") != 0;
    TRY(write_name(writing, argument));
    for (size_t i = 0; i < writing->count; i++) {
        if (is_pointer)
            output_printf(&writing->texts[i], "+%s0(%s)", argument->in_user_memory ? "u" : "",
                          value);
        else
            output_string(&writing->texts[i], value);
        if (argument->type)
            output_printf(&writing->texts[i], ":%s", argument->type);
    }
    return NULL;
}

static struct error *write_marker_argument(struct writing *writing,
                                           const struct probe_argument *argument)
{
    TRY(write_name(writing, argument));
    for (size_t i = 0; i < writing->count; i++)
        TRY(marker_argument_write(writing->target, &writing->points[i],
                                  marker_argument_number(argument->expression), argument->type,
                                  &writing->texts[i]));
    return NULL;
}

/* The kernel finds a program's data from where the probe itself is mapped. */
static void write_static(struct probe_target *target, uint64_t site, uint64_t address,
                         struct output *out)
{
    if (target->is_kernel) {
        const struct probe_symbol *text = probe_target_symbol_named(target, "_text");
        output_printf(out, "@_text%+" PRId64, (int64_t)(address - (text ? text->address : 0)));
        return;
    }
    uint64_t offset = 0;
    probe_target_offset_of(target, site, &offset);
    output_printf(out, "@+%" PRId64, (int64_t)(address - site + offset));
}

static void write_fetch(struct probe_target *target, uint64_t site, const struct fetch *fetch,
                        bool in_user_memory, struct output *out)
{
    unsigned first = fetch->base == FETCH_ADDRESS;
    for (unsigned i = fetch->load_count; i-- > first;) {
        uint64_t offset = (uint64_t)fetch->offsets[i];
        bool is_negative = fetch->offsets[i] < 0;
        output_printf(out, "%c%s%" PRIu64 "(", is_negative ? '-' : '+',
                      in_user_memory && i + 1 == fetch->load_count ? "u" : "",
                      is_negative ? -offset : offset);
    }
    if (fetch->base == FETCH_ADDRESS)
        write_static(target, site, fetch->number + (uint64_t)fetch->offsets[0], out);
    else if (fetch->base == FETCH_REGISTER)
        output_printf(out, "%%%s", register_of(target, fetch));
    else
        output_printf(out, "\\%" PRId64, (int64_t)fetch->number);
    output_repeat(out, ')', fetch->load_count - first);
}

static void write_type(const struct probe_argument *argument, const struct fetch *fetch,
                       struct output *out)
{
    unsigned bits = fetch->size * CHAR_BIT;
    const char *type = argument->type;
    if (type && (type[1] || !strchr("sux", *type)))
        output_printf(out, ":%s", type);
    else if (fetch->bit_width)
        output_printf(out, ":b%u@%u/%u", fetch->bit_width, fetch->bit_offset, bits);
    else if (bits)
        output_printf(out, ":%c%u", type ? *type : "usx"[fetch->kind], bits);
}

/* Fills `fetches`, and gives the first that can be had, or NULL. */
static struct error *find_fetches(struct writing *writing, const struct probe_argument *argument,
                                  const struct fetch **first)
{
    size_t unknown = 0;
    *first = NULL;
    for (size_t i = 0; i < writing->count; i++) {
        struct fetch *fetch = &writing->fetches.items[i];
        struct error *error = variable_fetch(&writing->scopes.items[i], argument->expression,
                                             is_string(argument), fetch);
        if (error && (error->kind != ERROR_NOT_FOUND || ++unknown == writing->count))
            return error_wrap(error, "cannot fetch %s", argument->expression);
        error_free(error);
        if (writing->spec->place == PROBE_AT_RETURN && fetch->base != FETCH_ADDRESS)
            return error_new(ERROR_USAGE,
                             "%s is gone when the function has returned.\n"
                             "A probe on %%return takes $retval and global variables.",
                             argument->expression);
        if (!*first && can_fetch(writing->target, fetch))
            *first = fetch;
    }
    return NULL;
}

static struct error *write_found(struct writing *writing, const struct probe_argument *argument,
                                 const struct fetch *model)
{
    TRY(write_name(writing, argument));
    for (size_t i = 0; i < writing->count; i++) {
        const struct fetch *fetch = &writing->fetches.items[i];
        uint64_t address = writing->points[i].address;
        if (can_fetch(writing->target, fetch) && fetch->kind == model->kind &&
            fetch->size == model->size) {
            write_fetch(writing->target, address, fetch, argument->in_user_memory,
                        &writing->texts[i]);
        } else {
            const char *placeholder = is_string(argument) ? missing_string : missing_number;
            const char *place = probe_target_place_name(writing->target, address);
            TRY_ALLOC(place);
            note(writing->target->notes, NOTE_WARNING, "%s %s at %s, where it will read %s.",
                 argument->expression,
                 can_fetch(writing->target, fetch) ? "has another type" : "is optimised out", place,
                 placeholder + 1);
            output_string(&writing->texts[i], placeholder);
        }
        write_type(argument, model, &writing->texts[i]);
    }
    return NULL;
}

static struct error *write_variable(struct writing *writing, const struct probe_argument *argument)
{
    const struct fetch *model = NULL;
    TRY(find_fetches(writing, argument, &model));
    if (!model)
        return error_new(ERROR_NOT_FOUND,
                         "%s cannot be fetched there: it is optimised out, or kept in a way that "
                         "probes cannot follow.\n-V lists the variables that can.",
                         argument->expression);
    if (model->kind == FETCH_AGGREGATE && !argument->type)
        return error_new(ERROR_USAGE,
                         "%s is no single value: name a member or an element, or "
                         "give a type such as :string or :x64",
                         argument->expression);
    return write_found(writing, argument, model);
}

static struct error *write_variable_set(struct writing *writing, bool only_parameters)
{
    VEC_EACH (scope, &writing->scopes) {
        VEC_EACH (variable, &scope->variables) {
            if (variable->is_global || (only_parameters && !variable->is_parameter) ||
                !probe_name_is_valid(variable->name) || name_is_used(writing, variable->name))
                continue;
            struct probe_argument argument = {.expression = variable->name};
            const struct fetch *model = NULL;
            TRY(find_fetches(writing, &argument, &model));
            if (model && model->kind != FETCH_AGGREGATE)
                TRY(write_found(writing, &argument, model));
        }
    }
    return NULL;
}

static struct error *open_scopes(struct writing *writing)
{
    TRY(probe_target_need_dwarf(writing->target, "variables"));
    TRY_ALLOC(VEC_RESIZE(&writing->scopes, writing->count) &&
              VEC_RESIZE(&writing->fetches, writing->count));
    for (size_t i = 0; i < writing->count; i++)
        TRY(variable_scope_open(&writing->scopes.items[i], &writing->target->finder,
                                writing->points[i].function, writing->points[i].address));
    return NULL;
}

struct error *probe_arguments_write(struct probe_target *target, const struct probe_spec *spec,
                                    const struct probe_point *points, size_t count,
                                    struct output *texts, struct output *names)
{
    if (points->marker && !spec->argument_count)
        return marker_arguments_write(target, points, count, texts, names);
    AUTO(writing) struct writing writing = {target, spec, points, count, texts, names};
    if (probe_reads_variables(spec))
        TRY(open_scopes(&writing));
    for (size_t i = 0; i < spec->argument_count; i++) {
        const struct probe_argument *argument = &spec->arguments[i];
        if (is_variable_set(argument))
            TRY(write_variable_set(&writing, !strcmp(argument->expression, "$params")));
        else if (probe_argument_is_raw(argument))
            TRY(write_raw(&writing, argument));
        else if (is_of_marker(spec, argument))
            TRY(write_marker_argument(&writing, argument));
        else
            TRY(write_variable(&writing, argument));
    }
    return NULL;
}

static int compare_variables(const void *first, const void *second)
{
    const struct listed_variable *a = first, *b = second;
    int order = strcmp(a->type, b->type);
    return order ? order : strcmp(a->name, b->name);
}

struct error *probe_variables_list(struct probe_target *target, const struct probe_point *point,
                                   bool with_globals, listed_variable_vec *out)
{
    TRY(probe_target_need_dwarf(target, "variables"));
    AUTO(variable_scope) struct variable_scope scope = {0};
    TRY(variable_scope_open(&scope, &target->finder, point->function, point->address));
    VEC_EACH (variable, &scope.variables) {
        if (variable->is_global && !with_globals)
            continue;
        struct fetch fetch = {0};
        error_free(variable_fetch(&scope, variable->name, false, &fetch));
        if (!can_fetch(target, &fetch))
            continue;
        AUTO(output) struct output type = {0};
        variable_type_name(variable, &type);
        TRY_ALLOC(output_text(&type));
        struct listed_variable listed = {arena_string(&target->arena, type.data), variable->name};
        TRY_ALLOC(listed.type && VEC_PUSH(out, listed));
    }
    VEC_SORT(out, compare_variables);
    return NULL;
}
