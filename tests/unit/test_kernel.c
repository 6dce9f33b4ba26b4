/* Kernel names from lists of symbols: rebased when they can be, and otherwise refused. */
#include "object/kernel.h"
#include "test.h"

#include <stdio.h>
#include <sys/mman.h>

#define LISTED UINT64_C(0xffffffff81000000)
#define RECORDED UINT64_C(0xffffffff9a200000)
#define MODULE UINT64_C(0xffffffffc0900000)

static const char another_boot[] = "0000000000000000 A fixed_percpu_data\n"
                                   "ffffffff81000000 T _text\n"
                                   "ffffffff81000200 t later\r\n"
                                   "ffffffff81000100 T alias\n"
                                   "ffffffff81000100 t last_alias\n"
                                   "ffffffff81000180 t $x\n"
                                   "a broken line\n"
                                   "ffffffff81000310 T _etext\n"
                                   "ffffffff82000000 d counter\n"
                                   "ffffffff82000008 B _end\n"
                                   "ffffffffc0100040 t second\t[snd_pcm]\n"
                                   "ffffffffc0100010 t first\t[snd_pcm]\n"
                                   "ffffffffc0100020 t stranger\t[other]";

/* The name of `address`, or the reason why there is none. */
static void assert_named(const char *list, struct kernel_options options,
                         const struct kernel_module *module, uint64_t address, const char *wanted)
{
    AUTO(fd) int fd = memfd_create("kallsyms", MFD_CLOEXEC);
    assert_ok(file_write_all(fd, "kallsyms", list, strlen(list)));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    options.kallsyms = list[0] ? path : NULL;
    options.release = "0.0-elsewhere";
    options.reference_name = "_text";
    struct kernel *kernel = NULL;
    struct symbol symbol;
    enum reason reason = REASON_NONE;
    assert_ok(kernel_open(&options, &kernel));
    assert_ok(kernel_symbol(kernel, module, address, &symbol, &reason));
    assert_string_equal(symbol.source ? symbol.name : reason_name(reason), wanted);
    assert_true(!symbol.source || address - symbol.start < symbol.size);
    kernel_close(kernel);
}

static const struct kernel_options relocated = {.reference_address = RECORDED};

TEST(another_boot_is_rebased)
{
    assert_named(another_boot, relocated, NULL, RECORDED + 0x1ff, "last_alias");
    assert_named(another_boot, relocated, NULL, RECORDED + 0x200, "later");
    assert_named(another_boot, relocated, NULL, RECORDED + 0x1000004, "counter");
}

TEST(nothing_outside_the_kernel_is_named)
{
    assert_named(another_boot, relocated, NULL, RECORDED - 1, "no-mapping");
    assert_named(another_boot, relocated, NULL, RECORDED + 0x310, "no-mapping");
    assert_named(another_boot, relocated, NULL, RECORDED + 0x1000008, "no-mapping");
    assert_named(another_boot, relocated, NULL, 0xffffffffc0100010, "no-mapping");
}

TEST(a_module_has_its_own_offset)
{
    const struct kernel_module module = {"/lib/modules/0.0/snd-pcm.ko.xz", MODULE, 0x4000};
    assert_named(another_boot, relocated, &module, MODULE + 0x30, "first");
    assert_named(another_boot, relocated, &module, MODULE + 0x50, "second");
    assert_named(another_boot, relocated, &module, MODULE + 0x3000, "stripped");
    assert_named(another_boot, relocated, &(struct kernel_module){"[unlisted]", MODULE, 0x4000},
                 MODULE, "file-missing");
}

TEST(hidden_addresses_give_a_reason)
{
    const char zeroed[] = "0000000000000000 T _text\n0000000000000000 t later\n";
    assert_named(zeroed, relocated, NULL, RECORDED + 0x200, "kernel-hidden");
    assert_named(another_boot, (struct kernel_options){0}, NULL, RECORDED + 0x200, "kernel-hidden");
    assert_named(another_boot, (struct kernel_options){0}, NULL, LISTED + 0x200, "later");
}

TEST(another_kernel_gives_a_reason)
{
    assert_named("", relocated, NULL, RECORDED + 0x200, "kernel-mismatch");
    struct kernel_options options = relocated;
    options.end_address = RECORDED + 0x310;
    assert_named(another_boot, options, NULL, RECORDED + 0x200, "later");
    options.end_address = RECORDED + 0x320;
    assert_named(another_boot, options, NULL, RECORDED + 0x200, "kernel-mismatch");
}

TEST(marks_between_sections_do_not_name_data)
{
    const char only_code[] =
        "ffffffff81000000 T _text\nffffffff81000100 D _sdata\nffffffff81000900 T _sinittext\n";
    assert_named(only_code, relocated, NULL, RECORDED + 0x200, "no-mapping");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_boot_is_rebased),
        cmocka_unit_test(nothing_outside_the_kernel_is_named),
        cmocka_unit_test(a_module_has_its_own_offset),
        cmocka_unit_test(hidden_addresses_give_a_reason),
        cmocka_unit_test(another_kernel_gives_a_reason),
        cmocka_unit_test(marks_between_sections_do_not_name_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
