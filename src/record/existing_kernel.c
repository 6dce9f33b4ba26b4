/* Where the running kernel, its modules and its BPF programs lie. */
#include "events/system_files.h"
#include "perfdata/writer.h"
#include "record/bpf_programs.h"
#include "record/existing.h"

#include <limits.h>
#include <stdio.h>

enum {
    LINE_SIZE = 1024,
    IMAGE_SIZE_GUESS = 128 << 20, /* where /proc/iomem is hidden */
    LINES_AFTER_STEXT = 64,       /* _text is near _stext, if kallsyms has it at all */
};

struct region {
    uint64_t start, size;
    char name[NAME_MAX];
};
typedef VEC(struct region) region_vec;

struct description {
    const struct existing *existing;
    byte_vec records;
};

static void stream_cleanup(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

/* Reads only the head of kallsyms: the kernel takes tens of milliseconds to print it all. */
static struct region find_image_start(void)
{
    struct region image = {0};
    AUTO(stream) FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[LINE_SIZE];
    for (long left = LONG_MAX; symbols && left > 0 && fgets(line, sizeof line, symbols); left--) {
        const char *name = strrchr(line, ' ') ?: "";
        bool is_text = strcmp(name, " _text\n") == 0;
        if (!is_text && strcmp(name, " _stext\n") != 0)
            continue;
        image.start = strtoull(line, NULL, 16);
        snprintf(image.name, sizeof image.name, "[kernel.kallsyms]%s",
                 is_text ? "_text" : "_stext");
        left = is_text ? 0 : LINES_AFTER_STEXT;
    }
    return image;
}

/* From the start of the kernel's code to the end of its data, in physical memory. */
static uint64_t find_image_size(void)
{
    AUTO(stream) FILE *memory = fopen("/proc/iomem", "re");
    uint64_t start = 0, end = 0;
    char line[LINE_SIZE];
    while (memory && fgets(line, sizeof line, memory)) {
        if (!strstr(line, " : Kernel "))
            continue;
        char *dash = NULL;
        uint64_t first = strtoull(line, &dash, 16);
        start = start ?: first;
        end = strtoull(dash + 1, NULL, 16) + 1;
    }
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    return start && end > start ? ALIGN_UP(end - start, page) : IMAGE_SIZE_GUESS;
}

static int compare_regions(const void *a, const void *b)
{
    return COMPARE(((const struct region *)a)->start, ((const struct region *)b)->start);
}

/* A line is "NAME SIZE USERS DEPENDENTS STATE ADDRESS". */
static struct error *list_modules(region_vec *regions)
{
    AUTO(stream) FILE *modules = fopen("/proc/modules", "re");
    char line[PATH_MAX];
    while (modules && fgets(line, sizeof line, modules)) {
        const char *size = strchr(line, ' '), *address = strstr(line, " 0x");
        if (!size || !address)
            continue;
        struct region module = {.start = strtoull(address, NULL, 16),
                                .size = strtoull(size, NULL, 10)};
        snprintf(module.name, sizeof module.name, "[%.*s]", (int)(size - line), line);
        if (module.start)
            TRY_ALLOC(VEC_PUSH(regions, module));
    }
    return NULL;
}

static struct error *add(struct description *description, struct side_record record)
{
    record.misc = PERF_RECORD_MISC_KERNEL;
    record.origin = (struct record_origin){.event = description->existing->event};
    return side_record_encode(&record, &description->records);
}

static struct error *add_region(struct description *description, const struct region *region,
                                uint64_t offset)
{
    struct mmap_record mapping = {.pid = -1,
                                  .start = region->start,
                                  .size = region->size,
                                  .offset = offset,
                                  .path = region->name};
    return add(description, (struct side_record){.type = PERF_RECORD_MMAP, .mmap = mapping});
}

static void end_before(struct region *region, const struct region *other)
{
    if (other->start > region->start)
        region->size = MIN(region->size, other->start - region->start);
}

static struct error *add_image_and_modules(struct description *description, struct region image)
{
    AUTO(vec) region_vec modules = {0};
    TRY(list_modules(&modules));
    VEC_SORT(&modules, compare_regions);
    image.size = MIN(find_image_size(), UINT64_MAX - image.start);
    VEC_EACH (module, &modules)
        end_before(&image, module);
    TRY(add_region(description, &image, image.start));
    for (size_t i = 0; i < modules.count; i++) {
        /* Since Linux 6.4 a module's size includes data that lies elsewhere. */
        if (i + 1 < modules.count)
            end_before(&modules.items[i], &modules.items[i + 1]);
        TRY(add_region(description, &modules.items[i], 0));
    }
    return NULL;
}

static struct error *add_bpf_function(void *context, const struct ksymbol_record *function)
{
    return add(context, (struct side_record){.type = PERF_RECORD_KSYMBOL, .ksymbol = *function});
}

static struct error *describe(struct description *description, bool is_sampled)
{
    const struct existing *existing = description->existing;
    struct region image = find_image_start();
    if (!image.start) {
        if (is_sampled)
            note(
                existing->notes, NOTE_WARNING,
                "the kernel hides its addresses from this user, so its code will have no names.\n"
                "Run as root, or: sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
        return NULL;
    }
    TRY(add_image_and_modules(description, image));
    if (is_sampled)
        TRY(bpf_functions_each(add_bpf_function, description));
    return existing->consume(
        existing->context, (struct bytes){description->records.items, description->records.count});
}

struct error *existing_kernel(const struct existing *existing, bool is_sampled)
{
    struct description description = {.existing = existing};
    struct error *error = describe(&description, is_sampled);
    vec_cleanup(&description.records);
    return error;
}
