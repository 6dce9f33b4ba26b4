#include "debuginfo/debuginfo.h"

#include "debuginfo/die.h"
#include "debuginfo/libdw_view.h"
#include "debuginfo/program_dwarf.h"

#include <sys/stat.h>

struct compilation {
    const struct dwarf_unit *read; /* by our own reader */
    struct debug_unit unit;
    bool is_open, is_indexed;
    address_range_vec code; /* the value is an index of `functions` */
    die_vec functions;
};

struct debuginfo {
    pthread_mutex_t lock;
    const struct notes *notes;
    struct program_dwarf dwarf;
    struct libdw_view view, shared_view;
    VEC(struct compilation) compilations;
    u32_vec compilation_of_unit;
    die_vec partial_units;
    bool told_of_split;
};

static struct error *list_compilations(struct debuginfo *info)
{
    VEC_EACH (unit, &info->dwarf.file.units) {
        struct compilation compilation = {.read = unit};
        bool is_usable = unit->is_compilation &&
                         dwarf_offdie(info->view.dwarf, unit->root, &compilation.unit.lines);
        uint32_t index = is_usable ? (uint32_t)info->compilations.count : UINT32_MAX;
        TRY_ALLOC(VEC_PUSH(&info->compilation_of_unit, index));
        if (is_usable)
            TRY_ALLOC(VEC_PUSH(&info->compilations, compilation));
        Dwarf_Die root;
        if (!unit->is_compilation && dwarf_offdie(info->view.dwarf, unit->root, &root) &&
            dwarf_tag(&root) == DW_TAG_partial_unit)
            TRY_ALLOC(VEC_PUSH(&info->partial_units, root));
    }
    return NULL;
}

struct error *debuginfo_open(struct elf_object *object, const struct notes *notes,
                             struct debuginfo **out)
{
    *out = NULL;
    AUTO(debuginfo) struct debuginfo *info = calloc(1, sizeof *info);
    TRY_ALLOC(info);
    pthread_mutex_init(&info->lock, NULL);
    info->notes = notes;
    struct program_dwarf *dwarf = &info->dwarf;
    TRY(program_dwarf_load(dwarf, object, ALL_SECTIONS, notes));
    if (!dwarf->file.units.count)
        return NULL;
    TRY(libdw_view_open(&info->view, dwarf->image, &dwarf->file.sections, notes));
    if (!info->view.dwarf)
        return NULL;
    if (dwarf->shared_image)
        TRY(libdw_view_open(&info->shared_view, dwarf->shared_image, &dwarf->shared.sections,
                            notes));
    if (info->shared_view.dwarf)
        dwarf_setalt(info->view.dwarf, info->shared_view.dwarf);
    TRY(list_compilations(info));
    *out = TAKE(info);
    return NULL;
}

void debuginfo_close(struct debuginfo *info)
{
    if (!info)
        return;
    VEC_EACH (compilation, &info->compilations) {
        vec_cleanup(&compilation->code);
        vec_cleanup(&compilation->functions);
    }
    vec_cleanup(&info->compilations);
    vec_cleanup(&info->compilation_of_unit);
    vec_cleanup(&info->partial_units);
    libdw_view_cleanup(&info->view);
    libdw_view_cleanup(&info->shared_view);
    program_dwarf_cleanup(&info->dwarf);
    pthread_mutex_destroy(&info->lock);
    free(info);
}

pthread_mutex_t *debuginfo_mutex(struct debuginfo *info)
{
    return &info->lock;
}

size_t debuginfo_unit_count(const struct debuginfo *info)
{
    return info->compilations.count;
}

/* libdw opens a .dwo file itself, and would wait for ever on a FIFO in one of these places. */
static bool split_file_is_harmless(const struct debuginfo *info, const struct dwarf_unit *unit)
{
    AUTO(arena) struct arena arena = {0};
    const char *name = unit->split_name, *folder = unit->folder ? unit->folder : ".";
    const char *program = info->dwarf.image->path;
    int beside = (int)(basename(program) - program);
    const char *paths[] = {
        name,
        arena_printf(&arena, "%s/%s", folder, name),
        arena_printf(&arena, "%.*s%s", beside, program, name),
        arena_printf(&arena, "%.*s%s/%s", beside, program, folder, name),
    };
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (!paths[i] || (!stat(paths[i], &status) && !S_ISREG(status.st_mode)))
            return false;
    return true;
}

static struct compilation *open_compilation(struct debuginfo *info, size_t index)
{
    struct compilation *compilation = &info->compilations.items[index];
    struct debug_unit *unit = &compilation->unit;
    if (compilation->is_open)
        return compilation;
    compilation->is_open = true;
    unit->root = unit->lines;
    if (!compilation->read->split_name)
        return compilation;

    Dwarf_Die split = {0};
    if (split_file_is_harmless(info, compilation->read) &&
        !dwarf_cu_info(unit->lines.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) && split.addr) {
        unit->root = split;
    } else if (!info->told_of_split) {
        info->told_of_split = true;
        note(info->notes, NOTE_WARNING,
             "%s: its split DWARF file %s cannot be read, so types and variables are missing.\n"
             "They are read from .dwo files where the compiler left them, not from a .dwp package.",
             info->dwarf.image->path, compilation->read->split_name);
    }
    return compilation;
}

const struct debug_unit *debuginfo_unit(struct debuginfo *info, size_t index)
{
    return &open_compilation(info, index)->unit;
}

bool debuginfo_root(struct debuginfo *info, size_t index, Dwarf_Die *root)
{
    size_t count = info->compilations.count;
    if (index >= count + info->partial_units.count)
        return false;
    *root = index < count ? debuginfo_unit(info, index)->root
                          : info->partial_units.items[index - count];
    return true;
}

static struct compilation *compilation_at(struct debuginfo *info, uint64_t address)
{
    const struct address_range *code = ranges_find(&info->dwarf.code, address);
    uint32_t index = code ? info->compilation_of_unit.items[code->value] : UINT32_MAX;
    return index == UINT32_MAX ? NULL : open_compilation(info, index);
}

const struct debug_unit *debuginfo_unit_at(struct debuginfo *info, uint64_t address)
{
    const struct compilation *compilation = compilation_at(info, address);
    return compilation ? &compilation->unit : NULL;
}

static struct error *add_function(struct compilation *compilation, Dwarf_Die *function)
{
    struct address_range range = {.value = compilation->functions.count};
    size_t before = compilation->code.count;
    Dwarf_Addr base = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &range.start, &range.end)) > 0;)
        if (dwarf_is_code(&compilation->read->file->sections, range.start, range.end))
            TRY_ALLOC(VEC_PUSH(&compilation->code, range));
    if (compilation->code.count > before)
        TRY_ALLOC(VEC_PUSH(&compilation->functions, *function));
    return NULL;
}

/* Functions lie inside namespaces, classes and other functions. */
static struct error *add_functions(struct compilation *compilation, Dwarf_Die *parent, int depth)
{
    DIE_EACH_CHILD (child, parent) {
        if (dwarf_tag(child) == DW_TAG_subprogram)
            TRY(add_function(compilation, child));
        if (depth < DIE_DEPTH_MAX && dwarf_haschildren(child) > 0)
            TRY(add_functions(compilation, child, depth + 1));
    }
    return NULL;
}

static bool find_inner_scope(Dwarf_Die *scope, uint64_t address, Dwarf_Die *inner)
{
    DIE_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(child, address) > 0) {
            *inner = *child;
            return true;
        }
    }
    return false;
}

struct error *debuginfo_scopes_at(struct debuginfo *info, uint64_t address, die_vec *scopes)
{
    scopes->count = 0;
    struct compilation *compilation = compilation_at(info, address);
    if (!compilation)
        return NULL;
    if (!compilation->is_indexed) {
        compilation->code.count = compilation->functions.count = 0;
        TRY(add_functions(compilation, &compilation->unit.root, 0));
        ranges_sort(&compilation->code);
        compilation->is_indexed = true;
    }
    const struct address_range *code = ranges_find(&compilation->code, address);
    if (!code)
        return NULL;
    Dwarf_Die scope = compilation->functions.items[code->value];
    do
        TRY_ALLOC(VEC_PUSH(scopes, scope));
    while (scopes->count < DIE_DEPTH_MAX && find_inner_scope(&VEC_LAST(scopes), address, &scope));
    return NULL;
}
