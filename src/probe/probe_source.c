#include "probe/probe_source.h"

#include "debuginfo/probes/probe_sites.h"

enum { SOURCE_SIZE_MAX = 1 << 28 };

/* Below a source folder, tries the path with fewer and fewer of its leading folders. */
static struct error *open_source(struct probe_target *target, const char *path, int *fd)
{
    const char *folder = target->options->source_folder;
    for (const char *tail = path; folder && tail; tail = strchr(tail + (*tail != '\0'), '/')) {
        const char *moved = arena_printf(&target->arena, "%s/%s", folder, tail);
        TRY_ALLOC(moved);
        error_free(file_open_regular(moved, fd));
        if (*fd >= 0)
            return NULL;
    }
    struct error *error = file_open_regular(path, fd);
    if (!error)
        return NULL;
    struct error *explained = error_new(
        error->kind, "%s.\nIf the source is elsewhere, name its folder with -s.", error->message);
    error_free(error);
    return explained;
}

struct error *probe_source_read(struct probe_target *target, const char *path, string_vec *lines)
{
    AUTO(fd) int fd = -1;
    AUTO(vec) byte_vec contents = {0};
    TRY(open_source(target, path, &fd));
    TRY(file_read_fd(fd, path, SOURCE_SIZE_MAX, &contents));
    char *text = arena_text(&target->arena, (const char *)contents.items, contents.count);
    TRY_ALLOC(text);
    while (text && *text) {
        char *line = strsep(&text, "\n");
        line[strcspn(line, "\r")] = '\0';
        TRY_ALLOC(VEC_PUSH(lines, line));
    }
    return NULL;
}

/* DWARF does not say where a function ends, so this looks for the brace after its last code. */
static uint32_t closing_line(const string_vec *text, uint32_t first, uint32_t last_code,
                             uint32_t limit)
{
    int depth = 0;
    bool has_opened = false;
    for (uint32_t number = MAX(first, 1); number < limit && number <= text->count; number++) {
        for (const char *at = text->items[number - 1]; *at && strncmp(at, "//", 2) != 0; at++) {
            if (*at == '"' || (at[0] == '\'' && at[1] && at[2] == '\'')) {
                const char quote = *at;
                while (at[1] && *++at != quote)
                    at += at[0] == '\\' && at[1];
            }
            has_opened |= *at == '{';
            depth += (*at == '{') - (*at == '}');
        }
        if (number >= last_code && depth <= 0 && (has_opened || number == first))
            return number;
    }
    return last_code;
}

static struct error *add_listing(struct source_listings *listings, struct source_listing listing,
                                 const string_vec *text, uint64_t first, uint64_t last)
{
    TRY_ALLOC(VEC_PUSH(&listings->list, listing));
    for (uint64_t number = MAX(first, 1); number <= MIN(last, text->count); number++)
        TRY_ALLOC(VEC_PUSH(&VEC_LAST(&listings->list).lines,
                           (struct listed_line){(uint32_t)number, text->items[number - 1]}));
    if (VEC_LAST(&listings->list).lines.count)
        return NULL;
    return error_new(ERROR_USAGE, "%s ends at line %zu",
                     listing.function ? listing.function : listing.path,
                     (size_t)MIN(last, text->count) - MIN(listing.origin, text->count));
}

static void mark_probeable(struct source_listing *listing, const struct function_lines *lines)
{
    uint32_t first = listing->lines.items[0].number;
    VEC_EACH (line, &lines->probeable)
        if (*line >= first && *line - first < listing->lines.count)
            listing->lines.items[*line - first].probeable = true;
}

static struct error *list_function(struct probe_target *target, const struct line_range *range,
                                   const struct source_function *function,
                                   struct source_listings *out)
{
    AUTO(function_lines) struct function_lines lines = {0};
    TRY(function_lines_find(&target->finder, function, &lines));
    AUTO(vec) string_vec text = {0};
    if (range->function) {
        uint64_t origin = function->first_line;
        TRY(probe_source_read(target, function->file, &text));
        uint32_t end =
            closing_line(&text, function->first_line, VEC_LAST(&lines.probeable), lines.limit);
        struct source_listing listing = {function->name, function->file, function->first_line};
        TRY(add_listing(out, listing, &text, origin + range->first,
                        MIN(origin + range->last, end)));
    } else if (!out->list.count || VEC_LAST(&out->list).path != function->file) {
        TRY(probe_source_read(target, function->file, &text));
        TRY(add_listing(out, (struct source_listing){.path = function->file}, &text, range->first,
                        range->last));
    }
    mark_probeable(&VEC_LAST(&out->list), &lines);
    return NULL;
}

struct error *source_listings_find(struct probe_target *target, const struct line_range *range,
                                   struct source_listings *out)
{
    TRY(probe_target_need_dwarf(target, "listing lines"));
    AUTO(source_functions) struct source_functions functions = {0};
    TRY(probe_target_functions(target, range->function, range->file, &functions));
    VEC_EACH (function, &functions.list)
        if (*function->file)
            TRY(list_function(target, range, function, out));
    return out->list.count ? NULL : probe_target_lacks(target, range->function, range->file);
}

void source_listings_cleanup(struct source_listings *listings)
{
    VEC_EACH (listing, &listings->list)
        vec_cleanup(&listing->lines);
    vec_cleanup(&listings->list);
}
