#include "perfdata/tracing_data.h"

#include "perfdata/feature.h"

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

static void put_name(struct output *out, const char *name)
{
    output_bytes(out, name, strlen(name) + 1);
}

static void put_file(struct output *out, const char *text)
{
    output_u64(out, strlen(text));
    output_string(out, text);
}

static void put_stand_in(struct output *out, const struct event *event)
{
    char format[512];
    unsigned long long id = event->attr.config;
    snprintf(format, sizeof format,
             "name: id_%llu\nID: %llu\nformat:\n"
             "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
             "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
             "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
             "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\n"
             "print fmt: \"(the format was lost)\"\n",
             id, id);
    put_file(out, format);
}

struct error *tracing_data_stand_in(const struct recording_header *header, struct output *out)
{
    uint32_t count = 0;
    VEC_EACH (event, &header->events)
        count += (*event)->attr.type == PERF_TYPE_TRACEPOINT;
    if (!count)
        return NULL;
    output_string(out, magic);
    put_name(out, "0.5");
    output_char(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    output_char(out, sizeof(long));
    output_u32(out, (uint32_t)sysconf(_SC_PAGESIZE));
    put_name(out, "header_page");
    put_file(out, "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
                  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n");
    put_name(out, "header_event");
    put_file(out, "# lost\n");
    output_u32(out, 0); /* ftrace's events */
    output_u32(out, 1); /* systems */
    put_name(out, "lost");
    output_u32(out, count);
    VEC_EACH (event, &header->events)
        if ((*event)->attr.type == PERF_TYPE_TRACEPOINT)
            put_stand_in(out, *event);
    output_u32(out, 0); /* kallsyms */
    output_u32(out, 0); /* printk formats */
    return output_flush(out);
}
