/*
 * own_backtrace: prints its own stack, with source lines and inlined functions.
 * Build it with: cc -g own_backtrace.c $(pkg-config --cflags --libs locus)
 */
#include <execinfo.h>
#include <locus/locus.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEPTH = 32 };

static void check(struct locus_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", locus_error_message(error));
        exit(EXIT_FAILURE);
    }
}

static void print_frame(const struct locus_location *location)
{
    struct locus_line lines[DEPTH];
    size_t count = 0;
    check(locus_location_lines(location, lines, DEPTH, &count));
    for (size_t i = 0; i < count; i++)
        printf("%s at %s:%u%s\n", lines[i].function ? lines[i].function : "?",
               lines[i].file ? lines[i].file : "?", lines[i].line,
               i + 1 < count ? " (inlined)" : "");
    if (count)
        return;
    const char *name = locus_location_name(location);
    if (name)
        printf("%s in %s\n", name, locus_location_module(location));
    else
        printf("no name (%s) in %s\n", locus_location_reason(location),
               locus_location_module(location));
}

__attribute__((noinline)) static void print_backtrace(void)
{
    void *addresses[DEPTH];
    int depth = backtrace(addresses, DEPTH);
    struct locus_symbolizer *symbolizer = NULL;
    check(locus_symbolizer_open_process(0, NULL, &symbolizer));
    for (int i = 0; i < depth; i++) {
        const struct locus_location *location = NULL;
        check(locus_symbolizer_resolve(symbolizer, (uintptr_t)addresses[i], LOCUS_ADDRESS_RETURN,
                                       &location));
        print_frame(location);
    }
    locus_symbolizer_close(symbolizer);
}

__attribute__((always_inline)) static inline void do_the_work(void)
{
    print_backtrace();
}

int main(void)
{
    do_the_work();
    return 0;
}
