#include "record/bpf_programs.h"

#include "base/bpf_call.h"
#include "base/cursor.h"

#include <linux/btf.h>
#include <stdio.h>

enum { FUNCTIONS_MAX = 256, SYMBOL_SIZE = 512 }; /* the kernel's own limits */

struct program {
    struct bpf_prog_info info;
    uint64_t starts[FUNCTIONS_MAX];
    uint32_t sizes[FUNCTIONS_MAX];
    uint8_t tags[FUNCTIONS_MAX][BPF_TAG_SIZE];
    struct bpf_func_info functions[FUNCTIONS_MAX];
};

static int bpf_with_id(enum bpf_cmd command, uint32_t *id)
{
    BPF_ATTR(request);
    request.start_id = *id;
    int result = bpf_call(command, &request);
    if (command == BPF_PROG_GET_NEXT_ID)
        *id = request.next_id;
    return result;
}

static bool read_info(int fd, void *info, uint32_t size)
{
    BPF_ATTR(request);
    request.info.bpf_fd = (uint32_t)fd;
    request.info.info_len = size;
    request.info.info = (uintptr_t)info;
    return fd >= 0 && bpf_call(BPF_OBJ_GET_INFO_BY_FD, &request) == 0;
}

static bool read_program(uint32_t id, struct program *program)
{
    AUTO(fd) int fd = bpf_with_id(BPF_PROG_GET_FD_BY_ID, &id);
    memset(program, 0, sizeof *program);
    struct bpf_prog_info *info = &program->info;
    info->nr_jited_ksyms = info->nr_jited_func_lens = FUNCTIONS_MAX;
    info->nr_prog_tags = info->nr_func_info = FUNCTIONS_MAX;
    info->func_info_rec_size = sizeof program->functions[0];
    info->jited_ksyms = (uintptr_t)program->starts;
    info->jited_func_lens = (uintptr_t)program->sizes;
    info->prog_tags = (uintptr_t)program->tags;
    info->func_info = (uintptr_t)program->functions;
    return read_info(fd, info, sizeof *info);
}

/* Leaves `types` empty for a program without type information. */
static struct error *read_types(uint32_t id, byte_vec *types)
{
    AUTO(fd) int fd = id ? bpf_with_id(BPF_BTF_GET_FD_BY_ID, &id) : -1;
    struct bpf_btf_info info = {0};
    if (!read_info(fd, &info, sizeof info))
        return NULL;
    TRY_ALLOC(VEC_RESIZE(types, info.btf_size));
    info = (struct bpf_btf_info){.btf = (uintptr_t)types->items, .btf_size = info.btf_size};
    if (!read_info(fd, &info, sizeof info))
        types->count = 0;
    return NULL;
}

/* The bytes that follow a type's fixed part. */
static size_t type_tail_size(uint32_t info)
{
    static const uint8_t fixed[NR_BTF_KINDS] = {
        [BTF_KIND_INT] = sizeof(uint32_t),
        [BTF_KIND_ARRAY] = sizeof(struct btf_array),
        [BTF_KIND_VAR] = sizeof(struct btf_var),
        [BTF_KIND_DECL_TAG] = sizeof(struct btf_decl_tag),
    };
    static const uint8_t for_each_member[NR_BTF_KINDS] = {
        [BTF_KIND_STRUCT] = sizeof(struct btf_member),
        [BTF_KIND_UNION] = sizeof(struct btf_member),
        [BTF_KIND_ENUM] = sizeof(struct btf_enum),
        [BTF_KIND_FUNC_PROTO] = sizeof(struct btf_param),
        [BTF_KIND_DATASEC] = sizeof(struct btf_var_secinfo),
        [BTF_KIND_ENUM64] = sizeof(struct btf_enum64),
    };
    unsigned kind = BTF_INFO_KIND(info);
    return kind < NR_BTF_KINDS ? fixed[kind] + (size_t)for_each_member[kind] * BTF_INFO_VLEN(info)
                               : SIZE_MAX;
}

/* "" if the types do not say. */
static const char *type_name(const byte_vec *types, uint32_t id)
{
    struct btf_header header;
    if (types->count < sizeof header)
        return "";
    memcpy(&header, types->items, sizeof header);
    struct cursor in = cursor_over(types->items, types->count), strings = in;
    cursor_take(&in, (uint64_t)header.hdr_len + header.type_off);
    for (uint32_t i = 1; i < id && !in.overrun; i++) {
        cursor_u32(&in);
        uint32_t info = cursor_u32(&in);
        cursor_u32(&in);
        cursor_take(&in, type_tail_size(info));
    }
    cursor_take(&strings, (uint64_t)header.hdr_len + header.str_off + cursor_u32(&in));
    return in.overrun ? "" : cursor_string(&strings);
}

static struct error *visit_functions(const struct program *program, bpf_function_visitor *visit,
                                     void *context)
{
    AUTO(vec) byte_vec types = {0};
    TRY(read_types(program->info.btf_id, &types));
    for (uint32_t i = 0; i < MIN(program->info.nr_jited_ksyms, FUNCTIONS_MAX); i++) {
        const char *name = i ? "F" : program->info.name;
        if (i < program->info.nr_func_info)
            name = type_name(&types, program->functions[i].type_id);
        struct build_id tag = build_id_from(program->tags[i], BPF_TAG_SIZE);
        char tag_text[BUILD_ID_TEXT_SIZE], symbol[SYMBOL_SIZE];
        snprintf(symbol, sizeof symbol, "bpf_prog_%s%s%s", build_id_format(&tag, tag_text),
                 *name ? "_" : "", name);
        struct ksymbol_record function = {.start = program->starts[i],
                                          .size = program->sizes[i],
                                          .type = PERF_RECORD_KSYMBOL_TYPE_BPF,
                                          .name = symbol};
        if (function.start && function.size)
            /* cppcheck-suppress returnDanglingLifetime */
            TRY(visit(context, &function));
    }
    return NULL;
}

struct error *bpf_functions_each(bpf_function_visitor *visit, void *context)
{
    struct program program;
    for (uint32_t id = 0; bpf_with_id(BPF_PROG_GET_NEXT_ID, &id) == 0;)
        if (read_program(id, &program))
            TRY(visit_functions(&program, visit, context));
    return NULL;
}
