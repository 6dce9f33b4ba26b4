/* Records that describe what was there before recording began, for which the kernel writes none. */
#pragma once

#include "perfdata/record.h"
#include "record/rings.h"

struct existing {
    const struct event *event; /* The records carry its trailer. It chooses data mappings too. */
    records_consumer *consume;
    void *context;
    const struct notes *notes;
    uint64_t time; /* The records of threads carry it. With 0, they hold from the start. */
};

/* The kernel's image, its modules and its BPF programs. */
struct error *existing_kernel(const struct existing *existing, bool is_sampled);
/* The names and mappings of the target's threads; of every thread for TARGET_CPUS. */
struct error *existing_tasks(const struct existing *existing, const struct target *target);
struct error *existing_cgroups(const struct existing *existing);
/* Describes one thread, and its process's mappings if asked. A thread that has gone is no error. */
struct error *existing_thread(const struct existing *existing, struct target_thread thread,
                              bool with_mappings);
