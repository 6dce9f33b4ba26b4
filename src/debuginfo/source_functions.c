#include "debuginfo/source_functions.h"

#include "base/output.h"
#include "debuginfo/die.h"

#include <fnmatch.h>

bool die_entry_address(Dwarf_Die *die, uint64_t *address)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    bool has_code = dwarf_ranges(die, 0, &base, &start, &end) > 0;
    Dwarf_Attribute attribute;
    if (!dwarf_formaddr(dwarf_attr(die, DW_AT_entry_pc, &attribute), address))
        return *address != 0;
    /* In DWARF 5 the entry may also be an offset from the start. */
    Dwarf_Word offset = 0;
    dwarf_formudata(dwarf_attr(die, DW_AT_entry_pc, &attribute), &offset);
    *address = start + offset;
    /* The linker leaves the functions that it discards at address 0. */
    return has_code && start;
}

/* Removes "." and "NAME/.." in place. */
static void simplify_path(char *path)
{
    char *root = path + (*path == '/'), *to = root;
    for (char *from = root; *from;) {
        size_t length = strcspn(from, "/"), whole = length + (from[length] == '/');
        bool goes_up = length == 2 && !strncmp(from, "..", 2);
        bool follows_name = to > root && (to - root < 3 || strncmp(to - 3, "../", 3) != 0);
        if (goes_up && follows_name) {
            for (to--; to > root && to[-1] != '/';)
                to--;
        } else if (length && !(length == 1 && *from == '.')) {
            memmove(to, from, whole);
            to += whole;
        }
        from += whole;
    }
    *to = '\0';
}

struct error *function_finder_path(struct function_finder *finder, const struct debug_unit *unit,
                                   const char *name, const char **out)
{
    name = name ? name : "";
    *out = table_get_pointer(&finder->path_of_name, (uintptr_t)name);
    if (*out)
        return NULL;
    Dwarf_Die root = unit->lines;
    const char *folder = die_string(&root, DW_AT_comp_dir);
    AUTO(output) struct output path = {0};
    /* libdw has already joined a name to its folder if that is the unit's. */
    if (folder && *name && *name != '/' && strncmp(name, folder, strlen(folder)) != 0)
        output_printf(&path, "%s/", folder);
    output_string(&path, name);
    TRY_ALLOC(output_text(&path));
    simplify_path(path.data);
    TRY_ALLOC(*out = intern(&finder->paths, path.data));
    TRY_ALLOC(table_put_pointer(&finder->path_of_name, (uintptr_t)name, *out));
    return NULL;
}

void function_finder_cleanup(struct function_finder *finder)
{
    interner_cleanup(&finder->paths);
    table_cleanup(&finder->path_of_name);
}

static bool path_ends_with(const char *path, const char *ending)
{
    while (!strncmp(ending, "./", 2) || !strncmp(ending, "../", 3))
        ending = strchr(ending, '/') + 1;
    if (strlen(ending) > strlen(path))
        return false;
    const char *tail = path + strlen(path) - strlen(ending);
    return !strcmp(tail, ending) && (tail == path || tail[-1] == '/');
}

/* Copies `name` without blanks and [abi:...] tags, and perhaps without what is in <>. */
static char *plain_name(const char *name, bool keep_templates)
{
    char *plain = malloc(strlen(name) + 1), *to = plain;
    if (!plain)
        return NULL;
    const char *operator_name = strstr(name, "operator");
    unsigned depth = 0;
    for (const char *from = name; *from; from++) {
        bool strips = !keep_templates && (!operator_name || from < operator_name);
        if (!strncmp(from, "[abi:", strlen("[abi:")) && strchr(from, ']'))
            from = strchr(from, ']');
        else if (strips && *from == '<')
            depth++;
        else if (depth)
            depth -= *from == '>';
        else if (*from != ' ')
            *to++ = *from;
    }
    *to = '\0';
    return plain;
}

/* Tries `name` whole, and without each of its leading scopes. */
static bool name_matches(const char *pattern, const char *name)
{
    if (!strpbrk(name, ":<[ (") && !strchr(pattern, ':'))
        return !fnmatch(pattern, name, 0);
    AUTO(heap) char *wanted = plain_name(pattern, true);
    AUTO(heap) char *plain = plain_name(name, strchr(pattern, '<'));
    if (!wanted || !plain)
        return false;
    if (!strncmp(wanted, "::", 2))
        return !fnmatch(wanted + 2, plain, 0);
    /* In a list of parameters, a star is a pointer. */
    bool is_literal = strchr(wanted, '(') || strstr(wanted, "operator");
    char *parameters_end = strrchr(plain, ')');
    if (parameters_end && *wanted && wanted[strlen(wanted) - 1] == ')')
        parameters_end[1] = '\0';
    for (const char *part = plain;; part += 2) {
        if (is_literal ? !strcmp(wanted, part) : !fnmatch(wanted, part, 0))
            return true;
        if (!(part = strstr(part, "::")))
            return false;
    }
}

static bool has_parameters(const char *pattern)
{
    const char *call = strstr(pattern, "operator()");
    return strchr(call ? call + strlen("operator()") : pattern, '(');
}

bool symbol_name_matches(const char *pattern, const char *symbol)
{
    if (!strcmp(pattern, symbol))
        return true;
    AUTO(heap) char *demangled = demangle(symbol, has_parameters(pattern));
    if (demangled)
        return name_matches(pattern, demangled);
    if (!strchr(symbol, '@') || strchr(pattern, '@'))
        return name_matches(pattern, symbol);
    AUTO(heap) char *unversioned = strndup(symbol, strcspn(symbol, "@"));
    return unversioned && name_matches(pattern, unversioned);
}

/* For functions with no linkage name, whose scopes only the tree of DIEs tells. */
static bool scoped_name_matches(const char *pattern, Dwarf_Die *die)
{
    Dwarf_Die declaration = *die, *scopes = NULL;
    die_reference(&declaration, DW_AT_abstract_origin, &declaration);
    die_reference(&declaration, DW_AT_specification, &declaration);
    int count = dwarf_getscopes_die(&declaration, &scopes);
    AUTO(output) struct output name = {0};
    /* The last scope is the unit. */
    for (int i = count - 2; i > 0; i--)
        if (die_name(&scopes[i]))
            output_printf(&name, "%s::", die_name(&scopes[i]));
    free(scopes);
    output_string(&name, die_name(die));
    return output_text(&name) && name_matches(pattern, name.data);
}

struct walk {
    struct function_finder *finder;
    const struct debug_unit *unit;
    struct error *(*visit)(struct walk *walk, Dwarf_Die *die, Dwarf_Die *host);
    const char *name, *file;
    struct source_functions *found;
    uint32_t after_line, next_line;
};

static bool is_named(const struct walk *walk, Dwarf_Die *die)
{
    const char *pattern = walk->name, *name = die_name(die), *linkage = die_linkage_name(die);
    if (linkage && !strcmp(pattern, linkage))
        return true;
    if (!name)
        return false;
    if (!strpbrk(pattern, ":(") || !strcmp(pattern, name))
        return name_matches(pattern, name);
    /* Demangling is slow, so first see that the pattern holds the bare name. */
    if (!strpbrk(pattern, "*?") && !memmem(pattern, strlen(pattern), name, strcspn(name, "< ")))
        return false;
    uint64_t entry = 0;
    struct symbol symbol = {0};
    if (!linkage && dwarf_tag(die) == DW_TAG_subprogram && die_entry_address(die, &entry)) {
        error_free(elf_object_symbol(walk->finder->object, entry, &symbol));
        if (symbol.name && symbol_name_matches(pattern, symbol.name))
            return true;
    }
    return linkage ? symbol_name_matches(pattern, linkage) : scoped_name_matches(pattern, die);
}

static struct error *walk_children(struct walk *walk, Dwarf_Die *parent, Dwarf_Die *host,
                                   unsigned depth)
{
    if (depth > DIE_DEPTH_MAX)
        return NULL;
    DIE_EACH_CHILD (child, parent) {
        switch (dwarf_tag(child)) {
        case DW_TAG_subprogram:
            TRY(walk->visit(walk, child, child));
            TRY(walk_children(walk, child, child, depth + 1));
            break;
        case DW_TAG_inlined_subroutine:
            if (host)
                TRY(walk->visit(walk, child, host));
            __attribute__((fallthrough));
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type:
            TRY(walk_children(walk, child, host, depth + 1));
            break;
        default:
            break;
        }
    }
    return NULL;
}

static struct error *walk_unit(struct walk *walk, const struct debug_unit *unit)
{
    Dwarf_Die root = unit->root;
    walk->unit = unit;
    return walk_children(walk, &root, NULL, 0);
}

static struct error *declared_at(struct walk *walk, Dwarf_Die *die, const char **file,
                                 uint32_t *line)
{
    uint64_t number = 0;
    die_unsigned(die, DW_AT_decl_line, &number);
    *line = (uint32_t)MIN(number, INT32_MAX);
    return function_finder_path(walk->finder, walk->unit, die_file(die, DW_AT_decl_file), file);
}

static struct error *add_instance(struct walk *walk, Dwarf_Die *die, Dwarf_Die *host)
{
    uint64_t entry = 0;
    if ((walk->name && !is_named(walk, die)) || !die_entry_address(host, &entry) ||
        !elf_object_bytes_at(walk->finder->object, entry).size)
        return NULL;
    struct source_function wanted = {.name = die_name(die) ? die_name(die) : "?"};
    TRY(declared_at(walk, die, &wanted.file, &wanted.first_line));
    /* Go's functions and gcc's lambdas do not say where they begin, but their first code does. */
    Dwarf_Die root = walk->unit->lines;
    Dwarf_Line *row = wanted.first_line || !die_entry_address(die, &entry)
                          ? NULL
                          : dwarf_getsrc_die(&root, entry);
    int line = 0;
    if (row && !dwarf_lineno(row, &line) && line > 0) {
        wanted.first_line = (uint32_t)line;
        TRY(function_finder_path(walk->finder, walk->unit, dwarf_linesrc(row, NULL, NULL),
                                 &wanted.file));
    }
    if (walk->file && !path_ends_with(wanted.file, walk->file))
        return NULL;

    struct source_function *function = NULL;
    VEC_EACH (known, &walk->found->list)
        if (known->file == wanted.file && known->first_line == wanted.first_line)
            function = known;
    if (!function) {
        TRY_ALLOC(VEC_PUSH(&walk->found->list, wanted));
        function = &VEC_LAST(&walk->found->list);
    }
    struct function_instance instance = {*die, *host, walk->unit, die != host};
    TRY_ALLOC(VEC_PUSH(&function->instances, instance));
    return NULL;
}

static int compare_functions(const void *first, const void *second)
{
    const struct source_function *a = first, *b = second;
    return a->file == b->file ? COMPARE(a->first_line, b->first_line) : strcmp(a->file, b->file);
}

struct error *source_functions_find(struct function_finder *finder, const char *name,
                                    const char *file, struct source_functions *out)
{
    struct walk walk = {.visit = add_instance, .name = name, .file = file};
    walk.finder = finder;
    walk.found = out;
    for (size_t i = 0; i < debuginfo_unit_count(finder->info); i++)
        /* cppcheck-suppress returnDanglingLifetime */
        TRY(walk_unit(&walk, debuginfo_unit(finder->info, i)));
    VEC_SORT(&out->list, compare_functions);
    return NULL;
}

static struct error *note_next_function(struct walk *walk, Dwarf_Die *die, UNUSED Dwarf_Die *host)
{
    const char *file = NULL;
    uint32_t line = 0;
    if (dwarf_hasattr(die, DW_AT_declaration))
        return NULL;
    TRY(declared_at(walk, die, &file, &line));
    if (file == walk->file && line > walk->after_line)
        walk->next_line = MIN(walk->next_line, line);
    return NULL;
}

struct error *source_function_after(struct function_finder *finder,
                                    const struct source_function *function, uint32_t line,
                                    uint32_t *out)
{
    struct walk walk = {finder, .visit = note_next_function, .file = function->file,
                        .after_line = line, .next_line = UINT32_MAX};
    VEC_EACH (instance, &function->instances)
        if (instance->unit != walk.unit)
            /* cppcheck-suppress returnDanglingLifetime */
            TRY(walk_unit(&walk, instance->unit));
    *out = walk.next_line;
    return NULL;
}

void source_functions_cleanup(struct source_functions *functions)
{
    VEC_EACH (function, &functions->list)
        vec_cleanup(&function->instances);
    vec_cleanup(&functions->list);
}
