#include "debuginfo/probes/probe_host.h"

#include "base/sort.h"
#include "debuginfo/die.h"

#define DIE_EACH_RANGE(start, end, die)                                                            \
    for (Dwarf_Addr base_ = 0, start = 0, end = 0, offset_ = 0;                                    \
         (ptrdiff_t)(offset_ = (Dwarf_Addr)dwarf_ranges(die, (ptrdiff_t)offset_, &base_, &start,   \
                                                        &end)) > 0;)

static size_t rows_below(Dwarf_Lines *lines, size_t count, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        Dwarf_Addr found = 0;
        dwarf_lineaddr(dwarf_onesrcline(lines, middle), &found);
        if (found < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* A row that only ends a sequence has no file. */
static struct error *read_row(struct function_finder *finder, const struct debug_unit *unit,
                              Dwarf_Line *line, struct host_row *row)
{
    int number = 0, column = 0;
    bool ends_sequence = false;
    *row = (struct host_row){0};
    dwarf_lineaddr(line, &row->address);
    dwarf_lineno(line, &number);
    dwarf_linecol(line, &column);
    dwarf_linebeginstatement(line, &row->is_statement);
    dwarf_lineprologueend(line, &row->ends_prologue);
    dwarf_lineendsequence(line, &ends_sequence);
    row->line = (uint32_t)number;
    row->column = (uint32_t)column;
    if (ends_sequence)
        return NULL;
    return function_finder_path(finder, unit, dwarf_linesrc(line, NULL, NULL), &row->file);
}

static struct error *read_rows(struct function_finder *finder, struct host *host, uint64_t start,
                               uint64_t end)
{
    const struct debug_unit *unit = host->instances->unit;
    Dwarf_Die root = unit->lines;
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    if (dwarf_getsrclines(&root, &lines, &count))
        return NULL;
    size_t last = rows_below(lines, count, end);
    for (size_t i = rows_below(lines, count, start); i < last; i++) {
        struct host_row row;
        TRY(read_row(finder, unit, dwarf_onesrcline(lines, i), &row));
        if (!row.file)
            continue;
        host->has_markers |= host->rows.count && VEC_LAST(&host->rows).address == row.address;
        TRY_ALLOC(VEC_PUSH(&host->rows, row));
    }
    return NULL;
}

static int compare_keys(const void *first, const void *second)
{
    return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

static struct error *read_calls(struct function_finder *finder, struct host *host, size_t instance,
                                Dwarf_Die *block, unsigned depth)
{
    DIE_EACH_CHILD (child, block) {
        uint64_t line = 0, column = 0;
        if (dwarf_tag(child) == DW_TAG_lexical_block && depth < DIE_DEPTH_MAX)
            TRY(read_calls(finder, host, instance, child, depth + 1));
        if (dwarf_tag(child) != DW_TAG_inlined_subroutine ||
            !die_unsigned(child, DW_AT_call_line, &line))
            continue;
        die_unsigned(child, DW_AT_call_column, &column);
        struct host_row place = {.line = (uint32_t)line, .column = (uint32_t)column};
        TRY(function_finder_path(finder, host->instances->unit, die_file(child, DW_AT_call_file),
                                 &place.file));
        DIE_EACH_RANGE (start, end, child) {
            place.address = start;
            if (start < end)
                TRY_ALLOC(VEC_PUSH(&host->calls, (struct host_call){place, end, instance}));
        }
    }
    return NULL;
}

struct error *host_open(struct function_finder *finder, const struct source_function *function,
                        size_t first, struct host *host)
{
    host->function = function;
    host->instances = &function->instances.items[first];
    while (first + host->instance_count < function->instances.count &&
           host->instances[host->instance_count].host.addr == host->instances->host.addr)
        host->instance_count++;

    Dwarf_Die die = host->instances->host, root = host->instances->unit->root;
    AUTO(vec) VEC(struct keyed) ranges = {0};
    DIE_EACH_RANGE (start, end, &die)
        TRY_ALLOC(VEC_PUSH(&ranges, (struct keyed){start, end}));
    VEC_SORT(&ranges, compare_keys);
    VEC_EACH (range, &ranges)
        TRY(read_rows(finder, host, range->key, range->value));
    for (size_t i = 0; i < host->instance_count; i++) {
        Dwarf_Die instance = host->instances[i].die;
        TRY(read_calls(finder, host, i + 1, &instance, 0));
    }
    VEC_SORT(&host->calls, compare_keys);
    const char *producer = die_string(&root, DW_AT_producer);
    host->has_markers &= producer && !strncmp(producer, "GNU ", strlen("GNU "));
    return NULL;
}

struct error *host_decode(struct function_finder *finder, struct host *host)
{
    Dwarf_Die die = host->instances->host;
    DIE_EACH_RANGE (start, end, &die) {
        struct bytes code = elf_object_bytes_at(finder->object, start);
        code.size = MIN(code.size, end - start);
        TRY(flow_graph_add(&host->graph, elf_object_arch(finder->object), code, start));
    }
    uint64_t entry = 0;
    die_entry_address(&die, &entry);
    TRY(flow_graph_link(&host->graph, entry));
    TRY_ALLOC(VEC_RESIZE(&host->marks, host->graph.steps.count));
    return NULL;
}

size_t host_instance_at(const struct host *host, uint64_t address)
{
    for (size_t i = host->instance_count; i > 0; i--) {
        Dwarf_Die die = host->instances[i - 1].die;
        if (dwarf_haspc(&die, address) > 0)
            return i;
    }
    return 0;
}

const struct host_row *host_row_at(const struct host *host, uint64_t address)
{
    size_t count =
        count_at_or_below(host->rows.items, host->rows.count, sizeof(struct host_row), address);
    return count ? &host->rows.items[count - 1] : NULL;
}

struct host_row host_own_row_at(const struct host *host, uint64_t address)
{
    const struct host_row *row = host_row_at(host, address);
    struct host_row own = row ? *row : (struct host_row){0};
    size_t instance = host->calls.count ? host_instance_at(host, address) : 0;
    size_t count =
        count_at_or_below(host->calls.items, host->calls.count, sizeof *host->calls.items, address);
    const struct host_call *call = count ? &host->calls.items[count - 1] : NULL;
    if (call && address < call->end && call->instance == instance && own.line) {
        /* The place within the callee still tells its instructions apart. */
        own.column = (uint32_t)hash_pair(hash_pair(call->place.column, own.line), own.column);
        own.file = call->place.file;
        own.line = call->place.line;
        own.is_inlined = true;
    }
    return own;
}

void host_cleanup(struct host *host)
{
    vec_cleanup(&host->rows);
    vec_cleanup(&host->calls);
    flow_graph_cleanup(&host->graph);
    vec_cleanup(&host->marks);
}

struct error *line_of_site(struct function_finder *finder, uint64_t address, const char **file,
                           uint32_t *line)
{
    const struct debug_unit *unit = debuginfo_unit_at(finder->info, address);
    struct host_row row = {0};
    if (unit) {
        Dwarf_Die root = unit->lines;
        Dwarf_Line *found = dwarf_getsrc_die(&root, address);
        if (found)
            TRY(read_row(finder, unit, found, &row));
    }
    *file = row.file;
    *line = row.file ? row.line : 0;
    return NULL;
}
