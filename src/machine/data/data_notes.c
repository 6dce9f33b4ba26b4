/*
 * A name is its three numbers in hex, then its four strings, each after a separator. A later
 * version may add more at the end of a name or of a plan.
 */
#include "machine/data/data_notes.h"

#include "machine/evidence/annotations.h"

#include <inttypes.h>

#define SEPARATOR "\x1f"

/* The kinds of annotation. A plan is followed by one kind for the name of each arrival. */
enum { NOTE_DATA_NAME = 0x10, NOTE_PLAN_BEFORE = 0x20, NOTE_PLAN_AT = 0x30 };

static uint32_t plan_kind(enum access_timing timing)
{
    return timing == ACCESS_BEFORE ? NOTE_PLAN_BEFORE : NOTE_PLAN_AT;
}

static struct error *write_name(const struct location *location, uint32_t kind,
                                const struct data_name *name)
{
    if (!name)
        return NULL;
    AUTO(output) struct output text = {0};
    output_printf(&text, "%" PRIx64 " %" PRIx64 " %d", name->offset, name->field_offset,
                  name->is_thread_local);
    const char *strings[] = {name->path, name->type, name->member, name->field_type};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        output_printf(&text, SEPARATOR "%s", strings[i] ?: "");
    TRY_ALLOC(output_text(&text));
    return location_annotate(location, kind, text.data);
}

struct error *data_name_parse(const char *text, struct arena *arena, const struct data_name **out)
{
    struct data_name name = {0};
    char *rest = arena_string(arena, text);
    TRY_ALLOC(rest);
    name.offset = strtoull(rest, &rest, 16);
    name.field_offset = strtoull(rest, &rest, 16);
    name.is_thread_local = strtoull(rest, &rest, 16);
    rest = strchr(rest, *SEPARATOR);
    rest = rest ? rest + 1 : NULL;
    name.path = strsep(&rest, SEPARATOR);
    name.type = strsep(&rest, SEPARATOR);
    name.member = strsep(&rest, SEPARATOR);
    name.field_type = strsep(&rest, SEPARATOR);
    *out = NULL;
    if (!name.path || !name.type || !name.field_type || !*name.path)
        return NULL;
    /* An empty member is the whole object, which has a field's type; an unknown one has none. */
    if (!*name.field_type)
        name.member = name.field_type = NULL;
    if (!*name.type)
        name.type = NULL;
    TRY_ALLOC(*out = arena_copy(arena, &name, sizeof name));
    return NULL;
}

static struct error *read_name(const struct location *location, uint32_t kind, struct arena *arena,
                               const struct data_name **out)
{
    const char *text = location_annotation(location, kind);
    *out = NULL;
    return text ? data_name_parse(text, arena, out) : NULL;
}

struct error *data_notes_write_name(const struct location *location, const struct data_name *name)
{
    return write_name(location, NOTE_DATA_NAME, name);
}

struct error *data_notes_read_name(const struct location *location, struct arena *arena,
                                   const struct data_name **out)
{
    return read_name(location, NOTE_DATA_NAME, arena, out);
}

struct error *data_notes_write_access(const struct location *location, enum access_timing timing,
                                      const struct code_access *access)
{
    AUTO(output) struct output text = {0};
    access_plan_format(&access->plan, &text);
    TRY_ALLOC(output_text(&text));
    TRY(location_annotate(location, plan_kind(timing), text.data));
    for (unsigned i = 0; i < access->plan.arrival_count; i++)
        TRY(write_name(location, plan_kind(timing) + 1 + i, access->names[i]));
    return NULL;
}

struct error *data_notes_read_access(const struct location *location, enum access_timing timing,
                                     struct arena *arena, struct code_access *out)
{
    const char *text = location_annotation(location, plan_kind(timing));
    *out = (struct code_access){0};
    if (!text || !access_plan_parse(text, &out->plan))
        out->plan = (struct access_plan){.refusal = INFERENCE_NO_CODE};
    for (unsigned i = 0; i < out->plan.arrival_count; i++)
        TRY(read_name(location, plan_kind(timing) + 1 + i, arena, &out->names[i]));
    return NULL;
}
