#include "runtime/jvm/methods.h"

#include "base/cursor.h"
#include "base/file.h"

#include <stdio.h>

enum {
    SYMBOL_SIZE_MAX = 1024,
    HAS_LINES = 1,
    LINE_TABLE_SIZE_MAX = 1 << 16,
    LINE_TABLE_PIECE = 256
};

/* The objects that a Method leads to. */
struct method_parts {
    uint64_t const_method, pool, class_name, name;
    uint64_t identity;
};

static uint64_t pool_symbol(const struct vm_structs *vm, uint64_t pool, uint64_t index, bool *ok)
{
    return remote_u64(vm->memory, pool + vm->sizes[TYPE_CONSTANT_POOL] + index * sizeof pool, ok);
}

static bool find_parts(const struct vm_structs *vm, uint64_t address, struct method_parts *out)
{
    bool ok = address && address % sizeof address == 0;
    if (!ok)
        return false;
    out->const_method = vm_field(vm, address, METHOD_CONST, &ok);
    out->pool = vm_field(vm, out->const_method, CONST_POOL, &ok);
    if (!ok)
        return false;
    out->class_name = vm_field(vm, vm_field(vm, out->pool, POOL_HOLDER, &ok), KLASS_NAME, &ok);
    out->name = pool_symbol(vm, out->pool, vm_field(vm, out->const_method, CONST_NAME, &ok), &ok);
    /* A symbol's upper half is random, and its lower half counts references. */
    uint64_t hash = vm_field(vm, out->class_name, SYMBOL_HASH, &ok) >> 16;
    out->identity =
        hash_pair(hash_pair(out->const_method, out->name), hash_pair(out->class_name, hash));
    return ok;
}

static bool read_symbol(const struct vm_structs *vm, uint64_t symbol, char *text)
{
    bool ok = true;
    size_t length = vm_field(vm, symbol, SYMBOL_LENGTH, &ok);
    length = MIN(length, SYMBOL_SIZE_MAX - 1);
    text[length] = 0;
    return length &&
           remote_read(vm->memory, symbol + vm->fields[SYMBOL_BODY].offset, text, length) &&
           strlen(text) == length;
}

static uint32_t signed_integer(const struct vm_structs *vm, struct cursor *in)
{
    uint32_t value = vm_compressed_integer(vm, in);
    return value >> 1 ^ -(value & 1);
}

/*
 * Each byte holds two small steps, of the bytecode and of the line, or says that two large follow.
 */
static bool decode_lines(struct hotspot *jvm, struct cursor *in, struct method *method)
{
    enum { LARGE_STEPS = 0xff, LINE_BITS = 3 };
    method->lines.count = 0;
    uint32_t index = 0, line = 0;
    for (uint8_t steps; (steps = cursor_u8(in));) {
        index += steps == LARGE_STEPS ? signed_integer(&jvm->vm, in) : steps >> LINE_BITS;
        line += steps == LARGE_STEPS ? signed_integer(&jvm->vm, in) : steps % (1U << LINE_BITS);
        if (!hotspot_allocated(jvm, VEC_PUSH(&method->lines, (struct keyed){index, line})))
            return false;
    }
    return !in->overrun &&
           hotspot_allocated(jvm, sort_keyed(method->lines.items, method->lines.count));
}

/* The table follows the bytecodes, and only its last byte tells its size. */
static void read_lines(struct hotspot *jvm, struct method *method)
{
    AUTO(vec) byte_vec table = {0};
    uint64_t start = method->bytecodes + method->bytecode_size;
    while (table.count < LINE_TABLE_SIZE_MAX) {
        size_t done = table.count, piece = LINE_TABLE_PIECE - (start + done) % LINE_TABLE_PIECE;
        if (!hotspot_allocated(jvm, VEC_RESIZE(&table, done + piece)) ||
            !remote_read(jvm->vm.memory, start + done, table.items + done, piece))
            break;
        struct cursor in = cursor_over(table.items, table.count);
        if (memchr(table.items + done, 0, piece) && decode_lines(jvm, &in, method))
            return;
    }
    method->lines.count = 0;
}

static bool describe(struct hotspot *jvm, const struct method_parts *parts, struct method *method)
{
    const struct vm_structs *vm = &jvm->vm;
    char class_name[SYMBOL_SIZE_MAX], text[SYMBOL_SIZE_MAX];
    char name[2 * SYMBOL_SIZE_MAX], file[2 * SYMBOL_SIZE_MAX] = "";
    if (!read_symbol(vm, parts->class_name, class_name) || !read_symbol(vm, parts->name, text))
        return false;
    /* A hidden class, such as a lambda's, ends with an address that differs from run to run. */
    char *address = strstr(class_name, "+0x");
    if (address)
        *address = 0;
    snprintf(name, sizeof name, "%s.%s", class_name, text);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';

    bool ok = true;
    uint64_t source = vm_field(vm, parts->pool, POOL_SOURCE_FILE, &ok);
    if (source && read_symbol(vm, pool_symbol(vm, parts->pool, source, &ok), text))
        snprintf(file, sizeof file, "%.*s%s", (int)(path_base_name(class_name) - class_name),
                 class_name, text);
    method->bytecodes = parts->const_method + vm->sizes[TYPE_CONST_METHOD];
    method->bytecode_size = vm_field(vm, parts->const_method, CONST_CODE_SIZE, &ok);
    method->lines.count = 0;
    if (vm_field(vm, parts->const_method, CONST_FLAGS, &ok) & HAS_LINES)
        read_lines(jvm, method);
    struct runtime_function function = {name, JAVA_MODULE, *file ? file : NULL,
                                        method->lines.count ? (uint32_t)method->lines.items[0].value
                                                            : 0};
    return ok && hotspot_succeeded(
                     jvm, runtime_names_intern(jvm->process->names, &function, &method->id));
}

static void method_free(struct method *method)
{
    vec_cleanup(&method->lines);
    free(method);
}
DEFINE_CLEANUP(method, method_free)

static const struct method *current_method(struct hotspot *jvm, uint64_t address)
{
    struct remote *memory = jvm->vm.memory;
    struct method *known = table_get_pointer(&jvm->methods, address);
    if (known && known->generation == memory->generation)
        return known;
    struct method_parts parts;
    if (!find_parts(&jvm->vm, address, &parts))
        return hotspot_has_ended(jvm) ? known : NULL;
    if (known && known->identity == parts.identity) {
        known->generation = memory->generation;
        return known;
    }
    AUTO(method) struct method *method = calloc(1, sizeof *method);
    if (!hotspot_allocated(jvm, method) || !describe(jvm, &parts, method) ||
        !hotspot_allocated(jvm, table_put_pointer(&jvm->methods, address, method)))
        return NULL;
    method->certain_from = known ? hotspot_certain_from(jvm, known->generation) : 0;
    method_cleanup(&known);
    method->identity = parts.identity;
    method->generation = memory->generation;
    return TAKE(method);
}

const struct method *method_at(struct hotspot *jvm, uint64_t address)
{
    const struct method *method = current_method(jvm, address);
    return method && method->certain_from <= jvm->vm.memory->generation ? method : NULL;
}

uint64_t method_frame(const struct method *method, uint64_t bytecode_index)
{
    size_t count =
        count_at_or_below(method->lines.items, method->lines.count, sizeof *method->lines.items,
                          bytecode_index < method->bytecode_size ? bytecode_index : 0);
    return runtime_address(method->id, count ? (uint32_t)method->lines.items[count - 1].value : 0);
}

void methods_cleanup(struct hotspot *jvm)
{
    TABLE_EACH (slot, &jvm->methods)
        method_free(table_slot_pointer(slot));
    table_cleanup(&jvm->methods);
}
