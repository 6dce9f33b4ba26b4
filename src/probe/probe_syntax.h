/* The text of a probe, of a range of lines, and of a filter on names. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/* The kernel's limits; a name's size counts its NUL. */
enum { PROBE_ARGUMENTS_MAX = 128, PROBE_NAME_SIZE = 64, PROBE_TEXT_MAX = 4096 };

enum probe_place {
    PROBE_AT_ENTRY,   /* FUNC */
    PROBE_AT_OFFSET,  /* FUNC+OFFSET */
    PROBE_AT_RETURN,  /* FUNC%return */
    PROBE_AT_LINE,    /* FUNC:LINE or FILE:LINE */
    PROBE_AT_PATTERN, /* FUNC;PATTERN or FILE;PATTERN */
    PROBE_AT_MARKER,  /* %PROVIDER:NAME, an SDT marker */
    PROBE_AT_ADDRESS, /* 0x1234 */
};

struct probe_argument {
    const char *name;       /* This is NULL if none was given. */
    const char *expression; /* "item->key", "$retval", "%di", "$vars" */
    const char *type;       /* This is NULL if none was given. */
    bool in_user_memory;    /* @user */
};

/* A string is NULL if the text has none. */
struct probe_spec {
    const char *text;
    const char *group, *event;
    enum probe_place place;
    const char *function; /* It may be a marker's name, or a pattern. */
    const char *file, *provider, *pattern;
    uint64_t number; /* This is the offset, the line or the address. */
    struct probe_argument *arguments;
    size_t argument_count;
};

/* "[[GROUP:]EVENT=]PLACE [ARGUMENT...]". All that `out` points to is in `arena`. */
struct error *probe_spec_parse(struct arena *arena, const char *text, struct probe_spec *out);

struct line_range {
    const char *function, *file; /* At least one is set. A function's lines count from its first. */
    uint32_t first, last;        /* `last` is UINT32_MAX if there is no end. */
};

/* "FUNC[@FILE][:FROM[-TO|+COUNT]]" or "FILE[:FROM[-TO|+COUNT]]". */
struct error *line_range_parse(struct arena *arena, const char *text, struct line_range *out);

/* A filter is shell patterns joined by !, &, | and parentheses. */
struct error *name_filter_check(const char *filter);
bool name_filter_matches(const char *filter, const char *name);

/* Returns whether the kernel takes this as the name of a group, an event or an argument. */
bool probe_name_is_valid(const char *name);
/* Returns whether an argument is in the kernel's own syntax, rather than a C expression. */
bool probe_argument_is_raw(const struct probe_argument *argument);
