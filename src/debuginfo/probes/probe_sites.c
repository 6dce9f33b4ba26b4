#include "debuginfo/probes/probe_sites.h"

#include "debuginfo/die.h"
#include "debuginfo/probes/probe_host.h"

static bool is_within(const struct host *host, const struct host_row *row, uint32_t limit)
{
    return row->file == host->function->file && row->line >= host->function->first_line &&
           row->line < limit;
}

/* Inlined code that has no line of its own takes the line of a caller, which may lie below. */
static bool is_in_caller(const struct host *host, const die_vec *scopes, const struct host_row *row)
{
    VEC_EACH (scope, scopes) {
        uint64_t line = 0;
        if (die_unsigned(scope, DW_AT_decl_line, &line) && line > host->function->first_line &&
            line <= row->line)
            return true;
    }
    return false;
}

/* Raises `last` to the last line that has code in an instance itself, not in what it inlines. */
static struct error *find_last_own_line(struct function_finder *finder, const struct host *host,
                                        uint32_t *last)
{
    AUTO(vec) die_vec scopes = {0};
    VEC_EACH (row, &host->rows) {
        if (row->line <= *last || !is_within(host, row, UINT32_MAX) ||
            row != host_row_at(host, row->address) || (host->has_markers && row->is_statement))
            continue;
        size_t instance = host_instance_at(host, row->address);
        if (!instance)
            continue;
        TRY(debuginfo_scopes_at(finder->info, row->address, &scopes));
        while (scopes.count && dwarf_tag(&VEC_LAST(&scopes)) == DW_TAG_lexical_block)
            scopes.count--;
        if (scopes.count && VEC_LAST(&scopes).addr == host->instances[instance - 1].die.addr &&
            !is_in_caller(host, &scopes, row))
            *last = row->line;
    }
    return NULL;
}

static int compare_lines(const void *first, const void *second)
{
    return COMPARE(*(const uint32_t *)first, *(const uint32_t *)second);
}

struct error *function_lines_find(struct function_finder *finder,
                                  const struct source_function *function,
                                  struct function_lines *out)
{
    AUTO(vec) u32_vec lines = {0};
    TRY_ALLOC(VEC_PUSH(&lines, function->first_line));
    uint32_t last = function->first_line;
    for (size_t i = 0; i < function->instances.count;) {
        AUTO(host) struct host host = {0};
        TRY(host_open(finder, function, i, &host));
        TRY(find_last_own_line(finder, &host, &last));
        VEC_EACH (row, &host.rows) {
            if (!is_within(&host, row, UINT32_MAX))
                continue;
            if (row->is_statement || row == host_row_at(&host, row->address))
                TRY_ALLOC(VEC_PUSH(&lines, row->line));
            if (row->is_statement)
                TRY_ALLOC(table_put(&out->marked, row->line, true));
        }
        VEC_EACH (call, &host.calls) {
            if (!is_within(&host, &call->place, UINT32_MAX))
                continue;
            TRY_ALLOC(VEC_PUSH(&lines, call->place.line));
            last = MAX(last, call->place.line);
        }
        i += host.instance_count;
    }
    TRY(source_function_after(finder, function, last, &out->limit));
    VEC_SORT(&lines, compare_lines);
    VEC_EACH (line, &lines)
        if (*line < out->limit && (line == lines.items || *line != line[-1]))
            TRY_ALLOC(VEC_PUSH(&out->probeable, *line));
    return NULL;
}

void function_lines_cleanup(struct function_lines *lines)
{
    vec_cleanup(&lines->probeable);
    table_cleanup(&lines->marked);
}

static struct pass_mark *mark_at(const struct host *host, uint64_t address)
{
    uint32_t index = flow_graph_find(&host->graph, address);
    return index == NO_STEP ? NULL : &host->marks.items[index];
}

static void mark_inside(const struct host *host, struct pass_mark *mark, const struct host_row *row,
                        uint64_t address)
{
    mark->inside = true;
    mark->is_empty = host_own_row_at(host, address).line != row->line;
    mark->line = row->line;
    mark->column = row->column;
    mark->instance = host_instance_at(host, address);
}

static void mark_line_by_markers(const struct host *host, uint32_t line, uint32_t limit)
{
    VEC_EACH (row, &host->rows) {
        struct pass_mark *mark = mark_at(host, row->address);
        if (!mark || !row->is_statement || !is_within(host, row, limit))
            continue;
        if (row->line == line && !mark->inside)
            mark_inside(host, mark, row, row->address);
        else if (row->line != line && !mark->inside)
            mark->leaves = true;
        else if (row->line != line)
            mark->leaves_after = true;
    }
}

static void mark_line_by_code(const struct host *host, uint32_t line, uint32_t limit)
{
    for (size_t i = 0; i < host->graph.steps.count; i++) {
        const struct flow_step *step = &host->graph.steps.items[i];
        const struct host_row own = host_own_row_at(host, step->address), *row = &own;
        /* Line 0 is code of no line in particular, and padding takes the line before it. */
        if (!row->line || (step->is_padding && row->address != step->address))
            continue;
        if (row->file == host->function->file && row->line == line)
            mark_inside(host, &host->marks.items[i], row, step->address);
        else
            host->marks.items[i].leaves =
                is_within(host, row, limit) || !host_instance_at(host, step->address);
    }
}

/* For code that cannot be decoded: the line's first statement in each instance. */
static struct error *add_first_rows(const struct host *host, uint32_t line, u64_vec *addresses)
{
    AUTO(vec) byte_vec taken = {0};
    TRY_ALLOC(VEC_RESIZE(&taken, host->instance_count + 1));
    VEC_EACH (row, &host->rows) {
        if (!row->is_statement || row->line != line || row->file != host->function->file)
            continue;
        uint8_t *is_taken = &taken.items[host_instance_at(host, row->address)];
        if (!*is_taken)
            TRY_ALLOC(VEC_PUSH(addresses, row->address));
        *is_taken = true;
    }
    return NULL;
}

/* A line may begin with the loop of a function that it calls. */
static struct error *add_passes(const struct host *host, u64_vec *addresses)
{
    AUTO(vec) u64_vec starts = {0};
    TRY(passes_find(&host->graph, host->marks.items, host->has_markers, &starts));
    VEC_EACH (start, &starts) {
        if (!host->has_markers && host_own_row_at(host, *start).is_inlined)
            TRY(passes_before_loop(&host->graph, host->marks.items, *start, addresses));
        else
            TRY_ALLOC(VEC_PUSH(addresses, *start));
    }
    return NULL;
}

struct error *line_sites_find(struct function_finder *finder,
                              const struct source_function *function,
                              const struct function_lines *lines, uint32_t line, u64_vec *addresses)
{
    for (size_t i = 0; i < function->instances.count;) {
        AUTO(host) struct host host = {0};
        TRY(host_open(finder, function, i, &host));
        TRY(host_decode(finder, &host));
        host.has_markers &= table_get(&lines->marked, line) != 0;
        if (host.has_markers)
            mark_line_by_markers(&host, line, lines->limit);
        else
            mark_line_by_code(&host, line, lines->limit);
        if (host.graph.steps.count)
            TRY(add_passes(&host, addresses));
        else
            TRY(add_first_rows(&host, line, addresses));
        i += host.instance_count;
    }
    return NULL;
}

/* gcc splits a function's tail off as NAME.part.N, and may inline that back. Neither is a call. */
static struct error *is_split_tail(struct function_finder *finder,
                                   const struct function_instance *instance, uint64_t entry,
                                   bool *out)
{
    Dwarf_Die die = instance->die;
    uint64_t called[2] = {0}, declared[2] = {0};
    struct symbol symbol = {0};
    if (!instance->inlined)
        TRY(elf_object_symbol(finder->object, entry, &symbol));
    *out = (symbol.name && strstr(symbol.name, ".part.")) ||
           (die_unsigned(&die, DW_AT_call_line, &called[0]) &&
            die_unsigned(&die, DW_AT_call_column, &called[1]) &&
            die_unsigned(&die, DW_AT_decl_line, &declared[0]) &&
            die_unsigned(&die, DW_AT_decl_column, &declared[1]) &&
            !memcmp(called, declared, sizeof called));
    return NULL;
}

/* Without optimisation a parameter has one location, in a frame that the prologue fills. */
static bool parameters_await_prologue(Dwarf_Die *function)
{
    DIE_EACH_CHILD (child, function) {
        Dwarf_Attribute location;
        Dwarf_Op *operations = NULL;
        size_t count = 0;
        if (dwarf_tag(child) == DW_TAG_formal_parameter &&
            dwarf_attr(child, DW_AT_location, &location) &&
            !dwarf_getlocation(&location, &operations, &count) && count &&
            operations[0].atom == DW_OP_fbreg)
            return true;
    }
    return false;
}

static uint64_t prologue_end(const struct host *host, uint64_t entry)
{
    const struct host_row *first = host_row_at(host, entry), *second = NULL;
    VEC_EACH (row, &host->rows) {
        if (row->address >= entry && row->ends_prologue)
            return row->address;
        /* A row on the opening line may only set up the stack protector. */
        if (row->address > entry && first && (!second || second->line == first->line) &&
            (!second || row->line != first->line))
            second = row;
    }
    return second && !host->has_markers ? second->address : entry;
}

/* gcc marks each copy of an inlined function's entry with the place of its declaration. */
static struct error *add_entry_markers(const struct host *host, const u64_vec *not_entries,
                                       u64_vec *addresses)
{
    Dwarf_Die die = host->instances->die;
    uint64_t column = 0;
    die_unsigned(&die, DW_AT_decl_column, &column);
    VEC_EACH (row, &host->rows) {
        bool is_entry = row->is_statement && row->file == host->function->file &&
                        row->line == host->function->first_line && row->column == column;
        VEC_EACH (address, not_entries)
            is_entry &= *address != row->address;
        if (is_entry)
            TRY_ALLOC(VEC_PUSH(addresses, row->address));
    }
    return NULL;
}

static struct error *add_inlined_entries(const struct host *host, Dwarf_Die *die, uint64_t entry,
                                         u64_vec *addresses)
{
    if (!host->graph.steps.count) {
        TRY_ALLOC(VEC_PUSH(addresses, entry));
        return NULL;
    }
    for (size_t i = 0; i < host->graph.steps.count; i++) {
        uint64_t address = host->graph.steps.items[i].address;
        const struct host_row *row = host_row_at(host, address);
        bool inside = dwarf_haspc(die, address) > 0;
        host->marks.items[i] = (struct pass_mark){.inside = inside,
                                                  .leaves = !inside && row && row->line,
                                                  .line = row ? row->line : 0,
                                                  .column = row ? row->column : 0};
    }
    AUTO(vec) u64_vec starts = {0};
    TRY(passes_find(&host->graph, host->marks.items, false, &starts));
    VEC_EACH (start, &starts)
        TRY(passes_before_loop(&host->graph, host->marks.items, *start, addresses));
    return NULL;
}

static struct error *add_entries(struct function_finder *finder, struct host *host,
                                 const struct entry_options *options, u64_vec *addresses)
{
    AUTO(vec) u64_vec not_entries = {0};
    AUTO(vec) u64_vec inlined = {0};
    for (size_t i = 0; i < host->instance_count; i++) {
        const struct function_instance *instance = &host->instances[i];
        Dwarf_Die die = instance->die;
        uint64_t entry = 0;
        bool is_tail = false;
        if (!die_entry_address(&die, &entry) || (instance->inlined && options->no_inlines))
            continue;
        TRY(is_split_tail(finder, instance, entry, &is_tail));
        if (is_tail || !instance->inlined)
            TRY_ALLOC(VEC_PUSH(&not_entries, entry));
        if (is_tail)
            continue;
        if (!instance->inlined) {
            bool moves = options->after_prologue && parameters_await_prologue(&die);
            TRY_ALLOC(VEC_PUSH(addresses, moves ? prologue_end(host, entry) : entry));
        } else if (host->has_markers) {
            TRY_ALLOC(VEC_PUSH(&inlined, entry));
        } else {
            if (!host->marks.count)
                TRY(host_decode(finder, host));
            TRY(add_inlined_entries(host, &die, entry, addresses));
        }
    }
    size_t before = addresses->count;
    if (inlined.count)
        TRY(add_entry_markers(host, &not_entries, addresses));
    if (addresses->count == before)
        TRY_ALLOC(VEC_APPEND(addresses, inlined.items, inlined.count));
    return NULL;
}

struct error *entry_sites_find(struct function_finder *finder,
                               const struct source_function *function,
                               const struct entry_options *options, u64_vec *addresses)
{
    for (size_t i = 0; i < function->instances.count;) {
        AUTO(host) struct host host = {0};
        TRY(host_open(finder, function, i, &host));
        TRY(add_entries(finder, &host, options, addresses));
        i += host.instance_count;
    }
    return NULL;
}
