/* Keeps the kernel's address space, and names the addresses in it. */
#pragma once

#include "machine/naming/answer.h"
#include "object/kernel.h"

struct error *kernel_apply_mmap(struct machine *machine, const struct mmap_record *mmap,
                                uint64_t time);
struct error *kernel_apply_ksymbol(struct machine *machine, const struct ksymbol_record *ksymbol,
                                   uint64_t time);
struct error *kernel_of(struct machine *machine, struct kernel **out);
struct error *kernel_start_loading(struct machine *machine, const struct mmap_record *mmap);
void kernel_cleanup(struct machine *machine);
struct error *kernel_answer(struct machine *machine, const struct mapping *mapping,
                            uint64_t address, struct answer *out);
/* Leaves `out` alone unless `address` is in the vsyscall page. */
struct error *vsyscall_answer(struct machine *machine, uint64_t address, struct answer *out);
