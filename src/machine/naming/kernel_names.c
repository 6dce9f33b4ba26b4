/* The kernel's address space: its image, its modules and generated code such as BPF programs. */
#include "machine/naming/kernel_names.h"
#include "machine/state.h"

#include <stdio.h>

#define USUAL_32_BIT_KERNEL_START UINT64_C(0xc0000000)
#define VSYSCALL_START UINT64_C(0xffffffffff600000)

enum { VSYSCALL_SLOT_SIZE = 0x400 };

static struct error *map_kernel(struct machine *machine, struct address_range range,
                                const struct module *module, uint64_t time)
{
    struct mapping mapping = {range.start, range.end, range.start, .module = module};
    mapping.since = module && module->kind == MODULE_KSYMBOL && machine->timed ? time : 0;
    TRY_ALLOC(process_map(&machine->kernel_space, &mapping, time));
    return NULL;
}

static bool is_image(const struct mmap_record *mmap)
{
    return !strncmp(mmap->path, KERNEL_PATH, strlen(KERNEL_PATH) - 1);
}

/* The image's record has the name of a reference symbol after the bracket. */
static struct error *describe_image(struct machine *machine, const struct mmap_record *mmap)
{
    struct kernel_options *options = &machine->kernel_options;
    const char *reference = strchr(mmap->path, ']');
    if (machine->kernel)
        return NULL;
    if (reference && reference[1])
        TRY_ALLOC(options->reference_name = intern(&machine->strings, reference + 1));
    options->reference_address = mmap->offset;
    options->end_address = mmap->start + MIN(mmap->size, UINT64_MAX - mmap->start);
    options->build_id = mmap->build_id;
    return NULL;
}

struct error *kernel_apply_mmap(struct machine *machine, const struct mmap_record *mmap,
                                uint64_t time)
{
    const char *path = mmap->path;
    struct address_range range = {mmap->start,
                                  mmap->start + MIN(mmap->size, UINT64_MAX - mmap->start)};
    const struct module *module = machine->kernel_proper;
    if (is_image(mmap)) {
        TRY(describe_image(machine, mmap));
    } else if (*path == '/' || *path == '[') {
        char bare[NAME_MAX + 1];
        char name[sizeof bare + 2];
        kernel_module_name(path, bare, sizeof bare);
        snprintf(name, sizeof name, "[%s]", bare);
        TRY(module_named(machine, MODULE_KERNEL_MODULE, path, name, mmap->start, &module));
        state_of(module)->kernel_module =
            (struct kernel_module){module->path, range.start, range.end - range.start};
    }
    if (mmap->build_id.size)
        state_of(module)->module.build_id = mmap->build_id;
    return map_kernel(machine, range, module, time);
}

struct error *kernel_apply_ksymbol(struct machine *machine, const struct ksymbol_record *ksymbol,
                                   uint64_t time)
{
    struct address_range range = {ksymbol->start, ksymbol->start + ksymbol->size};
    const struct module *module = NULL;
    if (!(ksymbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)) {
        TRY(module_named(machine, MODULE_KSYMBOL, ksymbol->name, ksymbol->name,
                         hash_pair(ksymbol->start, ksymbol->size), &module));
        state_of(module)->kernel_module =
            (struct kernel_module){module->path, ksymbol->start, ksymbol->size};
    }
    return map_kernel(machine, range, module, time);
}

static struct kernel *kernel_of_sibling(const struct machine *machine)
{
    struct machine *sibling = machine->options.sibling;
    if (!sibling)
        return NULL;
    HOLD(&sibling->lock);
    return sibling->kernel &&
                   kernel_is_same_boot(&sibling->kernel_options, &machine->kernel_options)
               ? kernel_share(sibling->kernel)
               : NULL;
}

/* Made on first need, since a stream may describe the kernel after its first round. */
struct error *kernel_of(struct machine *machine, struct kernel **out)
{
    if (LIKELY(*out = machine->kernel))
        return NULL;
    HOLD(&machine->lock);
    *out = machine->kernel;
    if (*out)
        return NULL;
    struct kernel_options *options = &machine->kernel_options;
    options->kallsyms = machine->options.kallsyms;
    options->vmlinux = machine->options.vmlinux;
    options->release = machine->header->os_release;
    options->hostname = machine->header->hostname;
    options->no_queries = machine->options.no_kernel_queries;
    options->arch = machine_arch(machine);
    if (!options->build_id.size)
        options->build_id = machine->kernel_proper->build_id;
    options->search = &machine->search;
    /* perf lists the kernel under its vmlinux's path when it recorded with one. */
    VEC_EACH (recorded, &machine->header->build_ids)
        if (!options->build_id.size && recorded->cpumode == PERF_RECORD_MISC_KERNEL &&
            (!strcmp(recorded->path, KERNEL_PATH) || strstr(recorded->path, "vmlinux")))
            options->build_id = recorded->id;
    if (!(*out = kernel_of_sibling(machine)))
        TRY(kernel_open(options, out));
    machine->kernel = *out;
    return NULL;
}

void machine_preload_kernel_name(struct machine *machine, uint64_t address)
{
    /* If this fails, it fails again for whoever needs the answer. */
    error_free(
        kernel_symbol(machine->kernel, NULL, address, &(struct symbol){0}, &(enum reason){0}));
}

static void *load_kernel(void *argument)
{
    struct machine *machine = argument;
    machine_preload_kernel_name(machine, machine->kernel_options.end_address - 1);
    atomic_store(&machine->kernel_is_loading, false);
    return NULL;
}

struct error *kernel_start_loading(struct machine *machine, const struct mmap_record *mmap)
{
    if (!is_image(mmap) || machine->kernel)
        return NULL;
    TRY(describe_image(machine, mmap));
    struct kernel *kernel = NULL;
    TRY(kernel_of(machine, &kernel));
    machine->kernel_is_loading = true;
    machine->has_kernel_loader =
        !pthread_create(&machine->kernel_loader, NULL, load_kernel, machine);
    if (!machine->has_kernel_loader)
        machine->kernel_is_loading = false;
    return NULL;
}

bool machine_kernel_is_loading(const struct machine *machine)
{
    return atomic_load_explicit(&machine->kernel_is_loading, memory_order_relaxed);
}

bool machine_kernel_is_loaded(const struct machine *machine)
{
    return machine->has_kernel_loader && !machine->kernel_is_loading;
}

void kernel_cleanup(struct machine *machine)
{
    if (machine->has_kernel_loader)
        pthread_join(machine->kernel_loader, NULL);
    if (machine->kernel)
        kernel_close(machine->kernel);
    process_clear_spaces(&machine->kernel_space);
}

static struct error *name_in_kernel(struct machine *machine, struct answer *out)
{
    const struct evidence *evidence = machine->evidence;
    bool user_chose = machine->options.kallsyms || machine->options.vmlinux;
    const struct symbol *carried = symbols_find(&evidence->kernel_symbols, out->address);
    if (!carried || user_chose) {
        const struct kernel_module *module =
            out->module->kind == MODULE_KERNEL ? NULL : &state_of(out->module)->kernel_module;
        struct kernel *kernel = NULL;
        TRY(kernel_of(machine, &kernel));
        TRY(kernel_symbol(kernel, module, out->address, &out->symbol, &out->reason));
    }
    if (carried && out->symbol.source != SOURCE_NONE && out->symbol.start != carried->start &&
        out->symbol.source == carried->source) {
        if (!atomic_exchange(&machine->told_of_other_kernel, true))
            note(machine->options.notes, NOTE_WARNING,
                 "%s is of another kernel: it has %s where the recorded one had %s.\n"
                 "The names in the recording are used instead.",
                 machine->options.kallsyms ?: machine->options.vmlinux, out->symbol.name,
                 carried->name);
        out->symbol = (struct symbol){0};
    }
    if (carried && out->symbol.source == SOURCE_NONE) {
        note(machine->options.steps, NOTE_INFO, "the recording carries this symbol");
        out->symbol = *carried;
    }
    if (out->symbol.source != SOURCE_NONE)
        out->reason = REASON_NONE;
    else if (evidence->kernel_reason && !user_chose)
        out->reason = evidence->kernel_reason;
    else if (out->reason == REASON_KERNEL_HIDDEN)
        atomic_store(&machine->kernel_reason, out->reason);
    return NULL;
}

struct error *kernel_answer(struct machine *machine, const struct mapping *mapping,
                            uint64_t address, struct answer *out)
{
    *out = (struct answer){mapping ? mapping->module : machine->kernel_proper, address, address};
    if (out->module->kind == MODULE_KSYMBOL) {
        const struct kernel_module *code = &state_of(out->module)->kernel_module;
        out->symbol = (struct symbol){code->start, code->size, code->path, SOURCE_KSYMBOL};
        return NULL;
    }
    /* The image's mapping covers only its code, so an address outside it may still be its data. */
    TRY(name_in_kernel(machine, out));
    bool is_hidden = out->reason == REASON_KERNEL_HIDDEN;
    if (!mapping && out->symbol.source == SOURCE_NONE && !is_hidden)
        *out = (struct answer){machine->unknown, address, address, .reason = REASON_NO_MAPPING};
    return NULL;
}

enum privilege machine_privilege_of(const struct machine *machine, uint64_t address)
{
    enum arch arch = machine_arch(machine);
    /* On s390 the two have address spaces of their own, so an address alone does not tell. */
    uint64_t first = UINT64_C(1) << 63;
    if (arch == ARCH_I386 || arch == ARCH_ARM) {
        const struct mapping *lowest = space_next(process_latest_space(&machine->kernel_space), 0);
        first = lowest && lowest->start ? lowest->start : USUAL_32_BIT_KERNEL_START;
    }
    /* An aarch64 pointer may have a tag in its top byte; bit 55 tells the half. */
    if (arch == ARCH_AARCH64)
        address <<= 8;
    return address >= first ? PRIVILEGE_KERNEL : PRIVILEGE_USER;
}

struct error *vsyscall_answer(struct machine *machine, uint64_t address, struct answer *out)
{
    static const char *const calls[] = {"gettimeofday", "time", "getcpu"};
    uint64_t slot = (address - VSYSCALL_START) / VSYSCALL_SLOT_SIZE;
    if (slot >= COUNT_OF(calls) || machine_arch(machine) != ARCH_X86_64)
        return NULL;
    uint64_t start = VSYSCALL_START + slot * VSYSCALL_SLOT_SIZE;
    *out = (struct answer){.offset = address,
                           .address = address,
                           .symbol = {start, VSYSCALL_SLOT_SIZE, calls[slot], SOURCE_LABEL}};
    return module_named(machine, MODULE_REGION, "[vsyscall]", "[vsyscall]", 0, &out->module);
}
