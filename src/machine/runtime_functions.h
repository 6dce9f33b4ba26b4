/*
 * The functions of language runtimes, such as a Python function or a Java method. The recorder
 * describes each one once in an extension record. In call chains a frame of it is then an address
 * that no process can map, made from the function's id and the frame's line.
 */
#pragma once

#include "machine/location.h"
#include "perfdata/extension.h"

struct machine;

struct runtime_function {
    const char *name;
    const char *module;  /* Reports show it as the object: a script's path, or such as "[java]". */
    const char *file;    /* This is NULL if the source file is unknown. */
    uint32_t first_line; /* It tells apart functions with one name. It is 0 if unknown. */
    enum reason reason;  /* If set, this is a marked gap, and `name` says what is missing. */
};

/* Why a process's runtime was not read. */
struct runtime_notice {
    int32_t pid;
    enum reason reason;
    const char *runtime; /* For example "CPython". */
    const char *detail;  /* A phrase, such as "version 3.15.0". It may be empty. */
};

/*
 * A line spans 16 addresses and its frame is in the middle, so a caller's 1 more or less is safe.
 */
enum { RUNTIME_LINE_SHIFT = 4, RUNTIME_ID_SHIFT = 28, RUNTIME_TAG_SHIFT = 60, RUNTIME_TAG = 6 };
enum { RUNTIME_LINE_LIMIT = 1 << (RUNTIME_ID_SHIFT - RUNTIME_LINE_SHIFT) };

/* A line of 0, or one too large to store, is unknown. */
static inline uint64_t runtime_address(uint32_t id, uint32_t line)
{
    return (uint64_t)RUNTIME_TAG << RUNTIME_TAG_SHIFT | (uint64_t)id << RUNTIME_ID_SHIFT |
           (line < RUNTIME_LINE_LIMIT ? line : 0) << RUNTIME_LINE_SHIFT |
           1U << (RUNTIME_LINE_SHIFT - 1);
}

static inline bool is_runtime_address(uint64_t address)
{
    return address >> RUNTIME_TAG_SHIFT == RUNTIME_TAG;
}

/* A frame lies further up in its line's addresses if its function or its line is only inferred. */
static inline uint64_t runtime_address_inferred(uint64_t address)
{
    return address | 1U << (RUNTIME_LINE_SHIFT - 2);
}

static inline bool runtime_address_is_inferred(uint64_t address)
{
    return is_runtime_address(address) &&
           address % (1U << RUNTIME_LINE_SHIFT) + 1 >=
               runtime_address_inferred(1U << (RUNTIME_LINE_SHIFT - 1));
}

static inline uint32_t runtime_address_id(uint64_t address)
{
    return (uint32_t)(address >> RUNTIME_ID_SHIFT);
}

static inline uint32_t runtime_address_line(uint64_t address)
{
    return (uint32_t)(address >> RUNTIME_LINE_SHIFT) % RUNTIME_LINE_LIMIT;
}

/* These two append one extension record. Texts are cut at 4 KiB. */
struct error *runtime_function_encode(uint32_t id, const struct runtime_function *function,
                                      byte_vec *records);
struct error *runtime_notice_encode(const struct runtime_notice *notice, byte_vec *records);

/* Returns the description of a function whose source is SOURCE_RUNTIME, or else NULL. */
const struct runtime_function *function_in_runtime(const struct function *function);
/* Returns the notices in the order of their records. They last as long as the machine. */
const struct runtime_notice *machine_runtime_notices(const struct machine *machine, size_t *count);
