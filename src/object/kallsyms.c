#include "object/kallsyms.h"

#include "base/arena.h"
#include "base/hex_text.h"
#include "base/intern.h"
#include "base/pages.h"
#include "base/sort.h"
#include "object/hex.h"
#include "object/kernel_query.h"

#include <errno.h>
#include <stdio.h>

enum {
    BLOCK_SIZE = 256 << 10, /* also the longest line */
    FILE_LIMIT = 1 << 30,
    MODULE_PAGE = 4096,
    NAME_SIZE = 512,
    STRETCH_BITS = 9,
};

/* The address, and a pointer to the rest of the line: a letter for the type, a blank, the name. */
typedef VEC(struct keyed) row_vec;

/* A symbol that the kernel gave in answer to a query. */
struct told_symbol {
    uint64_t start, size;
    const char *name, *module;
};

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
    struct kernel_query *query; /* It may be NULL. */
    struct set told; /* Each is under the number of a stretch in which it was asked for. */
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
    char *block = arena_reserve(&list->text, BLOCK_SIZE + 1);
    TRY_ALLOC(block);
    pages_populate(block, list->bytes_read ? BLOCK_SIZE : 0); /* Queries need only a few lines. */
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
    *list->filled = 0;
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

struct error *kallsyms_use_queries(struct kallsyms *list)
{
    return kernel_query_open(&list->query);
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
    kernel_query_close(list->query);
    set_cleanup(&list->told);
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
    if (list->query)
        return kernel_query_address(list->query, name, out);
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

static bool ends_a_section(const char *name)
{
    static const char *const marks[] = {"_etext",       "_einittext", "_edata",    "_end",
                                        "__end_rodata", "__init_end", "__bss_stop"};
    for (size_t i = 0; name[0] == '_' && i < COUNT_OF(marks); i++)
        if (!strcmp(name, marks[i]))
            return true;
    return false;
}

/*
 * Of several names for an address, the kernel shows the first. That may be the one for 32-bit
 * callers or for early boot, and then this gives the name to prefer, if the address has it too.
 */
static bool has_usual_name(const char *name, char usual[NAME_SIZE])
{
    static const char *const prefixes[][2] = {{"__ia32_sys_", "__x64_sys_"}, {"__pi_", ""}};
    for (size_t i = 0; name[0] == '_' && i < COUNT_OF(prefixes); i++) {
        size_t length = strlen(prefixes[i][0]);
        if (!strncmp(name, prefixes[i][0], length))
            return snprintf(usual, NAME_SIZE, "%s%s", prefixes[i][1], name + length) < NAME_SIZE;
    }
    return false;
}

static bool holds_address(const void *item, const void *address)
{
    const struct told_symbol *symbol = item;
    return *(const uint64_t *)address - symbol->start < symbol->size;
}

static struct error *query_symbol(struct kallsyms *list, uint64_t address, struct told_symbol *out)
{
    const struct told_symbol *known =
        set_find(&list->told, address >> STRETCH_BITS, holds_address, &address);
    if (known) {
        *out = *known;
        return NULL;
    }
    struct kernel_answer answer;
    *out = (struct told_symbol){0};
    TRY(kernel_query_symbol(list->query, address, &answer));
    if (!answer.name || ends_a_section(answer.name))
        return NULL;
    char usual[NAME_SIZE];
    uint64_t usual_start = 0;
    if (has_usual_name(answer.name, usual))
        TRY(kernel_query_address(list->query, usual, &usual_start));
    struct told_symbol told = {answer.start, answer.size};
    TRY_ALLOC(told.name =
                  arena_string(&list->text, usual_start == told.start ? usual : answer.name));
    TRY_ALLOC(!answer.module || (told.module = arena_string(&list->text, answer.module)));
    TRY_ALLOC((known = arena_copy(&list->text, &told, sizeof told)) &&
              set_add(&list->told, address >> STRETCH_BITS, known));
    *out = told;
    return NULL;
}

static bool is_in(const struct told_symbol *symbol, const char *module)
{
    return symbol->name &&
           (module && symbol->module ? !strcmp(symbol->module, module) : module == symbol->module);
}

struct error *kallsyms_module_start(struct kallsyms *list, const char *module, uint64_t expected,
                                    uint64_t *out)
{
    *out = expected;
    if (list->query) {
        struct told_symbol first, before;
        TRY(query_symbol(list, expected, &first));
        TRY(query_symbol(list, expected - 1, &before));
        if (is_in(&first, module) && first.start == expected && !is_in(&before, module))
            return NULL;
    }
    *out = 0;
    row_vec *rows = NULL;
    TRY(read_past(list, UINT64_MAX));
    TRY_ALLOC(rows = rows_of_module(list, module, strlen(module)));
    for (size_t i = 0; i < rows->count && !*out; i++)
        *out = is_code(&rows->items[i]) ? rows->items[i].key : 0;
    return NULL;
}

/* Chooses among the rows that have the address of `last`. It gives NULL where a section ends. */
static const struct keyed *choose_alias(const row_vec *rows, const struct keyed *last)
{
    const struct keyed *first = last;
    while (first > rows->items && first[-1].key == last->key)
        first--;
    const struct keyed *chosen = first;
    char usual[NAME_SIZE];
    bool has_usual = has_usual_name(row_name(first), usual);
    for (const struct keyed *row = first; row <= last; row++) {
        if (ends_a_section(row_name(row)))
            return NULL;
        chosen = has_usual && !strcmp(row_name(row), usual) ? row : chosen;
    }
    return chosen;
}

struct error *kallsyms_find(struct kallsyms *list, const char *module, uint64_t address,
                            bool only_code, struct symbol *out)
{
    *out = (struct symbol){0};
    /* A query does not tell code from data. */
    if (list->query && !only_code) {
        struct told_symbol told;
        TRY(query_symbol(list, address, &told));
        if (is_in(&told, module))
            *out = (struct symbol){told.start, told.size, told.name, SOURCE_KALLSYMS};
        return NULL;
    }
    row_vec *rows = &list->core;
    TRY(read_past(list, module ? UINT64_MAX : address));
    if (module)
        TRY_ALLOC(rows = rows_of_module(list, module, strlen(module)));
    size_t found = count_at_or_below(rows->items, rows->count, sizeof *rows->items, address);
    const struct keyed *chosen = found ? choose_alias(rows, &rows->items[found - 1]) : NULL;
    if (!chosen)
        return NULL;
    struct keyed row = *chosen;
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
    if (address < end)
        *out = (struct symbol){row.key, end - row.key, row_name(&row), SOURCE_KALLSYMS};
    return NULL;
}
