#include "probe/probe_plan.h"

#include "object/elf_files.h"
#include "probe/probe_arguments.h"

#include <ctype.h>
#include <inttypes.h>

/* Leaves room for a suffix such as "__return" or "_L123_1". */
enum { NAME_STEM_MAX = PROBE_NAME_SIZE - 16 };

/* Each run of characters that a name cannot hold becomes one underscore. */
static const char *name_from(struct arena *arena, const char *prefix, const char *text,
                             size_t length, const char *suffix)
{
    char stem[NAME_STEM_MAX + 1];
    size_t used = (size_t)(stpcpy(stem, prefix) - stem);
    if (!used && (!length || isdigit((unsigned char)*text)))
        stem[used++] = '_';
    for (size_t i = 0; i < length && used < NAME_STEM_MAX; i++) {
        if (isalnum((unsigned char)text[i]) || text[i] == '_')
            stem[used++] = text[i];
        else if (!used || stem[used - 1] != '_')
            stem[used++] = '_';
    }
    return arena_printf(arena, "%.*s%s", (int)used, stem, suffix);
}

static const char *default_group(struct probe_target *target, const struct probe_point *point)
{
    if (point->marker)
        return name_from(&target->arena, "sdt_", point->marker->provider,
                         strlen(point->marker->provider), "");
    if (target->is_kernel)
        return "probe";
    const char *file = basename(target->options->path);
    return name_from(&target->arena, "probe_", file, strcspn(file, ".-+ "), "");
}

static bool is_on_line(const struct probe_spec *spec, const struct probe_point *point)
{
    return point->line && spec->place == PROBE_AT_LINE;
}

static const char *default_name(struct arena *arena, const struct probe_spec *spec,
                                const struct probe_point *point)
{
    const char *suffix = spec->place == PROBE_AT_RETURN ? "__return"
                         : is_on_line(spec, point)      ? arena_printf(arena, "_L%u", point->line)
                                                        : "";
    size_t length =
        strstr(point->name, "operator") ? strlen(point->name) : strcspn(point->name, "<");
    return suffix ? name_from(arena, "", point->name, length, suffix) : NULL;
}

static const char *place_in_source(struct arena *arena, const struct probe_spec *spec,
                                   const struct probe_point *point)
{
    bool names_one = spec->function && !strpbrk(spec->function, "*?");
    const char *scope = names_one || (spec->event && spec->function) ? spec->function : point->name;
    if (!spec->function && spec->file)
        scope = spec->file;
    switch (spec->place) {
    case PROBE_AT_RETURN:
        return arena_printf(arena, "%s%%return", scope);
    case PROBE_AT_OFFSET:
        return arena_printf(arena, "%s+%" PRIu64, scope, spec->number);
    case PROBE_AT_LINE:
        return arena_printf(arena, "%s:%" PRIu64, scope, spec->number);
    case PROBE_AT_PATTERN:
        return arena_printf(arena, "%s;%s", scope, spec->pattern);
    case PROBE_AT_MARKER:
        return arena_printf(arena, "%%%s", scope);
    case PROBE_AT_ADDRESS:
        return arena_printf(arena, "0x%" PRIx64, spec->number);
    default:
        return arena_string(arena, scope);
    }
}

/* Several static functions may have one name; those are placed from _text. */
static struct error *write_kernel_place(struct probe_target *target,
                                        const struct probe_point *point, struct output *out)
{
    const struct probe_symbol *symbol =
        point->symbol ? point->symbol : probe_target_symbol_at(target, point->address);
    if (!symbol)
        return error_new(ERROR_NOT_FOUND, "0x%" PRIx64 " is in no function of the kernel",
                         point->address);
    size_t namesakes = 0;
    VEC_EACH (other, &target->symbols)
        namesakes += !other->module && !strcmp(other->name, symbol->name);
    const struct probe_symbol *text = probe_target_symbol_named(target, "_text");
    if (namesakes > 1 && !symbol->module && text && text->address)
        symbol = text;
    if (symbol->module)
        output_printf(out, "%s:", symbol->module);
    output_printf(out, "%s+%" PRIu64, symbol->name, point->address - symbol->address);
    return NULL;
}

static struct error *write_place(struct probe_target *target, const struct probe_point *point,
                                 struct output *out)
{
    if (target->is_kernel)
        return write_kernel_place(target, point, out);
    uint64_t offset = 0;
    const struct elf_image *image = elf_object_main_file(target->finder.object);
    const struct elf_section *section = elf_image_section_at(image, point->address);
    if (!probe_target_offset_of(target, point->address, &offset) ||
        (section && !(section->flags & SHF_EXECINSTR)))
        return error_new(ERROR_USAGE, "%s has no code at 0x%" PRIx64, target->name, point->address);
    output_printf(out, "%s:0x%" PRIx64, target->kernel_path, offset);
    if (point->marker && point->marker->semaphore &&
        probe_target_offset_of(target, point->marker->semaphore, &offset))
        output_printf(out, "(0x%" PRIx64 ")", offset);
    return NULL;
}

struct texts {
    VEC(struct output) sites;
    struct output names;
};

static void texts_cleanup(struct texts *texts)
{
    VEC_EACH (text, &texts->sites)
        output_cleanup(text);
    vec_cleanup(&texts->sites);
    output_cleanup(&texts->names);
}

static const char *keep_text(struct arena *arena, struct output *text)
{
    return output_text(text) ? arena_string(arena, output_text(text)) : NULL;
}

static struct error *add_event(struct probe_plan *plan, struct probe_target *target,
                               const struct probe_spec *spec, const struct probe_point *points,
                               size_t count)
{
    struct arena *arena = &target->arena;
    AUTO(texts) struct texts texts = {0};
    TRY_ALLOC(VEC_RESIZE(&texts.sites, count));
    for (size_t i = 0; i < count; i++)
        TRY(write_place(target, &points[i], &texts.sites.items[i]));
    TRY(probe_arguments_write(target, spec, points, count, texts.sites.items, &texts.names));

    struct planned_event event = {
        .group = spec->group ? spec->group : default_group(target, points),
        .name = spec->event ? spec->event : default_name(arena, spec, points),
        .place = place_in_source(arena, spec, points),
        .path = target->is_kernel ? NULL : target->name,
        .arguments = keep_text(arena, &texts.names),
        .is_return = spec->place == PROBE_AT_RETURN,
        .sites = arena_array(arena, count, sizeof *event.sites),
    };
    TRY_ALLOC(event.group && event.name && event.place && event.arguments && event.sites);
    AUTO(table) struct table taken = {0};
    for (size_t i = 0; i < count; i++) {
        /* A pattern may match several names of one function. */
        if (points[i].address && table_get(&taken, points[i].address))
            continue;
        struct planned_site *site = &event.sites[event.site_count++];
        site->name = probe_target_place_name(target, points[i].address);
        site->definition = keep_text(arena, &texts.sites.items[i]);
        TRY_ALLOC(site->name && site->definition && table_put(&taken, points[i].address, true));
    }
    TRY_ALLOC(VEC_PUSH(&plan->events, event));
    return NULL;
}

static bool share_event(const struct probe_spec *spec, const struct probe_point *a,
                        const struct probe_point *b)
{
    if (a->marker && b->marker && strcmp(a->marker->provider, b->marker->provider) != 0)
        return false;
    size_t length = strcspn(a->name, "<");
    bool same_name = length == strcspn(b->name, "<") && !strncmp(a->name, b->name, length);
    return spec->event || same_name || !spec->function || !strpbrk(spec->function, "*?[");
}

struct error *probe_plan_add(struct probe_plan *plan, struct probe_target *target, const char *text)
{
    struct probe_spec spec;
    TRY(probe_spec_parse(&target->arena, text, &spec));
    struct probe_point_options options = {plan->no_inlines, probe_reads_variables(&spec)};
    AUTO(probe_points) struct probe_points points = {0};
    TRY(probe_points_find(target, &spec, &options, &points));
    size_t count = points.list.count,
           limit = plan->sites_max ? plan->sites_max : PROBE_SITES_DEFAULT;
    if (count > limit)
        return error_new(ERROR_LIMIT,
                         "'%s' has %zu sites, and the limit is %zu.\n"
                         "Narrow it, or add it with: locus probe --max-probes %zu",
                         text, count, limit, count);
    const struct probe_point *list = points.list.items;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && share_event(&spec, &list[first], &list[end]))
            end++;
        TRY(add_event(plan, target, &spec, &list[first], end - first));
    }
    return NULL;
}

void probe_plan_cleanup(struct probe_plan *plan)
{
    vec_cleanup(&plan->events);
}
