#include "object/kallsyms.h"

#include "base/arena.h"
#include "base/hex_text.h"
#include "base/intern.h"
#include "base/pages.h"
#include "base/sort.h"
#include "object/hex.h"

#include <errno.h>

enum {
    BLOCK_SIZE = 256 << 10, /* also the longest line */
    FILE_LIMIT = 1 << 30,
    MODULE_PAGE = 4096,
};

/* The address, and a pointer to the rest of the line: a letter for the type, a blank, the name. */
typedef VEC(struct keyed) row_vec;

struct kallsyms {
    int fd; /* -1 once it has all been read */
    const char *path;
    struct arena text;
    char *line, *filled, *block_end; /* `line` up to `filled` has been read but not parsed */
    size_t bytes_read;
    row_vec core;
    struct interner module_names;
    VEC(row_vec) modules; /* by the id of the name */
    bool lists_data;      /* without CONFIG_KALLSYMS_ALL, it has only marks between sections */
    bool zeroed;
};

static const char *row_text(const struct keyed *row)
{
    return (const char *)(uintptr_t)row->value;
}

static const char *row_name(const struct keyed *row)
{
    return row_text(row) + 2;
}

static bool is_code(const struct keyed *row)
{
    char type = row_text(row)[0];
    return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

/* NULL when memory runs out. */
static row_vec *rows_of_module(struct kallsyms *list, const char *name, size_t length)
{
    const char *interned = intern_text(&list->module_names, name, length);
    if (!interned || !VEC_RESIZE(&list->modules, list->module_names.by_id.count))
        return NULL;
    return &list->modules.items[interned_id(interned)];
}

/* As scan_hex_field, but quick for a line just as a 64-bit kernel writes it. */
static char *scan_address(char *line, const char *end, uint64_t *address)
{
    if (end - line > HEX_DIGITS_MAX && line[HEX_DIGITS_MAX] == ' ' &&
        hex_read_sixteen(line, address))
        return skip_blanks(line + HEX_DIGITS_MAX);
    return scan_hex_field(skip_blanks(line), address);
}

/* "ffffffffc0201000 t name\t[module]", with a NUL at `end`. */
static struct error *parse_line(struct kallsyms *list, char *line, char *end)
{
    uint64_t address = 0;
    char *type = scan_address(line, end, &address);
    if (!type || !type[0] || (type[1] != ' ' && type[1] != '\t'))
        return NULL;
    char *name = skip_blanks(type + 1);
    name[-2] = *type;
    if (end[-1] == ']' || (uint8_t)end[-1] <= ' ')
        end = name + strcspn(name, " \t\r");
    const char *module = skip_blanks(end);
    *end = 0;
    /* Per-CPU variables come first, at offsets from 0, but code is never there. */
    list->zeroed |= !address && name[-2] == 'T';
    bool is_mark = !name[0] || name[0] == '$' || (name[0] == '.' && name[1] == 'L');
    if (!address || is_mark || name[-2] == 'A' || name[-2] == 'a')
        return NULL;
    row_vec *rows = &list->core;
    if (module[0] == '[')
        TRY_ALLOC(rows = rows_of_module(list, module + 1, strcspn(module + 1, "]")));
    else
        list->lists_data |= name[-2] == 'd' || name[-2] == 'b';
    TRY_ALLOC(VEC_PUSH(rows, (struct keyed){address, (uintptr_t)(name - 2)}));
    return NULL;
}

static struct error *start_block(struct kallsyms *list)
{
    size_t kept = (size_t)(list->filled - list->line);
    if (kept == BLOCK_SIZE)
        return error_new(ERROR_FORMAT, "%s is not a list of symbols: a line has over %d bytes",
                         list->path, BLOCK_SIZE);
    if (list->bytes_read > FILE_LIMIT)
        return error_new(ERROR_LIMIT, "%s is over the limit of %d bytes", list->path, FILE_LIMIT);
    char *block = arena_alloc(&list->text, BLOCK_SIZE + 1);
    TRY_ALLOC(block);
    pages_populate(block, BLOCK_SIZE);
    if (kept)
        memcpy(block, list->line, kept);
    list->line = block;
    list->filled = block + kept;
    list->block_end = block + BLOCK_SIZE;
    return NULL;
}

static struct error *finish_reading(struct kallsyms *list)
{
    close(take_fd(&list->fd));
    TRY(parse_line(list, list->line, list->filled));
    TRY_ALLOC(sort_keyed(list->core.items, list->core.count));
    VEC_EACH (rows, &list->modules)
        TRY_ALLOC(sort_keyed(rows->items, rows->count));
    return NULL;
}

static struct error *read_more(struct kallsyms *list)
{
    if (list->filled == list->block_end)
        TRY(start_block(list));
    ssize_t got = read(list->fd, list->filled, (size_t)(list->block_end - list->filled));
    if (got < 0)
        return errno == EINTR ? NULL : error_errno(errno, "cannot read %s", list->path);
    if (got == 0)
        return finish_reading(list);
    list->filled += got;
    list->bytes_read += (size_t)got;
    for (char *end; (end = memchr(list->line, '\n', (size_t)(list->filled - list->line)));) {
        *end = 0;
        char *line = list->line;
        list->line = end + 1;
        TRY(parse_line(list, line, end));
    }
    return NULL;
}

static struct error *read_past(struct kallsyms *list, uint64_t address)
{
    while (list->fd >= 0 && (!list->core.count || VEC_LAST(&list->core).key <= address))
        TRY(read_more(list));
    return NULL;
}

struct error *kallsyms_open(int fd, const char *path, bool in_order, struct kallsyms **out)
{
    AUTO(kallsyms) struct kallsyms *list = calloc(1, sizeof *list);
    if (!list) {
        close(fd);
        return error_no_memory();
    }
    list->fd = fd;
    TRY_ALLOC(list->path = arena_string(&list->text, path));
    while (list->fd >= 0 && !(in_order && (list->core.count || list->zeroed)))
        TRY(read_more(list));
    if (!list->core.count && !list->zeroed && !list->modules.count)
        return error_new(ERROR_FORMAT, "%s lists no kernel symbols", path);
    *out = TAKE(list);
    return NULL;
}

void kallsyms_close(struct kallsyms *list)
{
    if (!list)
        return;
    fd_cleanup(&list->fd);
    VEC_EACH (rows, &list->modules)
        vec_cleanup(rows);
    vec_cleanup(&list->modules);
    vec_cleanup(&list->core);
    interner_cleanup(&list->module_names);
    arena_cleanup(&list->text);
    free(list);
}

bool kallsyms_is_hidden(const struct kallsyms *list)
{
    return !list->core.count;
}

struct error *kallsyms_address_of(struct kallsyms *list, const char *name, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0;; i++) {
        while (i == list->core.count && list->fd >= 0)
            TRY(read_more(list));
        if (i == list->core.count)
            return NULL;
        if (!strcmp(row_name(&list->core.items[i]), name)) {
            *out = list->core.items[i].key;
            return NULL;
        }
    }
}

struct error *kallsyms_module_start(struct kallsyms *list, const char *module, uint64_t *out)
{
    *out = 0;
    row_vec *rows = NULL;
    TRY(read_past(list, UINT64_MAX));
    TRY_ALLOC(rows = rows_of_module(list, module, strlen(module)));
    for (size_t i = 0; i < rows->count && !*out; i++)
        *out = is_code(&rows->items[i]) ? rows->items[i].key : 0;
    return NULL;
}

static bool ends_a_section(const char *name)
{
    static const char *const marks[] = {"_etext",       "_einittext", "_edata",    "_end",
                                        "__end_rodata", "__init_end", "__bss_stop"};
    for (size_t i = 0; name[0] == '_' && i < COUNT_OF(marks); i++)
        if (!strcmp(name, marks[i]))
            return true;
    return false;
}

struct error *kallsyms_find(struct kallsyms *list, const char *module, uint64_t address,
                            bool only_code, struct symbol *out)
{
    *out = (struct symbol){0};
    row_vec *rows = &list->core;
    TRY(read_past(list, module ? UINT64_MAX : address));
    if (module)
        TRY_ALLOC(rows = rows_of_module(list, module, strlen(module)));
    size_t found = count_at_or_below(rows->items, rows->count, sizeof *rows->items, address);
    if (!found)
        return NULL;
    /* Of several names for an address, perf shows the last. */
    struct keyed row = rows->items[found - 1];
    uint64_t end = found < rows->count ? rows->items[found].key : row.key;
    /* The parts of a module lie apart, with other modules between them. */
    if (module && (found == rows->count || is_code(&row) != is_code(&rows->items[found])))
        end = MIN(end > row.key ? end : UINT64_MAX, ALIGN_UP(row.key, MODULE_PAGE) + MODULE_PAGE);
    if (!is_code(&row)) {
        if (only_code)
            return NULL;
        TRY(read_past(list, list->lists_data ? 0 : UINT64_MAX));
        if (!list->lists_data)
            return NULL;
    }
    if (address < end && !ends_a_section(row_name(&row)))
        *out = (struct symbol){row.key, end - row.key, row_name(&row), SOURCE_KALLSYMS};
    return NULL;
}
