#include "perfdata/tracepoints/tracing_data.h"

#include "base/arena.h"
#include "base/table.h"
#include "perfdata/features/feature.h"

#include <stdio.h>

static const char magic[] = "\x17\x08\x44tracing";
static const char ftrace[] = "ftrace"; /* this system has a list of its own, which comes first */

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

static struct bytes take_named_file(struct cursor *in)
{
    cursor_string(in);
    return take_bytes(in, cursor_u64(in));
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
    out->header_page = take_named_file(&in);
    out->header_event = take_named_file(&in);
    TRY(read_system(&in, ftrace, out));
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

static void put_file(struct output *out, struct bytes text)
{
    output_u64(out, text.size);
    output_bytes(out, text.data, text.size);
}

static void put_system(struct output *out, const struct tracing_data *data, const char *system)
{
    uint32_t count = 0;
    VEC_EACH (format, &data->formats)
        count += !strcmp(format->system, system);
    output_u32(out, count);
    VEC_EACH (format, &data->formats)
        if (!strcmp(format->system, system))
            put_file(out, format->text);
}

static struct error *list_named_systems(const struct tracing_data *data, string_vec *systems)
{
    VEC_EACH (format, &data->formats) {
        bool is_listed = !strcmp(format->system, ftrace);
        VEC_EACH (system, systems)
            is_listed |= !strcmp(format->system, *system);
        TRY_ALLOC(is_listed || VEC_PUSH(systems, format->system));
    }
    return NULL;
}

/* The layout is version 6 of trace-cmd.dat(5), up to the saved command lines. */
struct error *tracing_data_encode(const struct tracing_data *data, struct output *out)
{
    AUTO(vec) string_vec systems = {0};
    TRY(list_named_systems(data, &systems));
    output_string(out, magic);
    put_name(out, "0.6");
    output_char(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    output_char(out, (char)(data->long_size ?: sizeof(long)));
    output_u32(out, data->page_size ?: (uint32_t)sysconf(_SC_PAGESIZE));
    put_name(out, "header_page");
    put_file(out, data->header_page);
    put_name(out, "header_event");
    put_file(out, data->header_event);
    put_system(out, data, ftrace);
    output_u32(out, (uint32_t)systems.count);
    VEC_EACH (system, &systems) {
        put_name(out, *system);
        put_system(out, data, *system);
    }
    output_u32(out, 0); /* no kallsyms */
    output_u32(out, (uint32_t)data->printk_formats.size);
    output_bytes(out, data->printk_formats.data, data->printk_formats.size);
    output_u64(out, 0); /* no saved command lines */
    return output_flush(out);
}

static struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static const char *stand_in_format(struct arena *arena, unsigned long long id)
{
    return arena_printf(
        arena,
        "name: id_%llu\nID: %llu\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
        "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
        "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\n"
        "print fmt: \"(the format was lost)\"\n",
        id, id);
}

static bool is_text(struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if ((bytes.data[i] < ' ' || bytes.data[i] > '~') && bytes.data[i] != '\t' &&
            bytes.data[i] != '\n')
            return false;
    return bytes.size > 0;
}

/* Leaves in `data` only what can be written again, and in `ids` those of its formats. */
static struct error *keep_sound_parts(struct tracing_data *data, struct table *ids)
{
    static const char page[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                               "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
                               "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                               "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";
    if (!is_text(data->header_page))
        data->header_page = bytes_of_text(page);
    if (!is_text(data->header_event))
        data->header_event = bytes_of_text("# lost\n");
    if (!is_text(data->printk_formats))
        data->printk_formats.size = 0;
    /* Payloads keep their byte order, and the new section would give them ours. */
    bool is_foreign = data->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    size_t kept = 0;
    VEC_EACH (format, &data->formats) {
        char name[TRACEPOINT_NAME_SIZE];
        uint64_t id = 0;
        if (is_foreign || !is_text(format->text) || !tracepoint_format_identify(format, name, &id))
            continue;
        TRY_ALLOC(table_put(ids, id, true));
        data->formats.items[kept++] = *format;
    }
    data->formats.count = kept;
    return NULL;
}

struct error *tracing_data_mend(const struct recording_header *header, struct output *out,
                                bool *has_stand_ins)
{
    AUTO(tracing_data) struct tracing_data data = {0};
    AUTO(table) struct table ids = {0};
    if (header->tracing_data.size)
        TRY(tracing_data_parse(header->tracing_data, &data));
    TRY(keep_sound_parts(&data, &ids));
    AUTO(arena) struct arena arena = {0};
    VEC_EACH (event, &header->events) {
        uint64_t id = (*event)->attr.config;
        if ((*event)->attr.type != PERF_TYPE_TRACEPOINT || table_get(&ids, id))
            continue;
        const char *text = stand_in_format(&arena, id);
        TRY_ALLOC(text && table_put(&ids, id, true));
        TRY_ALLOC(VEC_PUSH(&data.formats, (struct tracepoint_format){"lost", bytes_of_text(text)}));
        *has_stand_ins = true;
    }
    return data.formats.count ? tracing_data_encode(&data, out) : NULL;
}
