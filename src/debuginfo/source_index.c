#include "debuginfo/source_index.h"

#include "base/workers.h"
#include "debuginfo/inlines.h"
#include "debuginfo/line_table.h"
#include "debuginfo/program_dwarf.h"
#include "debuginfo/split.h"

#include <inttypes.h>
#include <stdatomic.h>

#define NAMELESS "[inlined]"

struct unit_source {
    struct line_table lines;
    struct inline_index inlines;
    struct split_unit split;
    struct arena paths;
};

struct unit_slot {
    pthread_mutex_t lock;
    struct unit_source *source; /* NULL until it is needed */
};

struct source_index {
    struct program_dwarf dwarf;
    struct split_search split_search;
    struct unit_slot *slots; /* one for each unit */
    const struct notes *notes;
    bool has_lines;
    atomic_bool told_of_damage, told_of_split, told_of_shared;
};

static bool has_skeletons(const struct dwarf_file *file)
{
    VEC_EACH (unit, &file->units)
        if (unit->split_name)
            return true;
    return false;
}

struct error *source_index_open(struct elf_object *object, bool with_lines, const char *symfs,
                                const struct notes *notes, struct source_index **out)
{
    *out = NULL;
    AUTO(source_index) struct source_index *index = calloc(1, sizeof *index);
    TRY_ALLOC(index);
    index->notes = notes;
    index->has_lines = with_lines;
    TRY(program_dwarf_load(&index->dwarf, object,
                           with_lines ? SECTIONS_OF_SOURCE : SECTIONS_OF_INLINES, notes));
    size_t count = index->dwarf.file.units.count;
    if (!count)
        return NULL;
    TRY_ALLOC(index->slots = calloc(count, sizeof *index->slots));
    for (size_t i = 0; i < count; i++)
        pthread_mutex_init(&index->slots[i].lock, NULL);
    index->split_search =
        (struct split_search){elf_object_path(object), index->dwarf.image->path, symfs};
    if (has_skeletons(&index->dwarf.file))
        TRY(split_search_open(&index->split_search));
    *out = TAKE(index);
    return NULL;
}

static void unit_source_free(struct unit_source *source)
{
    line_table_cleanup(&source->lines);
    inline_index_cleanup(&source->inlines);
    split_unit_cleanup(&source->split);
    arena_cleanup(&source->paths);
    free(source);
}
DEFINE_CLEANUP(unit_source, unit_source_free)

void source_index_close(struct source_index *index)
{
    if (!index)
        return;
    for (size_t i = 0; index->slots && i < index->dwarf.file.units.count; i++) {
        unit_source_cleanup(&index->slots[i].source);
        pthread_mutex_destroy(&index->slots[i].lock);
    }
    free(index->slots);
    split_search_cleanup(&index->split_search);
    program_dwarf_cleanup(&index->dwarf);
    free(index);
}

static void tell_of_damage(struct source_index *index, const struct dwarf_unit *unit,
                           const char *what)
{
    if (!atomic_exchange(&index->told_of_damage, true))
        note(index->notes, NOTE_WARNING,
             "%s: the DWARF unit at 0x%" PRIx64 " (%s) cannot be read in full: %s.\n"
             "Some source lines or inlined functions are missing.",
             index->dwarf.image->path, unit->offset, unit->name ? unit->name : "unnamed", what);
}

/* A unit that is past a limit spoils only itself. */
static struct error *tolerate_limit(struct source_index *index, const struct dwarf_unit *unit,
                                    struct error *error)
{
    if (!error || error->kind != ERROR_LIMIT)
        return error;
    tell_of_damage(index, unit, error->message);
    error_free(error);
    return NULL;
}

static struct error *read_unit(struct source_index *index, const struct dwarf_unit *unit,
                               struct unit_source **out)
{
    AUTO(unit_source) struct unit_source *source = calloc(1, sizeof *source);
    TRY_ALLOC(source);
    if (index->has_lines)
        TRY(tolerate_limit(index, unit, line_table_read(&source->lines, unit)));
    if (unit->split_name)
        TRY(split_unit_open(&index->split_search, unit, &source->split));
    if (unit->split_name && !source->split.unit && !atomic_exchange(&index->told_of_split, true))
        note(index->notes, NOTE_WARNING,
             "%s: its split DWARF file %s is missing or from another build, so inlined functions "
             "are not shown.\nPut the .dwo files, or a .dwp package, beside the program.",
             index->split_search.program_path, unit->split_name);
    struct error *error =
        inline_index_read(&source->inlines, source->split.unit ? source->split.unit : unit);
    if (error)
        inline_index_cleanup(&source->inlines);
    TRY(tolerate_limit(index, unit, error));
    if (source->lines.has_lost_files)
        tell_of_damage(index, unit,
                       "BOLT has mixed up its files, which it does not with -gdwarf-4");
    if (source->lines.damaged || source->inlines.damaged)
        tell_of_damage(index, unit,
                       source->lines.damaged ? "its line table is damaged"
                                             : "an entry is damaged or has an unknown form");
    *out = TAKE(source);
    return NULL;
}

static void tell_of_missing_shared_file(struct source_index *index)
{
    const struct elf_image *image = index->dwarf.image;
    bool names_one =
        elf_image_section(image, ".gnu_debugaltlink") || elf_image_section(image, ".debug_sup");
    if (names_one && !index->dwarf.shared_image && !atomic_exchange(&index->told_of_shared, true))
        note(index->notes, NOTE_WARNING,
             "%s: without its dwz file, some inlined functions are shown as " NAMELESS,
             image->path);
}

static struct error *find_in_unit(struct source_index *index, const struct dwarf_unit *unit,
                                  struct unit_source *source, uint64_t address,
                                  source_frame_vec *frames)
{
    struct line_row row = {0};
    bool has_row = line_table_find(&source->lines, address, &row);
    const struct inlined_call *call = NULL;
    TRY(inline_index_find(&source->inlines, address, &call));
    if (!has_row && !call)
        return NULL;

    /* A frame's place is where it makes the call that the frame before it stands for. */
    struct source_frame frame = {.line = row.line};
    if (has_row)
        TRY(line_table_path(&source->lines, row.file, &source->paths, &frame.file));
    if (has_row && !frame.file)
        tell_of_damage(index, unit, "its line table refers to a file that it does not list");
    for (; call; call = call->caller) {
        TRY(inlined_call_name(&source->inlines, call, &frame.function));
        if (!frame.function) {
            frame.function = NAMELESS;
            tell_of_missing_shared_file(index);
        }
        TRY_ALLOC(VEC_PUSH(frames, frame));
        frame = (struct source_frame){.line = call->line};
        TRY(line_table_path(&source->lines, call->file, &source->paths, &frame.file));
    }
    TRY_ALLOC(VEC_PUSH(frames, frame));
    return NULL;
}

struct error *source_index_find(struct source_index *index, uint64_t address,
                                source_frame_vec *frames)
{
    frames->count = 0;
    const struct address_range *code = ranges_find(&index->dwarf.code, address);
    if (!code)
        return NULL;
    const struct dwarf_unit *unit = &index->dwarf.file.units.items[code->value];
    struct unit_slot *slot = &index->slots[code->value];
    HOLD(&slot->lock);
    if (!slot->source)
        TRY(read_unit(index, unit, &slot->source));
    struct error *error = find_in_unit(index, unit, slot->source, address, frames);
    if (error)
        frames->count = 0;
    return tolerate_limit(index, unit, error);
}
