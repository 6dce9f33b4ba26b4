/* Kernel names from lists of symbols: rebased when they can be, and otherwise refused. */
#include "object/kallsyms.h"
#include "object/kernel.h"
#include "object/kernel_query.h"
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
    assert_named(another_boot, relocated, NULL, RECORDED + 0x1ff, "alias");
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

TEST(an_address_has_the_name_that_the_kernel_shows)
{
    const char aliases[] = "ffffffff81000000 T _text\n"
                           "ffffffff81000100 T __do_softirq\n"
                           "ffffffff81000100 T __softirqentry_text_start\n"
                           "ffffffff81000200 T __ia32_sys_getpid\n"
                           "ffffffff81000200 T __x64_sys_getpid\n"
                           "ffffffff81000300 T __ia32_sys_read\n"
                           "ffffffff81000400 T __x64_sys_read\n"
                           "ffffffff81000500 T __pi___x86_return_thunk\n"
                           "ffffffff81000500 T __x86_return_thunk\n"
                           "ffffffff81000600 T __static_call_text_end\n"
                           "ffffffff81000600 T _etext\n"
                           "ffffffff81000900 T _sinittext\n";
    assert_named(aliases, relocated, NULL, RECORDED + 0x110, "__do_softirq");
    assert_named(aliases, relocated, NULL, RECORDED + 0x210, "__x64_sys_getpid");
    assert_named(aliases, relocated, NULL, RECORDED + 0x310, "__ia32_sys_read");
    assert_named(aliases, relocated, NULL, RECORDED + 0x510, "__x86_return_thunk");
    assert_named(aliases, relocated, NULL, RECORDED + 0x610, "no-mapping");
}

static struct kallsyms *running_list(void)
{
    int fd = -1;
    struct kallsyms *list = NULL;
    assert_ok(file_open_regular("/proc/kallsyms", &fd));
    assert_ok(kallsyms_open(fd, "/proc/kallsyms", true, &list));
    return list;
}

TEST(queries_name_all_code_as_the_list_does)
{
    struct kernel_query *query = NULL;
    assert_ok(kernel_query_open(&query));
    if (!query) {
        print_message("this user may not ask the kernel for its symbols\n");
        skip();
    }
    kernel_query_close(query);
    AUTO(kallsyms) struct kallsyms *listed = running_list();
    AUTO(kallsyms) struct kallsyms *asked = running_list();
    assert_ok(kallsyms_use_queries(asked));
    uint64_t address = 0, end = 0, functions = 0;
    assert_ok(kallsyms_address_of(listed, "_stext", &address));
    assert_ok(kallsyms_address_of(listed, "_etext", &end));
    for (struct symbol wanted, found; address < end; address += wanted.size, functions++) {
        assert_ok(kallsyms_find(listed, NULL, address, false, &wanted));
        assert_ok(kallsyms_find(asked, NULL, address + wanted.size - 1, false, &found));
        require(wanted.name && found.name);
        assert_string_equal(found.name, wanted.name);
        assert_true(found.start == wanted.start && found.size == wanted.size);
    }
    assert_true(functions > 1000);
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
        cmocka_unit_test(an_address_has_the_name_that_the_kernel_shows),
        cmocka_unit_test(queries_name_all_code_as_the_list_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
