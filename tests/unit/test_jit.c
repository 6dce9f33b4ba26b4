/* Perf maps, jitdumps, and the table of what lay where and when. */
#include "base/output.h"
#include "object/elf_object.h"
#include "object/jit_elf.h"
#include "test.h"

#define TEXT(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

static void assert_entry(const jit_entry_vec *entries, size_t index, uint64_t start, uint64_t size,
                         const char *name)
{
    require(index < entries->count);
    assert_int_equal(entries->items[index].start, start);
    assert_int_equal(entries->items[index].size, size);
    assert_string_equal(entries->items[index].name ? entries->items[index].name : "(gone)", name);
}

TEST(maps_are_read_as_runtimes_write_them)
{
    AUTO(arena) struct arena arena = {0};
    AUTO(vec) jit_entry_vec entries = {0};
    assert_ok(
        perf_map_parse(TEXT("\xef\xbb\xbf"
                            "1000 10 first\r\n"
                            "\n# a comment\n2000\n2000 10\n2000 10 \nzz 10 broken\n20x0 10 broken\n"
                            "2000 0 empty\nffffffffffffffff 2 wraps\n10000000000002000 1 long\n"
                            "  0x00000000000000003A00\t0X2f\tf\n"
                            "4000   8   LazyCompile:* a b\t\xff\0z\n"
                            "5000 8 ab"),
                       &arena, &entries));
    assert_int_equal(entries.count, 4);
    assert_entry(&entries, 0, 0x1000, 0x10, "first");
    assert_entry(&entries, 1, 0x3a00, 0x2f, "f");
    assert_entry(&entries, 2, 0x4000, 8, "LazyCompile:* a b\t\xff?z");
    assert_entry(&entries, 3, 0x5000, 8, "ab");
    assert_ok(perf_map_parse(TEXT("6000 8 only\r7000 8 returns\r"), &arena, &entries));
    assert_entry(&entries, 5, 0x7000, 8, "returns");
}

static bool covers(const struct jit_entry *entry, uint64_t address)
{
    return address - entry->start < entry->size;
}

static const struct jit_entry *last_announced(const jit_entry_vec *entries, uint64_t address,
                                              uint64_t time)
{
    const struct jit_entry *last = NULL;
    VEC_EACH (entry, entries)
        if (covers(entry, address) && entry->since <= time &&
            (!last || entry->since >= last->since))
            last = entry;
    return last;
}

static struct jit_match naive_find(const jit_entry_vec *entries, uint64_t address, uint64_t time)
{
    uint64_t next = UINT64_MAX;
    VEC_EACH (entry, entries)
        if (covers(entry, address) && entry->since > time)
            next = MIN(next, entry->since);
    const struct jit_entry *found = last_announced(entries, address, time);
    if (!found || !found->name)
        found = last_announced(entries, address, next);
    if (!found || !found->name)
        return (struct jit_match){0};
    struct jit_match match = {found, found->since > time};
    VEC_EACH (entry, entries)
        match.ambiguous |= covers(entry, address) && entry->since == found->since && entry->name &&
                           strcmp(entry->name, found->name) != 0;
    return match;
}

static void assert_same_match(struct jit_match got, struct jit_match wanted)
{
    assert_ptr_equal(got.entry, wanted.entry);
    assert_int_equal(got.announced_later, wanted.announced_later);
    assert_int_equal(got.ambiguous, wanted.ambiguous);
}

TEST(the_table_agrees_with_a_naive_search)
{
    static const char *const names[] = {NULL, "a", "b", "c"};
    uint64_t seed = 1;
    for (size_t count = 0; count < 200; count++) {
        AUTO(vec) jit_entry_vec entries = {0};
        for (size_t i = 0; i < count % 40; i++) {
            struct jit_entry entry = {.start = random_below(&seed, 100)};
            entry.size = random_below(&seed, 30);
            entry.since = random_below(&seed, 8);
            entry.name = names[random_below(&seed, COUNT_OF(names))];
            require(VEC_PUSH(&entries, entry));
        }
        struct jit_table *table = NULL;
        assert_ok(jit_table_build(entries.items, entries.count, &table));
        for (uint64_t address = 0; address < 135; address++) {
            uint64_t time = random_below(&seed, 9);
            struct jit_match match = jit_table_find(table, address, time);
            assert_same_match(match, naive_find(&entries, address, time));
            assert_in_range(address, match.start, match.end - 1);
            assert_same_match(match, naive_find(&entries, match.start, time));
            assert_same_match(match, naive_find(&entries, match.end - 1, time));
            assert_in_range(time, match.from, match.until - 1);
            assert_same_match(match, naive_find(&entries, address, match.from));
            assert_same_match(match, naive_find(&entries, address, MIN(match.until - 1, 99)));
        }
        jit_table_free(table);
    }
}

/* A quadratic table would need 10^10 steps. */
TEST(heavy_overlaps_stay_fast)
{
    enum { COUNT = 100000 };
    AUTO(vec) jit_entry_vec entries = {0};
    for (uint64_t i = 0; i < COUNT; i++)
        require(VEC_PUSH(&entries, (struct jit_entry){i, 2 * (COUNT - i), i, "nested"}));
    struct jit_table *table = NULL;
    assert_ok(jit_table_build(entries.items, entries.count, &table));
    for (uint64_t time = 0; time < COUNT; time++)
        assert_ptr_equal(jit_table_find(table, COUNT, time).entry, &entries.items[time]);
    jit_table_free(table);
}

struct dump {
    struct output out;
    bool big_endian;
};

static void put(struct dump *dump, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        output_char(&dump->out, (char)(value >> 8 * (dump->big_endian ? size - 1 - i : i)));
}

/* A record's header and its leading 64-bit fields, to be followed by `rest` bytes. */
static void put_record(struct dump *dump, uint32_t type, uint64_t time, const uint64_t *fields,
                       size_t count, size_t rest)
{
    put(dump, type, 4);
    put(dump, 16 + 8 * count + rest, 4);
    put(dump, time, 8);
    for (size_t i = 0; i < count; i++)
        put(dump, fields[i], 8);
}

static void put_line(struct dump *dump, uint64_t address, uint32_t line, const char *file)
{
    put(dump, address, 8);
    put(dump, line, 4);
    put(dump, 0, 4);
    output_bytes(&dump->out, file, strlen(file) + 1);
}

/* f is loaded at 0x1000 with lines and unwind rules, and then moves to 0x2000. */
static struct bytes write_dump(struct dump *dump, uint64_t line_bias)
{
    static const uint32_t header[] = {0x4a695444, 1, 40, 62, 0, 77, 0, 0, 0, 0};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        put(dump, header[i], 4);
    put_record(dump, 2, 5, (uint64_t[]){0x1000, 2}, 2, 21 + 18);
    put_line(dump, 0x1000 + line_bias, 7, "a.js");
    put_line(dump, 0x1002 + line_bias, 9, "\xff");
    put_record(dump, 4, 5, (uint64_t[]){6, 2, 0}, 3, 6);
    output_string(&dump->out, "rulesH");
    put_record(dump, 99, 5, NULL, 0, 0);
    put_record(dump, 0, 10, (uint64_t[]){0, 0x1000, 0x1000, 4, 1}, 5, 6);
    output_bytes(&dump->out, "f\0code", 6);
    put_record(dump, 1, 20, (uint64_t[]){0, 0x2000, 0x1000, 0x2000, 4, 1}, 6, 0);
    return (struct bytes){(const uint8_t *)dump->out.data, dump->out.size};
}

static void assert_dump_was_read(const jit_entry_vec *entries)
{
    assert_int_equal(entries->count, 3);
    assert_entry(entries, 0, 0x1000, 4, "f");
    assert_entry(entries, 1, 0x1000, 4, "(gone)");
    assert_entry(entries, 2, 0x2000, 4, "f");
    assert_int_equal(entries->items[0].since, 10);
    assert_int_equal(entries->items[2].since, 20);
    const struct jit_code *code = entries->items[2].code;
    require(code && code->line_count == 2 && code->code.size == 4 && code->unwind_info.size == 6);
    assert_memory_equal(code->code.data, "code", 4);
    assert_int_equal(code->eh_frame_header_size, 2);
    assert_int_equal(code->lines[1].offset, 2);
    assert_int_equal(code->lines[1].line, 9);
    assert_string_equal(code->lines[1].file, "a.js");
}

TEST(a_growing_dump_reads_the_same_wherever_it_was_cut)
{
    for (unsigned form = 0; form < 3; form++) {
        struct dump dump = {.big_endian = form == 1};
        struct bytes file = write_dump(&dump, form == 2 ? 0x40 : 0);
        for (size_t cut = 0; cut <= file.size; cut++) {
            AUTO(arena) struct arena arena = {0};
            AUTO(vec) jit_entry_vec entries = {0};
            struct jitdump_header header = {0};
            uint64_t position = 0;
            assert_ok(jitdump_parse((struct bytes){file.data, cut}, "dump", &position, &header,
                                    &arena, &entries));
            assert_ok(jitdump_parse(file, "dump", &position, &header, &arena, &entries));
            assert_int_equal(header.pid, 77);
            assert_dump_was_read(&entries);
        }
        output_cleanup(&dump.out);
    }
}

static void put_load(struct dump *dump, uint64_t address, uint64_t index, const char *name)
{
    put_record(dump, 0, 30, (uint64_t[]){0, address, address, 4, index}, 5, strlen(name) + 1);
    output_bytes(&dump->out, name, strlen(name) + 1);
}

static void put_move(struct dump *dump, uint64_t from, uint64_t to, uint64_t index)
{
    put_record(dump, 1, 40, (uint64_t[]){0, to, from, to, 4, index}, 6, 0);
}

/* Frees the dump's bytes. */
static void parse_dump(struct dump *dump, struct arena *arena, jit_entry_vec *entries)
{
    assert_ok(jitdump_parse((struct bytes){(uint8_t *)dump->out.data, dump->out.size}, "dump",
                            &(uint64_t){0}, &(struct jitdump_header){0}, arena, entries));
    output_cleanup(&dump->out);
}

TEST(a_move_finds_its_code_by_index)
{
    struct dump dump = {0};
    write_dump(&dump, 0);
    put_load(&dump, 0x3000, 2, "g");
    put_move(&dump, 0x3000, 0x2000, 2); /* f and g change places */
    put_move(&dump, 0x2000, 0x3000, 1);
    put_move(&dump, 0x3000, 0x4000, 99);

    AUTO(arena) struct arena arena = {0};
    AUTO(vec) jit_entry_vec entries = {0};
    parse_dump(&dump, &arena, &entries);
    assert_int_equal(entries.count, 9);
    assert_entry(&entries, 5, 0x2000, 4, "g");
    assert_entry(&entries, 6, 0x3000, 4, "f");
    assert_entry(&entries, 7, 0x3000, 4, "(gone)");
    assert_entry(&entries, 8, 0x4000, 4, "f");
}

TEST(lines_wait_for_the_load_at_their_address)
{
    struct dump dump = {0};
    write_dump(&dump, 0);
    for (uint32_t address = 0x3000; address <= 0x4000; address += 0x1000) {
        put_record(&dump, 2, 30, (uint64_t[]){address, 1}, 2, 16 + sizeof "b.js");
        put_line(&dump, address, address >> 12, "b.js");
    }
    put_move(&dump, 0x2000, 0x1000, 1);
    put_load(&dump, 0x3000, 2, "g");
    put_load(&dump, 0x4000, 3, "h");
    put_load(&dump, 0x3000, 4, "without lines");

    AUTO(arena) struct arena arena = {0};
    AUTO(vec) jit_entry_vec entries = {0};
    parse_dump(&dump, &arena, &entries);
    require(entries.count == 8 && entries.items[5].code->line_count &&
            entries.items[6].code->line_count);
    assert_int_equal(entries.items[5].code->lines->line, 3);
    assert_int_equal(entries.items[6].code->lines->line, 4);
    assert_int_equal(entries.items[7].code->line_count, 0);
}

TEST(file_names_that_node_overwrote_come_from_the_function)
{
    struct dump dump = {0};
    write_dump(&dump, 0);
    put_record(&dump, 2, 30, (uint64_t[]){0x3000, 2}, 2, 2 * (16 + sizeof "/my dir/long.js"));
    for (uint32_t i = 0; i < 2; i++) {
        put_line(&dump, 0x3040 + i, 5 + i, "\xdb");
        output_bytes(&dump.out, "\0\0\0\0\0\0long.js", sizeof "/my dir/long.js" - 2);
    }
    put_load(&dump, 0x3000, 2, "JS:*g /my dir/long.js:5:1");

    AUTO(arena) struct arena arena = {0};
    AUTO(vec) jit_entry_vec entries = {0};
    parse_dump(&dump, &arena, &entries);
    require(entries.count == 4 && VEC_LAST(&entries).code->line_count == 2);
    assert_int_equal(VEC_LAST(&entries).code->lines[1].line, 6);
    assert_string_equal(VEC_LAST(&entries).code->lines[1].file, "/my dir/long.js");
}

TEST(another_kind_of_file_is_refused_by_name)
{
    uint64_t position = 0;
    assert_fails(jitdump_parse(TEXT("1000 10 this is a perf map, and not a jitdump\n"), "x.dump",
                               &position, &(struct jitdump_header){0}, &(struct arena){0},
                               &(jit_entry_vec){0}),
                 "x.dump is not a jitdump");
}

TEST(generated_code_becomes_an_elf_file_of_either_class)
{
    const struct jit_code code = {TEXT("code"), (struct jit_line[]){{0, 7, "a.js"}}, 1};
    const struct jit_entry entry = {.size = 4, .name = "JS:*f a.js:7", .code = &code};
    for (enum arch arch = ARCH_X86_64; arch <= ARCH_I386; arch++) {
        AUTO(output) struct output image = {0};
        AUTO(elf_object) struct elf_object *object = NULL;
        struct build_id id;
        struct symbol symbol;
        assert_ok(jit_elf_build(&entry, arch, &image, &id));
        assert_ok(elf_object_open_memory((struct bytes){(uint8_t *)image.data, image.size},
                                         "jitted", NULL, &object));
        assert_ok(elf_object_symbol(object, JIT_ELF_CODE_OFFSET + 3, &symbol));
        assert_string_equal(symbol.name, entry.name);
        assert_memory_equal(elf_object_bytes_at(object, symbol.start).data, "code", 4);
        assert_int_equal(elf_object_arch(object), arch);
        assert_true(build_id_matches(&id, elf_object_build_id(object)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_are_read_as_runtimes_write_them),
        cmocka_unit_test(the_table_agrees_with_a_naive_search),
        cmocka_unit_test(heavy_overlaps_stay_fast),
        cmocka_unit_test(a_growing_dump_reads_the_same_wherever_it_was_cut),
        cmocka_unit_test(a_move_finds_its_code_by_index),
        cmocka_unit_test(lines_wait_for_the_load_at_their_address),
        cmocka_unit_test(file_names_that_node_overwrote_come_from_the_function),
        cmocka_unit_test(another_kind_of_file_is_refused_by_name),
        cmocka_unit_test(generated_code_becomes_an_elf_file_of_either_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
