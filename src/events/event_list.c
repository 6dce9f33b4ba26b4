/* The list of events itself. Its syntax is in event_syntax.c. */
#include "events/event_list.h"

#include "events/system_files.h"

#include <stdio.h>

/* A record's size has 16 bits, and the kernel wants a multiple of 8. */
enum { STACK_ALIGNMENT = 8 };

static enum call_graph_mode find_call_graph_mode(const char *text, size_t length)
{
    static const char *const names[] = {
        [CALL_GRAPH_NONE] = "no", [CALL_GRAPH_FP] = "fp",     [CALL_GRAPH_DWARF] = "dwarf",
        [CALL_GRAPH_LBR] = "lbr", [CALL_GRAPH_AUTO] = "auto",
    };
    for (unsigned mode = CALL_GRAPH_NONE; mode < COUNT_OF(names); mode++)
        if (strlen(names[mode]) == length && strncmp(text, names[mode], length) == 0)
            return mode;
    return CALL_GRAPH_UNSET;
}

struct error *call_graph_set_stack_size(struct call_graph *graph, const char *text)
{
    uint64_t size = 0;
    if (!number_parse(text, &size) || !size || size > STACK_COPY_MAX)
        return error_new(ERROR_USAGE, "the stack size must be 1 to %d bytes, not '%s'",
                         STACK_COPY_MAX, text);
    graph->stack_size = (uint32_t)ALIGN_UP(size, STACK_ALIGNMENT);
    return NULL;
}

struct error *call_graph_set_max_stack(struct call_graph *graph, const char *text)
{
    uint64_t frames = 0;
    if (!number_parse(text, &frames) || frames > UINT16_MAX)
        return error_new(ERROR_USAGE, "the stack depth must be at most %d frames, not '%s'",
                         UINT16_MAX, text);
    graph->max_stack = (uint16_t)frames;
    return NULL;
}

struct error *call_graph_parse(const char *text, struct call_graph *out)
{
    size_t length = strcspn(text, ",");
    out->mode = find_call_graph_mode(text, length);
    out->is_implied = false;
    if (out->mode == CALL_GRAPH_UNSET)
        return error_new(ERROR_USAGE,
                         "'%s' is not a kind of call graph; use fp, dwarf[,SIZE], auto or lbr",
                         text);
    /* A chain that the kernel defers has the same frames as one that it walks at once. */
    if (!text[length] || !strcmp(text, "fp,defer"))
        return NULL;
    if (out->mode == CALL_GRAPH_FP)
        return call_graph_set_max_stack(out, text + length + 1);
    if (out->mode == CALL_GRAPH_DWARF || out->mode == CALL_GRAPH_AUTO)
        return call_graph_set_stack_size(out, text + length + 1);
    return error_new(ERROR_USAGE, "'%.*s' call graphs take no size", (int)length, text);
}

struct error *event_list_add(struct event_list *list, const char *name,
                             const struct perf_event_attr *attr, struct event_spec **out)
{
    if (list->specs.count >= EVENTS_MAX)
        return error_new(ERROR_LIMIT, "there are more than %d events", EVENTS_MAX);
    struct event_spec spec = {.attr = *attr, .leader = (uint32_t)list->specs.count};
    TRY_ALLOC(spec.name = arena_string(&list->arena, name));
    TRY_ALLOC(VEC_PUSH(&list->specs, spec));
    *out = &VEC_LAST(&list->specs);
    return NULL;
}

struct error *event_list_add_default(struct event_list *list)
{
    size_t first = list->specs.count;
    TRY(event_list_parse(list, "cycles", NULL));
    for (size_t i = first; i < list->specs.count; i++)
        list->specs.items[i].is_default = list->specs.items[i].most_precise = true;
    return NULL;
}

struct error *event_list_add_filter(struct event_list *list, size_t index, const char *filter)
{
    struct event_spec *spec = &list->specs.items[index];
    const char *joined = spec->filter
                             ? arena_printf(&list->arena, "(%s) && (%s)", spec->filter, filter)
                             : arena_string(&list->arena, filter);
    TRY_ALLOC(joined);
    spec->filter = joined;
    return NULL;
}

void event_list_cleanup(struct event_list *list)
{
    vec_cleanup(&list->specs);
    arena_cleanup(&list->arena);
    *list = (struct event_list){0};
}
