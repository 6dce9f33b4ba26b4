#include "perfdata/event_name.h"

#include "base/macros.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <string.h>

#define NAME_AT(names, index, otherwise) ((index) < COUNT_OF(names) ? (names)[index] : (otherwise))

static const char *const hardware[] = {"cycles",
                                       "instructions",
                                       "cache-references",
                                       "cache-misses",
                                       "branches",
                                       "branch-misses",
                                       "bus-cycles",
                                       "stalled-cycles-frontend",
                                       "stalled-cycles-backend",
                                       "ref-cycles"};
static const char *const software[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};

static void name_cache_event(uint64_t config, char *name)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const accesses[] = {"loads", "stores", "prefetches"};
    static const char *const misses[] = {"load-misses", "store-misses", "prefetch-misses"};
    uint8_t cache = (uint8_t)config;
    uint8_t operation = (uint8_t)(config >> 8);
    uint8_t result = (uint8_t)(config >> 16);
    snprintf(name, EVENT_NAME_SIZE, "%s-%s", NAME_AT(caches, cache, "unknown-cache"),
             result == PERF_COUNT_HW_CACHE_RESULT_MISS ? NAME_AT(misses, operation, "misses")
                                                       : NAME_AT(accesses, operation, "accesses"));
}

static void append_modifiers(const struct perf_event_attr *attr, char *name)
{
    bool some_level = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    /* A level or a precision implies "host only", so then it is the opposite that is spelt out. */
    bool unusual_guest =
        attr->exclude_host || attr->exclude_guest == (some_level || attr->precise_ip);
    char modifiers[16];
    snprintf(modifiers, sizeof modifiers, "%s%s%s%.*s%s%s",
             some_level && !attr->exclude_kernel ? "k" : "",
             some_level && !attr->exclude_user ? "u" : "",
             some_level && !attr->exclude_hv ? "h" : "", (int)attr->precise_ip, "ppp",
             unusual_guest && !attr->exclude_host ? "H" : "",
             unusual_guest && !attr->exclude_guest ? "G" : "");
    size_t length = strlen(name);
    if (*modifiers)
        snprintf(name + length, EVENT_NAME_SIZE - length, ":%s", modifiers);
}

const char *event_default_name(const struct perf_event_attr *attr, char name[EVENT_NAME_SIZE])
{
    unsigned long long config = attr->config;
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
        snprintf(name, EVENT_NAME_SIZE, "%s",
                 NAME_AT(hardware, config & PERF_HW_EVENT_MASK, "unknown-hardware"));
        break;
    case PERF_TYPE_SOFTWARE:
        snprintf(name, EVENT_NAME_SIZE, "%s", NAME_AT(software, config, "unknown-software"));
        break;
    case PERF_TYPE_HW_CACHE:
        name_cache_event(config, name);
        break;
    case PERF_TYPE_RAW:
        snprintf(name, EVENT_NAME_SIZE, "raw 0x%llx", config);
        break;
    case PERF_TYPE_BREAKPOINT:
        snprintf(name, EVENT_NAME_SIZE, "mem:0x%llx:%s%s%s", (unsigned long long)attr->bp_addr,
                 attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
                 attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
                 attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
        break;
    case PERF_TYPE_TRACEPOINT:
        snprintf(name, EVENT_NAME_SIZE, "tracepoint-%llu", config);
        return name;
    default:
        snprintf(name, EVENT_NAME_SIZE, "pmu-%u/config=0x%llx/", attr->type, config);
        return name;
    }
    append_modifiers(attr, name);
    return name;
}
