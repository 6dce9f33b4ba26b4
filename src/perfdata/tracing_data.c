#include "perfdata/tracing_data.h"

#include "base/cursor.h"

#include <stdio.h>

static const char magic[] = "\x17\x08\x44tracing";

static struct bytes take_bytes(struct cursor *in, uint64_t size)
{
    const uint8_t *data = cursor_take(in, size);
    return (struct bytes){data, data ? size : 0};
}

static struct error *read_system(struct cursor *in, const char *system, struct tracing_data *out)
{
    for (uint32_t left = cursor_u32(in); left; left--) {
        struct tracepoint_format format = {system, take_bytes(in, cursor_u64(in))};
        if (in->overrun)
            break;
        TRY_ALLOC(VEC_PUSH(&out->formats, format));
    }
    return NULL;
}

static void skip_named_file(struct cursor *in)
{
    cursor_string(in);
    cursor_take(in, cursor_u64(in));
}

struct error *tracing_data_parse(struct bytes section, struct tracing_data *out)
{
    struct cursor in = cursor_over(section.data, section.size);
    const uint8_t *start = cursor_take(&in, strlen(magic));
    if (!start || memcmp(start, magic, strlen(magic)) != 0)
        return error_new(ERROR_FORMAT, "the tracepoint formats are damaged");
    cursor_string(&in); /* the version */
    out->big_endian = cursor_u8(&in);
    in.swapped = out->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    out->long_size = cursor_u8(&in);
    out->page_size = cursor_u32(&in);
    skip_named_file(&in); /* header_page */
    skip_named_file(&in); /* header_event */
    TRY(read_system(&in, "ftrace", out));
    for (uint32_t left = cursor_u32(&in); left && !in.overrun; left--)
        TRY(read_system(&in, cursor_string(&in), out));
    if (in.overrun)
        return error_new(ERROR_FORMAT, "the tracepoint formats are cut short");
    cursor_take(&in, cursor_u32(&in)); /* kallsyms */
    out->printk_formats = take_bytes(&in, cursor_u32(&in));
    return NULL;
}

bool tracepoint_format_identify(const struct tracepoint_format *format,
                                char name[TRACEPOINT_NAME_SIZE], uint64_t *id)
{
    static const char name_key[] = "name: ";
    static const char id_key[] = "\nID: ";
    char start[TRACEPOINT_NAME_SIZE] = {0};
    memcpy(start, format->text.data, MIN(format->text.size, sizeof start - 1));
    char *id_line = strstr(start, id_key);
    if (strncmp(start, name_key, strlen(name_key)) != 0 || !id_line)
        return false;
    *id = strtoull(id_line + strlen(id_key), NULL, 10);
    *id_line = 0;
    return snprintf(name, TRACEPOINT_NAME_SIZE, "%s:%s", format->system, start + strlen(name_key)) <
           TRACEPOINT_NAME_SIZE;
}
