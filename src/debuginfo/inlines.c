#include "debuginfo/inlines.h"

enum { ORIGINS_MAX = 16, NESTING_MAX = 4096 };

/* The ranges of a function's inlined calls, callers before callees. Each value is a call. */
struct body {
    const struct address_range *ranges;
    size_t count;
};

/* What the children of a DIE belong to. */
struct scope {
    const struct inlined_call *call;
    bool in_nested_function;
};

static struct error *list_functions(struct inline_index *index, bool with_nested)
{
    const struct dwarf_unit *unit = index->unit;
    AUTO(vec) address_range_vec functions = {0};
    struct entry_reader reader;
    index->lacks_nested = false;
    TRY(entry_reader_open(unit, unit->root, &reader));
    for (struct dwarf_entry entry; entry_reader_next(&reader, &entry);) {
        if (entry.tag == DW_TAG_subprogram)
            TRY(dwarf_entry_ranges(unit, &entry, entry.offset, &functions));
        else if (!dwarf_entry_has_members(&entry))
            continue;
        if (!with_nested && entry.has_children)
            index->lacks_nested |= entry_reader_skip_children(&reader, &entry);
    }
    index->damaged = reader.in.overrun;
    ranges_sort(&functions);
    vec_cleanup(&index->functions);
    index->functions = functions;
    functions = (address_range_vec){0};
    return NULL;
}

struct error *inline_index_read(struct inline_index *index, const struct dwarf_unit *unit)
{
    index->unit = unit;
    return list_functions(index, false);
}

void inline_index_cleanup(struct inline_index *index)
{
    vec_cleanup(&index->functions);
    table_cleanup(&index->bodies);
    arena_cleanup(&index->arena);
    *index = (struct inline_index){0};
}

static struct error *add_call(struct inline_index *index, const struct dwarf_entry *entry,
                              struct scope *scope, address_range_vec *ranges)
{
    struct inlined_call *call = ARENA_NEW(&index->arena, struct inlined_call);
    TRY_ALLOC(call);
    *call = (struct inlined_call){scope->call, entry->offset,
                                  (uint32_t)entry->values[ENTRY_CALL_FILE].number,
                                  (uint32_t)entry->values[ENTRY_CALL_LINE].number};
    scope->call = call;
    return dwarf_entry_ranges(index->unit, entry, (uintptr_t)call, ranges);
}

static struct error *read_calls(struct inline_index *index, uint64_t function,
                                address_range_vec *ranges)
{
    AUTO(vec) VEC(struct scope) scopes = {0};
    struct entry_reader reader;
    TRY(entry_reader_open(index->unit, function, &reader));
    for (struct dwarf_entry entry; entry_reader_next(&reader, &entry);) {
        struct scope scope = scopes.count ? VEC_LAST(&scopes) : (struct scope){0};
        if (entry.tag == DW_TAG_subprogram && scopes.count)
            scope.in_nested_function = true;
        else if (entry.tag == DW_TAG_inlined_subroutine && !scope.in_nested_function)
            TRY(add_call(index, &entry, &scope, ranges));

        if (entry.has_children)
            TRY_ALLOC(VEC_PUSH(&scopes, scope));
        else if (!entry.tag && scopes.count)
            scopes.count--;
        if (!scopes.count)
            break;
        if (scopes.count > NESTING_MAX)
            return error_new(ERROR_LIMIT, "its entries nest more than %d deep", NESTING_MAX);
    }
    return NULL;
}

static struct error *function_body(struct inline_index *index, uint64_t function,
                                   const struct body **out)
{
    if ((*out = table_get_pointer(&index->bodies, function)))
        return NULL;
    AUTO(vec) address_range_vec ranges = {0};
    struct body *body = ARENA_NEW(&index->arena, struct body);
    TRY_ALLOC(body && table_put_pointer(&index->bodies, function, body));
    *out = body;
    TRY(read_calls(index, function, &ranges));
    if (!ranges.count)
        return NULL;
    TRY_ALLOC(body->ranges =
                  arena_copy(&index->arena, ranges.items, ranges.count * sizeof *ranges.items));
    body->count = ranges.count;
    return NULL;
}

struct error *inline_index_find(struct inline_index *index, uint64_t address,
                                const struct inlined_call **out)
{
    *out = NULL;
    const struct address_range *function = ranges_find(&index->functions, address);
    if (!function && index->lacks_nested) {
        TRY(list_functions(index, true));
        function = ranges_find(&index->functions, address);
    }
    if (!function)
        return NULL;
    const struct body *body = NULL;
    TRY(function_body(index, function->value, &body));
    /* Compilers let a callee's ranges stray outside its caller's, so this is no descent. */
    for (size_t i = body->count; i-- && !*out;)
        if (address - body->ranges[i].start < body->ranges[i].end - body->ranges[i].start)
            *out = (const struct inlined_call *)(uintptr_t)body->ranges[i].value;
    return NULL;
}

struct error *inlined_call_name(const struct inline_index *index, const struct inlined_call *call,
                                const char **name)
{
    const struct dwarf_unit *unit = index->unit;
    uint64_t offset = call->entry;
    *name = NULL;
    for (unsigned i = 0; unit && i < ORIGINS_MAX; i++) {
        struct entry_reader reader;
        struct dwarf_entry entry;
        TRY(entry_reader_open(unit, offset, &reader));
        if (!entry_reader_next(&reader, &entry) ||
            (entry.tag != DW_TAG_subprogram && entry.tag != DW_TAG_inlined_subroutine))
            break;
        const char *mangled = dwarf_string(unit, entry.values[ENTRY_LINKAGE_NAME]);
        if (mangled) {
            *name = mangled;
            break;
        }
        if (!*name)
            *name = dwarf_string(unit, entry.values[ENTRY_NAME]);
        unit = dwarf_follow(unit, entry.values[ENTRY_ORIGIN], &offset);
    }
    return NULL;
}
