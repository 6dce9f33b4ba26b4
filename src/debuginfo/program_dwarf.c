#include "debuginfo/program_dwarf.h"

#include "debuginfo/line_table.h"
#include "object/elf_files.h"

/* In strict DWARF 2 a unit cannot list several ranges, so only its line table tells of its code. */
static struct error *add_code_from_lines(struct program_dwarf *dwarf, size_t index)
{
    struct dwarf_sections *sections = &dwarf->file.sections;
    if (!sections->of[DEBUG_LINE].size) {
        struct dwarf_sections of_lines;
        TRY(dwarf_sections_load(dwarf->image, "", SECTIONS_OF_LINES, &dwarf->arena, &of_lines));
        sections->of[DEBUG_LINE] = of_lines.of[DEBUG_LINE];
    }
    AUTO(line_table) struct line_table lines = {0};
    TRY(line_table_read(&lines, &dwarf->file.units.items[index]));
    VEC_EACH (sequence, &lines.sequences)
        TRY_ALLOC(
            VEC_PUSH(&dwarf->code, (struct address_range){sequence->start, sequence->end, index}));
    return NULL;
}

static struct error *index_code(struct program_dwarf *dwarf)
{
    TRY(dwarf_file_read_units(&dwarf->file, &dwarf->code));
    size_t listed = dwarf->code.count, next = 0;
    for (size_t i = 0; i < dwarf->file.units.count; i++) {
        const struct dwarf_unit *unit = &dwarf->file.units.items[i];
        while (next < listed && dwarf->code.items[next].value < i)
            next++;
        bool has_ranges = next < listed && dwarf->code.items[next].value == i;
        if (unit->is_compilation &&
            (unit->format.version == 2 || (!has_ranges && unit->format.version == 3)))
            TRY(add_code_from_lines(dwarf, i));
    }
    ranges_sort(&dwarf->code);
    return NULL;
}

static struct error *load(struct program_dwarf *dwarf, struct elf_object *object,
                          struct section_range wanted)
{
    TRY(elf_object_debug_file(object, &dwarf->image));
    if (!dwarf->image)
        return NULL;
    TRY(elf_object_shared_debug_file(object, &dwarf->shared_image));
    if (dwarf->shared_image) {
        TRY(dwarf_sections_load(dwarf->shared_image, "", wanted, &dwarf->arena,
                                &dwarf->shared.sections));
        TRY(dwarf_file_read_units(&dwarf->shared, NULL));
        dwarf->file.shared = &dwarf->shared;
    }
    TRY(dwarf_sections_load(dwarf->image, "", wanted, &dwarf->arena, &dwarf->file.sections));
    return index_code(dwarf);
}

struct error *program_dwarf_load(struct program_dwarf *dwarf, struct elf_object *object,
                                 struct section_range wanted, const struct notes *notes)
{
    struct error *error = load(dwarf, object, wanted);
    if (error && error->kind == ERROR_NO_MEMORY)
        return error;
    if (error) {
        note(notes, NOTE_WARNING, "the DWARF of %s cannot be read: %s", elf_object_path(object),
             error->message);
        error_free(error);
        program_dwarf_cleanup(dwarf);
    } else if (dwarf->file.unreadable_units) {
        note(notes, NOTE_WARNING,
             "%s: %zu of %zu DWARF units are damaged or not of versions 2 to 5, so their code has "
             "no source lines",
             dwarf->image->path, dwarf->file.unreadable_units,
             dwarf->file.unreadable_units + dwarf->file.units.count);
    }
    return NULL;
}

void program_dwarf_cleanup(struct program_dwarf *dwarf)
{
    dwarf_file_cleanup(&dwarf->file);
    dwarf_file_cleanup(&dwarf->shared);
    vec_cleanup(&dwarf->code);
    arena_cleanup(&dwarf->arena);
    *dwarf = (struct program_dwarf){0};
}
