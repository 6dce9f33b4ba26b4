#include "analysis/annotate/listing_targets.h"

#include "machine/attachment.h"
#include "machine/machine.h"
#include "object/elf_files.h"
#include "object/symbol_table.h"

#include <inttypes.h>

/* Keeps the relocations of `section` that fall in `size` bytes from `start`. */
static struct error *read_relocations(struct elf_object *object, const struct elf_section *section,
                                      uint64_t base, uint64_t start, uint64_t size,
                                      struct table *relocated)
{
    const struct elf_image *image = elf_object_main_file(object);
    struct elf_symbols symbols = elf_symbols_in(
        image, section->link < image->section_count ? &image->sections[section->link] : NULL);
    for (struct cursor in = elf_image_cursor(image, section->stored); cursor_left(&in);) {
        struct elf_relocation relocation = elf_image_relocation(image, section, &in);
        if (base + relocation.address - start >= size)
            continue;
        struct symbol local = {.name = ""};
        if (relocation.symbol)
            local.name = elf_symbols_at(&symbols, relocation.symbol).name;
        else
            TRY(elf_object_symbol(object, relocation.addend, &local));
        bool is_exact = relocation.symbol || (local.source && local.start == relocation.addend);
        TRY_ALLOC(table_put_pointer(relocated, base + relocation.address,
                                    is_exact && local.name ? local.name : ""));
    }
    return NULL;
}

/* A kernel module names targets in relocations of its code, and a program in those of its GOT. */
static struct error *read_targets(struct elf_object *object, struct table *relocated)
{
    const struct elf_image *image = elf_object_main_file(object);
    const struct elf_section *got = elf_image_section(image, ".got");
    const struct elf_section *last = elf_image_section(image, ".got.plt");
    if (!got || !last || last->address < got->address)
        last = got;
    for (size_t i = 0; image && i < image->section_count; i++) {
        const struct elf_section *section = &image->sections[i];
        const struct elf_section *code =
            section->info < image->section_count ? &image->sections[section->info] : NULL;
        if (got && section_is_dynamic_relocations(section))
            TRY(read_relocations(object, section, 0, got->address,
                                 last->address + last->size - got->address, relocated));
        else if (image->type == ET_REL && section->type == SHT_RELA && code &&
                 code->flags & SHF_EXECINSTR)
            TRY(read_relocations(object, section, code->address, code->address, code->size,
                                 relocated));
    }
    return NULL;
}

static void relocated_destroy(void *attachment)
{
    table_cleanup(attachment);
    free(attachment);
}

static struct error *relocated_create(const struct module *module, void **out)
{
    struct elf_object *object = NULL;
    uint64_t bias = 0;
    TRY(module_elf(module, &object, &bias));
    struct table *relocated = calloc(1, sizeof *relocated);
    TRY_ALLOC(relocated);
    struct error *error = read_targets(object, relocated);
    if (error)
        relocated_destroy(relocated);
    else
        *out = relocated;
    return error;
}

struct error *target_names_open(struct target_names *names)
{
    static const struct attachment_type type = {ATTACH_RELOCATIONS, relocated_create,
                                                relocated_destroy};
    static const struct table none;
    void *attachment = NULL;
    if (names->object)
        TRY(module_attachment(names->function->module, &type, &attachment));
    names->relocated = attachment ? attachment : &none;
    return NULL;
}

static const char *relocation_within(const struct target_names *names, uint64_t address,
                                     size_t size)
{
    const char *name = NULL;
    for (size_t i = 0; i < size && !name; i++)
        name = table_get_pointer(names->relocated, address - names->bias + i);
    return name;
}

bool target_is_unlinked(const struct target_names *names, const struct instruction *instruction,
                        uint64_t address)
{
    return relocation_within(names, address, instruction->size);
}

/* Of generated code only sampled functions are known, and an address may have held several. */
static const char *generated_function_at(const struct target_names *names, uint64_t address)
{
    const char *name = NULL;
    VEC_EACH (each, &names->profile->functions) {
        const struct function *other = (*each)->symbol;
        if (!other || other->module != names->function->module || other->start != address)
            continue;
        if (name && strcmp(name, other->raw_name) != 0)
            return NULL;
        name = other->raw_name;
    }
    return name;
}

static struct error *find_symbol(const struct target_names *names,
                                 const struct instruction *instruction, uint64_t address,
                                 struct symbol *out)
{
    const struct function *function = names->function;
    uint64_t target = instruction->target;
    const char *name = relocation_within(names, address, instruction->size);
    if (!name && instruction->target_is_data)
        name = table_get_pointer(names->relocated, target - names->bias);
    *out = (struct symbol){.start = target, .name = name};
    if (name)
        return NULL;
    if (target - function->start < function->size) {
        *out = (struct symbol){.start = function->start, .name = function->raw_name};
    } else if (names->object) {
        TRY(elf_object_symbol(names->object, target - names->bias, out));
        if (!out->source && !instruction->target_is_data)
            TRY(elf_object_guess(names->object, target - names->bias, out));
        out->name = out->source ? out->name : NULL;
        out->start += names->bias;
    } else {
        out->name = generated_function_at(names, target);
    }
    return NULL;
}

struct error *target_name(struct target_names *names, const struct instruction *instruction,
                          uint64_t address, struct output *out)
{
    if (!instruction->has_target)
        return NULL;
    struct symbol symbol;
    TRY(find_symbol(names, instruction, address, &symbol));
    if (instruction->target_is_data)
        output_printf(out, "  # %#" PRIx64, instruction->target);
    if (!symbol.name || !*symbol.name)
        return NULL;
    const struct naming_options *options = module_naming_options(names->function->module);
    /* Most targets are in the function itself, whose name is at hand. */
    bool is_own = symbol.name == names->function->raw_name;
    AUTO(heap)
    char *plain =
        options->no_demangle || is_own ? NULL : demangle(symbol.name, options->demangle_parameters);
    output_string(out, " <");
    output_string(out, is_own ? function_name(names->function) : plain ?: symbol.name);
    if (instruction->target != symbol.start)
        output_printf(out, "+%#" PRIx64, instruction->target - symbol.start);
    output_char(out, '>');
    return NULL;
}
