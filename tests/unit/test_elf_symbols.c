/* Symbol lookup in ELF files that the tests build, of both classes and byte orders. */
#include "base/output.h"
#include "object/elf_object.h"
#include "test.h"

enum { TEXT_START = 0x1000, TEXT_SIZE = 0x100, HEADER_ROOM = 64 };

struct definition {
    const char *name;
    uint64_t offset, size; /* in the text */
    uint8_t binding;
};

struct file {
    struct output out;
    bool is_64, big_endian;
};

static void put(struct file *file, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        output_char(&file->out, (char)(value >> 8 * (file->big_endian ? size - 1 - i : i)));
}

static void put_words(struct file *file, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put(file, words[i], file->is_64 ? 8 : 4);
}

static void put_symbol(struct file *file, const struct definition *symbol, size_t name)
{
    put(file, name, 4);
    put_words(file, (uint64_t[]){TEXT_START + symbol->offset, symbol->size}, file->is_64 ? 0 : 2);
    put(file, ELF64_ST_INFO(symbol->binding, symbol->size ? STT_FUNC : STT_NOTYPE), 1);
    put(file, 0, 1);
    put(file, 1, 2);
    put_words(file, (uint64_t[]){TEXT_START + symbol->offset, symbol->size}, file->is_64 ? 2 : 0);
}

static void put_section(struct file *file, uint32_t type, size_t start, size_t end)
{
    bool is_text = type == SHT_PROGBITS;
    put(file, 0, 4);
    put(file, type, 4);
    put_words(file,
              (uint64_t[]){is_text ? SHF_ALLOC | SHF_EXECINSTR : 0, is_text ? TEXT_START : 0, start,
                           end - start},
              4);
    put(file, type == SHT_SYMTAB ? 3 : 0, 4);
    put(file, 0, 4);
    put_words(file, (uint64_t[]){1, 0}, 2);
}

static void put_header(struct file *file, size_t sections)
{
    output_string(&file->out, ELFMAG);
    put(file, file->is_64 ? ELFCLASS64 : ELFCLASS32, 1);
    put(file, file->big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1);
    output_repeat(&file->out, 0, EI_NIDENT - EI_VERSION);
    put(file, ET_DYN, 2);
    put(file, EM_S390, 2);
    put(file, EV_CURRENT, 4);
    put_words(file, (uint64_t[]){0, 0, sections}, 3);
    output_repeat(&file->out, 0, 10); /* flags, and no program headers */
    put(file, file->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
    put(file, 4, 2);
    put(file, 3, 2);
}

/* A text, a symtab and its strings, and no PT_LOAD. `form` chooses the class and the byte order. */
static struct elf_object *build(const struct definition *symbols, size_t count, unsigned form)
{
    struct file file = {.is_64 = form & 1, .big_endian = form & 2};
    output_repeat(&file.out, 0, HEADER_ROOM + TEXT_SIZE);
    size_t symtab = file.out.size;
    for (size_t i = 0, name = 1; i < count; name += strlen(symbols[i++].name) + 1)
        put_symbol(&file, &symbols[i], name);
    size_t strings = file.out.size;
    output_char(&file.out, 0);
    for (size_t i = 0; i < count; i++)
        output_bytes(&file.out, symbols[i].name, strlen(symbols[i].name) + 1);
    size_t sections = file.out.size;
    put_section(&file, SHT_NULL, 0, 0);
    put_section(&file, SHT_PROGBITS, HEADER_ROOM, symtab);
    put_section(&file, SHT_SYMTAB, symtab, strings);
    put_section(&file, SHT_STRTAB, strings, sections);
    struct bytes image = {(const uint8_t *)file.out.data, file.out.size};
    file.out.size = 0;
    put_header(&file, sections);

    struct elf_object *object = NULL;
    assert_ok(elf_object_open_memory(image, "built", NULL, &object));
    output_cleanup(&file.out);
    return object;
}

static const char *name_at(struct elf_object *object, uint64_t offset)
{
    struct symbol symbol;
    assert_ok(elf_object_symbol(object, TEXT_START + offset, &symbol));
    if (!symbol.source)
        assert_ok(elf_object_guess(object, TEXT_START + offset, &symbol));
    return symbol.name ? symbol.name : "";
}

TEST(aliases_are_chosen_as_perf_does)
{
    static const struct definition symbols[] = {
        {"weak_and_long", 0, 1, STB_WEAK},
        {"local", 0, 1, STB_LOCAL},
        {"local_and_long", 1, 1, STB_LOCAL},
        {"__global", 1, 1, STB_GLOBAL},
        {"__underscored", 2, 1, STB_GLOBAL},
        {"plain", 2, 1, STB_GLOBAL},
        {"short", 3, 1, STB_GLOBAL},
        {"longest", 3, 1, STB_GLOBAL},
        {"one", 4, 1, STB_LOCAL},
        {"two", 4, 1, STB_LOCAL},
        {"f", 5, 1, STB_LOCAL},
        {"_ZN1A1fEv", 5, 1, STB_LOCAL},
    };
    static const char *const chosen[] = {"local",   "__global", "plain",
                                         "longest", "one",      "_ZN1A1fEv"};
    for (unsigned form = 0; form < 4; form++) {
        AUTO(elf_object) struct elf_object *object = build(symbols, COUNT_OF(symbols), form);
        for (size_t i = 0; i < COUNT_OF(chosen); i++)
            assert_string_equal(name_at(object, i), chosen[i]);
        size_t count = 0;
        const struct segment *segments = elf_object_segments(object, &count);
        assert_int_equal(count, 1);
        assert_int_equal(segments->address - segments->offset, TEXT_START - HEADER_ROOM);
    }
}

TEST(a_label_ends_at_the_next_symbol_or_with_its_section)
{
    static const struct definition symbols[] = {
        {"entry", 0x10, 0},         {"$x", 0x14, 0},   {"sized", 0x20, 0x10},
        {"loop_in_sized", 0x28, 0}, {"last", 0x80, 0},
    };
    AUTO(elf_object) struct elf_object *object = build(symbols, COUNT_OF(symbols), 1);
    assert_string_equal(name_at(object, 0x0f), "");
    assert_string_equal(name_at(object, 0x1f), "entry");
    assert_string_equal(name_at(object, 0x2f), "sized");
    assert_string_equal(name_at(object, 0x30), "");
    assert_string_equal(name_at(object, TEXT_SIZE - 1), "last");
    assert_string_equal(name_at(object, TEXT_SIZE), "");
}

TEST(overlapping_symbols_give_the_one_that_starts_last)
{
    enum { COUNT = 20 };
    char names[COUNT][2] = {{0}};
    uint64_t seed = 1;
    for (unsigned round = 0; round < 200; round++) {
        struct definition symbols[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            names[i][0] = (char)('a' + i);
            symbols[i] = (struct definition){names[i], random_below(&seed, 32) * 4};
            symbols[i].size = 1 + random_below(&seed, 1 + round % 64);
        }
        AUTO(elf_object) struct elf_object *object = build(symbols, COUNT, round);
        for (uint64_t offset = 0; offset < TEXT_SIZE; offset++) {
            const struct definition *best = NULL;
            for (const struct definition *symbol = symbols; symbol < symbols + COUNT; symbol++)
                if (offset - symbol->offset < symbol->size &&
                    (!best || symbol->offset > best->offset))
                    best = symbol;
            assert_string_equal(name_at(object, offset), best ? best->name : "");
        }
    }
}

TEST(names_are_demangled_as_perf_shows_them)
{
    static const struct {
        const char *mangled, *plain;
        bool with_parameters;
    } cases[] = {
        {"_ZN1A1cIiEEvT_", "A::c<int>"},
        {"_ZN1A1cIiEEvT_", "void A::c<int>(int)", true},
        {"_ZN1A1bEi.cold", "A::b"},
        {"_Znwm@plt", "operator new@plt"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"camlStdlib__List__$2b_12", "Stdlib.List.+_12"},
        {"main", ""},
        {"_Zbroken", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(heap) char *plain = demangle(cases[i].mangled, cases[i].with_parameters);
        assert_string_equal(plain ? plain : "", cases[i].plain);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aliases_are_chosen_as_perf_does),
        cmocka_unit_test(a_label_ends_at_the_next_symbol_or_with_its_section),
        cmocka_unit_test(overlapping_symbols_give_the_one_that_starts_last),
        cmocka_unit_test(names_are_demangled_as_perf_shows_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
